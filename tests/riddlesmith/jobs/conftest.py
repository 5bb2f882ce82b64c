import pytest

from riddlesmith.jobs.registry import JobKind, get_job_kinds
from riddlesmith.jobs.services import enqueue_job


@pytest.fixture
def make_job(db, monkeypatch):
    """Return a function that registers `handler` as the job kind "test" and enqueues a job."""

    def enqueue_test_job(handler=lambda progress: "/", user=None):
        monkeypatch.setitem(get_job_kinds(), "test", JobKind("Test", handler))
        return enqueue_job("test", "title", user)

    return enqueue_test_job
