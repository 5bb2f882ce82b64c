"""Property: each active riddle is either an item of a release or listed in its `left_out`."""

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from riddles.models import Change, Flag, Release, Riddle
from riddles.releases.services import build_release, reject_item_option
from riddles.services.flags import raise_flag
from riddles.services.riddles import deactivate_riddle, record_locked_change
from tests.riddles.helpers import edit_riddle
from tests.support.actions import import_rows, make_release
from tests.support.samples import generate_rows

TEXTS = st.sampled_from(["晶", "湖", "山", "水", "火", "木鱼", "鲤鱼", "带鱼。"])
# Few distinct values, so that rows share questions and answers, and state conflicting splits.
ROWS = st.builds(
    lambda fields, options: fields | options,
    st.fixed_dictionaries(
        {
            "type": st.sampled_from(["character", "teaser", "other"]),
            "question": st.sampled_from(
                [row["question"] + suffix for row in generate_rows(8, seed=9) for suffix in "了吗"]
            ),
        },
        optional={"split": st.sampled_from(["train", "validation", "test"])},
    ),
    st.fixed_dictionaries({"answer": TEXTS, "distractors": st.lists(TEXTS, max_size=5)})
    | st.fixed_dictionaries(
        {"choices": st.lists(TEXTS, min_size=3, max_size=6), "label": st.integers(0, 2)}
    ),
)
EDITS = st.tuples(st.sampled_from(["flag", "drop", "duplicate", "reject"]), st.integers(0, 14))


def apply_edit(release, user, action, index):
    """Apply `action` to the riddle of the item at `index`, counted from the newest riddle."""
    items = list(release.items.order_by("-riddle"))
    item, oldest_riddle = items[index % len(items)], items[-1].riddle
    if action == "flag":
        raise_flag(item.riddle_id, user, Flag.Kind.SECOND_ANSWER)
    elif action == "drop":
        with record_locked_change(item.riddle, user, Change.Action.DROP, None) as recorder:
            deactivate_riddle(recorder)
    elif action == "duplicate":
        names = ("type", "question", "answer")
        edit_riddle(item.riddle, user, **{name: getattr(oldest_riddle, name) for name in names})
    elif (option := item.choices[item.label - 1]) != item.riddle.answer:
        reject_item_option(item, option, user)


def assert_each_riddle_is_listed_once(release):
    release = Release.objects.get(pk=release.pk)
    uids = [*release.items.values_list("uid", flat=True), *(r["id"] for r in release.left_out)]
    expected_uids = Riddle.objects.filter(state="active").values_list("uid", flat=True)
    assert sorted(uids) == sorted(expected_uids)


@pytest.mark.parametrize("mode", Release.Mode.values)
# Each example builds a release three times, and is rolled back so that it can share the fixtures.
@settings(max_examples=settings().max_examples // 25, suppress_health_check=list(HealthCheck))
@given(
    rows=st.lists(ROWS, min_size=6, max_size=14),
    later_rows=st.lists(ROWS, min_size=1, max_size=3),
    edits=st.lists(EDITS, max_size=5),
    choices=st.integers(2, 6),
    include_unwritten=st.booleans(),
)
def test_each_active_riddle_is_an_item_or_left_out(
    lead, mode, rows, later_rows, edits, choices, include_unwritten
):
    with transaction.atomic():
        import_rows(generate_rows(30) + rows)
        options = {"mode": mode, "choices": choices, "include_unwritten": include_unwritten}
        assert_each_riddle_is_listed_once(release := make_release(freeze=False, **options))
        for action, index in edits:
            apply_edit(release, lead, action, index)
        assert_each_riddle_is_listed_once(build_release(release))
        import_rows(later_rows)
        assert_each_riddle_is_listed_once(build_release(release, freeze=True))
        transaction.set_rollback(True)
