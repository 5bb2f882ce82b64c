"""Choice selection from solver scores, and accuracy metrics."""

import math
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from statistics import NormalDist
from typing import Any, NamedTuple

from evaluation.solvers.base import Problem, SolverOutput
from riddles.text.normalization import compute_digest

Z_95 = NormalDist().inv_cdf(0.975)
MAX_RANK = 10


class Outcome(NamedTuple):
    """The result of one prediction."""

    type: str
    choice_count: int
    is_correct: bool
    is_parsed: bool = True
    is_tied: bool = False
    rank: int | None = None  # of the answer among all candidates, from 1; 0 if below MAX_RANK


def select_choice(problem: Problem, output: SolverOutput, seed: int) -> tuple[int | None, bool]:
    """Return the index of a solver's best choice (None without valid scores) and whether it tied.

    Ties are broken by a hash of the choice's text, so that no position is favoured.
    """
    if not output.scores or any(map(math.isnan, output.scores)):
        return None, False
    max_score = max(output.scores)
    tied = [index for index, score in enumerate(output.scores) if score == max_score]
    choice = max(tied, key=lambda index: compute_digest(seed, problem.id, problem.choices[index]))
    return choice, len(tied) > 1


def compute_wilson_interval(correct: float, total: float) -> tuple[float, float]:
    """Return the 95% Wilson interval of a proportion. Unlike SciPy, accept fractional counts."""
    centre = (correct + Z_95**2 / 2) / (total + Z_95**2)
    variance = max(correct * (total - correct), 0) / total + Z_95**2 / 4
    radius = Z_95 * math.sqrt(variance) / (total + Z_95**2)
    return max(0.0, centre - radius), min(1.0, centre + radius)


def _compute_accuracy(correctness: Sequence[bool]) -> dict[str, Any]:
    """Return the accuracy, its 95% Wilson interval, and the correct and total item counts."""
    correct, total = sum(correctness), len(correctness)
    interval = list(compute_wilson_interval(correct, total))
    return {"accuracy": correct / total, "interval": interval, "correct": correct, "items": total}


def _summarize_outcomes(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Return predictions' accuracy, chance accuracy, and counts of ties and unparsed replies."""
    return _compute_accuracy([outcome.is_correct for outcome in outcomes]) | {
        "chance": math.fsum(1 / outcome.choice_count for outcome in outcomes) / len(outcomes),
        "ties": sum(outcome.is_tied for outcome in outcomes),
        "unparsed": sum(not outcome.is_parsed for outcome in outcomes),
    }


def compute_metrics(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Return a run's accuracy overall and by riddle type. Unparsed replies count as wrong."""
    groups = groupby(sorted(outcomes, key=attrgetter("type")), attrgetter("type"))
    metrics = _summarize_outcomes(outcomes)
    metrics["by_type"] = {name: _summarize_outcomes(list(group)) for name, group in groups}
    if ranks := [outcome.rank for outcome in outcomes if outcome.rank is not None]:
        metrics["open"] = {
            "first": _compute_accuracy([rank == 1 for rank in ranks]),
            "first_ten": _compute_accuracy([1 <= rank <= MAX_RANK for rank in ranks]),
        }
    return metrics


def format_p_value(p_value: float) -> str:
    """Format a p-value with three decimals, or as "< 0.001"."""
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"
