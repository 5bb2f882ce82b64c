import pytest
from django.test import Client

from annotation.models import Submission
from riddles.models import Change
from riddles.services.history import record_change
from tests.support.actions import (
    get_distractor_texts,
    get_next_card,
    get_riddle,
    import_rows,
    post_distractors,
    post_json,
    run_queued_jobs,
)
from tests.support.pages import build_submission
from tests.support.samples import FISH, FISH_OPTIONS, HORSE, generate_rows


def get_live_findings(client, text):
    body = {"facts": get_next_card(client)["facts"], "texts": [text, "", "", ""]}
    return post_json(client, "/write/check/", body).json()["findings"]


def get_errors(response):
    return [finding for finding in response.json()["findings"] if finding["blocking"]]


def test_submit_stores_metadata_and_returns_next_card(annotator_client):
    complete_row = FISH | {"question": "写好的？", "distractors": FISH_OPTIONS}
    import_rows([*generate_rows(3), complete_row, FISH, HORSE])
    distractors = [{"text": text, "seconds": 3} for text in FISH_OPTIONS]
    distractors[0] |= {"kind": "counter", "suggested": True}
    response = post_distractors(annotator_client, [], distractors=distractors, explanation="法器")
    assert response.json()["card"]["question"] == HORSE["question"]
    first, second = get_riddle(FISH).distractors[:2]
    metadata = {"origin": "global", "author": "ann", "seconds": 3}
    assert first == metadata | {"text": "鲤鱼", "kind": "counter", "suggested": True}
    assert second == metadata | {"text": "带鱼", "kind": "species", "suggested": False}
    assert get_riddle(FISH).explanation == "法器"


@pytest.mark.parametrize(
    ("answer", "option"),
    [
        ("3", "３"),
        ("3", "3 "),
        ("3", "3.0"),
        ("鱼", "魚"),
        ("9（九）", "九"),
        ("射线或直线", "直线"),
    ],
)
def test_submit_rejects_variant_of_answer(annotator_client, answer, option):
    import_rows([FISH | {"answer": answer}])
    response = post_distractors(annotator_client, ["山", option, "水", "云"])
    (error,) = get_errors(response)
    assert (response.status_code, error["option"]) == (422, 1)
    assert "This is the answer" in error["reason"]
    assert not Submission.objects.exists()


def test_submit_rejects_empty_and_duplicate_options(annotator_client):
    import_rows([FISH])
    response = post_distractors(annotator_client, ["鲤鱼", "鯉魚", " ", "带鱼"])
    assert sorted(error["option"] for error in get_errors(response)) == [1, 2]


def test_submit_accepts_warning_only_after_acknowledgement(annotator_client):
    import_rows([row := FISH | {"answer": "星星"}])
    run_queued_jobs()
    (warning,) = get_live_findings(annotator_client, "恒星")
    assert not warning["blocking"]
    options = ["恒星", "云朵", "飞机", "风筝"]
    body = build_submission(get_next_card(annotator_client), options)
    assert post_json(annotator_client, "/write/submit/", body).status_code == 422
    assert get_distractor_texts(row) == []
    assert post_distractors(annotator_client, options).status_code == 200
    assert get_distractor_texts(row) == options


def test_live_check_allows_character_shared_with_answer(annotator_client):
    import_rows([FISH | {"answer": "美人鱼"}])
    run_queued_jobs()
    assert get_live_findings(annotator_client, "鲨鱼") == []


@pytest.mark.parametrize(
    ("field", "value"), [("facts", "unsigned"), ("texts", ["鲤鱼"]), ("texts", [""] * 5)]
)
def test_live_check_names_invalid_field(annotator_client, field, value):
    import_rows([FISH])
    body = {"facts": get_next_card(annotator_client)["facts"], "texts": FISH_OPTIONS, field: value}
    response = post_json(annotator_client, "/write/check/", body)
    assert response.status_code == 400
    assert f"“{field}”" in response.json()["error"]


def test_submit_is_idempotent(annotator_client):
    import_rows([FISH])
    body = build_submission(get_next_card(annotator_client), FISH_OPTIONS)
    for _ in range(2):
        assert post_json(annotator_client, "/write/submit/", body).status_code == 200
    assert Submission.objects.count() == 1


def test_same_token_with_other_payload_is_stored_as_correction(annotator_client):
    import_rows([FISH, HORSE])
    card = get_next_card(annotator_client)
    corrected = [*FISH_OPTIONS[:3], "草鱼"]
    for options, explanation in (
        (FISH_OPTIONS, ""),
        (corrected, ""),
        (FISH_OPTIONS, ""),
        (FISH_OPTIONS, "法器"),
    ):
        response = post_distractors(
            annotator_client, options, card, token="a" * 8, explanation=explanation
        )
        assert response.json()["card"]["question"] == HORSE["question"]
        assert (get_distractor_texts(FISH), get_riddle(FISH).explanation) == (options, explanation)
    assert Submission.objects.get(state="pending").seconds == 8


def test_correction_conflicts_with_other_members_edit_but_replay_does_not(
    annotator_client, reviewer
):
    import_rows([FISH])
    card = get_next_card(annotator_client)
    post_distractors(annotator_client, FISH_OPTIONS, card, token="a" * 8)
    with record_change(card["id"], reviewer, Change.Action.EDIT) as recorder:
        recorder.set_fields(recorder.riddle, hint="打一法器")
    for options, expected_status in ((FISH_OPTIONS, 200), ([*FISH_OPTIONS[:3], "草鱼"], 409)):
        response = post_distractors(annotator_client, options, card, token="a" * 8, seconds=20)
        assert response.status_code == expected_status


def test_resubmit_replaces_previous_submission(annotator_client):
    import_rows([FISH, HORSE])
    post_distractors(annotator_client, FISH_OPTIONS)
    card = post_json(annotator_client, "/write/back/", {}).json()["card"]
    response = post_distractors(annotator_client, options := [*FISH_OPTIONS[:3], "草鱼"], card)
    assert get_distractor_texts(FISH) == options
    assert response.json()["card"]["question"] == HORSE["question"]
    assert sorted(Submission.objects.values_list("state", flat=True)) == ["pending", "replaced"]


@pytest.mark.parametrize("text", ["\0", "\ud83d", "长" * 501], ids=["nul", "surrogate", "too_long"])
def test_submit_rejects_invalid_text(annotator_client, text):
    import_rows([FISH])
    assert post_distractors(annotator_client, [text, *FISH_OPTIONS[1:]]).status_code == 400
    assert get_next_card(annotator_client)["question"] == FISH["question"]


def test_submit_returns_401_when_signed_out(db):
    assert post_json(Client(), "/write/submit/", {}).status_code == 401
