"""Changes that users make after or during the build of a draft."""

import pytest
from django.db import connection

from annotation.services.item_checks import create_check_plan, record_verdict
from riddles.models import Change, Item, Riddle
from riddles.releases.export import hash_stored_items
from riddles.releases.services import build_release, discard_release, is_draft_stale
from riddles.services.flags import raise_flag
from riddles.services.riddles import deactivate_riddle, record_locked_change, reject_option
from riddlesmith.exceptions import ApplicationError
from riddlesmith.progress import ignore_progress
from tests.riddles.helpers import edit_riddle, run_at_stage
from tests.support.actions import import_rows, make_release
from tests.support.samples import generate_rows


def make_draft(riddle_count):
    import_rows(generate_rows(riddle_count))
    return make_release(freeze=False)


def swap_option(draft, user):
    item = draft.items.filter(split="train").earliest("id")
    with record_locked_change(item.riddle, user, Change.Action.REPLACE, None) as recorder:
        reject_option(recorder, option := item.choices[item.label - 1])
    return item, option


def test_draft_is_stale_only_after_change(lead):
    draft = make_draft(30)
    assert not is_draft_stale(draft)
    raise_flag(Riddle.objects.earliest("id").pk, lead, "unsuitable")
    assert is_draft_stale(draft) and not is_draft_stale(build_release(draft))


def test_freeze_includes_concurrent_swap(lead):
    draft, swaps = make_draft(100), []
    progress = run_at_stage("Storing", lambda: swaps.append(swap_option(draft, lead)))
    build_release(draft, progress, freeze=True)
    ((item, option),) = swaps
    assert option not in Item.objects.get(pk=item.pk).choices
    assert draft.hash == hash_stored_items(draft)


def test_freeze_omits_riddle_that_is_dropped_during_the_build(lead):
    draft, riddle = make_draft(30), Riddle.objects.earliest("id")

    def drop_riddle():
        with record_locked_change(riddle, lead, Change.Action.DROP, None) as recorder:
            deactivate_riddle(recorder)

    build_release(draft, run_at_stage("Storing", drop_riddle), freeze=True)
    assert draft.size == 29 and not riddle.items.exists()


def test_build_fails_after_repeated_conflicts(lead):
    swap_option(draft := make_draft(100), lead)
    progress = run_at_stage("Storing", lambda: swap_option(draft, lead), max_calls=9)
    with pytest.raises(ApplicationError, match="edited during each of 4 build attempts"):
        build_release(draft, progress, freeze=True)


def test_build_keeps_concurrent_verdict_and_discard_deletes_items(lead):
    draft = make_draft(50)
    create_check_plan(draft, ignore_progress, ["character"], ["train"], None, 1, 0)
    item = draft.items.filter(split="train").earliest("id")
    edit_riddle(item.riddle, lead, explanation="新解")

    def check_item():
        record_verdict(lead, item, item.fingerprint, [], "overlap", 5)

    build_release(draft, run_at_stage("Storing", check_item))
    assert Item.objects.values_list("checks", "explanation").get(pk=item.pk) == (1, "新解")
    discard_release(draft)
    connection.check_constraints()
    assert not Item.objects.exists()
