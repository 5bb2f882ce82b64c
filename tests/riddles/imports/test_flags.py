import pytest

from riddles.models import Flag
from tests.riddles.helpers import list_active_riddles
from tests.support.actions import import_rows
from tests.support.samples import FISH, FISH_OPTIONS, generate_rows

pytestmark = pytest.mark.django_db


def test_import_flags_contradicting_labels():
    row = {"question": FISH["question"], "choices": ["木鱼", *FISH_OPTIONS]}
    import_rows([row | {"label": 0}, row | {"label": 1}])
    flags = set(Flag.objects.values_list("kind", "option"))
    assert flags == {("wrong_answer", "木鱼"), ("wrong_answer", "鲤鱼")}


def test_import_flags_near_duplicates_and_typos_across_files():
    import_rows([{"question": "什么东西越洗越脏呢？", "answer": "清水"}, FISH])
    import_rows(
        [
            {"question": "什么东西会越洗越脏呢", "answer": "清水"},
            {"question": "什么鱼不能痴？", "answer": "木鱼"},
            FISH | {"answer": "目鱼"},
            {"question": "和尚敲的是什么？", "answer": "木鱼"},
            FISH | {"answer": "美人鱼"},
        ]
    )
    flags = Flag.objects.filter(check_id="near-duplicate").order_by("riddle")
    assert [flag.kind for flag in flags] == ["duplicate", "garbled", "garbled"]
    assert not any(flag.blocking for flag in flags) and len(list_active_riddles()) == 7


def test_import_blocks_answers_truncated_at_field_width():
    rows = generate_rows(60, "teaser")
    truncated_rows = [row | {"answer": "因为这个答案实在太长所以就"} for row in rows[:6]]
    import_rows([*truncated_rows, rows[6] | {"answer": "他说的是“再"}, *rows[7:]])
    flags = Flag.objects.filter(check_id="cut-off").order_by("riddle")
    assert [flag.blocking for flag in flags] == [True] * 6 + [False]
