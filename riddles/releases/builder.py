"""Computes the content of a release, and stages the changed items. It loads NumPy and SciPy."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import batched
from operator import attrgetter
from typing import Any

from django.db.models import Count, Max, Q, Sum
from django.utils.translation import gettext as _

from riddles.models import ExclusionReason, Item, Release, Riddle
from riddles.releases.exclusions import compute_offensive_checksum
from riddles.releases.inheritance import ReleaseLineage
from riddles.releases.items import BuiltItems, build_items
from riddles.releases.notices import describe_exclusions
from riddles.releases.selection import select_items
from riddles.selectors.similarity import load_read_only_riddles
from riddlesmith.db.bulk import BATCH_SIZE, StagingTable, delete_rows, stream_instances
from riddlesmith.exceptions import ApplicationError
from riddlesmith.progress import ProgressCallback, track_progress

_FIELDS = [field.attname for field in Item._meta.concrete_fields if not field.primary_key]
_get_values = attrgetter(*_FIELDS)


@dataclass
class Build:
    result: BuiltItems
    stored_items: dict[int, Item]  # of the previous build, by riddle id
    input_state: dict[str, int]  # as `Release.drawn_from`
    exclusions: list[dict[str, str]]
    summaries: dict[str, dict[str, Any]]


def compute_build(release: Release, freeze: bool, progress: ProgressCallback) -> Build | None:
    """Select the riddles of `release` and build their items. Return None if nothing has changed."""
    queryset = Riddle.objects.filter(collection=release.collection_id)
    if freeze and release.drawn_from:
        queryset = queryset.filter(id__lte=release.drawn_from["newest"])
    totals = queryset.aggregate(
        riddles=Count("id"),
        newest=Max("id"),
        versions=Sum("version"),
        holds=Sum("id", filter=Q(held=True)),
    )
    lineage = ReleaseLineage(release)
    state = {name: int(total or 0) for name, total in totals.items()}
    state["resplit"] = lineage.get_resplit_id()
    if checksum := compute_offensive_checksum(release):
        state["offensive"] = checksum
    if state == release.drawn_from and release.selection:
        return None
    progress(_("Grouping questions"), 0, state["riddles"])
    queryset = queryset.filter(id__lte=state["newest"])
    riddles = load_read_only_riddles(queryset, with_given=release.has_keep_mode)
    # Sorted by public id, so that the result depends on neither the database nor the import order.
    riddles.sort(key=lambda riddle: riddle.uid)
    selection = select_items(release, riddles, lineage, progress)

    stored_items = _load_stored_items(release, riddles)
    checked_items = _load_checked_items(release, stored_items)
    previous_items = stored_items or lineage.load_baseline_items()
    del riddles
    result = build_items(release, selection.plans, previous_items, checked_items, progress)
    for riddle in result.unfilled_riddles:
        selection.exclude_riddle(riddle, ExclusionReason.TOO_FEW_ANSWERS)
    exclusions = sorted(selection.exclusions, key=lambda record: record["id"])
    if not result.items:
        reasons = " ".join(describe_exclusions(exclusions, selection.summaries))
        message = _("No riddle can go into this release. %(reasons)s")
        raise ApplicationError(message % {"reasons": reasons})
    return Build(result, stored_items, state, exclusions, selection.summaries)


def _load_checked_items(release: Release, stored_items: Mapping[int, Item]) -> dict[int, Item]:
    """Return each riddle's latest release item that an annotator has checked, by riddle id."""
    items = {}
    checked = Item.objects.filter(release__collection=release.collection_id, checks__gt=0)
    for item in stream_instances(checked.order_by("release_id")):
        # Another release's options must not replace those that this draft shows after a swap.
        if stored_items.get(item.riddle_id, item).fingerprint == item.fingerprint:
            items[item.riddle_id] = item
    return items | {riddle_id: item for riddle_id, item in stored_items.items() if item.checks}


def _load_stored_items(release: Release, riddles: Iterable[Riddle]) -> dict[int, Item]:
    """Load a release's existing items by riddle id, reusing riddles' strings to save memory."""
    riddle_by_id, items = {riddle.pk: riddle for riddle in riddles}, {}
    for item in stream_instances(release.items.all()):
        items[item.riddle_id] = item
        for name in ("uid", "question", "answer", "explanation"):
            if (text := getattr(riddle_by_id[item.riddle_id], name)) == getattr(item, name):
                setattr(item, name, text)
    return items


class ItemChanges(ExitStack):
    """Changes that are staged in temporary tables, so that writing holds the lock only briefly."""

    def __init__(self) -> None:
        super().__init__()
        self.inserts = self.enter_context(StagingTable(Item))
        self.updates = self.enter_context(StagingTable(Item, _FIELDS))
        self.deleted_ids: list[int] = []

    def stage_items(
        self, stored_items: Mapping[int, Item], items: Sequence[Item], progress: ProgressCallback
    ) -> None:
        """Record, without applying, the changes from `stored_items` to `items`, by riddle id."""
        unmatched = dict(stored_items)
        for batch in batched(track_progress(items, _("Storing"), progress), BATCH_SIZE):
            inserts, updates = [], []
            for item in batch:
                if (stored_item := unmatched.pop(item.riddle_id, None)) is None:
                    inserts.append(item)
                elif _get_values(stored_item) != _get_values(item):
                    item.pk = stored_item.pk
                    updates.append(item)
            self.inserts.add_rows(inserts)
            self.updates.add_rows(updates)
        self.deleted_ids = [item.pk for item in unmatched.values()]

    def write_items(self) -> None:
        """Write the pending updates, deletions and insertions of a release's items.

        The caller must hold the database lock of the release's riddle collection.
        """
        checked = Item.objects.filter(pk__in=self.updates.id_subquery, checks__gt=0)
        check_counts = list(checked.values_list("id", "fingerprint", "checks"))
        self.updates.update_target()
        # Restore the checks that were made during the build, where the options are unchanged.
        for pk, fingerprint, count in check_counts:
            unchanged = Item.objects.filter(pk=pk, fingerprint=fingerprint)
            unchanged.filter(checks__lt=count).update(checks=count)
        for ids in batched(self.deleted_ids, BATCH_SIZE):
            delete_rows(Item.objects.filter(pk__in=ids))
        self.inserts.insert_into_target()
