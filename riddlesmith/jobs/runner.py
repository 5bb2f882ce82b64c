"""Execution of jobs, with heartbeats and recovery after a worker's death."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import F, QuerySet
from django.db.models.functions import Now
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from riddlesmith.db.locks import lock_site, override_lock_timeout
from riddlesmith.exceptions import ApplicationError, describe_outage
from riddlesmith.jobs.gpu_memory import release_gpu_memory
from riddlesmith.jobs.models import Job, get_heartbeat_cutoff
from riddlesmith.jobs.registry import get_job_kinds
from riddlesmith.jobs.services import cancel_job
from riddlesmith.progress import ProgressCallback, ignore_progress

logger = logging.getLogger(__name__)
MAX_ATTEMPTS = 3
_PROGRESS_INTERVAL_SECONDS = 0.3


class JobInterrupted(BaseException):
    """A cancellation, reassignment or shutdown. This class passes `except Exception`."""


def run_job(job_id: int, worker_name: str, progress: ProgressCallback = ignore_progress) -> None:
    """Claim a queued job, run its handler and save the outcome. A duplicate call is a no-op."""
    with override_lock_timeout(), lock_site():
        queued = Job.objects.filter(pk=job_id, state=Job.State.QUEUED)
        if not (job := queued.first()):
            return
        claim = {"state": Job.State.RUNNING, "attempt": job.attempt + 1}
        unclaimed = queued.filter(attempt=job.attempt)
        claimed = Job.objects.filter(pk=job_id, worker=worker_name, **claim)  # Empty if reassigned.
        try:
            if unclaimed.update(worker=worker_name, heartbeat=Now(), **claim):
                _run_claimed_job(job, claimed, progress)
        except KeyboardInterrupt:
            claimed.update(**_build_outcome(Job.State.CANCELLED))
            raise
    release_gpu_memory()


def _run_claimed_job(job: Job, claimed: QuerySet[Job], progress: ProgressCallback) -> None:
    """Call a running job's handler while sending heartbeats, and save its result or error."""
    with translation.override(job.language), _send_heartbeats(claimed):
        try:
            if not (job_kind := get_job_kinds().get(job.kind)):
                message = _("Unknown job kind %(kind)r. Run the same version on every host.")
                raise ApplicationError(message % {"kind": job.kind})
            url = job_kind.handler(progress=_wrap_progress(claimed, progress), **job.arguments)
            outcome = _build_outcome(Job.State.DONE, result_url=url, done=F("total"))
        except JobInterrupted:
            release_jobs(claimed, has_crashed=False)
            return
        except Exception as error:
            outcome = _build_error_outcome(job, error)
        _save_outcome(claimed, outcome)


def _build_outcome(state: str, **fields: Any) -> dict[str, Any]:
    """Return the `Job` field values of a finished job: `state`, the finish time and `fields`."""
    return {"state": state, "finished_at": timezone.now(), **fields}


def _build_error_outcome(job: Job, error: Exception) -> dict[str, Any]:
    """Return `Job` field values for an exception: a retry after an outage, else a failure."""
    if isinstance(error, ApplicationError):
        # The message may quote input. SQL rejects lone surrogates, and on PostgreSQL NUL too.
        text = str(error).encode(errors="backslashreplace").decode().replace("\0", "\\x00")
        return _build_outcome(Job.State.FAILED, error=text)
    logger.exception("Job %s raised an exception.", job.pk)
    if outage := describe_outage(error):
        return _build_retry_outcome(job, _("It was interrupted %(count)d times.") + f" {outage}")
    message = _("Unexpected error: %(error)s. The worker's log has the details.")
    return _build_outcome(Job.State.FAILED, error=message % {"error": repr(error)[:300]})


def _build_retry_outcome(job: Job, failure_message: str) -> dict[str, Any]:
    """Return field values that requeue `job` with a backoff, or fail it after MAX_ATTEMPTS."""
    if job.deaths + 1 < MAX_ATTEMPTS:
        retry_at = Now() + settings.HEARTBEAT_TIMEOUT * job.deaths
        return {"state": Job.State.QUEUED, "deaths": job.deaths + 1, "heartbeat": retry_at}
    return _build_outcome(Job.State.FAILED, error=failure_message % {"count": MAX_ATTEMPTS})


def _save_outcome(claimed: QuerySet[Job], outcome: dict[str, Any]) -> None:
    """Save a job's final field values, retrying on database errors.

    Retries end at the heartbeat timeout, after which the job is requeued anyway.
    """
    deadline = time.monotonic() + settings.HEARTBEAT_TIMEOUT.total_seconds()
    while True:
        try:
            claimed.update(**outcome)
            return
        except DatabaseError:
            connection.close()
            if time.monotonic() > deadline:
                raise
            time.sleep(1)


def run_job_inline(job: Job, progress: ProgressCallback) -> None:
    """Run `job` in this process, or wait for the worker that has already claimed it."""
    try:
        while not job.is_finished:
            requeue_stale_jobs()
            run_job(job.pk, "command", progress)
            job.refresh_from_db()
            if not job.is_finished:
                progress(job.stage, job.done, job.total)
                time.sleep(_PROGRESS_INTERVAL_SECONDS)
    except KeyboardInterrupt:
        if not job.created_by_id:  # Otherwise a worker would run the interrupted command's job.
            cancel_job(job)
        raise


def run_jobs_inline(
    list_jobs: Callable[[], Iterable[Job]],
    progress: ProgressCallback,
    report_remaining: Callable[[int], None],
) -> None:
    """Run jobs in this process, alongside any workers, until all of `list_jobs()` are finished."""
    try:
        while unfinished := [job for job in list_jobs() if not job.is_finished]:
            report_remaining(len(unfinished))
            # Prefer a queued job to waiting for a running one.
            run_job_inline(min(unfinished, key=lambda job: job.state != Job.State.QUEUED), progress)
    except KeyboardInterrupt:
        for job in list_jobs():
            cancel_job(job)
        raise


def _wrap_progress(claimed: QuerySet[Job], progress: ProgressCallback) -> ProgressCallback:
    """Extend `progress` to save the job's progress and to raise `JobInterrupted` if cancelled."""
    saved_stage, saved_at = "", 0.0

    def report_progress(stage: str, done: int, total: int) -> None:
        nonlocal saved_stage, saved_at
        progress(stage, done, total)
        if stage != saved_stage or time.monotonic() - saved_at > _PROGRESS_INTERVAL_SECONDS:
            saved_stage, saved_at = stage, time.monotonic()
            active = claimed.filter(cancel_requested=False)
            if not active.update(stage=stage, done=done, total=total):
                raise JobInterrupted

    return report_progress


@contextmanager
def _send_heartbeats(claimed: QuerySet[Job]) -> Iterator[None]:
    """Update a running job's heartbeat timestamp from a background thread during the block."""
    stop_event = threading.Event()

    def run_loop() -> None:
        while not stop_event.wait(settings.HEARTBEAT_TIMEOUT.total_seconds() / 6):
            try:
                claimed.update(heartbeat=Now())
            except DatabaseError:
                connection.close()  # The next heartbeat reconnects.
        connection.close()

    thread = threading.Thread(target=run_loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()


def requeue_stale_jobs() -> None:
    """Requeue each running job whose heartbeat timed out, unless cancelled or out of retries."""
    release_jobs(Job.objects.filter(heartbeat__lt=get_heartbeat_cutoff()), has_crashed=True)


def release_jobs(jobs: QuerySet[Job], *, has_crashed: bool) -> None:
    """Requeue or finish cancelling the running `jobs`, whose process has stopped running them.

    Only an attempt that `has_crashed` counts toward MAX_ATTEMPTS; an orderly shutdown does not.
    """
    running_jobs = jobs.filter(state=Job.State.RUNNING)
    for job in running_jobs:
        outcome: dict[str, Any] = {"state": Job.State.QUEUED}
        if job.cancel_requested:
            outcome = _build_outcome(Job.State.CANCELLED)
        elif has_crashed:
            with translation.override(job.language):
                failure_message = _(
                    "Its worker died %(count)d times, most likely for lack of memory. "
                    "Give it less to do at once, or a larger machine."
                )
            outcome = _build_retry_outcome(job, failure_message)
        running_jobs.filter(pk=job.pk, attempt=job.attempt).update(**outcome)
