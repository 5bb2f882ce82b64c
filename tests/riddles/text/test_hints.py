import pytest
from hypothesis import given
from hypothesis import strategies as st

from riddles.text.hints import get_hint_class, split_hint

PLAIN_TEXTS = st.text("山水日月木口人心田花鸟0123456789", min_size=1, max_size=12)
RIDDLE_TEXTS = st.text("打猜一字成语或者（）()，。 ？木鱼9九因为", max_size=20)


@pytest.mark.parametrize(
    ("hint", "expected"),
    [
        ("", ""),
        ("猜4字成语", "成语"),
        ("打两个字", "二字"),
        ("字二", "二字"),
        ("打一个两字词语", "二字词语"),
        ("猜一种五个字的动物", "五字动物"),
        ("打两个数学用语", "二个数学名词"),
        ("数学名词二", "二个数学名词"),
        ("打物理、化学名词各一", "二个物理、化学名词"),
        ("打一非洲地名", "非洲地名"),
        ("打一鸟名", "鸟"),
        ("打浙江一城市名", "浙江城市"),
        ("打三国人物", "三国人物"),
        ("打五金用品一", "五金用品"),
        ("打12画字一", "12画字"),
        ("打一两栖动物", "两栖动物"),
        ("打两栖动物一", "两栖动物"),
        ("打一种子", "种子"),
        ("打一种植物", "植物"),
        ("打一成语，卷帘格", "成语"),
    ],
)
def test_get_hint_class_separates_count_length_and_noun(hint, expected):
    assert get_hint_class(hint) == expected


@pytest.mark.parametrize("hint", ["果蔬", "植物名", "食品一", "四字成语", "建筑物"])
def test_split_hint_accepts_bracketed_noun(hint):
    assert split_hint(f"圆圆一个球（{hint}）") == ("圆圆一个球", hint)


def test_split_hint_keeps_bracketed_condition():
    question = "怎样分三个梨？（不可以切开）"
    assert split_hint(question) == (question, "")


@pytest.mark.parametrize(
    ("text", "question", "hint"),
    [
        ("7÷2（猜一成语）", "7÷2", "猜一成语"),
        ("510 打一成语", "510", "打一成语"),
        ("打成和局 (打一数学名词)", "打成和局", "打一数学名词"),
        ("再见吧妈妈(猜数学名词一)", "再见吧妈妈", "猜数学名词一"),
        ("一口咬掉牛尾巴，打一字。", "一口咬掉牛尾巴", "打一字"),
        ("打成和局", "打成和局", ""),
        ("他每天打一个电话", "他每天打一个电话", ""),
        ("（打一字）", "（打一字）", ""),
    ],
)
def test_split_hint_separates_trailing_hint(text, question, hint):
    assert split_hint(text) == (question, hint)


@given(
    PLAIN_TEXTS,
    st.sampled_from(["（{}）", " ({})", " {}", "，{}"]),
    st.sampled_from(["打一字", "猜一成语"]),
)
def test_split_hint_accepts_any_question_and_delimiter(question, template, hint):
    assert split_hint(question + template.format(hint)) == (question, hint)


@given(st.one_of(RIDDLE_TEXTS, st.text()))
def test_split_hint_returns_substrings_and_nonempty_question(text):
    question, hint = split_hint(text)
    assert text.startswith(question) and hint in text
    assert question or not text


@pytest.mark.parametrize(
    "spellings",
    [
        ["打一字", "猜一个字", "打一汉字", "字一"],
        ["打一成语", "猜成语一", "打一四字成语", "打一成語"],
        ["打一数学名词", "猜数学名词一", "打一数学用语"],
    ],
)
def test_get_hint_class_is_equal_for_all_spellings(spellings):
    assert len(set(map(get_hint_class, spellings))) == 1


def test_get_hint_class_distinguishes_character_counts():
    assert get_hint_class("打二字") != get_hint_class("打一字")
