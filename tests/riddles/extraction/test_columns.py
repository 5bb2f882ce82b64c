import pytest

from riddles.extraction.columns import infer_columns

RIDDLES = [
    ("什么鱼不能吃？", "木鱼"),
    ("一口咬掉牛尾巴（打一字）", "告"),
    ("麻屋子，红帐子，里面住个白胖子。（打一植物）", "花生"),
    ("小明知道试卷的答案，为什么还看别人的？", "他是老师"),
]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (RIDDLES, ["question", "answer"]),
        ([(n, a, q) for n, (q, a) in enumerate(RIDDLES)], ["", "answer", "question"]),
        ([("七十二小时", "打一字", "晶")], ["question", "hint", "answer"]),
        ([("什么鱼不能吃？", "鲤鱼", "木鱼", "B")], ["question", "choice0", "choice1", "label"]),
        ([("什么鱼不能吃？", "鲤鱼", "木鱼")], None),
        ([("张三", "李四")], None),
    ],
)
def test_infer_columns_names_columns_by_content(rows, expected):
    assert infer_columns(rows) == expected
