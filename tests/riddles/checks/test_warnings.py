from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riddles.checks import CHECKS, CheckSubject, check_options
from riddles.text.lexicon import get_synonyms


def make_subject(
    answer, *distractors, question="这是什么？", hint="", riddle_type="teaser", **context
):
    return CheckSubject(riddle_type, question, hint, answer, distractors=distractors, **context)


def run_checks(subject):
    return [(finding.check.id, finding.match.option_index) for finding in check_options(subject)]


def test_check_options_accepts_shared_character():
    subject = make_subject("美人鱼", "鲨鱼", "金鱼", "鳄鱼", "娃娃鱼", question="什么鱼不是鱼？")
    assert run_checks(replace(subject, synonyms=get_synonyms("美人鱼"))) == []


@pytest.mark.parametrize(
    ("short", "long"),
    [("老虎", "小老虎"), ("蛋", "雞蛋"), ("橡皮", "橡皮泥"), ("医生", "因为他是医生呀")],
)
def test_containment_checks_match_in_both_directions(short, long):
    assert run_checks(make_subject(short, "月亮", long)) == [("contains-answer", 1)]
    assert run_checks(make_subject(long, short)) == [("inside-answer", 0)]


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("火", "火车"),
        ("可以", "不可以"),
        ("5", "15"),
        ("五个", "十五个"),
        ("mile", "smiles"),
        ("她没带伞", "妈妈没带伞"),
    ],
)
def test_containment_checks_ignore_partial_tokens_and_negations(short, long):
    assert run_checks(make_subject(short, long)) == run_checks(make_subject(long, short)) == []


@pytest.mark.parametrize(
    ("answer", "option"), [("星星", "恒星"), ("恒星", "星星"), ("星星", "恆星")]
)
def test_synonym_check_matches_dictionary_synonym(answer, option):
    subject = make_subject(answer, "月亮", option, synonyms=get_synonyms(answer))
    assert run_checks(subject) == [("synonym", 1)]


def test_synonym_check_skips_character_riddle():
    assert run_checks(make_subject("看", "瞧", riddle_type="character", synonyms=("瞧",))) == []


def test_near_answer_check_matches_rewording_but_not_series():
    assert run_checks(make_subject("影子", "名字", near_answers=("名字",))) == [("near-answer", 0)]
    assert run_checks(make_subject("昆明", "济南", near_answers=("济南", "广州", "重庆"))) == []


@pytest.mark.parametrize(
    ("hint", "answer", "valid", "invalid"),
    [
        ("打一字", "告", "牛", "牛尾"),
        ("打一成语", "一心一意", "三心二意", "专心"),
        ("猜一数字", "九", "12", "直线"),
        ("猜三个字", "对不起", "没关系", "谢谢"),
    ],
)
def test_hint_check_matches_option_with_wrong_form(hint, answer, valid, invalid):
    assert run_checks(make_subject(answer, valid, invalid, hint=hint)) == [("off-hint", 1)]


def test_hint_check_skips_semantic_hint_and_hint_violated_by_answer():
    assert run_checks(make_subject("没有", "许多", hint="打一字")) == []
    assert run_checks(make_subject("猫", "桌子", hint="打一动物")) == []


@pytest.mark.parametrize(
    ("check_id", "answer", "similar_distractor"),
    [
        ("stands-out-length", "跑得最快的那一个", "跳得最高的那个"),
        ("stands-out-bracket", "梨（离）", "桃（逃）"),
        ("stands-out-echo", "池塘", "鱼塘"),
    ],
)
def test_outlier_checks_require_four_dissimilar_distractors(check_id, answer, similar_distractor):
    def run_checks_with(last_distractor):
        return run_checks(
            make_subject(answer, "苹果", "香蕉", "西瓜", last_distractor, question="池塘边有什么？")
        )

    assert run_checks_with("葡萄") == [(check_id, None)]
    assert run_checks_with(" ") == [("empty", 3)]
    assert run_checks_with(similar_distractor) == []


def test_length_check_matches_short_answer():
    subject = make_subject("风", "天上的白云", "河里的石头", "路边的野花", "山顶的积雪")
    assert run_checks(subject) == [("stands-out-length", None)]


TEXTS = st.text("鱼水不的了是一二5a.（）。 ", max_size=8)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(TEXTS, TEXTS, st.sampled_from(["", "打一字", "打一数字"]), st.lists(TEXTS, max_size=5))
def test_check_options_returns_formattable_reason_and_valid_index(question, answer, hint, options):
    subject = make_subject(answer, *options, question=question, hint=hint, near_answers=("水",))
    for finding in check_options(subject):
        assert "%(" not in finding.check.reason % finding.match.values
        assert finding.match.option_index in (None, *range(len(options)))


def test_warning_checks_are_not_blocking():
    warnings = [c for c in CHECKS.values() if c.rule.__module__ == "riddles.checks.warnings"]
    assert warnings
    assert not any(check.blocking for check in warnings)
