from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from riddles.text.similarity import (
    MIN_SIMILARITY,
    find_near_duplicates,
    get_cluster_representatives,
)


@given(st.sets(st.text("甲乙丙", min_size=5, max_size=11), max_size=20))
def test_find_near_duplicates_equals_exhaustive_comparison(keys):
    expected = {
        pair
        for pair in combinations(sorted(keys), 2)
        if Levenshtein.normalized_similarity(*pair) >= MIN_SIMILARITY - 1e-6
    }
    graph = find_near_duplicates(keys)
    assert {(left, right) for left in graph for right in graph[left] if left < right} == expected


def test_find_near_duplicates_requires_equal_numbers():
    assert not find_near_duplicates(["树上有7只鸟打下一只还剩几只", "树上有9只鸟打下一只还剩几只"])


def test_get_cluster_representatives_is_transitive():
    keys = ["什么东西越洗越脏", "什么东西会越洗越脏", "有什么东西会越洗越脏呢"]
    assert get_cluster_representatives(find_near_duplicates(keys)) == dict.fromkeys(keys, min(keys))
