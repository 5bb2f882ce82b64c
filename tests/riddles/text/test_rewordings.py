import random
import tracemalloc
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from riddles.text.rewordings import MAX_CLUSTER_SIZE, find_rewording_clusters

RIDDLES = st.lists(
    st.tuples(
        st.text("甲乙丙丁戊1二？", max_size=8),
        st.lists(st.sampled_from(["", "回", "雨伞", "因为是雨伞", "一", "1", "他带了一把雨伞"])),
    ),
    max_size=40,
)


def find_clusters(riddles):
    return find_rewording_clusters([row[0] for row in riddles], [row[1] for row in riddles])


def get_partition(labels, identifiers):
    return {
        frozenset(
            identifier
            for identifier, other in zip(identifiers, labels, strict=True)
            if other == label
        )
        for label in labels
    }


def generate_text(rng, length, alphabet_size=3000):
    return "".join(chr(0x5000 + rng.randrange(alphabet_size)) for _ in range(length))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("五个人分6个橙子", "五个人分六个橙子"),
        ("什么水不能喝", "什么样的水不能喝"),
        ("12加12", "十二加十二"),
        ("小明为什么从不买梳子？", "老王為什麼從來不買梳子"),
        ("白天收起来，夜里才打开", "夜里才打开，白天收起来"),
        ("谁不用梳头", "村里住着三百户人家，家家都爱打扮，请问其中谁不用梳头呢"),
        ("桥上有7个人，走了1个", "桥上有9个人，走了2个"),
        ("桌", "桌子"),
    ],
)
def test_clustering_links_reworded_questions_only_with_equal_answer(left, right):
    assert find_clusters([(left, ["甲"]), (right, ["甲"]), (right, ["乙"])]) == [0, 0, 2]


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        (["因为他是光头"], ["他是光头"], [0, 0]),
        (["他的头发早就掉光了"], ["头发全都掉光啦"], [0, 0]),
        (["三"], ["3。"], [0, 0]),
        (["和尚", "光头"], ["光头"], [0, 0]),
        (["因为他是光头"], ["因为他没有钱"], [0, 1]),
        (["他已经有12把"], ["他已经有13把"], [0, 1]),
        ([""], [""], [0, 1]),
    ],
)
def test_clustering_compares_answers(left, right, expected):
    riddles = [("小明为什么从不买梳子", left), ("老王为什么从来不买梳子", right)]
    assert find_clusters(riddles) == expected


def test_clustering_separates_different_riddles_for_one_character():
    assert find_clusters([("出口国外", ["回"]), ("洞中有洞", ["回"])]) == [0, 1]


def test_clustering_uses_lower_threshold_for_word_answer():
    questions = ["晴天墙角睡，雨天头上开", "下雨头上一朵花，天晴收回家里挂"]
    assert find_rewording_clusters(questions, [["雨伞"]] * 2) == [0, 0]
    assert find_rewording_clusters(questions, [["伞"]] * 2) == [0, 1]


@pytest.mark.parametrize("answer_count", [1, 4, 500])
def test_clustering_ignores_numbered_template(answer_count):
    riddles = [(f"第{index}个谜面", [chr(0x5000 + index % answer_count)]) for index in range(2000)]
    assert find_clusters(riddles) == list(range(2000))


def test_clustering_ignores_near_answers_under_shared_question():
    riddles = [("看图猜一个成语", [f"山高水长{chr(0x5000 + index)}"]) for index in range(12)]
    assert find_clusters([*riddles, riddles[0]]) == [*range(12), 0]


def test_clustering_finds_rewording_among_thousands_with_one_answer_in_linear_memory():
    rng = random.Random(0)
    questions = ["什么水不能喝", "什么样的水不能喝", *(generate_text(rng, 9) for _ in range(5000))]
    find_rewording_clusters(["12"], [["一"]])  # Excludes the lazy import from the measurement.
    tracemalloc.start()
    try:
        labels = find_rewording_clusters(questions, [["一"]] * len(questions))
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert labels == [0, 0, *range(2, len(questions))]
    assert peak_bytes < 100e6  # The 12.5 million pairs of indices alone would take 200 MB.


def test_clustering_splits_oversized_cluster_at_its_weakest_links():
    rng = random.Random(0)
    questions = [f"请你猜猜这个谜语{generate_text(rng, 5)}" for _ in range(MAX_CLUSTER_SIZE + 1)]
    labels = find_rewording_clusters(
        [*questions, questions[0] + "呢"], [["回"]] * (len(questions) + 1)
    )
    assert labels == [*range(len(questions)), 0]


@pytest.mark.parametrize("riddle_count", [60, 1000])
def test_clustering_is_bounded_and_order_independent_on_dense_input(riddle_count):
    rng = random.Random(1)
    riddles = [(generate_text(rng, 6, alphabet_size=20), ["一"]) for _ in range(riddle_count)]
    labels = find_clusters(riddles)
    assert 1 < max(Counter(labels).values()) <= MAX_CLUSTER_SIZE
    indices = range(riddle_count)
    reversed_labels = find_clusters(riddles[::-1])
    assert get_partition(labels, indices) == get_partition(reversed_labels, indices[::-1])


@given(RIDDLES, st.randoms(use_true_random=False))
def test_clustering_is_independent_of_input_order(riddles, rng):
    order = rng.sample(range(len(riddles)), len(riddles))
    shuffled_labels = find_clusters([riddles[index] for index in order])
    expected = get_partition(find_clusters(riddles), range(len(riddles)))
    assert get_partition(shuffled_labels, order) == expected


@given(RIDDLES)
def test_clustering_labels_each_cluster_with_smallest_index(riddles):
    labels = find_clusters(riddles)
    assert len(labels) == len(riddles)
    assert all(labels.index(label) == label for label in labels)


def test_clustering_rejects_unequal_lengths():
    with pytest.raises(ValueError, match="questions has 1 entries and answers has 0"):
        find_rewording_clusters(["谜面"], [])
