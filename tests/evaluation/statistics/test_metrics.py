from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.solvers.base import Problem, SolverOutput
from evaluation.statistics.metrics import (
    Outcome,
    compute_metrics,
    compute_wilson_interval,
    select_choice,
)

CHOICES = "山水日月木"
TIED_OUTPUT = SolverOutput((0.0,) * 5)


def build_problem(uid, choices=CHOICES):
    return Problem(str(uid), "character", "谜", "", tuple(choices))


def test_select_choice_breaks_ties_uniformly():
    counts = Counter(select_choice(build_problem(uid), TIED_OUTPUT, 0) for uid in range(2000))
    assert all(is_tied and 340 < count < 460 for (_index, is_tied), count in counts.items())


@given(st.permutations(CHOICES), st.integers(0, 99))
def test_select_choice_breaks_ties_independently_of_order(choices, uid):
    expected = CHOICES[select_choice(build_problem(uid), TIED_OUTPUT, 0)[0]]
    assert choices[select_choice(build_problem(uid, choices), TIED_OUTPUT, 0)[0]] == expected


@pytest.mark.parametrize("scores", [None, (float("nan"), 1, 2, 3, 4)])
def test_select_choice_returns_none_for_invalid_scores(scores):
    assert select_choice(build_problem(0), SolverOutput(scores), 0) == (None, False)


def test_wilson_interval_matches_reference_values():
    assert compute_wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert compute_wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


def test_compute_metrics_counts_unparsed_replies_and_ties():
    outcomes = [
        Outcome("teaser", 5, True, rank=1),
        Outcome("teaser", 5, False, is_parsed=False, rank=10),
        Outcome("number", 2, True, is_tied=True, rank=0),
    ]
    metrics = compute_metrics(outcomes)
    values = [metrics[name] for name in ("accuracy", "chance", "unparsed", "ties")]
    assert values == pytest.approx([2 / 3, 0.3, 1, 1])
    assert metrics["by_type"]["teaser"]["accuracy"] == 0.5
    assert [result["correct"] for result in metrics["open"].values()] == [1, 2]
