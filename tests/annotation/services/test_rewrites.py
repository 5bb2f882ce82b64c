import pytest

from annotation.models import Leak, Rewrite
from riddles.models import Change, Riddle
from tests.support.actions import (
    get_next_card,
    get_riddle,
    import_rows,
    post_distractors,
    post_json,
)
from tests.support.samples import FISH, FISH_OPTIONS

LONGEST_ANSWER_ROW = FISH | {"answer": "庙里的木鱼", "distractors": FISH_OPTIONS}
MITIGATED_OPTIONS = [*FISH_OPTIONS[:3], "一条很长很长的草鱼"]


@pytest.fixture
def leak(db):
    """Provide a leak whose probe picks the longest option, with one riddle queued."""
    import_rows([LONGEST_ANSWER_ROW])
    riddle = get_riddle(LONGEST_ANSWER_ROW)
    fields = {"cue": "length", "way": "highest", "riddles": 10, "at_first": 8, "solved": 8}
    leak = Leak.objects.create(collection=riddle.collection, type="teaser", **fields)
    Rewrite.objects.create(leak=leak, riddle=riddle)
    return leak


def test_undo_requeues_rewrite_and_restores_accuracy(leak, annotator_client):
    post_distractors(annotator_client, MITIGATED_OPTIONS)
    assert (leak.accuracies, get_next_card(annotator_client)) == ((0.8, 0.7), None)
    annotator_client.post(f"/changes/{Change.objects.latest('id').pk}/undo/")
    assert leak.accuracies == (0.8, 0.8)
    assert "longer than the answer" in get_next_card(annotator_client)["instruction"]


def test_revising_rewrite_updates_accuracy(leak, annotator_client):
    post_distractors(annotator_client, MITIGATED_OPTIONS)
    card = post_json(annotator_client, "/write/back/", {}).json()["card"]
    post_distractors(annotator_client, FISH_OPTIONS, card)
    assert leak.accuracies == (0.8, 0.8)


@pytest.mark.parametrize(("state", "expected_count"), [("active", 1), ("dropped", 0)])
def test_rewrite_count_includes_only_active_riddles(leak, lead_client, state, expected_count):
    Riddle.objects.update(state=state)
    response = lead_client.get("/dashboard/rewrites/", headers={"HX-Request": "true"})
    assert response.context["queued_leaks"][0][0].rewrite_count == expected_count
