"""Leak detection on synthetic items."""

from dataclasses import replace
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riddles.probes import ProbeCase
from riddles.probes.runner import run_probes
from riddles.text.normalization import get_answer_key

ALPHABET = "一二三四五六七八九十百千万天地日月水火木金土山石田口目手心女子马牛羊鸟鱼虫草花春夏秋冬"


def generate_unbiased_cases(count, seed=0):
    rng = Random(seed)

    def generate_text(min_length, max_length):
        return "".join(rng.choices(ALPHABET, k=rng.randint(min_length, max_length)))

    def generate_case(index):
        question, choices = generate_text(6, 9), ()
        while len(set(map(get_answer_key, choices))) < 5:
            choices = tuple(generate_text(2, 5) for _ in range(5))
        split = "train" if index % 3 else "test"
        return ProbeCase(str(index), "teaser", split, question, "", choices, rng.randrange(5))

    return list(map(generate_case, range(count)))


def replace_answer(case, text):
    return replace(case, choices=tuple(text if c == case.answer else c for c in case.choices))


def find_leaks(cases):
    return {result.name: result for result in run_probes(cases) if result.leak}


LEAK_INJECTORS = {
    "length": lambda c: replace_answer(c, c.answer * 3),
    "rarity": lambda c: replace_answer(c, "龘" + c.answer[1:]),
    "punctuation": lambda c: replace_answer(c, c.answer[:-1] + "！"),
    "position": lambda c: replace(c, label=2),
    "frequency": lambda c: replace_answer(c, "天地人"),
    "classifier": lambda c: replace_answer(c, c.answer[:-1] + "的"),
    "odd_one_out": lambda c: replace_answer(c, "A" + c.answer[1:]),
    "most_alike": lambda c: replace_answer(c, "".join(t[0] for t in c.choices if t != c.answer)),
    "shared_characters": lambda c: replace(c, question=c.question + c.answer),
    "hint_fit": lambda c: replace(replace_answer(c, "林"), hint="打一字"),
}


@pytest.mark.parametrize("probe_name", LEAK_INJECTORS)
def test_run_probes_detects_leak_in_half_of_the_items(probe_name):
    cases = generate_unbiased_cases(600)
    cases[1::2] = map(LEAK_INJECTORS[probe_name], cases[1::2])
    result = find_leaks(cases)[probe_name]
    assert result.interval[0] < result.accuracy < result.interval[1]
    assert result.accuracy > 0.3 and result.examples


def test_run_probes_detects_feature_that_rules_an_option_out():
    def lengthen_distractor(case):
        choices = list(case.choices)
        choices[(case.label + 1) % 5] = "天" * 9
        return replace(case, choices=tuple(choices))

    cases = list(map(lengthen_distractor, generate_unbiased_cases(900)))
    assert find_leaks(cases)["length"].way == "not highest"


@settings(max_examples=25)
@given(st.integers(), st.integers(1, 300))
def test_run_probes_reports_no_leak_for_unbiased_items(seed, count):
    assert find_leaks(generate_unbiased_cases(count, seed)) == {}
