import pytest
from hypothesis import given
from hypothesis import strategies as st

from riddles.text.offensive import (
    TermMatcher,
    get_builtin_terms,
    get_term_key,
    read_builtin_entries,
)
from tests.support.samples import STARTER_PATH

MATCHER = TermMatcher()
BUILTIN_TERMS = st.sampled_from(get_builtin_terms())
NEUTRAL_TEXTS = st.text("什么东西越洗脏木鱼水 ，。？12", max_size=12)
SEPARATORS = st.sampled_from("，。？“”（） \n")


@pytest.mark.parametrize(
    ("text", "expected_terms"),
    [
        ("黑人为什么不怕太阳？", ["黑人"]),
        ("因为美国黑人多", ["黑人"]),
        ("這是他媽的什麼", ["他妈的"]),
        ("你这个傻Ｂ！", ["傻b"]),
        ("What the FUCK?", ["fuck"]),
        ("臭婊子骂他是王八蛋", ["臭婊子", "王八蛋"]),
        ("小黑人看见一个黑人", ["黑人"]),
        ("肏", ["肏"]),
    ],
)
def test_find_terms_returns_matches_in_order(text, expected_terms):
    assert MATCHER.find_terms(text) == expected_terms


@pytest.mark.parametrize(
    "text",
    [
        *("操场", "日本", "操", "屎", "逼", "曹操卧槽", "处女作", "黑人牙膏", "他妈妈的书"),
        *("生性爱玩", "好吃懒做爱睡觉", "路口交通", "黑人\u200b牙膏", "grape", "Scunthorpe"),
    ],
)
def test_find_terms_ignores_inoffensive_text(text):
    assert MATCHER.find_terms(text) == []


def test_find_terms_finds_nothing_in_starter_set():
    assert MATCHER.find_terms(STARTER_PATH.read_text("utf-8")) == []


def test_builtin_entries_are_normalized_and_unique():
    entries = [entry.removeprefix("!") for entry in read_builtin_entries()]
    assert list(map(get_term_key, entries)) == list(dict.fromkeys(entries))
    assert all(map(MATCHER.may_match, entries))


def test_find_terms_matches_custom_terms_literally_despite_exceptions():
    matcher = TermMatcher(["C++", "黑人牙膏", "木魚"])
    assert matcher.find_terms("c++、木鱼和黑人牙膏") == ["c++", "木鱼", "黑人牙膏"]
    assert matcher.find_terms("ccc") == []


@given(NEUTRAL_TEXTS, SEPARATORS, BUILTIN_TERMS, SEPARATORS, NEUTRAL_TEXTS)
def test_find_terms_matches_delimited_term_in_any_context(prefix, opening, term, closing, suffix):
    assert MATCHER.find_terms(prefix + opening + term + closing + suffix) == [term]


@given(BUILTIN_TERMS, st.sampled_from("\u200b\u200d\ufeff"))
def test_find_terms_ignores_case_width_and_zero_width_characters(term, zero_width):
    full_width = [chr(ord(char) + 0xFEE0) if char.isascii() else char for char in term.upper()]
    assert MATCHER.find_terms(zero_width.join(full_width)) == [term]


@given(st.lists(st.text(max_size=5) | BUILTIN_TERMS, max_size=5).map("".join))
def test_find_terms_returns_substrings_that_pass_prefilter(text):
    terms = MATCHER.find_terms(text)
    assert all(term in get_term_key(text) for term in terms)
    assert MATCHER.may_match(text) or not terms
