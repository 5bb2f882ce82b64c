import pytest

from riddlesmith.jobs.models import Job
from riddlesmith.jobs.services import enqueue_job, enqueue_job_once

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("state", "reuse_running", "is_reused"),
    [
        ("queued", True, True),
        ("queued", False, True),
        ("running", True, True),
        ("running", False, False),
        ("done", True, False),
        ("failed", True, False),
        ("cancelled", True, False),
    ],
)
def test_enqueue_job_once_reuses_job_by_state(state, reuse_running, is_reused):
    first_job = enqueue_job("scan", "", None, collection=1)
    Job.objects.update(state=state)
    job = enqueue_job_once("scan", "", None, reuse_running=reuse_running, collection=1)
    assert (job == first_job) is is_reused


def test_enqueue_job_once_keeps_request_made_while_job_runs():
    running_job = enqueue_job_once("draft", "", None, release=1)
    Job.objects.update(state="running")
    next_job = enqueue_job_once("draft", "", None, release=1)
    assert next_job != running_job and enqueue_job_once("draft", "", None, release=1) == next_job


def test_enqueue_job_once_compares_kind_and_arguments():
    job = enqueue_job_once("scan", "", None, collection=1, limit=1)
    assert enqueue_job_once("scan", "", None, collection=1, limit=1) == job
    assert enqueue_job_once("scan", "", None, collection=1, limit=2) != job
    assert enqueue_job_once("scan", "", None, collection=2) != job
    assert enqueue_job_once("index", "", None, collection=1) != job


def test_enqueue_job_publishes_only_on_commit(django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        job = enqueue_job("scan", "", None)
        enqueue_job("scan", "", None, publish=False)
        assert not Job.objects.filter(heartbeat__year__lt=1971).exists()
    assert list(Job.objects.filter(heartbeat__year__lt=1971)) == [job]
