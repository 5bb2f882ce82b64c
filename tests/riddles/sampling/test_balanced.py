"""Balanced sampling of distractors and labels."""

from collections import Counter
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from riddles.checks import CheckSubject, check_options
from riddles.checks.conflicts import ConflictIndex
from riddles.sampling.balanced import DistractorAssignment, assign_distractors, assign_labels
from riddles.sampling.pools import PoolMember, sample_distractors, select_pools
from riddles.splits import SPLITS
from riddles.text.normalization import get_answer_key
from tests.support.samples import CHARACTERS, generate_rows

SEEDS = st.integers(0, 10**6)
ANSWERS = st.sampled_from(CHARACTERS[:12])
CLASS_CHAINS = [(), ("昆虫", "动物"), ("动物",), ("厨具",)]


def build_assignment(answer, *avoided, size=4, **options):
    return DistractorAssignment(answer, size, frozenset([answer, *avoided]), **options)


def build_member(split, classes, answer, *avoided):
    return PoolMember("other", classes, classes, build_assignment(answer, *avoided), split)


def count_options(assignments):
    return Counter(text for assignment in assignments for text in assignment.options.values())


@given(SEEDS, st.integers(1, 5))
def test_answer_is_sampled_in_proportion_to_its_frequency(seed, size):
    assignments = [
        build_assignment(row["answer"], size=size) for row in generate_rows(120, seed=seed)
    ]
    assign_distractors(assignments, Random(seed))
    answer_counts = Counter(assignment.answer for assignment in assignments)
    # An answer cannot be an option of more riddles than have another answer.
    expected = {text: min(count * size, 120 - count) for text, count in answer_counts.items()}
    assert count_options(assignments) == expected


@given(SEEDS, st.integers(0, 3), st.integers(0, 3))
def test_adding_and_removing_riddles_changes_few_assignments(seed, added_count, removed_count):
    answers = [chr(0x5000 + index) for index in range(100 + added_count)]
    old = [build_assignment(answer) for answer in answers[:100]]
    assign_distractors(old, Random(seed))
    previous = {
        assignment.answer: [t for t in assignment.options.values() if t in answers[removed_count:]]
        for assignment in old
    }
    new = [
        build_assignment(a, previous_options=previous.get(a, ())) for a in answers[removed_count:]
    ]
    assign_distractors(new, Random(seed))
    assert count_options(new) == dict.fromkeys(answers[removed_count:], 4)
    changed = [
        a for a in new if a.previous_options and set(a.previous_options) != set(a.options.values())
    ]
    assert len(changed) <= 5 * (added_count + removed_count)


@given(
    st.lists(st.tuples(st.sampled_from(SPLITS), st.sampled_from(CLASS_CHAINS), ANSWERS, ANSWERS)),
    SEEDS,
)
def test_options_come_only_from_the_selected_class(rows, seed):
    members = [build_member(*row) for row in rows]
    available_counts = select_pools(members)
    sample_distractors(members, seed)
    for member, available_count in zip(members, available_counts, strict=True):
        assert member.pool in (member.answer_classes or ("",))
        allowed = {
            other.assignment.answer
            for other in members
            if not member.pool or member.pool in other.supplied_classes
        } - member.assignment.avoided_keys
        options = set(member.assignment.options.values())
        assert options <= allowed
        assert len(options) == min(4, len(allowed)) == min(4, available_count)


def test_class_that_is_too_small_in_one_split_borrows_from_the_others():
    members = [build_member("train", ("厨具",), answer) for answer in CHARACTERS[1:12]]
    members += [build_member("test", ("动物",), answer) for answer in CHARACTERS[12:30]]
    members.append(only_member := build_member("test", ("厨具",), CHARACTERS[0]))
    select_pools(members)
    shortfalls = sample_distractors(members, 0)
    assert set(only_member.assignment.options.values()) <= set(CHARACTERS[1:12])
    assert [(s.split, s.remedy, s.options) for s in shortfalls] == [("test", "borrowed", 4)]


@given(SEEDS)
def test_checked_options_are_never_replaced(seed):
    first, *others = (row["answer"] for row in generate_rows(60, seed=seed))
    checked = [text for text in CHARACTERS if text != first][:4]
    assignments = [build_assignment(first, checked_options=checked), *map(build_assignment, others)]
    assign_distractors(assignments, Random(seed))
    assert list(assignments[0].options.values()) == checked


@given(st.lists(st.one_of(st.none(), st.integers(0, 4))), SEEDS)
def test_assign_labels_is_uniform_and_stable(previous, seed):
    labels = assign_labels(previous, 5, Random(seed))
    counts = [labels.count(position) for position in range(5)]
    assert sum(counts) == len(previous) and max(counts) - min(counts) <= 1
    assert assign_labels(labels, 5, Random(seed + 1)) == labels


@given(st.lists(st.text("象棋中不是的了他15a", min_size=1, max_size=5), min_size=2, max_size=12))
def test_conflict_index_covers_every_option_that_a_check_reports(answers):
    index = ConflictIndex(answers)
    for answer in answers:
        conflicting_keys = set(index.iter_conflicting_keys(answer))
        for option in answers:
            if check_options(CheckSubject("other", "谜面", "", answer, distractors=(option,))):
                assert get_answer_key(option) in conflicting_keys
