"""Renaming and deletion of collections."""

from collections.abc import Iterable
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from riddles.models import Collection, Release, Riddle
from riddles.services.counters import track_counters
from riddles.validators import validate_name
from riddlesmith.accounts.models import User
from riddlesmith.db.bulk import delete_rows, iter_write_batches
from riddlesmith.db.locks import lock_collection
from riddlesmith.exceptions import ApplicationError, ConflictError
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.services import cancel_job, enqueue_job_once
from riddlesmith.progress import ProgressCallback

DELETION_JOB = "delete_collection"


def rename_collection(collection: Collection, name: str) -> None:
    """Change the collection's name. Its riddles' ids and its releases' hashes stay the same."""
    try:  # The lock waits for an import, which identifies its collection by name.
        with lock_collection(collection.pk, exclusive=True), transaction.atomic():
            Collection.objects.filter(pk=collection.pk).update(name=validate_name(name))
    except IntegrityError as error:
        message = _("A collection named %(name)s already exists.")
        raise ConflictError(message % {"name": name}) from error


def enqueue_deletion(collection: Collection, user: User, confirmation: str) -> Job:
    """Enqueue and return a job that deletes a riddle collection.

    Raise ApplicationError if `confirmation` is not the collection's name, or if a job that a
    user started on it is unfinished.
    """
    if confirmation != collection.name:
        message = _("Nothing was deleted: “%(text)s” is not the collection's name, %(name)s.")
        raise ApplicationError(message % {"text": confirmation[:100], "name": collection})
    _require_no_jobs(collection)
    return enqueue_job_once(
        DELETION_JOB, collection.name, user, reuse_running=True, collection=collection.pk
    )


def _filter_unfinished_jobs(collection: Collection) -> QuerySet[Job]:
    """Return the unfinished jobs on the collection or on an object that it owns."""
    jobs = Job.objects.filter(state__in=Job.UNFINISHED_STATES).exclude(kind=DELETION_JOB)
    release_ids = list(collection.releases.values_list("id", flat=True))
    import_ids = list(collection.imports.values_list("id", flat=True))
    condition = Q(arguments__collection=collection.pk)
    condition |= Q(arguments__release__in=release_ids) | Q(arguments__batch__in=import_ids)
    # Runs, experiments and crawls refer to their job, and belong to apps that import this one.
    relations: Iterable[Any] = Job._meta.get_fields(include_hidden=True)
    for relation in relations:
        model = relation.related_model
        for attribute, lookup in (("collection", "collection"), ("release", "release__collection")):
            if relation.auto_created and hasattr(model, attribute):
                owned_rows = model.objects.filter(**{lookup: collection})
                condition |= Q(pk__in=owned_rows.values(relation.field.name))
    return jobs.filter(condition)


def _require_no_jobs(collection: Collection) -> None:
    """Cancel a collection's automatic jobs, or raise ConflictError if any other is unfinished."""
    jobs = list(_filter_unfinished_jobs(collection))
    for job in jobs:
        # A command's run or crawl has no owner either, but it has other arguments.
        if job.created_by_id or job.arguments.keys().isdisjoint(["collection", "release"]):
            message = _(
                "Collection %(name)s has an unfinished job: %(job)s. "
                "Wait for it or cancel it first."
            )
            raise ConflictError(message % {"name": collection, "job": job.label})
    for job in jobs:
        cancel_job(job)


def delete_collection(collection: Collection, progress: ProgressCallback) -> None:
    """Delete the collection and everything that refers to it, including frozen releases.

    It uses short transactions, so a second call completes an interrupted deletion.
    """
    with lock_collection(collection.pk, progress, exclusive=True):
        _require_no_jobs(collection)
        release_ids = list(collection.releases.order_by("-id").values_list("id", flat=True))
        for ids in iter_write_batches(release_ids, _("Deleting"), progress, 1):
            _delete_rows(collection, Release.objects.filter(pk__in=ids))
        riddle_ids = list(collection.riddles.values_list("id", flat=True))
        for ids in iter_write_batches(riddle_ids, _("Deleting"), progress):
            with track_counters(riddles := Riddle.objects.filter(pk__in=ids)):
                delete_rows(riddles, cascade_protected=True)
        _delete_rows(collection, Collection.objects.filter(pk=collection.pk))


@transaction.atomic
def _delete_rows(collection: Collection, rows: QuerySet[Release] | QuerySet[Collection]) -> None:
    """Lock a collection, and delete a queryset with all rows that refer to it, atomically."""
    collection.acquire_lock()
    delete_rows(rows, cascade_protected=True)
