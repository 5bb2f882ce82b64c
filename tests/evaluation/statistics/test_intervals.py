"""The report's statistics, compared with SciPy and statsmodels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from evaluation.statistics.intervals import (
    compute_difficulty,
    compute_discrimination,
    compute_sign_test,
    compute_t_quantile,
    estimate_planned_accuracy,
    estimate_weighted_accuracy,
    run_mcnemar_test,
)


def simulate_scores(rng, solver_count, item_count):
    """Return scores with random ability and difficulty, whose true mean is 0.5."""
    logits = rng.normal(0, 0.5, (solver_count, 1)) + rng.normal(0, 1.5, item_count)
    return (rng.random((solver_count, item_count)) < 1 / (1 + np.exp(-logits))).astype(float)


def estimate_accuracy(scores):
    return estimate_weighted_accuracy(scores, ["a"] * scores.shape[1], {"a": 1})


def test_interval_matches_two_way_anova_mean_squares():
    scores = simulate_scores(np.random.default_rng(1), 6, 40)
    rows = [(*indices, score) for indices, score in np.ndenumerate(scores)]
    data = pd.DataFrame(rows, columns=["solver", "item", "score"])
    table = anova_lm(ols("score ~ C(solver) + C(item)", data).fit())
    (solvers, items, residual), mean = table["mean_sq"] / scores.size, scores.mean()
    squared_radius = stats.t.ppf(0.975, 5) ** 2 * (solvers - residual)
    squared_radius += stats.t.ppf(0.975, 39) ** 2 * items
    size = mean * (1 - mean) * stats.norm.ppf(0.975) ** 2 / squared_radius
    estimate = estimate_accuracy(scores)
    assert estimate.value == pytest.approx(mean)
    expected = proportion_confint(mean * size, size, method="wilson")
    assert (estimate.low, estimate.high) == pytest.approx(expected)


@pytest.mark.parametrize("solver_count", [3, 20])
def test_interval_has_nominal_coverage(solver_count):
    rng = np.random.default_rng(0)
    estimates = [estimate_accuracy(simulate_scores(rng, solver_count, 100)) for _ in range(600)]
    assert 0.93 < np.mean([estimate.low < 0.5 < estimate.high for estimate in estimates]) < 0.985


def test_weighted_accuracy_ignores_type_that_solver_lacks():
    scores = np.array([[1, 1, 0, 1], [1, 1, np.nan, np.nan]])
    estimate = estimate_weighted_accuracy(scores, ["a", "a", "b", "b"], {"a": 9, "b": 1})
    assert estimate.value == pytest.approx((np.average([1, 0.5], weights=[9, 1]) + 1) / 2)


def test_interval_of_perfect_score_has_positive_width():
    expected_low, _high = proportion_confint(20, 20, method="wilson")
    assert estimate_accuracy(np.ones((3, 20))).low == pytest.approx(expected_low)


@given(st.integers(1, 4), st.lists(st.sampled_from("ab"), min_size=1, max_size=6), st.data())
def test_interval_contains_estimate_for_any_scores(solver_count, types, data):
    row = st.lists(st.sampled_from([0, 1, np.nan]), min_size=len(types), max_size=len(types))
    scores = np.array([data.draw(row) for _ in range(solver_count)], float)
    estimate = estimate_weighted_accuracy(scores, types, {"a": 93, "b": 7})
    assert (estimate is None) == np.isnan(scores).all()
    if estimate:
        assert -1e-9 <= estimate.low - 1e-9 <= estimate.value <= estimate.high + 1e-9 < 1.001


def test_planned_interval_narrows_with_items_and_participants():
    def get_width(item_count, participant_count):
        estimate = estimate_planned_accuracy({"a": item_count}, {"a": 1}, participant_count)
        return estimate.high - estimate.low

    assert get_width(50, 3) > get_width(200, 3) > get_width(800, 3) > get_width(800, 10) > 0
    low, high = proportion_confint(0.7733 * 1000, 1000, method="wilson")
    assert get_width(1000, 1) == pytest.approx(high - low, rel=0.01)


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (5, 0), (12, 25), (400, 460)])
def test_mcnemar_test_matches_statsmodels(wins, losses):
    first = np.array([1] * wins + [0] * losses + [1, 0, np.nan], float)
    second = np.array([0] * wins + [1] * losses + [1, 0, 1], float)
    result = run_mcnemar_test(first, second)
    assert result.shared_count == wins + losses + 2
    assert result.p_value == pytest.approx(mcnemar([[1, wins], [losses, 1]], exact=True).pvalue)


@pytest.mark.parametrize("degrees", [1, 2, 3, 10, 199, 10**6])
def test_t_quantile_matches_scipy(degrees):
    assert compute_t_quantile(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-6)


def test_sign_test_matches_scipy():
    expected = stats.binomtest(9, 11, alternative="greater").pvalue
    assert compute_sign_test(9, 2) == pytest.approx(expected)


def test_discrimination_is_point_biserial_correlation_with_other_items():
    scores = simulate_scores(np.random.default_rng(2), 30, 12)
    scores[:, 0], scores[3, 1] = 1, np.nan
    discrimination = compute_discrimination(scores)
    assert np.isnan(discrimination[0])
    for column in range(1, 12):
        rows = scores[~np.isnan(scores[:, column])]
        rest = np.nanmean(np.delete(rows, column, 1), 1)
        expected = stats.pointbiserialr(rows[:, column], rest).statistic
        assert discrimination[column] == pytest.approx(expected)
    assert compute_difficulty(scores) == pytest.approx(1 - np.nanmean(scores, 0))
