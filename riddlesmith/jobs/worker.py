"""The Celery worker, and its threads that send heartbeats, dispatch jobs and watch processes."""

import logging
import os
import socket
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from celery.exceptions import SecurityWarning
from django.conf import settings
from django.db import Error as DatabaseError
from django.db import close_old_connections, connection
from django.db.models import Q
from django.db.models.functions import Now

from riddlesmith import __version__
from riddlesmith.celery import RUN_JOB_TASK, app
from riddlesmith.jobs.models import Job, Worker
from riddlesmith.jobs.pool import JobPool, start_fork_server
from riddlesmith.jobs.runner import requeue_stale_jobs
from riddlesmith.jobs.services import publish_job

logger = logging.getLogger(__name__)
RECEIVE_TIMEOUT_SECONDS = 90.0  # Celery waits up to 32 s between attempts to reconnect.
_HEARTBEAT_SECONDS = _RETRY_SECONDS = 2
_POLL_SECONDS, _PROCESS_POLL_SECONDS = 0.2, 0.1


def run_worker(queues: list[str], max_gpu_jobs: int) -> None:
    """Consume `queues` until a termination signal arrives, then requeue the unfinished jobs."""
    # Celery warns when it runs as root, but the messages are JSON and contain only an id.
    warnings.simplefilter("ignore", SecurityWarning)
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # They would fill the log.
    start_fork_server()
    pool = JobPool(f"{socket.gethostname()}:{os.getpid()}", max_gpu_jobs)
    monitor = WorkerMonitor(queues, pool)
    app.task(name=RUN_JOB_TASK, typing=False)(monitor.receive_job)
    # Separate threads, because sending to the broker can block for the length of its outage.
    _start_periodic_thread(monitor.send_heartbeat, _HEARTBEAT_SECONDS)
    _start_periodic_thread(monitor.dispatch_jobs, _POLL_SECONDS)
    _start_periodic_thread(pool.poll_processes, _PROCESS_POLL_SECONDS)
    options = ["--pool=solo", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    try:
        app.worker_main(["--quiet", "worker", f"--queues={','.join(queues)}", *options])
    finally:
        pool.stop_processes()
        with suppress(DatabaseError):
            Worker.objects.filter(name=pool.worker_name).delete()


def _start_periodic_thread(function: Callable[[], None], interval_seconds: float) -> None:
    """Start a daemon thread that calls `function` at an interval and logs its exceptions."""

    def run_loop() -> None:
        while True:
            try:
                function()
            except DatabaseError as error:
                logger.warning("A database query failed: %s", " ".join(str(error).split()))
                connection.close()
                time.sleep(_RETRY_SECONDS)
            except Exception:
                logger.exception("%s raised an exception.", function.__name__)
                time.sleep(_RETRY_SECONDS)
            time.sleep(interval_seconds)

    threading.Thread(target=run_loop, daemon=True).start()


class WorkerMonitor:
    def __init__(self, queues: list[str], pool: JobPool) -> None:
        self.queues, self.pool, self.has_broker = queues, pool, True
        self.heartbeat_at = self.connected_at = time.monotonic()
        self.first_sent_at: dict[int, float] = {}  # by job id; cleared whenever a message arrives
        is_due = Q(heartbeat__lt=Now() - timedelta(seconds=_RETRY_SECONDS))
        self._queued_jobs = Job.objects.filter(state=Job.State.QUEUED, queue__in=queues)
        self._due_jobs = self._queued_jobs.filter(is_due)

    def receive_job(self, job_id: int) -> None:
        """Start the job that a Celery message names, or republish it if there is no capacity."""
        self.first_sent_at.clear()
        close_old_connections()
        job = self._queued_jobs.filter(pk=job_id).first()
        if job and job not in self.pool.list_jobs() and not self.pool.start_job(job):
            publish_job(job)

    def send_heartbeat(self) -> None:
        """Save this worker's status, requeue stale jobs and delete the rows of dead workers."""
        if self.pool.is_closing:
            return
        timeout = settings.HEARTBEAT_TIMEOUT
        status = {"queues": self.queues, "version": __version__, "has_broker": self.has_broker}
        Worker(name=self.pool.worker_name, seen_at=Now(), **status).save()
        now, grace_seconds = time.monotonic(), timeout.total_seconds() / 3
        # A database outage also blocks other workers' heartbeats, so they get a grace period.
        if now - self.heartbeat_at > grace_seconds + _HEARTBEAT_SECONDS:
            self.connected_at = now
        self.heartbeat_at = now
        if now - self.connected_at > grace_seconds:
            requeue_stale_jobs()
            if (dead_workers := Worker.objects.filter(seen_at__lt=Now() - timeout * 10)).exists():
                dead_workers.delete()

    def dispatch_jobs(self) -> None:
        """Publish to the message broker each queued job that this worker has capacity to start.

        Skip recently published jobs, and send user-created jobs first.
        """
        queued_ids = set(self._queued_jobs.values_list("id", flat=True))
        for job_id in self.first_sent_at.copy().keys() - queued_ids:
            self.first_sent_at.pop(job_id, None)  # It was cancelled, or another process claimed it.
        if not queued_ids:
            return
        active_jobs = self.pool.list_jobs()
        for job in sorted(self._due_jobs.all(), key=lambda job: (not job.created_by_id, job.pk)):
            if not self.pool.can_start(job, active_jobs):
                self.first_sent_at.pop(job.pk, None)
            elif self._due_jobs.filter(pk=job.pk).update(heartbeat=Now()):
                if not self._send_job(job):
                    return
                active_jobs.append(job)

    def _send_job(self, job: Job) -> bool:
        """Send a job's id to the Celery broker, and return False if the broker is unavailable.

        Restart this worker if the job has gone unreceived for RECEIVE_TIMEOUT_SECONDS.
        """
        try:
            app.send_task(RUN_JOB_TASK, [job.pk], queue=job.queue)
            self.has_broker = True
        except Exception as error:  # Each transport has its own exception classes.
            logger.warning("The broker is unavailable (%s).", type(error).__name__)
            self.has_broker = False
            self.first_sent_at.clear()
            time.sleep(_RETRY_SECONDS)
            return False
        now = time.monotonic()
        if now - self.first_sent_at.setdefault(job.pk, now) > RECEIVE_TIMEOUT_SECONDS:
            # Celery can stall after a lost connection.
            logger.error("Job %s was not received within the timeout; restarting.", job.pk)
            self.pool.stop_processes()
            os.execv(sys.executable, sys.orig_argv)
        return True
