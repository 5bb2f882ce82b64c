"""Candidate generation against a stub chat server."""

import json

import pytest

from annotation.models import Draft
from evaluation.services.model_sources import add_model_source
from tests.support.actions import (
    get_distractor_texts,
    get_riddle,
    import_rows,
    make_release,
    run_command,
    run_queued_jobs,
)
from tests.support.chat_server import ChatServer, build_completion_response
from tests.support.samples import FISH, FISH_OPTIONS, HORSE, HORSE_OPTIONS

pytest.importorskip("openai")
pytestmark = pytest.mark.django_db


@pytest.fixture
def chat_server(monkeypatch):
    """Provide a stub server, registered as the endpoint "local", that returns its `texts`."""

    def build_response(_prompt):
        return build_completion_response("好的：" + json.dumps({"texts": server.texts}))

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ChatServer(build_response) as server:
        add_model_source("local", url=server.url, model="any")
        yield server


def resolve_candidate(client, action, row):
    candidate = Draft.objects.get(riddle=get_riddle(row))
    form = {"action": action, "ticked": [candidate.pk]}
    return client.post("/review/drafts/settle/", form, follow=True)


def test_distractors_apply_only_after_acceptance_and_are_labelled(chat_server, reviewer_client):
    import_rows([FISH])
    chat_server.texts = ["木鱼", *FISH_OPTIONS]
    reviewer_client.post("/review/drafts/", {"kind": "distractors", "maker": "local", "most": 5})
    run_queued_jobs()
    assert "带鱼" in reviewer_client.get("/review/drafts/").text
    assert get_distractor_texts(FISH) == []
    resolve_candidate(reviewer_client, "accept", FISH)
    assert get_distractor_texts(FISH) == FISH_OPTIONS
    assert make_release().items.get().machine_made == FISH_OPTIONS


def test_explanation_is_requested_once_and_can_be_dismissed(chat_server, reviewer_client):
    import_rows([FISH | {"distractors": FISH_OPTIONS}, HORSE | {"distractors": HORSE_OPTIONS}])
    chat_server.texts = ["它是木头做的。"]
    for _ in range(2):
        run_command("draft_texts", "explanation", "--model", "local")
    assert len(chat_server.prompts) == 2
    resolve_candidate(reviewer_client, "accept", FISH)
    resolve_candidate(reviewer_client, "dismiss", HORSE)
    assert (get_riddle(FISH).explanation, get_riddle(HORSE).explanation) == ("它是木头做的。", "")
    assert get_riddle(FISH).machine_made == ["它是木头做的。"]
    assert not Draft.objects.filter(settled=False).exists()
    for action, row in (("dismiss", FISH), ("accept", HORSE)):
        assert (
            "already accepted or dismissed" in resolve_candidate(reviewer_client, action, row).text
        )


def test_form_rejects_glyph_for_distractors(reviewer_client):
    form = {"kind": "distractors", "maker": "glyph", "most": 5}
    errors = reviewer_client.post("/review/drafts/", form).context["form"].errors
    assert errors == {
        "maker": ["glyph generates only explanations. Distractors require a language model."]
    }
