"""The processes that run a worker's jobs, so that a job can be stopped and its memory returned.

They are forked from a fork server that never initialises CUDA, and so start within milliseconds.
"""

import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing import forkserver
from multiprocessing.connection import Connection

from django.db import close_old_connections

from riddlesmith.jobs.models import Job
from riddlesmith.jobs.registry import DEFAULT_QUEUE, GPU_QUEUE
from riddlesmith.jobs.runner import JobInterrupted, release_jobs, run_job
from riddlesmith.jobs.selectors import has_running_duplicate

IDLE_TIMEOUT_SECONDS = 15.0  # Until then, the next job reuses the loaded libraries.
# A stopping job may first reach a progress report, then gets SIGTERM, and at last SIGKILL.
TERMINATE_AFTER_SECONDS, KILL_AFTER_SECONDS = 1.0, 3.0
_MAX_DEFAULT_JOBS, _MAX_JOBS_PER_KIND, _MAX_JOBS_FOR_BACKGROUND_START = 6, 2, 2
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def start_fork_server() -> None:
    """Start the multiprocessing fork server, preloading the modules that jobs need."""
    forkserver.set_forkserver_preload(["riddlesmith.jobs.preload"])
    forkserver.ensure_running()


def _serve_jobs(pipe: Connection, worker_name: str) -> None:
    """In a job process, run each job whose id arrives on `pipe`, and acknowledge its end."""
    is_stopping = False

    def interrupt_job(*_: object) -> None:
        nonlocal is_stopping
        if not is_stopping:  # A second signal would interrupt the clean-up.
            is_stopping = True
            raise JobInterrupted

    def exit_with_worker() -> None:
        if worker := multiprocessing.parent_process():
            worker.join()
            os._exit(1)

    threading.Thread(target=exit_with_worker, daemon=True).start()
    with suppress(JobInterrupted, EOFError):
        for signal_number in _STOP_SIGNALS:
            if signal.getsignal(signal_number) != signal.SIG_IGN:  # as with nohup
                signal.signal(signal_number, interrupt_job)
        while not is_stopping:
            job_id = pipe.recv()
            close_old_connections()
            run_job(job_id, worker_name)
            if not is_stopping:
                pipe.send(job_id)


class JobProcess:
    """A child process that runs the jobs of one queue, one at a time."""

    def __init__(self, queue: str, worker_name: str) -> None:
        self.queue = queue
        self.job: Job | None = None
        self.idle_since, self.stop_requested_at = time.monotonic(), math.inf
        self.is_terminated = self.has_exited = False
        context = multiprocessing.get_context("forkserver")
        self.pipe, child_pipe = context.Pipe()
        self.process = context.Process(target=_serve_jobs, args=(child_pipe, worker_name))
        with child_pipe:
            self.process.start()

    def request_stop(self) -> None:
        """Record the time of the first stop request, from which SIGTERM and SIGKILL are timed."""
        self.stop_requested_at = min(self.stop_requested_at, time.monotonic())

    def poll_state(self) -> None:
        """Check, without blocking, whether the subprocess has finished its job or exited.

        Terminate it if it has been idle too long or ignores a stop request; later, kill it.
        """
        now = time.monotonic()
        try:
            if self.pipe.poll():
                self.pipe.recv()
                self.job, self.idle_since = None, now
                if not self.is_terminated:
                    self.stop_requested_at = math.inf
        except EOFError, OSError:
            self.has_exited = True
            return
        is_unused = not self.job and now - self.idle_since > IDLE_TIMEOUT_SECONDS
        if now - self.stop_requested_at > KILL_AFTER_SECONDS:
            self._send_signal(signal.SIGKILL)
        elif now - self.stop_requested_at > TERMINATE_AFTER_SECONDS or is_unused:
            self.terminate_process()

    def terminate_process(self) -> None:
        """Send SIGTERM to the child process once, and start the countdown to SIGKILL."""
        self.request_stop()
        if not self.is_terminated:
            self.is_terminated = True
            self._send_signal(signal.SIGTERM)

    def _send_signal(self, signal_number: int) -> None:
        """Send a signal to the job's child process, unless it has exited."""
        # `Process.kill` would do nothing once the fork server has died.
        if self.process.pid and not self.has_exited:
            with suppress(ProcessLookupError):
                os.kill(self.process.pid, signal_number)


class JobPool:
    """A worker's job processes. Its methods may be called from different threads."""

    def __init__(self, worker_name: str, max_gpu_jobs: int = 1) -> None:
        self.worker_name, self.max_gpu_jobs = worker_name, max_gpu_jobs
        self.processes: list[JobProcess] = []
        self.is_closing = False
        self._lock = threading.Lock()

    def list_jobs(self) -> list[Job]:
        """List the jobs that this worker's child processes are currently running."""
        return [job for process in self.processes if (job := process.job)]

    def can_start(self, job: Job, active_jobs: Sequence[Job]) -> bool:
        """Return whether `job` fits beside this worker's `active_jobs`, and no duplicate runs.

        On the default queue, neither one job kind nor jobs that no user requested can take all
        the capacity, so that a short job does not wait for long ones.
        """
        same_queue = [other for other in active_jobs if other.queue == job.queue]
        same_kind = [other for other in same_queue if other.kind == job.kind]
        if job.queue == DEFAULT_QUEUE:
            max_jobs = _MAX_DEFAULT_JOBS if job.created_by_id else _MAX_JOBS_FOR_BACKGROUND_START
            has_capacity = len(same_queue) < max_jobs and len(same_kind) < _MAX_JOBS_PER_KIND
        else:
            has_capacity = len(same_queue) < (self.max_gpu_jobs if job.queue == GPU_QUEUE else 1)
        is_duplicate = any(other.arguments == job.arguments for other in same_kind)
        return has_capacity and not (self.is_closing or is_duplicate or has_running_duplicate(job))

    def start_job(self, job: Job) -> bool:
        """Hand the queued `job` to an idle or new process, and return False if it cannot start."""
        if not self.can_start(job, self.list_jobs()):
            return False
        with self._lock:
            for process in self.processes:
                if process.queue == job.queue and not (process.job or process.is_terminated):
                    break
            else:
                process = JobProcess(job.queue, self.worker_name)
                self.processes = [*self.processes, process]
            process.job = job
            with suppress(OSError):  # The process has just died, which `poll_processes` detects.
                process.pipe.send(job.pk)
        return True

    def poll_processes(self) -> None:
        """Stop cancelled or reassigned jobs, and requeue or end those whose process has died."""
        with self._lock:
            for process in self.processes:
                process.poll_state()
            processes_and_jobs = [(process, process.job) for process in self.processes]
        for process, job in processes_and_jobs:
            claimed = Job.objects.filter(pk=job.pk, attempt__gt=job.attempt) if job else None
            if process.has_exited:
                if claimed is not None:
                    own_jobs = claimed.filter(worker=self.worker_name)
                    release_jobs(own_jobs, has_crashed=not process.is_terminated)
                with self._lock:
                    self.processes = [other for other in self.processes if other is not process]
            elif claimed is not None and (current := claimed.first()):
                # After a heartbeat timeout, it is queued or has a later attempt.
                is_reassigned = (
                    current.state == Job.State.QUEUED or current.worker != self.worker_name
                )
                with self._lock:
                    if process.job is job and (current.cancel_requested or is_reassigned):
                        process.request_stop()

    def stop_processes(self) -> None:
        """Interrupt all jobs, which requeues them, and wait until their processes have exited."""
        self.is_closing = True
        for process in self.processes:
            process.terminate_process()
        deadline = time.monotonic() + KILL_AFTER_SECONDS + 1
        while self.processes and time.monotonic() < deadline:
            time.sleep(0.05)  # The thread that calls `poll_processes` removes them.
