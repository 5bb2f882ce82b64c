"""Substring search of riddles, accelerated by an inverted index of characters.

Chinese has no spaces and a query is often one character, so the full-text indexes of SQLite and
PostgreSQL do not apply. The index only selects candidates, and riddles that were added or changed
after it was built are always candidates, so a stale index gives correct results.
"""

import struct
from collections import defaultdict
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Max, QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone
from django.utils.translation import gettext as _

from riddles.models import Change, Collection, Posting, SearchIndex
from riddles.selectors.riddles import count_riddles
from riddles.text.normalization import get_search_key
from riddlesmith.db.bulk import StagingTable, delete_rows
from riddlesmith.jobs.services import enqueue_job_once
from riddlesmith.progress import ProgressCallback, track_progress

MAX_UNINDEXED_COUNT = 2000  # riddles plus changes; above it, the index is rebuilt
_MAX_SCANNED_CHANGES = 100_000  # of all collections, since the index was built
_MAX_QUERY_WORDS, _MAX_QUERY_LENGTH = 10, 200
_MAX_INTERSECTED_POSTINGS = 5  # those of the rarest characters
_MAX_CANDIDATES = 5000  # With more, a table scan fills a page of matches quickly.
_COMMIT_DELAY = timedelta(seconds=10)  # A more recent change may have an uncommitted predecessor.


def search_riddles(
    rows: QuerySet[Any], collection: Collection, query: str, lookup_prefix: str = ""
) -> QuerySet[Any]:
    """Select the `rows` of `collection` whose riddle contains every word of `query`.

    `lookup_prefix` is the ORM path from a row to its riddle, such as "riddle__".
    """
    words = get_search_key(query[:_MAX_QUERY_LENGTH]).split()[:_MAX_QUERY_WORDS]
    for word in words:
        rows = rows.filter(**{f"{lookup_prefix}search_text__contains": word})
    if not words or (ids := _find_candidate_ids(collection, "".join(words))) is None:
        return rows
    # Inlined, because Django would take longer to bind the ids than the database takes to query.
    id_list = RawSQL(", ".join(map(str, ids)) or "NULL", ())
    return rows.filter(**{f"{lookup_prefix}id__in": id_list})


def get_or_enqueue_index(collection: Collection) -> tuple[SearchIndex, set[int]] | None:
    """Return a collection's text search index and the ids of riddles added or changed since.

    If the index is missing or too stale, return None, and enqueue a rebuild unless the collection
    is small enough to scan.
    """
    if index := SearchIndex.objects.filter(collection=collection).first():
        added = collection.riddles.filter(id__gt=index.newest_riddle).values_list("id", "id")
        changes = Change.objects.filter(id__gt=index.newest_change)
        changed = changes.filter(collection.build_riddle_filter()).values_list("riddle", "other")
        id_pairs = [*added[: MAX_UNINDEXED_COUNT + 1], *changed[: MAX_UNINDEXED_COUNT + 1]]
        if len(id_pairs) <= MAX_UNINDEXED_COUNT:
            # The index is valid, but a search must skip other collections' changes until a rebuild.
            if Change.objects.filter(id__gt=index.newest_change + _MAX_SCANNED_CHANGES).exists():
                _enqueue_index(collection)
            return index, {pk for pair in id_pairs for pk in pair if pk}
    if index or count_riddles(collection) > MAX_UNINDEXED_COUNT:
        _enqueue_index(collection)
    return None


def _enqueue_index(collection: Collection) -> None:
    """Enqueue a rebuild of a collection's search index, unless one is queued or running."""
    enqueue_job_once("index", collection.name, None, reuse_running=True, collection=collection.pk)


def _find_candidate_ids(collection: Collection, text: str) -> set[int] | None:
    """Return the ids of the riddles that may contain `text`, or None if a table scan is better."""
    if not (index_state := get_or_enqueue_index(collection)):
        return None
    index, unindexed_ids = index_state
    code_points = set(map(ord, text))
    counts = sorted(index.postings.filter(code_point__in=code_points).values_list("count", "id"))
    if len(counts) < len(code_points):
        # No indexed riddle has one of the characters, unless a job has just replaced the index.
        return unindexed_ids if SearchIndex.objects.filter(pk=index.pk).exists() else None
    import numpy as np  # Deferred: most commands do not need it.

    postings = Posting.objects.filter(pk__in=[pk for _n, pk in counts[:_MAX_INTERSECTED_POSTINGS]])
    buffers = sorted(postings.values_list("riddles", flat=True), key=len)
    if not buffers:
        return None
    ids, *other_arrays = (np.frombuffer(buffer, "<i8") for buffer in buffers)
    for other_ids in other_arrays:
        ids = ids[other_ids.take(other_ids.searchsorted(ids), mode="clip") == ids]
    return unindexed_ids.union(ids.tolist()) if len(ids) <= _MAX_CANDIDATES else None


def build_search_index(collection: Collection, progress: ProgressCallback) -> None:
    """Replace the collection's search index with one built from its current riddles."""
    with transaction.atomic():
        collection.acquire_lock()  # Waits for an import that is being stored.
        changes = Change.objects.filter(at__lt=timezone.now() - _COMMIT_DELAY).order_by("-id")
        index = SearchIndex(
            collection=collection,
            newest_change=changes.values_list("id", flat=True).first() or 0,
            newest_riddle=collection.riddles.aggregate(max_id=Max("id", default=0))["max_id"],
        )
    ids_by_character: dict[str, list[int]] = defaultdict(list)
    texts = list(collection.riddles.order_by("id").values_list("id", "search_text"))
    for pk, text in track_progress(texts, _("Indexing"), progress):
        for character in set(text):
            ids_by_character[character].append(pk)
    postings = [
        Posting(code_point=ord(char), count=len(ids), riddles=struct.pack(f"<{len(ids)}q", *ids))
        for char, ids in ids_by_character.items()
    ]
    with StagingTable(Posting) as staging_table:
        staging_table.add_rows(postings)
        with transaction.atomic():
            collection.acquire_lock()
            delete_rows(SearchIndex.objects.filter(collection=collection))
            index.save()
            staging_table.insert_into_target(index_id=index.pk)
