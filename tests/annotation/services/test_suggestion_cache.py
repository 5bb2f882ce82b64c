from datetime import timedelta

import pytest
from django.utils import timezone

from annotation.services.suggestion_cache import enqueue_cache_refresh
from riddles.models import Collection
from riddlesmith.jobs.models import Job
from tests.support.actions import get_next_card, import_rows, post_distractors, run_queued_jobs
from tests.support.samples import FISH, STARTER_PATH, generate_rows


def test_refresh_caches_ten_valid_suggestions(annotator_client):
    import_rows(STARTER_PATH.read_bytes())
    assert get_next_card(annotator_client)["suggestions"] is None
    run_queued_jobs()
    texts = [text for text, _kind in get_next_card(annotator_client)["suggestions"]]
    assert len(set(texts)) == 10
    assert post_distractors(annotator_client, texts[:4]).status_code == 200


@pytest.mark.parametrize(
    ("state", "age_minutes", "force", "is_enqueued"),
    [
        ("queued", 10, True, False),
        ("running", 10, False, False),
        ("running", 0, True, True),
        ("done", 0, False, False),
        ("done", 10, False, True),
    ],
)
def test_enqueue_refresh_depends_on_latest_job(db, state, age_minutes, force, is_enqueued):
    import_rows([FISH])
    jobs = Job.objects.filter(kind="prepare")
    jobs.update(state=state, created_at=timezone.now() - timedelta(minutes=age_minutes))
    enqueue_cache_refresh(Collection.objects.get(), force=force)
    assert jobs.count() == 1 + is_enqueued


def test_queued_types_select_write_queue(annotator_client, lead_client):
    import_rows([FISH, *generate_rows(1)])
    path = f"/dashboard/{Collection.objects.get().pk}/writing/"
    lead_client.post(path, {"queued_types": ["character"]})
    assert get_next_card(annotator_client)["type"] == "Character riddle"
