"""Freezing keeps the options that a draft shows, and lists every riddle that it omits."""

import pytest

from riddles.models import Change, OffensiveTerm, Riddle
from riddles.releases.services import build_release, is_draft_stale, reject_item_option
from riddles.services.offensive_terms import update_offensive_flags
from riddles.services.riddles import record_locked_change, reject_option
from tests.riddles.helpers import edit_riddle
from tests.support.actions import import_rows, make_release, run_command
from tests.support.samples import generate_rows

pytestmark = pytest.mark.django_db
GIVEN = {"type": "character", "question": "七十二小时", "choices": list("晶湖山水火"), "label": 0}


def get_choices(items):
    return {uid: set(choices) for uid, choices in items.values_list("uid", "choices")}


def find_sampled_option(item):
    return next(text for text, origin in item.options if origin == "local")


def test_freeze_keeps_swap_in_items_that_an_earlier_release_checked(lead):
    import_rows(generate_rows(100))
    make_release().items.update(checks=1)
    draft = make_release("v2", freeze=False)
    item = draft.items.filter(split="train").earliest("id")
    assert reject_item_option(item, find_sampled_option(item), lead)
    expected_choices = get_choices(draft.items)
    assert get_choices(build_release(draft, freeze=True).items) == expected_choices
    assert draft.items.filter(checks=0).count() == 2


def test_freeze_keeps_the_replacement_of_a_sampled_option(lead):
    import_rows(generate_rows(100))
    draft = make_release(freeze=False)
    item = draft.items.filter(split="train").earliest("id")
    with record_locked_change(item.riddle, lead, Change.Action.REPLACE, None) as recorder:
        reject_option(recorder, find_sampled_option(item), "龘")
    expected_choices = get_choices(draft.items)[item.uid]
    assert get_choices(build_release(draft, freeze=True).items)[item.uid] == expected_choices
    assert "龘" in expected_choices


def test_freeze_keeps_sampled_options_that_are_displayed_without_full_stop(lead):
    import_rows([row | {"answer": f"{row['answer']}。"} for row in generate_rows(60, "other")])
    for riddle in Riddle.objects.order_by("id")[:20]:
        edit_riddle(riddle, lead, options=["龘靐"])
    draft = make_release(freeze=False)
    for item in draft.items.filter(split="train").order_by("id")[:10]:
        item.refresh_from_db()
        reject_item_option(item, find_sampled_option(item), lead)
    expected_choices = get_choices(draft.items)
    assert get_choices(build_release(draft, freeze=True).items) == expected_choices


def test_freeze_lists_rejected_and_later_imported_riddles(lead):
    import_rows([*generate_rows(20), GIVEN])
    draft = make_release(mode="keep", freeze=False)
    assert not reject_item_option(draft.items.get(question=GIVEN["question"]), "湖", lead)
    import_rows(generate_rows(3, seed=1))
    summary = run_command("release", "v1", "--json")
    assert summary["left_out_counts"] == {"rejected_choice": 1, "imported_later": 3}
    assert summary["items"] + summary["left_out"] == Riddle.objects.count()


def test_keep_draft_follows_offensive_terms_in_imported_choices():
    import_rows([*generate_rows(20), GIVEN])
    draft = make_release(mode="keep", freeze=False)
    OffensiveTerm.objects.create(text="湖")
    update_offensive_flags(draft.collection)
    assert is_draft_stale(draft)
    build_release(draft, freeze=True)
    assert GIVEN["question"] in [record["question"] for record in draft.left_out]
