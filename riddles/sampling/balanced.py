"""Assigns the answers of a pool of riddles to those riddles as distractors.

Each riddle supplies one copy of its answer for each distractor that it receives. Every answer is
then a distractor in fixed proportion to how often it is correct, so its frequency predicts nothing.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

from riddles.text.normalization import get_answer_key

_MAX_FAILED_SWAPS = 200
_MAX_RECIPIENTS_PER_SWAP = 30


@dataclass(slots=True)
class DistractorAssignment:
    """The sampled options of one riddle."""

    answer: str
    size: int
    avoided_keys: frozenset[str]  # answer keys that must not be sampled
    checked_options: Sequence[str] = ()  # checked by a person, and never replaced
    previous_options: Sequence[str] = ()  # from the last build; replaced only to restore balance
    options: dict[str, str] = field(default_factory=dict)  # text by answer key
    risky_options: Sequence[str] = ()  # hard options that may also be correct

    @property
    def missing_count(self) -> int:
        """The number of distractors that the riddle still needs."""
        return self.size - len(self.options)

    @property
    def choices(self) -> tuple[str, ...]:
        """The answer, followed by the sampled options."""
        return self.answer, *self.options.values()

    def can_use(self, text: str) -> bool:
        """Return whether `text` is not yet a distractor nor, once normalized, in `avoided_keys`."""
        key = get_answer_key(text)
        return key not in self.avoided_keys and key not in self.options

    def try_add_option(self, text: str) -> bool:
        """Add `text` as a distractor if needed, new and allowed; return whether it was added."""
        is_added = self.missing_count > 0 and self.can_use(text)
        if is_added:
            self.options[get_answer_key(text)] = text
        return is_added

    def list_replaceable_options(self) -> list[str]:
        """Return the distractors that no person has checked, which may therefore be replaced."""
        return [text for text in self.options.values() if text not in self.checked_options]

    def replace_option(self, old_text: str, new_text: str) -> None:
        """Replace the riddle's distractor `old_text` with `new_text`."""
        del self.options[get_answer_key(old_text)]
        self.options[get_answer_key(new_text)] = new_text


def assign_distractors(assignments: Sequence[DistractorAssignment], rng: Random) -> None:
    """Fill each riddle's distractors with the answers of other riddles in `assignments`.

    Previous distractors are kept where possible. A riddle remains incomplete if there are too
    few usable answers.
    """
    supply = _count_supply(assignments)
    for assignment in assignments:
        for text in (*assignment.checked_options, *assignment.previous_options):
            supply[text] -= assignment.try_add_option(text)

    copies = list(supply.elements())
    rng.shuffle(copies)
    shuffled = rng.sample(assignments, len(assignments))
    for assignment in shuffled:
        while assignment.missing_count and copies:
            text = copies.pop()
            supply[text] -= assignment.try_add_option(text)

    unfilled = [assignment for assignment in shuffled if assignment.missing_count]
    for text in list(+supply):
        _add_directly(text, supply, unfilled)
    for text in list(+supply):
        _add_by_swapping(text, supply, unfilled, _iter_rotated(shuffled, rng))
    _replace_overused_options(supply, shuffled)


def _count_supply(assignments: Sequence[DistractorAssignment]) -> Counter[str]:
    """Return how many times each answer text should be used as a distractor of other riddles.

    Each riddle adds its number of sampled distractors to its own answer's count. The total is
    capped at the number of riddles that may use that answer.
    """
    unavailable = Counter(key for assignment in assignments for key in assignment.avoided_keys)
    supply: Counter[str] = Counter()
    for assignment in assignments:
        key = get_answer_key(assignment.answer)
        copy_count = max(0, min(assignment.size, len(assignments) - unavailable[key]))
        supply[assignment.answer] += copy_count
        unavailable[key] += copy_count
    return supply


def _iter_rotated[T](items: Sequence[T], rng: Random) -> Iterator[T]:
    """Iterate over all `items` once, starting at a random index and wrapping around."""
    start = rng.randrange(len(items))
    return (items[index - start] for index in range(len(items)))


def _add_directly(text: str, supply: Counter[str], unfilled: list[DistractorAssignment]) -> None:
    """Add `text` as a distractor to the riddles in `unfilled` that accept it.

    Decrement `supply[text]`, its remaining uses, and stop at 0. Remove the riddles that then
    have all their options from `unfilled`.
    """
    for index in reversed(range(len(unfilled))):
        if not supply[text]:
            return
        supply[text] -= unfilled[index].try_add_option(text)
        if not unfilled[index].missing_count:
            del unfilled[index]


def _add_by_swapping(
    text: str,
    supply: Counter[str],
    unfilled: list[DistractorAssignment],
    donors: Iterator[DistractorAssignment],
) -> None:
    """Swap `text` into the distractors of `donors`, and give the replaced ones to `unfilled`.

    `unfilled` are the riddles with too few distractors; `supply` has each text's remaining uses.
    """
    failure_count = 0
    for donor in donors:
        if not supply[text] or not unfilled or failure_count == _MAX_FAILED_SWAPS:
            return
        if not donor.can_use(text):
            continue
        swaps = (
            (index, option)
            for index in range(-1, -1 - min(len(unfilled), _MAX_RECIPIENTS_PER_SWAP), -1)
            for option in donor.list_replaceable_options()
            if unfilled[index].can_use(option)
        )
        if swap := next(swaps, None):
            index, option = swap
            donor.replace_option(option, text)
            supply[text] -= 1
            unfilled[index].try_add_option(option)
            if not unfilled[index].missing_count:
                del unfilled[index]
        else:
            failure_count += 1


def _replace_overused_options(
    supply: Counter[str], assignments: Sequence[DistractorAssignment]
) -> None:
    """Replace overused distractors with underused answers, so that frequency reveals nothing.

    `supply` holds each text's remaining number of uses, negative if overused, and is updated.
    """
    unused = list(+supply)
    for assignment in assignments if unused else ():
        for option in assignment.list_replaceable_options():
            usable = filter(assignment.can_use, reversed(unused))
            if supply[option] < 0 and (text := next(usable, None)):
                assignment.replace_option(option, text)
                supply[option] += 1
                supply[text] -= 1
                if not supply[text]:
                    unused.remove(text)


def assign_labels(previous: Sequence[int | None], choice_count: int, rng: Random) -> list[int]:
    """List the index at which to put each item's correct choice, using all indices evenly.

    `previous` has each item's earlier index or None. As many as possible are kept.
    """
    quotient, remainder = divmod(len(previous), choice_count)
    labels = rng.sample(range(choice_count), choice_count)
    labels.sort(key=lambda label: -previous.count(label))
    quotas = {label: quotient + (rank < remainder) for rank, label in enumerate(labels)}

    retained: dict[int, int] = {}
    for index, label in enumerate(previous):
        if label is not None and quotas.get(label):
            retained[index] = label
            quotas[label] -= 1
    unused = [label for label, quota in quotas.items() for _ in range(quota)]
    rng.shuffle(unused)
    return [retained[i] if i in retained else unused.pop() for i in range(len(previous))]
