import pytest

from annotation.suggestions.edits import generate_near_numbers


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        ("7", ["8", "6"]),
        ("300", ["400", "200"]),
        ("0.5", ["0.6", "0.4"]),
        ("十二", ["十三", "十一"]),
    ],
)
def test_generate_near_numbers_preserves_scale_and_script(number, expected):
    assert generate_near_numbers(number)[:2] == expected
