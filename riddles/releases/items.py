"""Builds the items of a release from option plans: samples the options and orders them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import groupby
from random import Random

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from riddles.models import Flag, Item, Release, Riddle
from riddles.models.riddles import ORIGIN_ANSWER, ORIGIN_LOCAL
from riddles.releases.options import Option, OptionPlan
from riddles.sampling.balanced import assign_labels
from riddles.sampling.pools import Shortfall, sample_distractors
from riddles.services.flags import build_automatic_flag
from riddles.splits import TRAIN
from riddles.text.normalization import compute_digest
from riddles.text.riddle_types import CHARACTER
from riddlesmith.db.bulk import drain_list
from riddlesmith.progress import ProgressCallback, track_progress


@dataclass
class BuiltItems:
    shortfalls: list[Shortfall]
    flags: list[Flag]  # unsaved, for hard options that may also be correct
    items: list[Item] = field(default_factory=list)
    unfilled_riddles: list[Riddle] = field(default_factory=list)  # with too few options


def build_items(
    release: Release,
    plans: list[OptionPlan],
    previous_items: Mapping[int, Item],
    checked_items: Mapping[int, Item],
    progress: ProgressCallback,
) -> BuiltItems:
    """Sample and order each riddle's options, and build the release's items, sorted by id.

    `plans` is emptied to free its memory. Both mappings are keyed by riddle id: the options of
    `previous_items` change only to restore balance, and those of `checked_items` never change.
    """
    _set_previous_options(release, plans, previous_items, checked_items)
    report_progress = partial(progress, _("Sampling distractors"))
    shortfalls = sample_distractors([plan.member for plan in plans], release.seed, report_progress)
    result = BuiltItems(shortfalls, _apply_hard_mode(plans, release.seed, progress))

    groups: dict[tuple[str, str], list[OptionPlan]] = defaultdict(list)
    for plan in drain_list(plans):
        if plan.is_as_given:
            given = plan.riddle.given
            options = list(zip(given["choices"], given["origins"], strict=True))
            result.items.append(_build_item(release, plan, options, given["label"]))
        elif plan.member.assignment.missing_count:
            result.unfilled_riddles.append(plan.riddle)
        else:
            groups[plan.member.split, plan.member.type].append(plan)
    for (split, riddle_type), group in groups.items():
        old_items = [previous_items.get(plan.riddle.pk) for plan in group]
        rng = Random(f"{release.seed}/labels/{split}/{riddle_type}")
        labels = assign_labels([i.label if i else None for i in old_items], release.choices, rng)
        tracked_labels = track_progress(labels, _("Ordering options"), progress)
        for plan, label, old_item in zip(drain_list(group), tracked_labels, old_items, strict=True):
            options = _shuffle_options(release, plan, label, old_item)
            result.items.append(_build_item(release, plan, options, label))

    result.items.sort(key=lambda item: item.uid)
    for item in result.items:
        checked_item = checked_items.get(item.riddle_id)
        if checked_item and checked_item.fingerprint == item.fingerprint:
            item.checks = checked_item.checks
    return result


def _set_previous_options(
    release: Release,
    plans: Sequence[OptionPlan],
    previous_items: Mapping[int, Item],
    checked_items: Mapping[int, Item],
) -> None:
    """Record each riddle's distractors from earlier release items, for the sampler to reuse."""
    # A draft's item may display an answer without its full stop; see `OptionPlan.format_answer`.
    answers = {p.riddle.answer for p in plans} if release.state == Release.State.DRAFT else set()
    full_answers = {text: a for a in sorted(answers) if (text := a.rstrip("。")) not in answers}

    def list_sampled_options(item: Item | None) -> Sequence[str]:
        if not item:
            return ()
        return [full_answers.get(text, text) for text, kind in item.options if kind == ORIGIN_LOCAL]

    for plan in plans:
        assignment = plan.member.assignment
        assignment.previous_options = list_sampled_options(previous_items.get(plan.riddle.pk))
        assignment.checked_options = list_sampled_options(checked_items.get(plan.riddle.pk))


def _apply_hard_mode(plans: list[OptionPlan], seed: int, progress: ProgressCallback) -> list[Flag]:
    """Reassign sampled distractors so that they share text with the question as answers do.

    Only riddles in `Release.Mode.HARD` are affected. Return a review flag for each distractor
    that may also be a correct answer.
    """
    if not (plans := [plan for plan in plans if plan.mode == Release.Mode.HARD]):
        return []
    from riddles.sampling import hard  # It imports scipy.optimize, which is slow to load.

    pools: dict[tuple[str, str, str], list[hard.HardSamplingInput]] = defaultdict(list)
    for plan in plans:
        member, written = plan.member, [text for text, _origin in plan.written_options]
        if not member.assignment.missing_count:
            riddle = hard.HardSamplingInput(plan.riddle.question, member.assignment, written)
            pools[member.type, member.split, member.pool].append(riddle)
    finished_count = 0

    def report_progress(count: int) -> None:
        nonlocal finished_count
        finished_count += count
        progress(_("Matching options to questions"), finished_count, len(plans))

    keys = sorted(pools, key=lambda key: (key[0], -len(pools[key]), key))
    for riddle_type, type_keys in groupby(keys, lambda key: key[0]):
        type_pools, rng = [pools[key] for key in type_keys], Random(f"{seed}/hard/{riddle_type}")
        hard.assign_hard_distractors(type_pools, riddle_type == CHARACTER, rng, report_progress)
    return [
        _build_risk_flag(plan, option)
        for plan in plans
        for option in plan.member.assignment.risky_options
    ]


def _build_risk_flag(plan: OptionPlan, option: str) -> Flag:
    """Return an unsaved review flag for a distractor that fits so well that it may be correct."""
    reason = gettext_noop("The hard option “%(text)s” fits so well that it may be right too.")
    kind, severity = Flag.Kind.SECOND_ANSWER, 35 if plan.member.split == TRAIN else 45
    return build_automatic_flag(
        plan.riddle, "hard-option", kind, reason, {"text": option}, severity, option=option
    )


def _shuffle_options(
    release: Release, plan: OptionPlan, label: int, old_item: Item | None
) -> list[Option]:
    """Shuffle a riddle's distractors deterministically, and insert the answer at index `label`.

    The previous item's order is kept if its options and label are unchanged.
    """
    sampled = map(plan.format_answer, plan.member.assignment.options.values())
    options = sorted(
        [*plan.written_options, *((text, ORIGIN_LOCAL) for text in sampled)],
        key=lambda option: compute_digest(release.seed, plan.riddle.uid, option[0]),
    )
    options.insert(label, (plan.format_answer(plan.riddle.answer), ORIGIN_ANSWER))
    if old_item and old_item.label == label and set(old_item.options) == set(options):
        return old_item.options
    return options


@lru_cache(maxsize=1 << 14)
def _get_shared_list(*texts: str) -> list[str]:
    """Return an interned list, to save memory. Callers must not mutate it."""
    return list(texts)


def _build_item(release: Release, plan: OptionPlan, options: list[Option], label: int) -> Item:
    """Return an unsaved multiple-choice item from a riddle and its ordered options."""
    riddle, choices = plan.riddle, [text for text, _origin in options]
    displayed_texts = (riddle.explanation, *choices)
    item = Item(
        release_id=release.pk,
        riddle_id=riddle.pk,
        uid=riddle.uid,
        split=plan.member.split,
        type=riddle.type,
        question=riddle.question,
        hint=riddle.hint,
        choices=choices,
        label=label,
        origins=_get_shared_list(*(origin for _text, origin in options)),
        explanation=riddle.explanation,
        answer=riddle.answer,
        accepted=riddle.accepted,
        machine_made=_get_shared_list(*(t for t in riddle.machine_made if t in displayed_texts)),
        pool=Item.AS_GIVEN if plan.is_as_given else plan.member.pool,
        avoid=_get_shared_list(*sorted(plan.member.assignment.avoided_keys)),
        swapped=_get_shared_list(),
    )
    item.update_derived_fields()
    return item
