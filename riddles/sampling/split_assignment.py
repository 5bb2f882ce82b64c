"""Assigns riddles to splits, and removes unsuitable items from the held-out splits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from math import sqrt
from random import Random

from riddles.probes import ProbeCase
from riddles.probes.surplus import SurplusTable
from riddles.sampling.held_out import Leak, SwapGroup, find_leaks, select_at_chance
from riddles.splits import TEST, TRAIN, VALIDATION
from riddles.text.normalization import compute_digest

_HELD_OUT_SPLITS = (TEST, VALIDATION)
# A smaller pool cannot supply its held-out items from held-out answers.
_MIN_POOL_SIZE_PER_CHOICE = 8


class SplitExclusion(StrEnum):
    SPLIT_CONFLICT = auto()
    REWORDED = auto()
    FREQUENT_ANSWER = auto()
    BLIND_LEAK = auto()


@dataclass(slots=True)
class SplitMember:
    id: str
    type: str
    group: str  # shared by riddles that must be in one split
    cluster: int  # shared by rewordings of one riddle
    split: str = ""  # stated by its row, or inherited from an earlier release
    is_released: bool = True  # One that is not released still binds its group to its split.
    is_protected: bool = False  # A protected member is never excluded.
    previous_exclusion: str = ""
    pool: str | None = None  # None if none of its options is sampled
    answer_key: str = ""
    case: ProbeCase | None = None  # its written options, if probes must be at chance on them


@dataclass
class TypeSummary:
    """How the held-out items of one type were selected."""

    uses_probes: bool = False
    inherited_count: int = 0  # held-out items whose split was stated or inherited
    moved_to_train_count: int = 0  # items that could not be held out without a leak
    capped_answer_ids: list[str] = field(default_factory=list)  # one member for each capped answer
    best_probe_accuracy: float | None = None  # on the held-out items with written distractors
    leaks: list[Leak] = field(default_factory=list)


@dataclass
class SplitAssignment:
    splits: dict[str, str] = field(default_factory=dict)
    exclusions: dict[str, SplitExclusion] = field(default_factory=dict)
    summaries: dict[str, TypeSummary] = field(default_factory=dict)


type Group = list[SplitMember]


def assign_splits(members: Iterable[SplitMember], seed: int, choice_count: int) -> SplitAssignment:
    """Assign each riddle of a release to training, validation or test, or record why it is omitted.

    The result does not depend on the order of `members`.
    """
    groups: dict[str, Group] = defaultdict(list)
    for member in sorted(members, key=lambda member: member.id):
        groups[member.group].append(member)

    result = SplitAssignment()
    released: dict[str, list[SplitMember]] = defaultdict(list)
    new_groups: dict[str, list[Group]] = defaultdict(list)
    for name in sorted(groups, key=lambda name: compute_digest(seed, name)):
        known_splits = {member.split for member in groups[name] if member.split}
        group = [member for member in groups[name] if member.is_released]
        if group and not known_splits:
            new_groups[min(member.type for member in group)].append(group)
        for member in group:
            released[member.type].append(member)
            if member.split or len(known_splits) < 2:
                result.splits[member.id] = member.split or next(iter(known_splits), TRAIN)
            else:
                result.exclusions[member.id] = SplitExclusion.SPLIT_CONFLICT

    selectors = [
        _HeldOutSelector(result, released[riddle_type], new_groups[riddle_type], choice_count)
        for riddle_type in sorted(released)
    ]
    for selector in selectors:
        selector.fill_splits(seed)
    for group in groups.values():
        for member in list(_find_redundant_rewordings(group, result.splits)):
            del result.splits[member.id]
            result.exclusions[member.id] = SplitExclusion.REWORDED
    for selector in selectors:
        selector.remove_frequent_answers()
        selector.remove_leaking_items()
    return result


def _find_redundant_rewordings(group: Group, splits: dict[str, str]) -> Iterator[SplitMember]:
    """Yield validation and test riddles that paraphrase another training or test riddle."""
    if len(group) == 1:
        return
    split_order = (TRAIN, TEST, VALIDATION)
    first_splits: dict[int, str] = {}
    for member in sorted(
        (member for member in group if member.id in splits),
        key=lambda m: (split_order.index(splits[m.id]), not m.split, bool(m.previous_exclusion)),
    ):
        split = splits[member.id]
        if (first_split := first_splits.get(member.cluster)) is None:
            first_splits[member.cluster] = split
        elif split != TRAIN and first_split != VALIDATION and not member.is_protected:
            yield member


def _compute_answer_cap(answer_counts: Counter[str], choice_count: int) -> int:
    """Return how many riddles may share an answer before always guessing it would beat chance.

    Chance is `1 / choice_count` of the items that remain.
    """
    cap = max(answer_counts.values())
    while cap > (limit := max(1, sum(min(n, cap) for n in answer_counts.values()) // choice_count)):
        cap = limit
    return cap


class _HeldOutSelector:
    """Selects the held-out items of one type. Groups without a split start in training."""

    def __init__(
        self, result: SplitAssignment, members: Group, new_groups: list[Group], choice_count: int
    ) -> None:
        self.result, self.members, self.choice_count = result, members, choice_count
        self.type = members[0].type
        self.pool_sizes = Counter(member.pool for member in members)
        self.new_groups = sorted(new_groups, key=self._get_priority)
        self.new_group_by_id = {member.id: group for group in new_groups for member in group}
        cases = [member.case for member in members if member.case]
        self.table = SurplusTable(sorted(cases, key=lambda case: case.id)) if cases else None
        self.summary = result.summaries[self.type] = TypeSummary(uses_probes=bool(cases))
        self.summary.inherited_count = len(self._list_members(*_HELD_OUT_SPLITS))

    def _list_members(self, *splits: str) -> list[SplitMember]:
        """Return the riddles of type `self.type` that are assigned to one of the data `splits`."""
        return [member for member in self.members if self.result.splits.get(member.id) in splits]

    def _has_small_pool(self, member: SplitMember) -> bool:
        """Return whether a riddle's category has too few distractors for validation or test."""
        min_size = _MIN_POOL_SIZE_PER_CHOICE * self.choice_count
        return member.pool is not None and self.pool_sizes[member.pool] < min_size

    def _get_priority(self, group: Group) -> tuple[bool, ...]:
        """Return a sort key for picking `group` for test or validation; lower keys go first.

        Penalize, most important first: paraphrases of one riddle, another riddle type, a mix of
        written and sampled distractors, and too few answers to sample distractors from.
        """
        return (
            len({member.cluster for member in group}) < len(group),
            any(member.type != self.type for member in group),
            any(member.case and member.pool is not None for member in group),
            any(map(self._has_small_pool, group)),
        )

    def fill_splits(self, seed: int) -> None:
        """Assign about 10% each of the riddles without a split to test and to validation."""
        candidates, new_count = self.new_groups, len(self.new_group_by_id)
        for split in _HELD_OUT_SPLITS:
            existing = self._list_members(split)
            # A tenth of the new riddles, rounded up only if the split is below a tenth of all.
            deficit = (max(len(self.members), new_count) + 5) // 10 - len(existing)
            quota = new_count // 10 + (new_count % 10 > 0 and deficit > new_count // 10)
            indices = self._select_randomly(candidates, quota, existing)
            if self.table:
                indices = select_at_chance(
                    self.table,
                    list(map(self._build_swap_group, candidates)),
                    indices,
                    [member.id for member in existing if member.case],
                    Random(f"{seed}/held-out/{self.type}/{split}"),
                )
            for index in indices:
                self.result.splits |= {member.id: split for member in candidates[index]}
            candidates = [group for index, group in enumerate(candidates) if index not in indices]

    def _build_swap_group(self, group: Group) -> SwapGroup:
        """Convert similar riddles to a `SwapGroup`, which moves between splits as a unit.

        It has the ids to test for guessable answers, and a signature that must match in a swap.
        """
        case_ids = [member.id for member in group if member.case and member.type == self.type]
        return SwapGroup(case_ids, (len(group), len(case_ids), self._get_priority(group)))

    def _select_randomly(
        self, candidates: Sequence[Group], quota: int, existing: Sequence[SplitMember]
    ) -> set[int]:
        """Select up to `quota` riddles for validation or test from the shuffled `candidates`.

        Each candidate is a group of riddles that must share a split. A group is skipped if an
        answer would become too frequent. Return the indices of the selected groups.
        """
        share = (quota + len(existing)) / len(self.members) / self.choice_count
        answer_counts = Counter((member.pool, member.answer_key) for member in existing)
        indices = set()
        for index, group in enumerate(candidates):
            if len(group) > quota:
                continue
            answers = [(m.pool, m.answer_key) for m in group if m.pool is not None]
            if all(answer_counts[a] < max(1, int(self.pool_sizes[a[0]] * share)) for a in answers):
                answer_counts.update(answers)
                indices.add(index)
                quota -= len(group)
        return indices

    def _remove_member(self, member: SplitMember, reason: SplitExclusion) -> None:
        """Take a riddle out of the validation or test set.

        A riddle is "new" if no import or earlier release fixed its set: it moves to the training
        set. Any other is excluded from the release for `reason`. A "group" is the riddles that
        must share a set, and "protected" means that `member.is_protected` is true.

        A new riddle moves with its whole group. A protected riddle is never excluded.
        """
        splits = self.result.splits
        if group := self.new_group_by_id.get(member.id):
            moved_ids = [other.id for other in group if splits.get(other.id, TRAIN) != TRAIN]
            splits |= dict.fromkeys(moved_ids, TRAIN)
            self.summary.moved_to_train_count += len(moved_ids)
        elif not member.is_protected:
            del splits[member.id]
            self.result.exclusions[member.id] = reason

    def _find_capped_answers(self, members: Iterable[SplitMember]) -> Iterator[tuple[Group, int]]:
        """Yield `(riddles, max_count)` for each answer that too many of `members` share.

        At most `max_count` of `riddles` may stay in the split. Frequency is measured among
        riddles that sample their distractors from the same answers.
        """
        pools: dict[str, dict[str, Group]] = defaultdict(lambda: defaultdict(list))
        for member in members:
            if member.pool is not None:
                pools[member.pool][member.answer_key].append(member)
        for pool in pools.values():
            answer_counts = Counter({key: len(group) for key, group in pool.items()})
            expected = answer_counts.total() / self.choice_count
            if max(answer_counts.values()) > expected + sqrt(expected) + 2:
                cap = _compute_answer_cap(answer_counts, self.choice_count)
                yield from ((group, cap) for group in pool.values() if len(group) > cap)

    def remove_frequent_answers(self) -> None:
        """Remove test and validation riddles where always guessing their answer beats chance."""
        self.summary.capped_answer_ids = sorted(
            group[0].id
            for group, _cap in self._find_capped_answers(self.members)
            if not self._has_small_pool(group[0])
        )
        for split in _HELD_OUT_SPLITS:
            for group, cap in self._find_capped_answers(self._list_members(split)):
                group.sort(key=lambda member: (not member.split, bool(member.previous_exclusion)))
                for member in group[cap:]:
                    self._remove_member(member, SplitExclusion.FREQUENT_ANSWER)

    def remove_leaking_items(self) -> None:
        """Remove validation and test items until their options alone do not reveal answers.

        Record in `summary` the removals and the best guessing accuracy that remains.
        """
        if not self.table:
            return
        held_out = {m.id: m for m in self._list_members(*_HELD_OUT_SPLITS) if m.case}
        self.summary.leaks = find_leaks(
            self.table,
            {member_id: self.result.splits[member_id] for member_id in held_out},
            {m.id for m in held_out.values() if m.previous_exclusion == SplitExclusion.BLIND_LEAK},
        )
        for leak in self.summary.leaks:
            for member_id in leak.removed_case_ids:
                self._remove_member(held_out[member_id], SplitExclusion.BLIND_LEAK)
        if final_ids := [m.id for m in self._list_members(*_HELD_OUT_SPLITS) if m.case]:
            trials = self.table.select_trials(self.table.list_rows(final_ids))
            self.summary.best_probe_accuracy = round(max(trial.accuracy for trial in trials), 3)
