import pytest
from hypothesis import given
from hypothesis import strategies as st

from riddles.text.answer_classes import get_answer_classes, get_supplied_classes
from riddles.text.riddle_types import CHARACTER, NUMBER, OTHER, RIDDLE_TYPES, TEASER

HINTS = st.one_of(
    st.text(max_size=8),
    st.tuples(
        st.sampled_from(["", "打", "猜一", "打四种", "打二字"]),
        st.sampled_from(["", "外国", "常见", "海洋", "消防"]),
        st.sampled_from(["", "字", "成语", "数字", "动物", "城市", "用品", "厨具", "首都", "用语"]),
        st.sampled_from(["", "名", "二"]),
    ).map("".join),
)
ANSWERS = st.one_of(st.text(max_size=8), st.text("一锅蜂鱼花山3、", max_size=8))


def can_supply(source_hint, answer, target_hint):
    """Return whether `answer` is in any class that a riddle with `target_hint` samples from."""
    target_answer = "甲" * {"打一字": 1, "打一成语": 4}.get(target_hint, 2)
    classes = get_answer_classes(OTHER, target_hint, target_answer)
    return not set(classes).isdisjoint(get_supplied_classes(OTHER, source_hint, answer))


@pytest.mark.parametrize(
    ("hint", "answer", "expected"),
    [
        ("打一厨具", "炒锅", ("厨具", "日用器具")),
        ("打一昆虫", "瓢虫", ("昆虫", "动物")),
        ("打一哺乳动物", "海豹", ("哺乳动物", "动物")),
        ("打一外国城市名", "罗马", ("外国城市", "外国地名")),
        ("打一消防用品", "水枪", ("消防用品",)),
        ("打一词牌", "如梦令", ("词牌",)),
        ("打二字", "日月", ("二字",)),
        ("打三字口语", "不要紧", ("三字俗语",)),
        ("四字常言", "早睡早起", ("四字俗语",)),
        ("成语二", "山高水长、风平浪静", ("二个成语",)),
        ("打两种昆虫", "蚊子、瓢虫", ("二个昆虫", "二个动物")),
    ],
)
def test_get_answer_classes_returns_fallback_chain(hint, answer, expected):
    assert get_answer_classes(OTHER, hint, answer) == expected


@pytest.mark.parametrize(
    "nouns",
    [
        ["日常用品", "日用品", "生活用品", "常用物", "常見生活用具"],
        ["家电", "家用电器", "电器名"],
        ["兵器", "武器", "军用武器"],
        ["化学用语", "化学名词", "化学术语"],
        ["外国地名", "世界地名", "国外地名"],
        ["消防用具", "消防器材"],
    ],
)
def test_get_answer_classes_is_equal_for_synonymous_nouns(nouns):
    assert len({get_answer_classes(OTHER, f"打一{noun}", "甲乙") for noun in nouns}) == 1


@pytest.mark.parametrize(
    ("source_hint", "answer", "target_hint", "expected"),
    [
        ("打一军用武器", "水雷", "打一厨具", False),
        ("打一物", "水雷", "打一厨具", False),
        ("打一军用武器", "水雷", "打一物", True),
        ("打一日用品", "水桶", "打一厨具", True),
        ("打一城市", "苏州", "打一外国城市", False),
        ("打一外国首都", "罗马", "打一外国城市", True),
        ("打一外国首都", "罗马", "打一地名", True),
        ("打一化学用语", "氧化", "打一体育用语", False),
        ("打一食物", "包子", "打一饮料", False),
        ("打两种动物", "牛、羊", "打一动物", False),
        ("打一动物", "山羊", "打二字动物", True),
        ("打一动物", "长颈鹿", "打二字动物", False),
        ("打一字", "明。", "打一字", True),
        ("打一字", "明天", "打一字", False),
        ("打一成语", "明天", "打一成语", False),
        ("打一成语", "百闻不如一见", "打一成语", False),
    ],
)
def test_get_supplied_classes_matches_only_compatible_hints(
    source_hint, answer, target_hint, expected
):
    assert can_supply(source_hint, answer, target_hint) is expected


@pytest.mark.parametrize(
    ("hint", "answer", "answer_class", "expected"),
    [
        ("打一动物", "黄蜂", "昆虫", True),
        ("打一动物", "黄牛", "昆虫", False),
        ("打一动物", "鳄鱼", "鱼", False),
        ("打一日用品", "钥匙", "厨具", False),
        ("打一自然现象", "雪花", "花卉", False),
        ("打一自然物", "火星", "天体", True),
    ],
)
def test_get_supplied_classes_infers_subcategory_from_suffix(hint, answer, answer_class, expected):
    assert (answer_class in get_supplied_classes(OTHER, hint, answer)) is expected


def test_get_supplied_classes_isolates_answers_that_contradict_hint():
    classes = [get_supplied_classes(CHARACTER, "打一字", answer) for answer in ("明天", "后天")]
    assert all(classes)
    assert set(classes[0]).isdisjoint(classes[1])


@pytest.mark.parametrize(
    ("riddle_type", "answer", "expected"),
    [
        (CHARACTER, "回", ("字",)),
        (NUMBER, "2.5", ("数字",)),
        (NUMBER, "十二", ("数字",)),
        (NUMBER, "十全十美", ("成语",)),
        (NUMBER, "二次函数", ("数学名词",)),
        (NUMBER, "锐角", ("数学名词",)),
        (TEASER, "回", ()),
        (OTHER, "十全十美", ()),
    ],
)
def test_get_answer_classes_infers_class_without_hint(riddle_type, answer, expected):
    assert get_answer_classes(riddle_type, "", answer) == expected


@given(st.sampled_from(RIDDLE_TYPES), HINTS, ANSWERS)
def test_get_supplied_classes_starts_with_answer_classes(riddle_type, hint, answer):
    classes = get_answer_classes(riddle_type, hint, answer)
    supplied_classes = get_supplied_classes(riddle_type, hint, answer)
    assert supplied_classes[: len(classes)] == classes
    assert bool(supplied_classes) == bool(classes)
    assert all(supplied_classes)
    assert len(set(supplied_classes)) == len(supplied_classes)
