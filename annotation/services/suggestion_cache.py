"""Precomputation of suggestions, synonyms and similar answers for the write queue."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import batched
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext as _

from annotation.models import Aid
from annotation.selectors.queues import get_write_queue
from annotation.selectors.subjects import load_active_riddles
from riddles.models import Collection, Riddle
from riddles.selectors.similarity import QuestionIndex, collect_answers
from riddles.text.lexicon import get_synonyms
from riddlesmith.exceptions import require_models_extra
from riddlesmith.jobs.selectors import filter_jobs
from riddlesmith.jobs.services import enqueue_job_once
from riddlesmith.progress import ProgressCallback, track_progress

if TYPE_CHECKING:
    from annotation.suggestions import Suggester

# The head of the queue is always recomputed, so that it benefits from recent submissions.
_QUEUE_HEAD_SIZE = 300
_MIN_REFRESH_INTERVAL = timedelta(minutes=5)
_CACHED_FIELDS = ["identity", "suggestions", "synonyms", "near_answers", "neighbours"]


def enqueue_cache_refresh(collection: Collection, *, force: bool = False) -> None:
    """Enqueue a job that recomputes distractor suggestions, unless one is already queued.

    Without `force`, a running or recent job also prevents it.
    """
    latest = filter_jobs("prepare", collection=collection.pk).first()
    if force or not latest or timezone.now() - latest.created_at > _MIN_REFRESH_INTERVAL:
        enqueue_job_once(
            "prepare", collection.name, None, reuse_running=not force, collection=collection.pk
        )


def on_riddles_imported(collection: Collection, **signal_arguments: Any) -> None:
    """Enqueue a refresh of the distractor suggestions if any riddle needs distractors."""
    if get_write_queue(collection).exists():
        enqueue_cache_refresh(collection, force=True)


def set_queued_types(collection: Collection, riddle_types: list[str]) -> None:
    """Set the riddle types that annotators write distractors for; enqueue new suggestions."""
    collection.queued_types = riddle_types
    collection.save(update_fields=["queued_types"])
    enqueue_cache_refresh(collection, force=True)


def refresh_suggestion_cache(
    collection: Collection, progress: ProgressCallback, *, refresh_all: bool = False
) -> None:
    """Recompute the cached wrong-option suggestions for riddles awaiting an annotator.

    This covers stale entries and the head of the write queue, or all of it with `refresh_all`.
    """
    queued_ids = get_write_queue(collection).values_list("id", flat=True)
    riddle_ids = set(queued_ids[: None if refresh_all else _QUEUE_HEAD_SIZE])
    riddle_ids.update(queued_ids.exclude(aid__identity=F("identity")))
    if not riddle_ids:
        return
    progress(_("Reading the collection"), 0, len(riddle_ids))
    riddles = load_active_riddles(collection)
    suggester, question_index = _build_suggester(riddles), QuestionIndex(riddles)
    entries = Aid.objects.filter(riddle__collection=collection, identity=F("riddle__identity"))
    neighbours_by_id = dict(entries.exclude(neighbours=[]).values_list("riddle", "neighbours"))

    def build_entry(riddle: Riddle) -> Aid:
        subject = riddle.to_subject(
            rival_answers=collect_answers(question_index.iter_same_question(riddle)),
            near_answers=collect_answers(question_index.iter_similar_questions(riddle)),
            synonyms=get_synonyms(riddle.answer),
        )
        neighbours = neighbours_by_id.get(riddle.pk, [])
        suggestions = suggester.suggest_distractors(subject, neighbours=neighbours)
        return Aid(
            riddle_id=riddle.pk,
            identity=riddle.identity,
            suggestions=[[suggestion.text, suggestion.kind] for suggestion in suggestions],
            synonyms=subject.synonyms,
            near_answers=subject.near_answers,
            neighbours=neighbours,
        )

    pending = [riddle for riddle in riddles if riddle.pk in riddle_ids]
    tracked = track_progress(pending, _("Finding suggestions"), progress)
    _upsert_entries(map(build_entry, tracked), _CACHED_FIELDS)


def update_embedding_neighbours(collection: Collection, progress: ProgressCallback) -> None:
    """Cache the embedding neighbours of answers that need distractors; recompute suggestions."""
    from annotation.suggestions import embeddings

    refresh_suggestion_cache(collection, progress)
    riddles, stage = list(get_write_queue(collection)), _("Embedding answers")
    with require_models_extra():
        neighbours = embeddings.find_nearest_neighbours(
            sorted({riddle.answer for riddle in riddles}),
            _build_suggester(load_active_riddles(collection)).get_vocabulary(),
            settings.EMBEDDING_MODEL or embeddings.DEFAULT_MODEL,
            on_progress=lambda done, total: progress(stage, done, total),
        )
    entries = (Aid(riddle=row, neighbours=neighbours.get(row.answer, [])) for row in riddles)
    _upsert_entries(entries, ["neighbours"])
    refresh_suggestion_cache(collection, progress, refresh_all=True)


def _build_suggester(riddles: Sequence[Riddle]) -> Suggester:
    """Build a generator of distractor suggestions that uses `riddles` as its corpus."""
    from annotation.suggestions import CorpusRiddle, Suggester

    return Suggester(
        CorpusRiddle(row.type, row.question, row.hint, row.answer, row.to_subject().distractors)
        for row in riddles
    )


def _upsert_entries(entries: Iterable[Aid], fields: list[str]) -> None:
    """Insert or update riddles' cached distractor suggestions, overwriting only `fields`.

    Save batch by batch, so that annotators can use the first ones immediately.
    """
    for batch in batched(entries, 200):
        Aid.objects.bulk_create(
            batch, update_conflicts=True, update_fields=fields, unique_fields=["riddle"]
        )
