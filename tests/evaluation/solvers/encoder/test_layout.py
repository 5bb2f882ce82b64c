from hypothesis import given
from hypothesis import strategies as st

from evaluation.solvers.encoder.layout import split_into_passes


@given(st.lists(st.integers(1, 50)), st.integers(1, 80))
def test_split_into_passes_partitions_within_budget(token_counts, budget):
    passes = list(split_into_passes(range(len(token_counts)), token_counts, budget))
    assert sorted(index for group in passes for index in group) == list(range(len(token_counts)))
    for group in passes:
        assert len(group) == 1 or sum(token_counts[index] for index in group) <= budget
