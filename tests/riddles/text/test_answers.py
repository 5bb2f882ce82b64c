import pytest
from hypothesis import given
from hypothesis import strategies as st

from riddles.text.answers import ParsedAnswer, parse_answer

RIDDLE_TEXTS = st.text("打猜一字成语或者（）()，。 ？木鱼9九因为", max_size=20)


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("黄色（秦始皇）", ParsedAnswer("黄色", (), "秦始皇")),
        ("线段(断)", ParsedAnswer("线段", (), "断")),
        ("射线或直线", ParsedAnswer("射线", ("直线",))),
        ("9（九）", ParsedAnswer("9", ("九",))),
        ("f(x)", ParsedAnswer("f(x)")),
        ("不可或缺", ParsedAnswer("不可或缺")),
    ],
)
def test_parse_answer_extracts_gloss_and_alternatives(raw, expected):
    assert parse_answer(raw) == expected


@given(st.one_of(RIDDLE_TEXTS, st.text()).map(str.strip).filter(bool))
def test_parse_answer_returns_nonempty_text_distinct_from_alternatives(raw):
    answer = parse_answer(raw)
    assert answer.text and answer.text not in answer.accepted
