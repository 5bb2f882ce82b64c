"""Confidence intervals, paired tests and item statistics, as described in docs/report.md.

A score matrix has shape `(solver_count, item_count)`. A score is 1 (correct), 0 (wrong), a mean
over seeds, or NaN where the item was not asked.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evaluation.statistics.metrics import Z_95, compute_wilson_interval

ScoreArray = NDArray[np.float64]
_Components = list[tuple[float, float]]  # each a variance and its degrees of freedom

# Assumptions for planning a study: the paper's human accuracy, and typical variance components.
_PLANNED_ACCURACY, _SOLVER_DEVIATION, _ITEM_VARIANCE_FRACTION = 0.7733, 0.05, 0.3


class Estimate(NamedTuple):
    """A proportion with its 95% confidence interval."""

    value: float
    low: float
    high: float


# Pages call the next two functions, and importing scipy.special would add 43 MB and 0.3 s to each
# web process. The tests compare both with SciPy.
@lru_cache(maxsize=256)
def compute_t_quantile(degrees: float) -> float:
    """Return the 97.5% quantile of Student's t with `degrees` degrees of freedom."""
    if degrees == math.inf:
        return Z_95
    # With t = sqrt(degrees) * tan(angle), the density is a power of cos(angle).
    angles = np.linspace(0, min(math.pi / 2, 12 / math.sqrt(degrees)), 20_001)
    area = np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (degrees - 1))
    return math.sqrt(degrees) * math.tan(np.interp(0.95 * area[-1], area, angles[1:]))


def compute_sign_test(wins: int, losses: int) -> float:
    """Return the one-sided binomial p-value of at least `wins` successes at probability 0.5."""
    trials = wins + losses
    binomials = accumulate(range(losses), lambda last, k: last * (trials - k) // (k + 1), initial=1)
    return sum(binomials) / (1 << trials)


def _compute_mean(scores: ScoreArray, axis: int) -> ScoreArray:
    """Average `scores` along `axis`, ignoring NaN and keeping dimensions; all-NaN gives 0."""
    answer_counts = np.maximum((~np.isnan(scores)).sum(axis, keepdims=True), 1)
    means: ScoreArray = np.nansum(scores, axis, keepdims=True) / answer_counts
    return means


def estimate_weighted_accuracy(
    scores: ScoreArray, types: Sequence[str], weights: Mapping[str, float]
) -> Estimate | None:
    """Estimate mean accuracy with a 95% interval, or None if no included item was answered.

    Solvers (rows) and items are crossed random samples; one row adds no solver variance. Each
    column's riddle type in `types` is weighted by `weights`, or excluded if missing from it.
    """
    blocks = [(scores[:, np.equal(types, name)], weight) for name, weight in weights.items()]
    # A row that lacks a type is weighted over the types that it has.
    row_weights = sum(weight * (~np.isnan(block)).any(1) for block, weight in blocks)
    if not (row_count := int(np.count_nonzero(row_weights))):
        return None
    has_answers = np.greater(row_weights, 0)
    value, item_weight_squares, cell_weight_squares = 0.0, 0.0, 0.0
    row_deviations = np.zeros(row_count)
    solvers: _Components = []
    items: _Components = []
    residuals: _Components = []
    for full_block, weight in blocks:
        block = full_block[has_answers][:, (~np.isnan(full_block)).any(0)]
        if not (item_count := block.shape[1]):
            continue
        is_answered = ~np.isnan(block)
        cell_weights = is_answered / np.maximum(is_answered.sum(1, keepdims=True), 1)
        cell_weights *= weight / np.asarray(row_weights)[has_answers, None] / row_count
        mean = float(np.nansum(cell_weights * block) / cell_weights.sum())
        value += mean * float(cell_weights.sum())
        item_weight_squares += float((cell_weights.sum(0) ** 2).sum())
        cell_weight_squares += float((cell_weights**2).sum())
        deviations = cell_weights * np.nan_to_num(block - mean)
        row_deviations += deviations.sum(1)
        if item_count == 1:  # One item has no sample variance, so assume the maximum.
            items.append((float(cell_weights.sum()) ** 2 / 4, math.inf))
            continue
        degrees = item_count - 1
        items.append((float((deviations.sum(0) ** 2).sum()) * item_count / degrees, degrees))
        if row_count > 1:
            errors = block - _compute_mean(block, 0) - _compute_mean(block, 1) + mean
            squares = float(((cell_weights * np.nan_to_num(errors)) ** 2).sum())
            degrees *= row_count - 1
            residuals.append((squares * row_count * item_count / degrees, degrees))
    if degrees := row_count - 1:
        solvers.append((float((row_deviations**2).sum()) * row_count / degrees, degrees))
    sizes = 1 / item_weight_squares, 1 / cell_weight_squares
    return _build_estimate(value, solvers, items, residuals, *sizes)


def estimate_accuracy_by_type(
    scores: ScoreArray, types: Sequence[str], weights: Mapping[str, float]
) -> list[Estimate | None]:
    """List accuracy estimates: the overall one, then one per riddle type in `weights`.

    `types` has each item's riddle type, and `weights` each type's weight in the overall one.
    """
    weightings = (weights, *({name: 1} for name in weights))
    return [estimate_weighted_accuracy(scores, types, weighting) for weighting in weightings]


def estimate_planned_accuracy(
    sizes: Mapping[str, int], weights: Mapping[str, float], participant_count: int
) -> Estimate:
    """Predict the 95% confidence interval of human accuracy for a quiz that has not yet run.

    `sizes` and `weights` give the item count and the weight of each riddle type.
    """
    variance = _PLANNED_ACCURACY * (1 - _PLANNED_ACCURACY)
    total = sum(weights[name] for name in sizes)
    strata = [((weights[name] / total) ** 2 / n, max(n - 1, 1)) for name, n in sizes.items()]
    noise = variance * (1 - _ITEM_VARIANCE_FRACTION) / participant_count
    item_variance = variance * _ITEM_VARIANCE_FRACTION + noise
    items: _Components = [(scale * item_variance, degrees) for scale, degrees in strata]
    item_count = 1 / sum(scale for scale, _degrees in strata)
    solvers: _Components = []
    residuals: _Components = []
    if solver_degrees := participant_count - 1:
        residuals += [(scale * noise, solver_degrees * degrees) for scale, degrees in strata]
        # Predict the median study: a small sample's variance is usually below its expectation.
        median_ratio = (1 - 2 / (9 * solver_degrees)) ** 3
        solver_variance = median_ratio * _SOLVER_DEVIATION**2 / participant_count
        solvers.append((solver_variance + noise / item_count, solver_degrees))
    answer_count = item_count * participant_count
    return _build_estimate(_PLANNED_ACCURACY, solvers, items, residuals, item_count, answer_count)


def _build_estimate(
    value: float,
    solvers: _Components,
    items: _Components,
    residuals: _Components,
    item_count: float,
    answer_count: float,
) -> Estimate:
    """Return the accuracy `value` with a 95% Wilson interval for the effective sample size.

    That size follows from the variance components `solvers`, `items` and `residuals`, which
    list (variance, degrees of freedom) pairs.
    """
    solver_variance, item_variance, residual_variance = (
        sum(variance for variance, _degrees in group) for group in (solvers, items, residuals)
    )
    # The variance between solvers includes the residual, which must count only once.
    components = [(max(solver_variance - residual_variance, 0), degrees) for _, degrees in solvers]
    components += items if item_variance >= residual_variance else residuals
    # Banerjee's method uses one t for each component. Unlike a pooled t, it narrows as items grow.
    squared_radius = sum(part * compute_t_quantile(degrees) ** 2 for part, degrees in components)
    value, size = min(max(value, 0.0), 1.0), item_count
    if squared_radius > 1e-12 and 1e-9 < value < 1 - 1e-9:
        size = min(value * (1 - value) * Z_95**2 / squared_radius, answer_count)
    return Estimate(value, *compute_wilson_interval(value * size, size))


class PairedTest(NamedTuple):
    shared_count: int  # items that both solvers answered
    first_wins: int
    second_wins: int
    p_value: float

    @property
    def is_significant(self) -> bool:
        """Whether the p-value of the comparison is below 0.05."""
        return self.p_value < 0.05


def run_mcnemar_test(first: ScoreArray, second: ScoreArray) -> PairedTest:
    """Compare two solvers' scores, each of shape `(item_count,)`, with McNemar's exact test."""
    wins, losses = int((first > second).sum()), int((first < second).sum())
    p_value = min(1.0, 2 * compute_sign_test(max(wins, losses), min(wins, losses)))
    return PairedTest(int((~np.isnan(first + second)).sum()), wins, losses, p_value)


def compute_difficulty(scores: ScoreArray) -> ScoreArray:
    """Return each item's fraction of wrong answers, or NaN if it has no answer."""
    rates: ScoreArray = np.where(np.isnan(scores).all(0), np.nan, 1 - _compute_mean(scores, 0)[0])
    return rates


def compute_discrimination(scores: ScoreArray) -> ScoreArray:
    """Return how well each item separates strong solvers from weak ones, as a correlation.

    It correlates the solvers' scores on the item with their accuracy on all other items.
    `scores` has shape `(solver, item)`. An undefined correlation is NaN.
    """
    answer_counts = (~np.isnan(scores)).sum(1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        rest = (np.nansum(scores, 1, keepdims=True) - scores) / (answer_counts - 1)
        item = np.where(np.isnan(rest), np.nan, scores)
        item, rest = item - _compute_mean(item, 0), rest - _compute_mean(rest, 0)
        scale = np.sqrt(np.nansum(item**2, 0) * np.nansum(rest**2, 0))
        is_defined = ((~np.isnan(item)).sum(0) >= 3) & (scale > 1e-12)
        return np.where(is_defined, np.nansum(item * rest, 0) / scale, np.nan)
