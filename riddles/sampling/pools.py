"""Groups riddles into sampling pools by answer class, and fills pools that are too small."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

from riddles.sampling.balanced import DistractorAssignment, assign_distractors
from riddles.splits import TRAIN
from riddles.text.normalization import get_answer_key

_MAX_FALLBACK_ATTEMPTS = 500
_HELD_OUT, _ANY_SPLIT = "held out", "any"

type Classes = tuple[str, ...]
type Source = tuple[str, str]  # ("class", answer class), ("unclassified", type) or ("type", type)


@dataclass(slots=True)
class PoolMember:
    """A riddle of the release. One that needs no sampled option still supplies its answer."""

    type: str
    answer_classes: Classes  # that its options may come from, narrowest first
    supplied_classes: Classes  # that its answer may be offered for
    assignment: DistractorAssignment
    split: str = ""
    pool: str = ""  # the selected answer class, or "" if it has none

    def list_supplied_sources(self) -> list[Source]:
        """Return the keys of the categories and types that may use this answer as a distractor."""
        sources = [("class", name) for name in self.supplied_classes]
        if not self.answer_classes:
            sources.append(("unclassified", self.type))
        return [*sources, ("type", self.type)]

    def list_option_sources(self) -> list[Source]:
        """List the keys of the sets of answers to sample a riddle's distractors from, in order.

        Use its answer category (such as animals) or, without one, the uncategorized answers of
        its riddle type and then all answers of that type.
        """
        if self.pool:
            return [("class", self.pool)]
        return [("unclassified", self.type), ("type", self.type)]


@dataclass(frozen=True)
class Shortfall:
    """The number of options of a split, type and class that its own pool did not supply."""

    split: str
    type: str
    answer_class: str
    remedy: str  # "borrowed" from other splits or types, or "left_class" for a broader class
    options: int


def select_pools(members: Sequence[PoolMember]) -> list[int]:
    """Set each riddle's `pool` to the narrowest category with enough answers for distractors.

    Returns:
        For each riddle, the number of answers in its pool that it can use as distractors.
    """
    keys_by_source: dict[Source, set[str]] = defaultdict(set)
    for member in members:
        for source in member.list_supplied_sources():
            keys_by_source[source].add(get_answer_key(member.assignment.answer))
    available_counts = []
    for member in members:
        for pool in member.answer_classes or ("",):
            member.pool = pool
            keys = keys_by_source[member.list_option_sources()[-1]]
            available_count = len(keys) - len(keys & member.assignment.avoided_keys)
            if available_count >= member.assignment.size:
                break
        available_counts.append(available_count)
    return available_counts


class _FallbackAnswerPool:
    """All answers by source and split. Lists are read round-robin, to preserve frequencies."""

    def __init__(self, members: Sequence[PoolMember], rng: Random) -> None:
        self.answers: dict[tuple[Source, str], list[str]] = defaultdict(list)
        self.cursors: Counter[tuple[Source, str]] = Counter()
        self.distinct_answers: dict[Source, dict[str, None]] = defaultdict(dict)
        for member in rng.sample(members, len(members)):
            for source in member.list_supplied_sources():
                self.distinct_answers[source][member.assignment.answer] = None
                for scope in self._list_scopes(member.split):
                    self.answers[source, scope].append(member.assignment.answer)

    @staticmethod
    def _list_scopes(split: str) -> tuple[str, ...]:
        """List the splits whose answers may serve as distractors in `split`, preferred first.

        An entry may stand for validation and test together, or for all splits.
        """
        # Training answers come last for a held-out riddle: a model has seen them as answers.
        return (split, _ANY_SPLIT) if split == TRAIN else (split, _HELD_OUT, _ANY_SPLIT)

    def can_supply(self, member: PoolMember, text: str) -> bool:
        """Return whether the riddle `member` may use the answer `text` as a distractor.

        It must be in the riddle's answer category (such as idioms) or, without one, its type.
        """
        return text in self.distinct_answers[member.list_option_sources()[-1]]

    def iter_candidates(self, member: PoolMember) -> Iterator[str]:
        """Yield other riddles' answers for a riddle with too few distractors, same split first."""
        for source in member.list_option_sources():
            for scope in self._list_scopes(member.split):
                answers = self.answers[source, scope]
                for _ in range(min(len(answers), _MAX_FALLBACK_ATTEMPTS)):
                    self.cursors[source, scope] += 1
                    yield answers[self.cursors[source, scope] % len(answers)]
            yield from self.distinct_answers[source]


def sample_distractors(
    members: Sequence[PoolMember], seed: int, progress: Callable[[int, int], None] = lambda *_: None
) -> list[Shortfall]:
    """Sample distractors in place from other riddles' answers; `split` and `pool` must be set.

    Return counts of those taken from outside a riddle's pool: the riddles with the same split,
    type and narrowest answer category, such as idioms.
    """
    fallback = _FallbackAnswerPool(members, Random(f"{seed}/fallback"))
    pools: dict[tuple[str, str, str], list[PoolMember]] = defaultdict(list)
    for member in members:
        if (assignment := member.assignment).size:
            pools[member.split, member.type, member.pool].append(member)
            can_supply = partial(fallback.can_supply, member)
            assignment.previous_options = tuple(filter(can_supply, assignment.previous_options))
            assignment.checked_options = tuple(filter(can_supply, assignment.checked_options))

    option_counts: Counter[tuple[str, str, str, str]] = Counter()
    finished_count, total = 0, sum(map(len, pools.values()))
    for key, pool in sorted(pools.items()):
        assign_distractors([m.assignment for m in pool], Random("/".join((str(seed), *key))))
        pool_answers = {member.assignment.answer for member in pool}
        for member in pool:
            assignment, candidates = member.assignment, fallback.iter_candidates(member)
            while assignment.missing_count and (text := next(candidates, None)):
                assignment.try_add_option(text)
            narrowest = member.answer_classes[0] if member.answer_classes else ""
            if member.pool != narrowest:
                option_counts[member.split, member.type, narrowest, "left_class"] += assignment.size
            elif borrowed := set(assignment.options.values()) - pool_answers:
                option_counts[member.split, member.type, narrowest, "borrowed"] += len(borrowed)
        progress(finished_count := finished_count + len(pool), total)
    return [Shortfall(*key, count) for key, count in sorted(option_counts.items())]
