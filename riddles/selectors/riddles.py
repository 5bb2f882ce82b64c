"""Filters, counts and display labels of riddles."""

from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Sum
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from riddles.checks import Finding
from riddles.models import Collection, Flag, Item, Riddle, RiddleType

FIELD_LABELS = {
    "question": _("Question"),
    "hint": _("Hint"),
    "answer": _("Answer"),
    "accepted": _("Also accepted"),
    "explanation": _("Explanation"),
    "type": _("Type"),
    "split": _("Split"),
    "distractors": _("Distractors"),
}
_MAX_DUPLICATES = 25
_IS_ACTIVE = Q(state=Riddle.State.ACTIVE)
_HAS_OPEN_FLAG = Q(id__in=Flag.objects.filter(state=Flag.State.OPEN).values("riddle"))
STATUS_FILTERS = {  # name: (label, condition)
    "": (_("All active"), _IS_ACTIVE),
    "lacking": (_("Needs distractors"), _IS_ACTIVE & Q(lacking=True)),
    "flagged": (_("Flagged"), _IS_ACTIVE & _HAS_OPEN_FLAG),
    "retired": (_("Dropped or merged"), ~_IS_ACTIVE),
}


def build_status_filter(status: str, riddle_type: str = "") -> Q:
    """Return a Q object that selects riddles by status, such as flagged, and optional type.

    A `status` that is not in STATUS_FILTERS selects the active riddles.
    """
    _label, condition = STATUS_FILTERS.get(status, STATUS_FILTERS[""])
    return condition & Q(type=riddle_type) if riddle_type else condition


def filter_by_split(riddles: QuerySet[Riddle], split: str) -> QuerySet[Riddle]:
    """Select the riddles that were imported with `split`, or that a release assigned to it."""
    items = Item.objects.filter(riddle=OuterRef("pk"), release__derived_from=None, split=split)
    return riddles.filter(Q(stated_split=split) | Q(Exists(items), stated_split=""))


def count_riddles(collection: Collection, *conditions: Q, **fields: Any) -> int:
    """Count a collection's matching riddles from precomputed counts, without a table scan.

    Filters may use only `Tally.GROUP_FIELDS`.
    """
    counters = collection.tallies.filter(*conditions, **fields)
    return int(counters.aggregate(total=Sum("riddles", default=0))["total"])


def list_possible_duplicates(riddle: Riddle) -> list[Riddle]:
    """List active riddles that share their question or an open problem report with `riddle`."""
    flags = Flag.objects.filter(Q(riddle=riddle) | Q(other=riddle))
    rows = flags.values_list("state", "riddle", "other")
    flagged_ids = {pk for state, *ids in rows if state == Flag.State.OPEN for pk in ids if pk}
    flagged = Riddle.objects.filter(_IS_ACTIVE, pk__in=flagged_ids - {riddle.pk})
    return list(dict.fromkeys([*flagged, *riddle.get_same_question_riddles()[:_MAX_DUPLICATES]]))


def get_type_label(name: str) -> str:
    """Return the display label of a riddle type or of "all". Any other name is its own label."""
    if name in RiddleType.values:
        return str(RiddleType(name).label)
    return str(_("All types")) if name == "all" else name


def format_finding(finding: Finding) -> str:
    """Return the translated description of a defect that an automatic check found in a riddle."""
    return gettext(finding.check.reason) % finding.match.values
