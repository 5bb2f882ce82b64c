import pytest

from riddles.text.riddle_types import infer_riddle_type, infer_source_type


@pytest.mark.parametrize(
    ("name", "expected"),
    [("BT_riddle", "teaser"), ("字谜大全", "character"), ("数字谜", "number"), ("doubt", None)],
)
def test_infer_source_type_matches_whole_type_name(name, expected):
    assert infer_source_type(name) == expected


@pytest.mark.parametrize(
    ("question", "hint", "answer", "source_type", "expected"),
    [
        ("七十二小时", "打一字", "晶", "", ("character", False)),
        ("什么字永远也写不好", "", "孬", "", ("teaser", False)),
        ("旭日东升", "", "9", "", ("number", False)),
        ("7÷2", "猜一成语", "不三不四", "", ("number", False)),
        ("麻屋子，红帐子", "", "花生", "", ("other", False)),
        ("门里站着一个人", "打一字", "闪", "teaser", ("character", False)),
        ("猪跑了怎么办？", "猜一明星", "韩红", "", ("teaser", True)),
    ],
)
def test_infer_riddle_type_reports_uncertainty(question, hint, answer, source_type, expected):
    assert infer_riddle_type(question, hint, answer, source_type) == expected
