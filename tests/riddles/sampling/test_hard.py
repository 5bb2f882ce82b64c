"""Hard distractors: reassignment, rebalancing and screening."""

from collections import Counter
from random import Random

import pytest

from riddles.probes import ProbeCase
from riddles.probes.runner import run_probes
from riddles.sampling.balanced import DistractorAssignment
from riddles.sampling.hard import HardSamplingInput, assign_hard_distractors
from riddles.sampling.overlap import find_derivable_options
from riddles.sampling.rebalance import rebalance_options
from riddles.text.components import load_decompositions
from riddles.text.normalization import get_answer_key

FILLER = "一二三四五六七八九十百千万天地日月水火木金土山石田口目手心女子马牛羊鸟鱼虫草花春夏秋冬"


def iter_cyclic_assignments(answers):
    """Yield assignments in which each answer has the four preceding answers as options."""
    for index, answer in enumerate(answers):
        options = {get_answer_key(answers[index - n]): answers[index - n] for n in range(1, 5)}
        yield DistractorAssignment(answer, 4, frozenset([get_answer_key(answer)]), options=options)


def probe_balanced_riddles(riddles):
    """Assert that `riddles` are balanced, and return the results of the probes by name."""
    cases = [
        ProbeCase("", "character", "test", riddle.question, "", riddle.assignment.choices, 0)
        for riddle in riddles
    ]
    assert all(len(set(case.choices)) == 5 for case in cases)
    choice_counts = Counter(text for case in cases for text in case.choices)
    assert choice_counts == {case.answer: 5 for case in cases}
    return {result.name: result for result in run_probes(cases) if result.name != "position"}


def test_assign_hard_distractors_lowers_overlap_accuracy_and_preserves_balance():
    rng, table = Random(0), load_decompositions()
    characters = [c for c in table if "林" < c < "汗" and table[c] and len(table[c][0]) == 2]
    answers = list({get_answer_key(c): c for c in rng.sample(characters, 600)}.values())
    riddles = [
        HardSamplingInput(rng.choice(table[a.answer][0]) + "".join(rng.choices(FILLER, k=3)), a)
        for a in iter_cyclic_assignments(answers)
    ]
    initial_accuracy = probe_balanced_riddles(riddles)["shared_components"].accuracy
    assign_hard_distractors([riddles], True, rng, lambda count: None)
    results = probe_balanced_riddles(riddles)
    assert initial_accuracy > 0.5
    assert results["shared_components"].accuracy < initial_accuracy - 0.25
    assert not any(result.leak and result.blind for result in results.values())


@pytest.mark.parametrize("seed", range(2))
def test_rebalance_options_removes_blind_leak_and_preserves_balance(seed):
    assignments = list(iter_cyclic_assignments(["鱼" * length for length in range(1, 61)]))
    riddles = [HardSamplingInput("谜面", assignment) for assignment in assignments]
    assert probe_balanced_riddles(riddles)["length"].leak
    rebalance_options([assignments], Random(seed))
    assert not probe_balanced_riddles(riddles)["length"].leak


def test_find_derivable_options_marks_option_made_of_given_components():
    is_derivable = find_derivable_options(["三方携手共植树"], ["操"], ["榀", "澡"])
    assert is_derivable.tolist() == [[True, False]]
