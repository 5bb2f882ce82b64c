"""Enqueueing, cancellation and retry of jobs."""

from datetime import UTC, datetime
from functools import partial
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from riddlesmith.accounts.models import User
from riddlesmith.exceptions import ConflictError, PermissionDeniedError
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.registry import DEFAULT_QUEUE
from riddlesmith.jobs.selectors import filter_jobs

_NEVER_SENT = datetime.fromtimestamp(0, UTC)


def enqueue_job(
    kind: str,
    title: str,
    user: User | None,
    *,
    queue: str = DEFAULT_QUEUE,
    publish: bool = True,
    **arguments: Any,
) -> Job:
    """Create a queued job, and publish it to the workers when the transaction commits.

    The handler of `kind` receives the JSON-serializable `arguments`. `title` is for display. A job
    without a `user` has lower priority. Pass `publish=False` if the caller runs the job itself.
    """
    language = get_language() or settings.LANGUAGE_CODE
    job = Job.objects.create(
        kind=kind, title=title, arguments=arguments, queue=queue, language=language, created_by=user
    )
    if publish:
        transaction.on_commit(partial(publish_job, job))
    return job


def enqueue_job_once(
    kind: str,
    title: str,
    user: User | None,
    *,
    queue: str = DEFAULT_QUEUE,
    reuse_running: bool = False,
    **arguments: Any,
) -> Job:
    """Return the queued job with this `kind` and these `arguments`, or enqueue one.

    A running job has already read its input, so the new job runs after it. Pass `reuse_running` if
    the caller only needs a result, as a page load does. See `enqueue_job` for the rest.
    """
    states = Job.UNFINISHED_STATES if reuse_running else [Job.State.QUEUED]
    jobs = filter_jobs(kind, **arguments).filter(state__in=states)
    job = jobs.last()
    # The update keeps a worker from claiming the job before the caller's writes are committed.
    if job and (reuse_running or jobs.filter(pk=job.pk).update(title=title)):
        return job
    return enqueue_job(kind, title, user, queue=queue, **arguments)


def publish_job(job: Job) -> None:
    """Mark a queued job as due, so that a worker sends it to the Celery broker.

    Sending it from here would need a broker client, which adds 20 MB per process.
    """
    Job.objects.filter(pk=job.pk, state=Job.State.QUEUED).update(heartbeat=_NEVER_SENT)


def cancel_job(job: Job) -> None:
    """Cancel a queued job immediately, or ask a running job to stop."""
    jobs, now = Job.objects.filter(pk=job.pk), timezone.now()
    jobs.filter(state=Job.State.QUEUED).update(state=Job.State.CANCELLED, finished_at=now)
    jobs.filter(state=Job.State.RUNNING).update(cancel_requested=True)
    job.refresh_from_db()


def retry_job(job: Job) -> None:
    """Requeue a failed or cancelled job; raise `ConflictError` for any other state."""
    jobs = Job.objects.filter(pk=job.pk, state__in=Job.RETRYABLE_STATES)
    reset_fields = {"error": "", "deaths": 0, "cancel_requested": False, "finished_at": None}
    if not jobs.update(state=Job.State.QUEUED, **reset_fields):
        raise ConflictError(_("Only a job that failed or was cancelled can be retried."))
    job.refresh_from_db()
    transaction.on_commit(partial(publish_job, job))


def require_job_owner(job: Job, user: User) -> None:
    """Raise `PermissionDeniedError` unless `user` created `job` or has the project lead role."""
    if job.created_by_id != user.pk and not user.is_lead:
        raise PermissionDeniedError(_("Only a lead may cancel or retry someone else's job."))
