"""The input, intermediate and output types of the suggester."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class CorpusRiddle:
    """A riddle of the collection, with any distractors that annotators wrote for it."""

    type: str
    question: str
    hint: str
    answer: str
    distractors: tuple[str, ...] = ()


@dataclass(frozen=True)
class Suggestion:
    text: str
    kind: str  # A constant of `riddles.text.distractor_kinds`.
    method: str


class Proposal(NamedTuple):
    """One method's evidence for a suggestion. Scores are summed by `text`."""

    text: str
    method: str
    features: tuple[str, ...]  # The score is `strength` times the weight of each feature.
    strength: float = 1.0
    group: str = ""  # Equal for correlated proposals, such as replacements of one word.


def get_rank_strength(rank: int) -> float:
    """Convert a 0-based rank to a weight that is 1 for the first item and then decreases."""
    return 4 / (4 + rank)
