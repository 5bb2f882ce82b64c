"""Assignment of riddles to splits, and exclusions from the held-out splits."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riddles.probes import ProbeCase
from riddles.sampling.split_assignment import SplitMember, assign_splits
from riddles.splits import SPLITS
from tests.support.samples import build_leaky_teasers

SEEDS = st.integers(0, 10**6)


def build_member(index, riddle_type="other", **fields):
    return replace(SplitMember(str(index), riddle_type, str(index), index), **fields)


def build_teaser_members(rows):
    members = [build_member(index, "teaser") for index in range(len(rows))]
    for member, row in zip(members, rows, strict=True):
        choices = (row["answer"], *row["distractors"])
        member.case = ProbeCase(member.id, "teaser", "", row["question"], "", choices, 0)
    return members


def compute_longest_accuracy(members, splits, *split_names):
    cases = [member.case for member in members if splits.get(member.id) in split_names]
    return sum(max(case.choices, key=len) == case.answer for case in cases) / len(cases)


@given(st.integers(0, 300), st.integers(0, 300), SEEDS)
def test_each_type_is_split_eight_to_one_to_one(teaser_count, number_count, seed):
    types = ["teaser"] * teaser_count + ["number"] * number_count
    splits = assign_splits([build_member(*entry) for entry in enumerate(types)], seed, 5).splits
    counts = Counter((types[int(member_id)], split) for member_id, split in splits.items())
    assert len(splits) == len(types)
    for riddle_type, total in (("teaser", teaser_count), ("number", number_count)):
        assert counts[riddle_type, "test"] == counts[riddle_type, "validation"] == (total + 5) // 10


def test_riddles_added_two_at_a_time_reach_the_held_out_splits():
    splits = {}
    for count in range(2, 101, 2):
        members = [build_member(index, split=splits.get(str(index), "")) for index in range(count)]
        splits = assign_splits(members, 0, 5).splits
    assert Counter(splits.values()) == {"train": 80, "validation": 10, "test": 10}


@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from(["", "", "", *SPLITS]))), SEEDS)
def test_stated_split_has_precedence_and_group_shares_a_split(rows, seed):
    members = [
        build_member(index, group=str(group), split=split)
        for index, (group, split) in enumerate(rows)
    ]
    result = assign_splits(members, seed, 5)
    assert result == assign_splits(members[::-1], seed, 5)
    for member in members:
        group = [other for other in members if other.group == member.group]
        if member.split:
            assert result.splits[member.id] == member.split
        elif len({other.split for other in group if other.split}) > 1:
            assert result.exclusions[member.id] == "split_conflict"
        else:
            assert {result.splits[other.id] for other in group} == {result.splits[member.id]}


@given(st.lists(st.tuples(st.integers(0, 40), st.sampled_from(["", "", "", *SPLITS]))), SEEDS)
def test_cluster_is_in_one_split_and_at_most_once_in_test(rows, seed):
    members = [
        build_member(index, group=str(cluster), cluster=cluster, split=split)
        for index, (cluster, split) in enumerate(rows)
    ]
    result = assign_splits(members, seed, 5)
    assert sorted([*result.splits, *result.exclusions]) == sorted(member.id for member in members)
    for cluster in {member.cluster for member in members}:
        splits = [result.splits.get(m.id) for m in members if m.cluster == cluster]
        assert len(set(splits) - {None}) <= 1 and splits.count("test") <= 1


@given(SEEDS, st.sampled_from([0, 1]))
def test_dominant_answer_is_capped_in_held_out_splits(seed, inherits_splits):
    members = [
        build_member(
            index,
            pool="字",
            answer_key="一" if index % 2 else str(index),
            split=inherits_splits * (*SPLITS, *["train"] * 2)[index % 5],
        )
        for index in range(400)
    ]
    result = assign_splits(members, seed, 5)
    assert len(result.summaries["other"].capped_answer_ids) == 1
    assert set(result.exclusions.values()) == ({"frequent_answer"} if inherits_splits else set())
    for split in SPLITS[1:]:
        answers = [m.answer_key for m in members if result.splits.get(m.id) == split]
        assert len(answers) >= 40 and answers.count("一") <= len(answers) / 5


@settings(max_examples=5)
@given(SEEDS)
def test_new_held_out_items_are_at_chance(seed):
    members = build_teaser_members(build_leaky_teasers(400, seed))
    result = assign_splits(members, seed, 5)
    assert Counter(result.splits.values()) == {"train": 320, "validation": 40, "test": 40}
    assert compute_longest_accuracy(members, result.splits, "train") > 0.7
    assert 0.15 <= compute_longest_accuracy(members, result.splits, "test", "validation") <= 0.28


@pytest.mark.parametrize("seed", range(3))
def test_inherited_leak_excludes_few_items_reproducibly(seed):
    members = build_teaser_members(build_leaky_teasers(600, seed))
    for index, member in enumerate(members):
        member.split = SPLITS[index // 200]
    result = assign_splits(members, seed, 5)
    assert set(result.exclusions.values()) == {"blind_leak"}
    assert all(result.splits.get(member.id, member.split) == member.split for member in members)
    assert compute_longest_accuracy(members, result.splits, "test", "validation") <= 0.25
    kept_count = 400 - len(result.exclusions)
    cases = [member.case for member in members[200:]]
    assert kept_count >= sum(max(case.choices, key=len) != case.answer for case in cases)

    for member in members:
        member.previous_exclusion = result.exclusions.get(member.id, "")
    assert assign_splits(members[1:], seed, 5).splits.keys() >= result.splits.keys() - {"0"}


def test_items_that_all_leak_move_to_training():
    rows = [row for index, row in enumerate(build_leaky_teasers(300)) if index % 3]
    result = assign_splits(build_teaser_members(rows), 0, 5)
    assert set(result.splits.values()) == {"train"} and len(result.splits) == 200
    assert result.summaries["teaser"].moved_to_train_count == 40
