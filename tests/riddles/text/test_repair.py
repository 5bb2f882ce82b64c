import pytest

from riddles.text.repair import detect_encoding_repair, is_garbled, strip_markup


@pytest.mark.parametrize(
    ("true_encoding", "wrong_encoding"),
    [("utf-8", "latin-1"), ("gbk", "latin-1"), ("utf-8", "cp1252")],
)
def test_detect_encoding_repair_applies_to_whole_row(true_encoding, wrong_encoding):
    row = [text.encode(true_encoding).decode(wrong_encoding) for text in ("什么东西没有尾巴", "告")]
    assert list(map(detect_encoding_repair(row), row)) == ["什么东西没有尾巴", "告"]


@pytest.mark.parametrize(
    "text",
    [
        "＋－×÷×÷",
        "魑魅魍魉，琴瑟琵琶",
        "déjà vu",
        "就······",
        "老师说蚯蚓切成两段仍能再生",
        "āáǎà",
        "謎語裡為什麼這樣說",
        "1<2&&3>2",
    ],
)
def test_repair_functions_preserve_valid_text(text):
    assert (detect_encoding_repair([text]), is_garbled(text), strip_markup(text)) == (
        None,
        False,
        text,
    )


def test_is_garbled_detects_missing_bytes():
    text = "为什么鱼和熊掌不可以同时得到呢"
    assert is_garbled(text.encode("gbk")[3:].decode("gbk", "ignore"))
    assert is_garbled(text.encode().decode("gbk", "ignore"))
