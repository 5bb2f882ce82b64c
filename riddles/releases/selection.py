"""Selects the riddles of a release and their splits, and records why the others are excluded."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any

from django.utils.translation import gettext as _

from riddles.models import ExclusionReason, Release, Riddle
from riddles.models.riddles import ORIGIN_LOCAL, REQUIRED_DISTRACTOR_COUNT
from riddles.releases.exclusions import build_exclusion
from riddles.releases.groups import group_riddles
from riddles.releases.inheritance import ReleaseLineage
from riddles.releases.options import OptionPlan, avoid_conflicting_answers, plan_options
from riddles.sampling.pools import select_pools
from riddles.sampling.split_assignment import SplitMember, assign_splits
from riddles.selectors.similarity import QuestionIndex
from riddles.services.merge import has_valid_choices
from riddles.services.offensive_terms import list_offensive_option_riddles
from riddles.text.normalization import get_answer_key
from riddles.text.riddle_types import TEASER
from riddlesmith.progress import ProgressCallback


@dataclass
class Selection:
    plans: list[OptionPlan] = field(default_factory=list)
    exclusions: list[dict[str, str]] = field(default_factory=list)  # as `Release.left_out`
    summaries: dict[str, dict[str, Any]] = field(default_factory=dict)  # as `Release.selection`

    def exclude_riddle(self, riddle: Riddle, reason: ExclusionReason, **details: str) -> None:
        """Record that a riddle is omitted from the release, with the reason."""
        self.exclusions.append(build_exclusion(riddle, reason) | details)


def select_items(
    release: Release, riddles: Sequence[Riddle], lineage: ReleaseLineage, progress: ProgressCallback
) -> Selection:
    """Choose a release's riddles, and each one's split and reusable distractors.

    `riddles` includes dropped and merged ones, whose splits still bind similar riddles.
    """
    selection, questions = Selection(), QuestionIndex(riddles)
    candidates: dict[str, Riddle] = {}
    offensive_ids = set(list_offensive_option_riddles(release.collection))
    for riddle in riddles:
        if riddle.state != Riddle.State.ACTIVE:
            continue
        if riddle.identity in candidates:
            selection.exclude_riddle(riddle, ExclusionReason.DUPLICATE)
        elif reason := _find_exclusion_reason(release, riddle, questions, offensive_ids):
            selection.exclude_riddle(riddle, reason)
        else:
            candidates[riddle.identity] = riddle
    # Grouping runs first, so that the later steps can reuse its temporary memory.
    groups = group_riddles(riddles, questions)
    plans = plan_options(release, list(candidates.values()), questions, progress)
    plans = _exclude_incomplete_plans(release, plans, selection)
    progress(_("Selecting held-out items"), 0, 0)
    members = _build_split_members(riddles, groups, plans, lineage)
    del questions, groups, candidates
    _apply_splits(release, members, plans, selection)
    return selection


def _find_exclusion_reason(
    release: Release, riddle: Riddle, questions: QuestionIndex, offensive_ids: set[int]
) -> ExclusionReason | None:
    """Return why a riddle is omitted from a release, or None if it is included.

    The reasons are an unresolved flag, a duplicate question, and malformed or rejected imported
    choices. `offensive_ids` are the riddles whose imported options must be resampled.
    """
    is_keep_mode = release.get_type_mode(riddle.type) == Release.Mode.KEEP
    if riddle.held or (is_keep_mode and riddle.pk in offensive_ids):
        return ExclusionReason.FLAGGED
    if not release.keeps_given_choices(riddle):
        return ExclusionReason.SHARED_QUESTION if questions.has_shared_question(riddle) else None
    if not has_valid_choices(riddle.given):
        return ExclusionReason.MALFORMED
    keys = set(map(get_answer_key, riddle.given["choices"]))
    is_rejected = not keys.isdisjoint(map(get_answer_key, riddle.rejected))
    return ExclusionReason.REJECTED_CHOICE if is_rejected else None


def _is_unwritten_teaser(plan: OptionPlan) -> bool:
    """Return whether a brain teaser has too few hand-written distractors and will sample more."""
    is_unwritten = len(plan.written_options) < REQUIRED_DISTRACTOR_COUNT
    return plan.riddle.type == TEASER and is_unwritten and plan.member.assignment.size > 0


def _is_sampled_teaser(plan: OptionPlan) -> bool:
    """Return whether a riddle is a brain teaser with other riddles' answers as distractors.

    They may have been sampled for this release or before they were imported.
    """
    if plan.is_as_given:
        return plan.riddle.type == TEASER and ORIGIN_LOCAL in plan.riddle.given["origins"]
    return _is_unwritten_teaser(plan)


def _exclude_incomplete_plans(
    release: Release, plans: Sequence[OptionPlan], selection: Selection
) -> list[OptionPlan]:
    """Exclude the riddles that cannot get enough distractors; return the others' `OptionPlan`s."""
    feasible_choice_counts: dict[str, list[int]] = defaultdict(list)
    written_plans = []
    for plan in plans:
        if plan.has_faulty_distractor and plan.member.assignment.size:
            selection.exclude_riddle(plan.riddle, ExclusionReason.FAULTY_DISTRACTOR)
        elif _is_unwritten_teaser(plan) and not release.include_unwritten:
            selection.exclude_riddle(plan.riddle, ExclusionReason.NEEDS_DISTRACTORS)
            feasible_choice_counts[TEASER].append(len(plan.written_options) + 1)
        else:
            written_plans.append(plan)

    avoid_conflicting_answers(written_plans)
    available_counts = select_pools([plan.member for plan in written_plans])
    complete_plans = []
    for plan, available_count in zip(written_plans, available_counts, strict=True):
        if available_count >= plan.member.assignment.size:
            complete_plans.append(plan)
        else:
            selection.exclude_riddle(plan.riddle, ExclusionReason.TOO_FEW_ANSWERS)
            choice_count = len(plan.written_options) + available_count + 1
            feasible_choice_counts[plan.riddle.type].append(choice_count)

    complete_counts = Counter(plan.riddle.type for plan in complete_plans)
    for riddle_type, counts in feasible_choice_counts.items():
        if len(counts) > complete_counts[riddle_type] and median_low(counts) > 1:
            selection.summaries[riddle_type] = {"suggested_choices": median_low(counts)}
    return complete_plans


def _build_split_members(
    riddles: Sequence[Riddle],
    groups: Sequence[tuple[str, int]],
    plans: Sequence[OptionPlan],
    lineage: ReleaseLineage,
) -> list[SplitMember]:
    """Build each riddle's input to split assignment, with any imported or inherited split."""
    inherited_splits, baseline = lineage.load_splits(), lineage.find_baseline()
    previous_reasons = {
        record["id"]: record["reason"]
        for record in (baseline.left_out if baseline else ())
        if record["reason"] != ExclusionReason.IMPORTED_LATER
    }
    plan_by_id = {plan.riddle.pk: plan for plan in plans}
    members = []
    for riddle, (group, cluster) in zip(riddles, groups, strict=True):
        split = riddle.stated_split or inherited_splits.get(riddle.pk, "")
        member = SplitMember(riddle.uid, riddle.type, group, cluster, split, is_released=False)
        if plan := plan_by_id.get(riddle.pk):
            member.is_released = True
            member.is_protected = plan.mode == Release.Mode.KEEP and bool(riddle.stated_split)
            member.previous_exclusion = previous_reasons.get(riddle.uid, "")
            member.pool = plan.member.pool if plan.member.assignment.size else None
            member.answer_key = get_answer_key(riddle.answer)
            member.case = plan.build_probe_case()
        members.append(member)
    return members


def _apply_splits(
    release: Release, members: list[SplitMember], plans: list[OptionPlan], selection: Selection
) -> None:
    """Assign riddles to splits; store these, exclusions and per-type summaries in `selection`."""
    result = assign_splits(members, release.seed, release.choices)
    leak_details = {
        case_id: {"cue": leak.feature, "way": leak.rule}
        for summary in result.summaries.values()
        for leak in summary.leaks
        for case_id in leak.removed_case_ids
    }
    for plan in plans:
        if split := result.splits.get(uid := plan.riddle.uid):
            plan.member.split = split
            selection.plans.append(plan)
        else:
            reason = ExclusionReason(result.exclusions[uid])
            selection.exclude_riddle(plan.riddle, reason, **leak_details.get(uid, {}))

    unwritten_counts = Counter(p.riddle.type for p in selection.plans if _is_sampled_teaser(p))
    padded_counts = Counter(
        plan.riddle.type
        for plan in selection.plans
        if plan.written_options and plan.member.assignment.size and not _is_sampled_teaser(plan)
    )
    answers = {plan.riddle.uid: plan.riddle.answer for plan in plans}
    for riddle_type, summary in result.summaries.items():
        selection.summaries[riddle_type] = selection.summaries.get(riddle_type, {}) | {
            "method": "blind_probes" if summary.uses_probes else "random",
            "inherited": summary.inherited_count,
            "moved_to_train": summary.moved_to_train_count,
            "unwritten": unwritten_counts[riddle_type],
            "padded": padded_counts[riddle_type],
            "best_probe_accuracy": summary.best_probe_accuracy,
            "capped_answers": sorted(answers[uid] for uid in summary.capped_answer_ids),
            "leaks": [
                {"cue": leak.feature, "way": leak.rule}
                | {"items": leak.item_count, "solved": leak.solved_count}
                for leak in summary.leaks
            ],
        }
