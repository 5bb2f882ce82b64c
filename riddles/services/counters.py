"""Maintenance of the exact riddle counters (`Tally`), so that pages need no COUNT query."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

from django.db import transaction
from django.db.models import Count, QuerySet, Sum

from riddles.models import Riddle, Tally

CounterRow = tuple[Any, ...]  # the values of _FIELDS
_FIELDS = (*Tally.GROUP_FIELDS, *Tally.SUM_FIELDS)
_COMPACTION_INTERVAL_ROWS = 50
_get_group = attrgetter(*Tally.GROUP_FIELDS)


def get_counter_row(riddle: Riddle) -> CounterRow:
    """Return one riddle's contribution to the table of precomputed riddle counts.

    It has the `Tally.GROUP_FIELDS` values, 1, and the version and id, whose sums reveal changes.
    """
    return (*_get_group(riddle), 1, riddle.version, riddle.pk)


def aggregate_counter_rows(riddles: QuerySet[Riddle]) -> list[CounterRow]:
    """Return each riddle group's count, and its version and id sums, which reveal changes.

    Group by collection, state, type, `lacking` (needs distractors) and `held` (blocked by a
    reported problem).
    """
    groups = riddles.order_by().values_list(*Tally.GROUP_FIELDS)
    return list(groups.annotate(Count("id"), Sum("version"), Sum("id")))


def _compute_deltas(before: Iterable[CounterRow], after: Iterable[CounterRow]) -> list[Tally]:
    """Return unsaved riddle counts of `after - before` per `Tally.GROUP_FIELDS` key, if nonzero."""
    sums: dict[CounterRow, list[int]] = defaultdict(lambda: [0] * len(Tally.SUM_FIELDS))
    group_length = len(Tally.GROUP_FIELDS)
    for sign, rows in ((-1, before), (1, after)):
        for row in rows:
            for index, amount in enumerate(row[group_length:]):
                sums[row[:group_length]][index] += sign * int(amount)
    deltas = ((*group, *amounts) for group, amounts in sums.items() if any(amounts))
    return [Tally(**dict(zip(_FIELDS, delta, strict=True))) for delta in deltas]


def update_counters(before: Iterable[CounterRow], after: Iterable[CounterRow]) -> None:
    """Update the stored riddle totals by subtracting `before` and adding `after`.

    Call it in the transaction that adds, changes or deletes the riddles.
    """
    for delta in Tally.objects.bulk_create(_compute_deltas(before, after)):
        if delta.pk % _COMPACTION_INTERVAL_ROWS == 0:
            _compact_counters(delta.collection_id)


@contextmanager
def track_counters(riddles: QuerySet[Riddle]) -> Iterator[None]:
    """Lock `riddles`; after the block updates or deletes them, adjust the stored riddle counts."""
    with transaction.atomic(savepoint=False):
        list(riddles.select_for_update(no_key=True).values_list("id"))
        before = aggregate_counter_rows(riddles)
        yield
        update_counters(before, aggregate_counter_rows(riddles))


def _compact_counters(collection_id: int) -> None:
    """Merge a collection's riddle count rows that have equal `Tally.GROUP_FIELDS`.

    Skip rows that another transaction has locked.
    """
    unlocked = Tally.objects.filter(collection=collection_id).select_for_update(skip_locked=True)
    rows = {pk: tuple(row) for pk, *row in unlocked.values_list("id", *_FIELDS)}
    Tally.objects.filter(pk__in=rows).delete()
    Tally.objects.bulk_create(_compute_deltas((), rows.values()))
