"""Job handlers. Job kinds and parameter names are stored in queued jobs, so they are fixed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotation.services import item_checks, scans, suggestion_cache
from annotation.services.candidates import generate_candidates
from riddles.models import Collection, Release
from riddlesmith.db.locks import lock_collection
from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.registry import register_job
from riddlesmith.progress import ProgressCallback


@contextmanager
def _load_locked_collection(collection_id: int, progress: ProgressCallback) -> Iterator[Collection]:
    """Yield the collection, while no other operation can remove its riddles."""
    with lock_collection(collection_id, progress):
        if not (collection := Collection.objects.filter(pk=collection_id).first()):
            raise ApplicationError(_("The collection was deleted."))
        yield collection


def _build_result_url(name: str, collection_id: int) -> str:
    """Return the URL of the annotation page `name` that shows a finished job's result."""
    return reverse(f"annotation:{name}", query={"collection": collection_id})


@register_job("prepare", gettext_noop("Prepare suggestions"))
def run_cache_refresh(progress: ProgressCallback, collection: int) -> str:
    """Run the job that recomputes distractor suggestions; return the result page's URL."""
    with _load_locked_collection(collection, progress) as instance:
        suggestion_cache.refresh_suggestion_cache(instance, progress)
    return _build_result_url("dashboard", collection)


@register_job("embed", gettext_noop("Find embedding neighbours"))
def run_embedding(progress: ProgressCallback, collection: int) -> str:
    """Run the job that finds the words nearest to each answer; return the result page's URL."""
    with _load_locked_collection(collection, progress) as instance:
        suggestion_cache.update_embedding_neighbours(instance, progress)
    return _build_result_url("dashboard", collection)


@register_job("scan", gettext_noop("Scan for faults"))
def run_scan(progress: ProgressCallback, collection: int) -> str:
    """Run the job that flags defective, duplicate or offensive riddles; return the result URL."""
    with _load_locked_collection(collection, progress) as instance:
        scans.scan_collection(instance, progress)
    return _build_result_url("flag-list", collection)


@register_job("queue_checks", gettext_noop("Queue items for checking"))
def run_check_plan_creation(progress: ProgressCallback, release: int, **plan: Any) -> str:
    """Queue a draft release's items for manual review; return the annotation dashboard's URL."""
    if not (draft := Release.objects.filter(pk=release).first()):
        raise ApplicationError(_("The draft was discarded."))
    arguments = (plan[name] for name in ("types", "splits", "most", "checks", "attention"))
    with lock_collection(draft.collection_id, progress):
        item_checks.create_check_plan(draft, progress, *arguments)
    return _build_result_url("dashboard", draft.collection_id)


@register_job("draft_texts", gettext_noop("Generate candidates"))
def run_candidate_generation(
    progress: ProgressCallback, collection: int, what: str, maker: str, most: int
) -> str:
    """Run the job that generates explanations or distractors; return the review page's URL."""
    with _load_locked_collection(collection, progress) as instance:
        generate_candidates(instance, what, maker, most, progress)
    return _build_result_url("candidate-list", collection)
