from types import SimpleNamespace

import pytest

from riddlesmith.celery import RUN_JOB_TASK
from riddlesmith.jobs import worker
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.pool import JobPool
from riddlesmith.jobs.registry import QUEUES
from riddlesmith.jobs.services import cancel_job, enqueue_job, publish_job, retry_job

pytestmark = pytest.mark.django_db


@pytest.fixture
def monitor(monkeypatch):
    """Provide a worker's monitor that records its messages and restarts instead of making them."""
    monitor = worker.WorkerMonitor(list(QUEUES), JobPool("test"))
    monitor.sent_ids, monitor.restarts = [], []
    monkeypatch.setattr(worker.app, "send_task", lambda _, ids, queue: monitor.sent_ids.extend(ids))
    monkeypatch.setattr(worker.os, "execv", lambda *command: monitor.restarts.append(command))
    monkeypatch.setattr(worker, "close_old_connections", lambda: None)
    return monitor


def publish_jobs(user, *kinds, queue="default"):
    jobs = [enqueue_job(kind, "", user, queue=queue, index=Job.objects.count()) for kind in kinds]
    for job in jobs:
        publish_job(job)
    return jobs


def mark_running(monitor, jobs):
    Job.objects.filter(pk__in=[job.pk for job in jobs]).update(state="running")
    monitor.pool.processes += [SimpleNamespace(job=job) for job in jobs]


def test_dispatch_sends_user_jobs_before_background_jobs(monitor, lead):
    jobs = publish_jobs(None, "index", "audit") + publish_jobs(lead, "preview")
    monitor.dispatch_jobs()
    assert monitor.sent_ids == [jobs[2].pk, jobs[0].pk]


def test_short_job_starts_beside_long_jobs(monitor, lead):
    mark_running(
        monitor, publish_jobs(None, "index", "audit") + publish_jobs(lead, "draft", "draft")
    )
    _third_draft, preview = publish_jobs(lead, "draft", "preview")
    monitor.dispatch_jobs()
    assert monitor.sent_ids == [preview.pk]


@pytest.mark.parametrize("max_gpu_jobs", [1, 2])
def test_dispatch_limits_concurrent_gpu_jobs(monitor, lead, max_gpu_jobs):
    monitor.pool.max_gpu_jobs = max_gpu_jobs
    publish_jobs(lead, "evaluate", "evaluate", "embed", queue="gpu")
    monitor.dispatch_jobs()
    assert len(monitor.sent_ids) == max_gpu_jobs


def test_repeated_job_waits_for_its_duplicate_on_another_worker(monitor, lead):
    first_job, second_job = (enqueue_job("draft", "", lead, release=1) for _ in range(2))
    publish_job(second_job)
    for state, expected_ids in (("running", []), ("done", [second_job.pk])):
        Job.objects.filter(pk=first_job.pk).update(state=state)
        monitor.dispatch_jobs()
        assert monitor.sent_ids == expected_ids


def test_worker_without_capacity_returns_job_for_immediate_dispatch(monitor, lead):
    mark_running(monitor, publish_jobs(lead, "crawl", queue="crawl"))
    job = enqueue_job("crawl", "", lead, queue="crawl")
    monitor.receive_job(job.pk)
    worker.WorkerMonitor(["crawl"], JobPool("idle")).dispatch_jobs()
    assert monitor.sent_ids == [job.pk]


def test_worker_restarts_after_receive_timeout(monitor, lead, monkeypatch):
    (job,) = publish_jobs(lead, "scan")
    for timeout_seconds, expected_count in ((60, 0), (60, 0), (0, 1)):
        monkeypatch.setattr(worker, "RECEIVE_TIMEOUT_SECONDS", timeout_seconds)
        publish_job(job)
        monitor.dispatch_jobs()
        assert len(monitor.restarts) == expected_count


def test_idle_worker_does_not_restart_when_job_is_retried_later(monitor, lead, monkeypatch):
    monkeypatch.setattr(worker, "RECEIVE_TIMEOUT_SECONDS", 0)
    (job,) = publish_jobs(lead, "scan")
    monitor.dispatch_jobs()  # Another worker receives this message.
    cancel_job(job)
    monitor.dispatch_jobs()
    retry_job(job)
    publish_job(job)
    monitor.dispatch_jobs()
    assert monitor.sent_ids == [job.pk, job.pk] and monitor.restarts == []


def test_task_name_matches_messages_queued_by_earlier_versions():
    assert RUN_JOB_TASK == "riddlesmith.run_job"
