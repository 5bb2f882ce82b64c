import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.solvers.language.reply_parser import parse_reply

CHOICES = ("木鱼", "金鱼", "鱼", "A型血", "100")
LETTERS = "ABCDEFGHIJ"


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("Answer: D", "D"),
        ("答案是Ｂ", "B"),
        ("A不对，故选C", "C"),
        ("Based on the riddle, E", "E"),
        ("b", "B"),
        ("(C)", "C"),
        ("answer: c.", "C"),
        ("B. 金鱼", "B"),
        ("**答案：** **E**", "E"),
        ("答案：\nB", "B"),
        (r"$\boxed{\text{C}}$", "C"),
        ('{"answer": "B"}', "B"),
        ("I think it is B.", "B"),
        ("A fish made of gold, so B", "B"),
        ("A is the best fit.", "A"),
        ("The answer is A because wood cannot swim. B can.", "A"),
        ("答案是A。再想想，不对，答案应该是C。", "C"),
        ("答案：B\n不选A，因为木鱼不是鱼。", "B"),
        ("答案：B。如果选A就错了。", "B"),
        ("答案：B\n解析：选A的人忽略了谜目。", "B"),
        ("答案是B，A不对", "B"),
        ("答案不是A，而是E", "E"),
        ("选项A不符合，选项B正确", "B"),
        ("A、B、C都不对，只剩E", "E"),
        ("排除A、B，是C", "C"),
        ("Not A. It's B.", "B"),
        ("<think>答案是A吗？</think>C", "C"),
        ("想到答案是A</think>C", "C"),
        ("金鱼。", "B"),
        ("答案：鱼", "C"),
        ("谜底是“木鱼”。", "A"),
        ("答案是A型血", "D"),
        ("A型血", "D"),
        ("答案是100", "E"),
    ],
)
def test_parse_reply_finds_selected_option(reply, letter):
    assert parse_reply(reply, CHOICES) == LETTERS.index(letter)


@pytest.mark.parametrize(
    "reply",
    [
        "我不知道",
        "",
        "I don't know",
        "A riddle like this has no answer",
        "A或B",
        "答案是A或B",
        "The answer is B or C.",
        "答案：A、C",
        "答案：F",
        "答案是1000",
        "答案是100.5",
        "A不对",
        "不选B",
        "答案不是B",
        "DNA",
        "A. 木鱼\nB. 金鱼\nC. 鱼",
        "答案：选项字母",
        "<think>答案是A",
    ],
)
def test_parse_reply_returns_none_when_ambiguous(reply):
    assert parse_reply(reply, CHOICES) is None


def test_parse_reply_distinguishes_pronoun_from_option_i():
    choices = tuple("零一二三四五六七八九")
    assert parse_reply("I am not sure", choices) is None
    assert parse_reply("I'm sure it is J", choices) == 9
    assert parse_reply("Answer: I", choices) == 8


def test_parse_reply_prefers_letter_to_option_text():
    assert parse_reply("答案：B", ("B", "O", "X")) == 1
    assert parse_reply("答案：X", ("B", "O", "X")) == 2


def test_truncated_reply_requires_stated_answer():
    assert parse_reply("先看A，木鱼是", CHOICES, is_truncated=True) is None
    assert parse_reply("答案：B。因为金", CHOICES, is_truncated=True) == 1


KEYWORDS = ["答案", "answer", "is", "not", "<think>", *"是选不或、：鱼*ß ", *LETTERS]
fragments = st.lists(st.sampled_from(KEYWORDS) | st.text(max_size=3)).map("".join)


@settings(max_examples=300)
@given(fragments, st.lists(st.text(max_size=3), min_size=2, max_size=10), st.booleans())
def test_parse_reply_returns_valid_index_or_none(reply, choices, is_truncated):
    assert parse_reply(reply, choices, is_truncated) in (None, *range(len(choices)))


@settings(max_examples=300)
@given(
    fragments.filter(lambda text: "<think>" not in text),
    st.sampled_from(["答案：{}", "答案是（{}）。", "Answer: **{}**", "The answer is {}."]),
    st.integers(0, 9),
    st.booleans(),
)
def test_parse_reply_prefers_last_stated_answer(reasoning, template, index, full_width):
    letter = chr(ord(LETTERS[index]) + (0xFEE0 if full_width else 0))
    assert parse_reply(f"{reasoning}。\n{template.format(letter)}", "零一二三四五六七八九") == index
