"""The metrics of the home page and the lead's dashboard."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import chain
from statistics import median

import numpy as np
from django.db.models import Count, Exists, OuterRef, Q, Subquery, Sum

from annotation.models import CheckPlan, Skip, Submission, Verdict
from annotation.selectors.agreement import compute_krippendorff_alpha
from riddles.models import Collection, Item, Riddle, RiddleType
from riddlesmith.accounts.models import User
from riddlesmith.db.bulk import stream_values


@dataclass
class TypeProgress:
    """Distractor-writing progress for one riddle type."""

    label: str
    is_queued: bool
    riddle_count: int = 0
    complete_count: int = 0
    blocked_count: int = 0
    remaining_count: int = 0
    remaining_hours: float | None = None


@dataclass
class MemberStatistics:
    """One member's throughput and quality metrics."""

    member: User
    counts_by_state: Counter[str] = field(default_factory=Counter)  # of submissions
    submission_seconds: list[float] = field(default_factory=list)
    check_seconds: list[float] = field(default_factory=list)
    attention_check_count: int = 0
    attention_pass_count: int = 0
    skip_count: int = 0

    @property
    def median_submission_seconds(self) -> float | None:
        """The annotator's median seconds to write a riddle's wrong options, or None."""
        return median(self.submission_seconds) if self.submission_seconds else None

    @property
    def median_check_seconds(self) -> float | None:
        """The member's median time to check one item's options, or None if they checked none."""
        return median(self.check_seconds) if self.check_seconds else None

    @property
    def reviewed_count(self) -> int:
        """How many of this annotator's sets of wrong options a reviewer approved or rejected."""
        counts = self.counts_by_state
        return counts[Submission.State.APPROVED] + counts[Submission.State.RETURNED]

    @property
    def approved_percent(self) -> float:
        """The percentage of the member's reviewed submissions that were approved."""
        return 100 * self.counts_by_state[Submission.State.APPROVED] / (self.reviewed_count or 1)


def get_type_progress(collection: Collection) -> dict[str, TypeProgress]:
    """Count each type's active riddles: total, with distractors, remaining, blocked by a report."""
    queued = collection.queued_types
    by_type = {name: TypeProgress(str(label), name in queued) for name, label in RiddleType.choices}
    counters = collection.tallies.filter(state=Riddle.State.ACTIVE)
    groups = counters.values_list("type", "lacking", "held").annotate(Sum("riddles"))
    for riddle_type, needs_distractors, is_blocked, count in groups:
        row = by_type[riddle_type]
        row.riddle_count += count
        row.complete_count += count * (not needs_distractors)
        row.blocked_count += count * is_blocked
        row.remaining_count += count * (row.is_queued and needs_distractors and not is_blocked)
    return {name: row for name, row in by_type.items() if row.riddle_count}


def count_check_progress(plan: CheckPlan) -> dict[str, int]:
    """Count a draft release's riddles that are queued for manual review, by progress.

    `queued` is the total, `checked` have enough verdicts, and `left_out` are not in the release.
    """
    items = Item.objects.filter(release=plan.release_id, riddle=OuterRef("riddle"))
    return plan.tasks.filter(riddle__state=Riddle.State.ACTIVE).aggregate(
        queued=Count("id"),
        checked=Count("id", filter=Q(Exists(items.filter(checks__gte=plan.checks)))),
        left_out=Count("id", filter=~Q(Exists(items))),
    )


class WorkStatistics:
    """Metrics over a collection's submissions and verdicts, which are loaded once."""

    def __init__(self, collection: Collection) -> None:
        self._collection, in_collection = collection, collection.build_riddle_filter()
        riddle_type = Subquery(Riddle.objects.filter(pk=OuterRef("riddle")).values("type"))
        submissions = Submission.objects.filter(in_collection)
        self._submissions = list(submissions.values_list("author", "state", "seconds", riddle_type))
        fields = ("checker", "fingerprint", "planted", "marked", "seconds")
        self._verdicts = list(stream_values(Verdict.objects.filter(in_collection), *fields))

    def estimate_type_progress(self) -> list[TypeProgress]:
        """Return the distractor-writing progress and estimated hours left per riddle type.

        Use the type's median submission time, or the overall median if it has no submissions.
        """
        seconds_by_type: dict[str, list[float]] = defaultdict(list)
        for _author_id, state, seconds, riddle_type in self._submissions:
            if state in Submission.ACTIVE_STATES:
                seconds_by_type[riddle_type].append(seconds)
        all_seconds = list(chain(*seconds_by_type.values()))
        by_type = get_type_progress(self._collection)
        for riddle_type, row in by_type.items():
            if row.remaining_count and (samples := seconds_by_type[riddle_type] or all_seconds):
                row.remaining_hours = row.remaining_count * median(samples) / 3600
        return list(by_type.values())

    def summarize_members(self) -> list[MemberStatistics]:
        """Return the statistics of every member, in the order in which they joined."""
        members = {user.pk: MemberStatistics(user) for user in User.objects.order_by("joined_at")}
        for author_id, state, seconds, _riddle_type in self._submissions:
            members[author_id].counts_by_state[state] += 1
            if state in Submission.ACTIVE_STATES:
                members[author_id].submission_seconds.append(seconds)
        for checker_id, _fingerprint, injected_option, marked_options, seconds in self._verdicts:
            members[checker_id].check_seconds.append(seconds)
            members[checker_id].attention_check_count += bool(injected_option)
            members[checker_id].attention_pass_count += injected_option in marked_options
        skips = Skip.objects.filter(self._collection.build_riddle_filter()).values_list("member")
        for member_id, skip_count in skips.annotate(Count("id")):
            members[member_id].skip_count = skip_count
        return list(members.values())

    def compute_agreement(self) -> tuple[float | None, int]:
        """Return Krippendorff's alpha on whether an item is defective, and the item count."""
        counts: dict[str, list[int]] = defaultdict(lambda: [0, 0])  # not defective, defective
        for _checker_id, fingerprint, injected_option, marked_options, _seconds in self._verdicts:
            if not injected_option:
                counts[fingerprint][bool(marked_options)] += 1
        return compute_krippendorff_alpha(np.array([*counts.values()], np.int64).reshape(-1, 2))
