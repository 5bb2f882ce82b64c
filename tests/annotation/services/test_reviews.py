import re

import pytest

from annotation.models import Lease, Submission
from riddles.models import Change, Flag, Riddle
from riddles.services.flags import raise_flag
from tests.support.actions import (
    get_distractor_texts,
    get_next_card,
    get_riddle,
    import_rows,
    make_release,
    post_distractors,
)
from tests.support.samples import FISH, FISH_OPTIONS, HORSE, HORSE_OPTIONS, generate_rows


@pytest.fixture
def flag(annotator):
    import_rows([FISH | {"distractors": FISH_OPTIONS}, HORSE])
    return raise_flag(get_riddle(FISH).pk, annotator, "overlap", option="鲤鱼")


def post_resolution(client, flag, action, **form):
    form |= {"action": action, "version": Riddle.objects.get(pk=flag.riddle_id).version}
    return client.post(f"/review/flags/{flag.pk}/settle/", form)


def post_review(client, **form):
    submission = Submission.objects.latest("id")
    form["version"] = submission.riddle.version
    return client.post(f"/review/sets/{submission.pk}/", form)


def undo_latest_change(client, **form):
    return client.post(f"/changes/{Change.objects.latest('id').pk}/undo/", form)


def dump_riddles_and_flags():
    fields = ["state", "type", "held", "question", "answer", "accepted", "distractors", "rejected"]
    riddles = Riddle.objects.order_by("id").values(*fields, *Riddle.DERIVED_FIELDS)
    return list(riddles), list(Flag.objects.values("state"))


@pytest.mark.parametrize(
    ("action", "form", "expected"),
    [
        ("replace", {}, {"distractor_line": "带鱼 · 黄鱼 · 鳕鱼", "lacking": True}),
        ("replace", {"replacement": "草鱼"}, {"rejected": ["鲤鱼"], "lacking": False}),
        ("accept", {}, {"accepted": ["鲤鱼"], "lacking": True}),
        ("merge", {}, {"state": "merged"}),
        ("retype", {"type": "other"}, {"type": "other"}),
        ("edit", FISH | {"answer": "炒鱿鱼"}, {"answer": "炒鱿鱼"}),
        ("drop", {}, {"state": "dropped"}),
        ("dismiss", {}, {"distractor_line": " · ".join(FISH_OPTIONS)}),
    ],
)
def test_resolve_flag_applies_undoable_action(reviewer_client, flag, action, form, expected):
    initial_state = dump_riddles_and_flags()
    response = post_resolution(reviewer_client, flag, action, into=get_riddle(HORSE).pk, **form)
    assert response.url == "/review/"
    riddle = Riddle.objects.get(pk=flag.riddle_id)
    assert {name: getattr(riddle, name) for name in expected} == expected
    assert not riddle.held
    assert undo_latest_change(reviewer_client, back_to="review").url == "/review/"
    assert dump_riddles_and_flags() == initial_state


@pytest.mark.parametrize(
    ("action", "expected"), [("burn", "Invalid action “burn”"), ("retype", "Invalid type “poem”")]
)
def test_resolve_flag_names_invalid_parameter(reviewer_client, flag, action, expected):
    assert expected in post_resolution(reviewer_client, flag, action, type="poem").text
    assert Flag.objects.get().state == "open"


def test_replaced_option_cannot_be_resubmitted(reviewer_client, flag):
    post_resolution(reviewer_client, flag, "replace")
    findings = post_distractors(reviewer_client, FISH_OPTIONS).json()["findings"]
    assert "A reviewer" in findings[0]["reason"]


def test_replacement_updates_draft_item(reviewer_client, flag, annotator):
    import_rows(generate_rows(20, "teaser"))
    post_resolution(reviewer_client, flag, "dismiss")
    draft = make_release(freeze=False)
    second_flag = raise_flag(flag.riddle_id, annotator, "overlap", option="带鱼")
    post_resolution(reviewer_client, second_flag, "replace", replacement="草鱼")
    assert set(draft.items.get(answer="木鱼").choices) == {"木鱼", "鲤鱼", "草鱼", "黄鱼", "鳕鱼"}


def test_resolve_flag_rejects_resolved_flag(reviewer_client, flag):
    post_resolution(reviewer_client, flag, "dismiss")
    assert "already resolved" in post_resolution(reviewer_client, flag, "drop").text
    assert get_riddle(FISH).state == "active"


def test_bulk_resolution_reports_successes_and_errors(reviewer_client, flag, annotator):
    flag_without_option = raise_flag(get_riddle(HORSE).pk, annotator, "unsuitable")
    form = {"action": "replace", "ticked": [flag.pk, flag_without_option.pk]}
    page = reviewer_client.post("/review/flags/settle/", form, follow=True).text
    assert "Done: 1." in page
    assert "Not changed: 1." in page


def test_returned_submission_is_leased_to_author_with_comment(
    reviewer_client, annotator_client, other_annotator_client
):
    import_rows([FISH])
    post_distractors(annotator_client, FISH_OPTIONS)
    post_review(reviewer_client, comment="太容易")
    assert get_distractor_texts(FISH) == []
    assert get_next_card(other_annotator_client) is None
    card = get_next_card(annotator_client)
    assert card["comment"] == "reviewer: 太容易"
    assert [distractor["text"] for distractor in card["distractors"]] == FISH_OPTIONS
    post_distractors(annotator_client, HORSE_OPTIONS, card)
    post_review(reviewer_client)
    assert [row.state for row in Submission.objects.order_by("id")] == ["returned", "approved"]


def test_undo_restores_returned_submission(reviewer_client, annotator, annotator_client):
    import_rows([FISH])
    post_distractors(annotator_client, FISH_OPTIONS)
    post_review(reviewer_client, comment="太容易")
    assert 'name="back_to" value="sets"' in reviewer_client.get("/review/sets/next/").text
    assert undo_latest_change(reviewer_client, back_to="sets").url == "/review/sets/next/"
    assert get_distractor_texts(FISH) == FISH_OPTIONS
    assert get_next_card(annotator_client) is None
    assert not Lease.objects.filter(queue="write").exists()

    flag = raise_flag(get_riddle(FISH).pk, annotator, "overlap", option="鲤鱼")
    post_resolution(reviewer_client, flag, "replace")
    card = get_next_card(annotator_client)
    assert "comment" not in card
    assert [distractor["text"] for distractor in card["distractors"]] == FISH_OPTIONS[1:]


def test_second_review_of_submission_is_rejected_with_message(reviewer_client, annotator_client):
    import_rows([FISH])
    post_distractors(annotator_client, FISH_OPTIONS)
    post_review(reviewer_client)
    assert "your decision was not saved" in post_review(reviewer_client, comment="太容易").text


def test_flag_page_offers_each_duplicate_as_merge_target(reviewer_client, annotator):
    rows = [FISH | {"question": text} for text in ("哪种鱼没法吃？", "不能吃的鱼是什么？")]
    import_rows([FISH, *rows])
    flag = raise_flag(get_riddle(FISH).pk, annotator, "duplicate")
    page = reviewer_client.get(f"/review/flags/{flag.pk}/").text
    target_ids = re.findall(r'<button form="merge-form" name="into" value="(\d+)"', page)
    assert sorted(map(int, target_ids)) == sorted(get_riddle(row).pk for row in rows)
    assert post_resolution(reviewer_client, flag, "merge", into=10**9).status_code == 404
    post_resolution(reviewer_client, flag, "merge", into=target_ids[1])
    assert Change.objects.get(action="merge").other_id == int(target_ids[1])


def test_self_review_is_allowed_only_for_sole_member(reviewer_client, annotator):
    import_rows([FISH])
    post_distractors(reviewer_client, FISH_OPTIONS)
    assert "submission" not in reviewer_client.get("/review/sets/next/").context
    assert "Nobody reviews their own work" in post_review(reviewer_client).text
    flag = raise_flag(get_riddle(FISH).pk, annotator, "overlap")
    assert "Someone else must dismiss it" in post_resolution(reviewer_client, flag, "dismiss").text

    annotator.is_active = False
    annotator.save()
    post_review(reviewer_client)
    assert Submission.objects.get().state == "approved"
