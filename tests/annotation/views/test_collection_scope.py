"""A page acts on the collection that it shows, even if another tab has selected another."""

import html
import re

import pytest

from annotation.models import Skip, Submission
from riddles.models import Collection
from riddles.services.flags import raise_flag
from riddlesmith.jobs.models import Job
from tests.support.actions import get_riddle, import_rows, post_distractors, post_json
from tests.support.samples import FISH, FISH_OPTIONS, HORSE, HORSE_OPTIONS


@pytest.fixture
def collection_ids(db):
    """Provide the ids of FISH's collection and of HORSE's, which a new session selects."""
    import_rows([FISH], collection="first")
    import_rows([HORSE], collection="second")
    return [Collection.get_by_name(name).pk for name in ("first", "second")]


def select_collection(client, collection_id):
    client.get("/", {"collection": collection_id})


@pytest.mark.parametrize("path", ["flags/", "sets/", "drafts/"])
def test_review_buttons_act_on_displayed_collection(collection_ids, reviewer_client, path):
    page = reviewer_client.get(f"/review/{path}", {"collection": collection_ids[0]}).text
    for url in re.findall(r'action="(/review/(?:scan|cross-check)/[^"]*)"', page):
        select_collection(reviewer_client, collection_ids[1])
        reviewer_client.post(html.unescape(url))
    jobs = Job.objects.filter(kind__in=["scan", "cross_check"])
    assert [job.arguments["collection"] for job in jobs] == [collection_ids[0]] * 2


def test_object_selects_its_collection(
    collection_ids, annotator, annotator_client, reviewer_client
):
    select_collection(annotator_client, collection_ids[0])
    post_distractors(annotator_client, FISH_OPTIONS)
    riddle = get_riddle(FISH)
    flag = raise_flag(riddle.pk, annotator, "unsuitable")
    assert reviewer_client.get(f"/review/flags/{flag.pk}/").context["open_flag_count"] == 1
    form = {"version": riddle.version, "riddle": riddle.pk, "reason": "other", "action": "dismiss"}
    for path in (
        "/queues/flags/skip/",
        f"/review/flags/{flag.pk}/settle/",
        f"/review/sets/{Submission.objects.get().pk}/",
    ):
        select_collection(reviewer_client, collection_ids[1])
        assert reviewer_client.post(path, form, follow=True).context["collection"].name == "first"


def test_editor_reopens_and_restores_within_its_collection(collection_ids, annotator_client):
    for collection_id, options in zip(collection_ids, (FISH_OPTIONS, HORSE_OPTIONS), strict=True):
        select_collection(annotator_client, collection_id)
        post_distractors(annotator_client, options)
    response = post_json(annotator_client, f"/write/back/?collection={collection_ids[0]}", {})
    assert response.json()["card"]["question"] == FISH["question"]
    for row in (FISH, HORSE):
        annotator_client.post(
            "/queues/write/skip/", {"riddle": get_riddle(row).pk, "reason": "other"}
        )
    annotator_client.post(f"/queues/write/unskip/?collection={collection_ids[0]}")
    assert Skip.objects.get(in_force=True).riddle == get_riddle(HORSE)
