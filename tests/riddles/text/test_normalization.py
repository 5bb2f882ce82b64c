import pytest
from hypothesis import given
from hypothesis import strategies as st

from riddles.text.normalization import (
    clean_text,
    get_answer_key,
    get_loose_key,
    get_question_key,
    get_search_key,
)

HAN_TEXTS = st.text(
    st.characters(min_codepoint=0x4E00, max_codepoint=0x9FA5), min_size=1, max_size=8
)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("3", "３"),
        ("3", "3 "),
        ("3", "3.0"),
        ("3", "三"),
        ("12", "十二"),
        ("6.5", "6.50"),
        ("2个", "两个"),
        ("鱼", "魚"),
        ("木鱼", "木鱼。"),
        ("女", "⼥"),
        ("ok", "ＯＫ"),
    ],
)
def test_get_answer_key_is_equal_for_equivalent_spellings(left, right):
    assert get_answer_key(left) == get_answer_key(right)


@pytest.mark.parametrize(
    ("left", "right"),
    [("78.3", "783"), ("10", "1"), ("-5", "5"), ("1/2", "12"), ("三四个", "34个"), ("？", "！")],
)
def test_get_answer_key_distinguishes_different_answers(left, right):
    assert get_answer_key(left) != get_answer_key(right)


@pytest.mark.parametrize(("left", "right"), [("1:1", "1+1"), ("2²", "22"), ("78.3", "783")])
def test_get_question_key_distinguishes_different_questions(left, right):
    assert get_question_key(left) != get_question_key(right)


def test_clean_text_replaces_radicals_and_preserves_other_forms():
    assert clean_text(" ⼀个⼥⽣²①，？\u200b") == "一个女生²①，？"


@given(st.text())
def test_clean_text_is_idempotent(text):
    assert clean_text(clean_text(text)) == clean_text(text)


@given(st.text())
def test_clean_text_preserves_every_key(text):
    for get_key in (get_answer_key, get_question_key, get_loose_key, get_search_key):
        assert get_key(clean_text(text)) == get_key(text)


@given(HAN_TEXTS, st.sampled_from("，。？！ 、…"), HAN_TEXTS)
def test_get_question_key_ignores_sentence_punctuation(start, punctuation, end):
    assert get_question_key(start + punctuation + end + "？") == get_question_key(start + end)


@given(st.integers(0, 10**9))
def test_get_answer_key_ignores_digit_width_and_trailing_zeros(number):
    full_width = "".join(chr(ord(digit) + 0xFEE0) for digit in str(number))
    assert get_answer_key(full_width) == get_answer_key(f"{number}.0") == str(number)


@given(st.text("零一二三十百千万亿两点", max_size=8))
def test_get_answer_key_accepts_any_numeral_sequence(text):
    assert get_answer_key(text) == get_answer_key(f" {text} ")
