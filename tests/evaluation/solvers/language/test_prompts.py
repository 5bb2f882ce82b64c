import pytest

from evaluation.solvers.base import Example, Problem, SolverError
from evaluation.solvers.language.prompts import PromptBuilder
from evaluation.solvers.language.settings import ChatSettings

RIDDLE = Problem("x", "character", "日月同辉", "打一字", ("明", "休", "zzz"))
TRAIN = [
    Example(Problem(f"{kind}{index}", kind, f"{kind}{index}", "", ("甲", "乙")), index % 2)
    for kind in ("character", "teaser")
    for index in range(10)
]


def create_builder(shots, seed=0, train=TRAIN):
    prompts = PromptBuilder(ChatSettings(shots=shots))
    prompts.set_shot_pool(train, seed)
    return prompts


def build_prompt(use_letters=True, **settings):
    (message,) = PromptBuilder(ChatSettings(**settings), use_letters).build_messages(RIDDLE, [])
    return message["content"]


def test_prompt_contains_question_hint_and_options():
    assert build_prompt().startswith("谜面：日月同辉\n谜目：打一字\nA. 明\nB. 休\nC. zzz\n请")
    assert "休" not in build_prompt(use_letters=False)
    assert "分析" in build_prompt(reasoning=True)
    assert "分析" not in build_prompt()


def test_prompt_adds_notes_only_when_enabled():
    assert "参考" not in build_prompt()
    assert "明：日+月\n" in build_prompt(components=True)
    assert "明：日+月；bright" in build_prompt(components=True, glosses=True)
    assert "zzz：" not in build_prompt(components=True, glosses=True)


def test_shots_depend_on_seed_but_not_training_order():
    shots = create_builder(3).select_shots(RIDDLE)
    assert (
        shots
        == create_builder(3, train=TRAIN[::-1]).select_shots(RIDDLE)
        != create_builder(3, seed=1).select_shots(RIDDLE)
    )


def test_shots_prefer_same_riddle_type():
    types = [shot.problem.type for shot in create_builder(12).select_shots(RIDDLE)]
    assert types == ["character"] * 10 + ["teaser"] * 2


def test_shots_exclude_same_question():
    prompts = create_builder(3)
    problem = prompts.select_shots(RIDDLE)[0].problem
    questions = [shot.problem.question for shot in prompts.select_shots(problem)]
    assert len(questions) == 3
    assert problem.question not in questions


def test_shots_include_answers():
    messages = create_builder(2).build_messages(RIDDLE, TRAIN[:2])
    assert [message["role"] for message in messages] == ["user", "assistant"] * 2 + ["user"]
    assert [message["content"] for message in messages[1::2]] == ["答案：A", "答案：B"]


def test_shot_pool_rejects_too_few_examples():
    with pytest.raises(SolverError, match="Lower shots"):
        create_builder(1, train=[])
