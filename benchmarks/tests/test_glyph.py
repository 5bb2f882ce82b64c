"""The glyph benchmark's distractor pools, and its separation of training and scored riddles."""

import pytest

from benchmarks import glyph
from evaluation.solvers.base import Example, Problem
from riddles.splits import SPLITS

ANSWERS = sorted("请清情晴睛精蜻静江河湖海沐林材村杜李杏呆吐叶古明朋胡")


def build_examples(split):
    """Return one example per answer, with `split` as its question."""
    return [
        Example(Problem(split + answer, "character", split, "", (answer, "鱼")), 0)
        for answer in ANSWERS
    ]


def test_similar_answers_share_rare_component():
    assert set(glyph.find_similar_answers(ANSWERS)["请"][:3]) <= set("清情晴睛精蜻静")


@pytest.mark.parametrize("split", ["validation", "test"])
def test_unseen_answers_are_excluded_from_training(split, monkeypatch):
    trained, scored = [], []
    monkeypatch.setattr(glyph, "train_solver", lambda train, *_: (trained.extend(train), {}))
    monkeypatch.setattr(
        glyph, "measure_accuracy", lambda _, examples, seed: scored.extend(examples)
    )
    glyph.measure_unseen_answers({name: build_examples(name) for name in SPLITS}, split, ANSWERS, 0)
    assert {len(example.problem.choices) for example in trained} == {1}
    assert {len(set(example.problem.choices)) for example in scored} == {4}
    assert not {example.answer for example in trained} & {example.answer for example in scored}
    used_splits = {example.problem.question for example in trained + scored}
    assert ("test" in used_splits) == (split == "test")
