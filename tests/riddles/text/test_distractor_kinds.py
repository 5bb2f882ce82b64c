import pytest

from riddles.text.distractor_kinds import infer_distractor_kind


@pytest.mark.parametrize(
    ("answer", "distractor", "expected"),
    [
        ("右手", "左手", "replace"),
        ("老虎", "纸老虎", "add"),
        ("他不会飞", "他会飞", "drop"),
        ("右手", "脑袋", "association"),
        ("兔子", "乌龟", "species"),
        ("猫在睡觉", "狗在睡觉", "species"),
        ("五个", "十五个", "replace"),
        ("5", "15", "replace"),
        ("右手", "", "association"),
    ],
)
def test_infer_distractor_kind_classifies_edit(answer, distractor, expected):
    assert infer_distractor_kind(answer, distractor) == expected
