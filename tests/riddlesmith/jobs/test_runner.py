import errno
from datetime import timedelta

import pytest
from django.db import OperationalError, connection, transaction
from django.utils import timezone
from psycopg2.errors import InvalidCursorName

from riddlesmith.exceptions import ApplicationError, ConflictError
from riddlesmith.jobs import runner
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.runner import MAX_ATTEMPTS, JobInterrupted, requeue_stale_jobs, run_job
from riddlesmith.jobs.services import cancel_job, enqueue_job, retry_job
from riddlesmith.progress import ignore_progress


def run_and_get_state(job):
    run_job(job.pk, "test")
    job.refresh_from_db()
    return job.state


def simulate_worker_death():
    Job.objects.update(state="running", heartbeat=timezone.now() - timedelta(hours=1))
    requeue_stale_jobs()


def wrap_in_cursor_error(cause):
    (error := InvalidCursorName("cursor does not exist")).__context__ = cause
    return error


def test_run_job_ignores_duplicate_delivery(make_job):
    calls = []
    job = make_job(lambda progress: calls.append(1) or "/")
    assert run_and_get_state(job) == run_and_get_state(job) == "done"
    assert calls == [1]


def test_failed_job_stores_error_and_can_be_retried(make_job):
    def fail_first_attempt(progress):
        if Job.objects.get().attempt == 1:
            raise ApplicationError("Invalid input.")
        return "/"

    job = make_job(fail_first_attempt)
    assert (run_and_get_state(job), job.error) == ("failed", "Invalid input.")
    retry_job(job)
    assert (run_and_get_state(job), job.error) == ("done", "")
    with pytest.raises(ConflictError):
        retry_job(job)


def test_unexpected_exception_fails_job(make_job):
    job = make_job(lambda progress: 1 / 0)
    assert run_and_get_state(job) == "failed"
    assert "ZeroDivisionError" in job.error


@pytest.mark.parametrize(
    ("error", "expected_message"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "disk is full"),
        (OperationalError("database or disk is full"), "disk is full"),
        (wrap_in_cursor_error(OperationalError("No space left on device")), "disk is full"),
        (OperationalError("server closed the connection"), "database is unreachable"),
    ],
)
def test_outage_requeues_job_until_max_attempts(make_job, error, expected_message):
    def raise_error(progress):
        raise error

    job = make_job(raise_error)
    assert [run_and_get_state(job) for _ in range(MAX_ATTEMPTS)] == ["queued", "queued", "failed"]
    assert expected_message in job.error


def test_sql_error_fails_job_without_retry(make_job):
    def execute_invalid_sql(progress):
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SELECT missing_column FROM jobs_job")

    job = make_job(execute_invalid_sql)
    assert run_and_get_state(job) == "failed"
    assert "missing_column" in job.error and "database is unreachable" not in job.error


def test_orderly_shutdowns_do_not_count_as_attempts(make_job):
    def raise_interruption(progress):
        raise JobInterrupted

    job = make_job(raise_interruption)
    assert {run_and_get_state(job) for _ in range(MAX_ATTEMPTS + 1)} == {"queued"}
    assert job.deaths == 0


def test_job_of_unknown_kind_is_listed_and_fails_with_message(lead, make_client):
    job, client = enqueue_job("future_kind", "", lead), make_client(lead)
    assert run_and_get_state(job) == "failed"
    assert "future_kind" in client.get("/jobs/").text
    assert "Unknown job kind" in client.get(job.get_absolute_url()).text


def test_cancelled_job_stops_at_next_progress_report(make_job):
    def cancel_then_report(progress):
        cancel_job(Job.objects.get())
        progress("next", 1, 2)
        return "/"

    assert run_and_get_state(make_job(cancel_then_report)) == "cancelled"


def test_worker_death_requeues_job_until_max_attempts(make_job):
    job, states = make_job(), []
    for _ in range(MAX_ATTEMPTS):
        simulate_worker_death()
        states.append(Job.objects.get().state)
    assert states == ["queued", "queued", "failed"]
    assert run_and_get_state(job) == "failed"
    assert "memory" in job.error


def test_stale_attempt_cannot_overwrite_newer_result(make_job):
    def run_second_attempt_during_first(progress):
        if Job.objects.get().attempt == 2:
            return "/second"
        simulate_worker_death()
        run_job(Job.objects.get().pk, "second worker")
        return "/first"

    job = make_job(run_second_attempt_during_first)
    assert (run_and_get_state(job), job.result_url) == ("done", "/second")


def raise_keyboard_interrupt(*arguments):
    raise KeyboardInterrupt


@pytest.mark.parametrize("function_name", ["lock_site", "_send_heartbeats", "_save_outcome"])
def test_keyboard_interrupt_outside_handler_cancels_job(make_job, monkeypatch, function_name):
    monkeypatch.setattr(runner, function_name, raise_keyboard_interrupt)
    with pytest.raises(KeyboardInterrupt):
        runner.run_job_inline(make_job(), ignore_progress)
    assert Job.objects.get().state == "cancelled"


def test_error_with_unstorable_characters_fails_job(make_job):
    def raise_error(progress):
        raise ApplicationError("Invalid \ud800\0.")

    job = make_job(raise_error)
    assert (run_and_get_state(job), job.error) == ("failed", r"Invalid \ud800\x00.")
