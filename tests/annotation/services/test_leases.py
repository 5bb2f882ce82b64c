from datetime import timedelta

from django.utils import timezone

from annotation.models import Lease, Skip, Submission
from tests.support.actions import get_distractor_texts, get_next_card, import_rows, post_distractors
from tests.support.samples import FISH, FISH_OPTIONS, HORSE, HORSE_OPTIONS


def expire_leases():
    assert Lease.objects.update(until=timezone.now() - timedelta(seconds=1))


def test_expired_lease_passes_to_other_annotator(annotator_client, other_annotator_client):
    import_rows([FISH])
    card = get_next_card(annotator_client)
    state = other_annotator_client.get("/write/").context["initial_state"]
    assert state["card"] is None
    assert "someone else holds it" in state["waiting"]

    expire_leases()
    assert get_next_card(other_annotator_client)["id"] == card["id"]
    response = post_distractors(annotator_client, FISH_OPTIONS, card)
    assert "ben has it now" in response.json()["error"]

    post_distractors(other_annotator_client, HORSE_OPTIONS)
    response = post_distractors(annotator_client, FISH_OPTIONS, card)
    assert "ben changed this riddle" in response.json()["error"]
    assert get_distractor_texts(FISH) == HORSE_OPTIONS


def test_submit_accepts_expired_unclaimed_lease(annotator, annotator_client):
    import_rows([FISH, HORSE])
    card = get_next_card(annotator_client)
    expire_leases()
    response = post_distractors(annotator_client, FISH_OPTIONS, card)
    assert response.status_code == 200
    assert get_distractor_texts(FISH) == FISH_OPTIONS
    submissions = Submission.objects.values_list("riddle", "author", "texts", "state")
    assert list(submissions) == [(card["id"], annotator.pk, FISH_OPTIONS, "pending")]
    next_card = response.json()["card"]
    assert next_card["question"] == HORSE["question"]
    assert list(Lease.objects.values_list("riddle", flat=True)) == [next_card["id"]]


def test_skip_requires_valid_reason(annotator_client):
    import_rows([FISH])
    form = {"riddle": get_next_card(annotator_client)["id"]}
    assert annotator_client.post("/queues/write/skip/", form).status_code == 400
    response = annotator_client.post("/queues/write/skip/", form | {"reason": "bored"})
    assert "Invalid reason “bored”; expected one of: unclear, stuck" in response.text
    assert not Skip.objects.exists()


def test_skip_hides_riddle_from_one_annotator_until_restored(
    annotator_client, other_annotator_client
):
    import_rows([FISH])
    riddle_id = get_next_card(annotator_client)["id"]
    annotator_client.post("/queues/write/skip/", {"riddle": riddle_id, "reason": "unclear"})
    assert get_next_card(annotator_client) is None
    assert Skip.objects.get().reason == "unclear"
    assert get_next_card(other_annotator_client)["id"] == riddle_id
    expire_leases()
    annotator_client.post("/queues/write/unskip/")
    assert get_next_card(annotator_client)["id"] == riddle_id


def test_flag_removes_riddle_from_write_queue(annotator_client):
    import_rows([FISH, HORSE])
    form = {"riddle": get_next_card(annotator_client)["id"], "kind": "duplicate"}
    annotator_client.post("/queues/write/flag/", form)
    assert not Lease.objects.exists()
    assert get_next_card(annotator_client)["question"] == HORSE["question"]
