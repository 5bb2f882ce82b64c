"""A seeded sequence of faults, injected into one deployment under a simulated workload."""

import re
import statistics
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from itertools import cycle, islice
from random import Random
from typing import Any

import psutil

from tests.support.faults.deployment import Deployment, run_deployment
from tests.support.faults.services import Service, fill_disk
from tests.support.faults.users import SimulatedUser, WriteLog, generate_teasers
from tests.support.faults.verification import verify_writes
from tests.support.pages import extract_match, has_job_state, parse_invitation_path
from tests.support.processes import (
    HarnessError,
    find_web_server,
    kill_processes,
    list_process_tree,
    wait_until,
)
from tests.support.samples import encode_jsonl
from tests.support.stub_site import StubSite

# The fault lasts as long as the returned context.
type Fault = Callable[[], AbstractContextManager[None]]
type Workload = Callable[[], object]

_ANNOTATOR_COUNT = 3


class _Trial:
    def __init__(self, deployment: Deployment, seed: int) -> None:
        self.deployment, self.seed, self.rng = deployment, seed, Random(seed)
        self.write_log = WriteLog()
        self.lead = self._create_user("lead")
        self.stop_event = threading.Event()

    def _create_user(self, name: str) -> SimulatedUser:
        return SimulatedUser(self.deployment.web_ports, self.write_log, f"{self.seed}/{name}")

    def _clone_lead(self, name: str) -> SimulatedUser:
        """Return a user with the lead's credentials and separate connections."""
        user = self._create_user(name)
        user.cookies.update(self.lead.cookies)
        user.headers = self.lead.headers
        return user

    def prepare_workloads(self, crawl_target: StubSite) -> list[Workload]:
        """Populate the site, and return the action that each simulated user repeats."""
        deployment, lead = self.deployment, self.lead
        for name in ("main", "released"):
            path = deployment.directory / f"{name}.jsonl"
            path.write_bytes(encode_jsonl(generate_teasers(self.rng, 1000)))
            deployment.run_command("import_riddles", path, "--collection", name)
        deployment.run_command("release", "v1", "--collection", "released", "--include-unwritten")
        password = lead.register_account(deployment.get_invitation_path(), "lead")
        deployment.secrets += [password, lead.create_token(), lead.cookies["sessionid"]]
        study = {"key": "k", "release": 1, "name": "simulated", "mix": "random", "seed": 0}
        lead.submit_form("/studies/", **study, size=90, people=200)
        links_csv = lead.send_request("/studies/1/links.csv").text
        deployment.secrets += (quiz_secrets := re.findall(r"/quiz/([\w-]+)/", links_csv))
        quiz_paths = [f"/quiz/{secret}/" for secret in quiz_secrets]

        workloads: list[Workload] = []
        for index in range(_ANNOTATOR_COUNT):
            annotator = self._create_user(name := f"writer{index}")
            page = lead.submit_form("/team/invite/", role="annotator").text
            annotator.register_account(parse_invitation_path(page), name)
            annotator.submit_form("/collection/", name="main")
            workloads.append(annotator.submit_distractors)
        return [
            *workloads,
            partial(self._create_user("participant").submit_quiz_step, quiz_paths),
            self._clone_lead("upload").upload_riddles,
            self._clone_lead("release").build_release,
            self._clone_lead("experiment").run_experiment,
            partial(self._clone_lead("crawler").crawl_site, crawl_target),
        ]

    def run_workload(self, workload: Workload) -> None:
        while not self.stop_event.wait(0.25):
            workload()

    def _list_busy_worker_pids(self) -> list[int]:
        rows = self.lead.send_request("/jobs/workers/").text.split("<tr>")
        busy_rows = (row for row in rows if has_job_state(row, "running"))
        return [int(extract_match(r"<td>\S+:(\d+)", row)) for row in busy_rows]

    def _suspend_busy_worker(self) -> psutil.Process | None:
        """Suspend a worker that is running a job, so that the job cannot finish before the kill."""
        roots = [service.process for service in self.deployment.services if service.process]
        processes = {process.pid: process for root in roots for process in (root, *root.children())}
        for pid in processes.keys() & self._list_busy_worker_pids():
            tree = list_process_tree(processes[pid])  # Its child processes run the jobs.
            for process in tree:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            time.sleep(0.1)
            if pid in self._list_busy_worker_pids():
                return processes[pid]
            for process in tree:
                with suppress(psutil.NoSuchProcess):
                    process.resume()
        return None

    @contextmanager
    def _kill_and_restart(self, service: Service) -> Iterator[None]:
        with self.deployment.restart_lock:
            service.kill_process()
        yield
        service.start_process()

    def _kill_service(self, name: str) -> AbstractContextManager[None]:
        return self._kill_and_restart(self.rng.choice(self.deployment.get_services(name)))

    def _kill_busy_worker(self) -> AbstractContextManager[None]:
        worker = wait_until(self._suspend_busy_worker, description="a busy worker")
        for service in self.deployment.services:
            if service.process == worker:
                return self._kill_and_restart(service)
        kill_processes(list_process_tree(worker))  # `up` must restart it.
        return nullcontext()

    def _kill_supervised_server(self) -> AbstractContextManager[None]:
        (supervisor,) = self.deployment.get_services("up")
        assert supervisor.process is not None
        kill_processes(list_process_tree(find_web_server(supervisor.process)))
        return nullcontext()

    @contextmanager
    def _fill_disk(self) -> Iterator[None]:
        """Fill the disk and wait for a 503: both databases first reuse space in their files."""
        failure_counts = self.write_log.failure_counts
        initial_count = failure_counts["503"]
        with fill_disk(self.deployment.disk_directory):
            wait_until(lambda: failure_counts["503"] > initial_count, description="status 503")
            yield

    def get_faults(self, is_team: bool) -> dict[str, Fault]:
        faults: dict[str, Fault] = {"worker": self._kill_busy_worker}
        if is_team:
            for name in ("web", "redis", "postgres"):
                faults[name] = partial(self._kill_service, name)
        else:
            faults["web"] = self._kill_supervised_server
            faults["everything"] = partial(self._kill_service, "up")
        if self.deployment.disk_directory.is_mount():
            faults["disk"] = self._fill_disk
        return faults

    def inject_fault(self, fault: Fault, max_fault_seconds: float) -> float:
        """Inject `fault`, and return the seconds from its end until a write and a job succeed."""
        time.sleep(self.rng.uniform(0, 1))
        with fault():
            time.sleep(self.rng.uniform(0.5, max_fault_seconds))
        submissions = self.write_log.submissions
        start_time, initial_count = time.monotonic(), len(submissions)
        wait_until(self.deployment.is_healthy, description="the health check")
        wait_until(lambda: len(submissions) > initial_count, description="a successful write")
        if (state := self.lead.run_evaluation(solver="random")) != "done":
            raise HarnessError(f"A job started after the fault ended in state {state!r}.")
        return time.monotonic() - start_time

    def are_queues_empty(self) -> bool:
        page = self.lead.send_request("/jobs/workers/").text
        table = extract_match('id="queues"(.*?)</table>', page)
        return set(re.findall(r"<td>(\d+)</td><td>(\d+)</td>", table)) == {("0", "0")}


def run_trial(
    is_team: bool, fault_count: int | None, seed: int, max_fault_seconds: float = 4
) -> dict[str, Any]:
    """Inject faults under load, and return recovery times and the counts from `verify_writes`.

    Args:
        is_team: Run the team deployment instead of the default one.
        fault_count: Number of faults, cycling through the kinds; None injects each kind once.
        seed: Seed of the data, the fault timing and the users' choices.
        max_fault_seconds: Maximum duration of a fault.
    """
    with (
        StubSite({}) as crawl_target,
        run_deployment(is_team) as deployment,
        ThreadPoolExecutor(16) as pool,
    ):
        trial = _Trial(deployment, seed)
        faults, fault_counts, recovery_seconds = trial.get_faults(is_team), Counter[str](), []
        workloads = trial.prepare_workloads(crawl_target)
        futures = [pool.submit(trial.run_workload, workload) for workload in workloads]
        try:
            for name in islice(cycle(faults), fault_count or len(faults)):
                recovery_seconds.append(trial.inject_fault(faults[name], max_fault_seconds))
                fault_counts[name] += 1
                print(f"{name}: recovered in {recovery_seconds[-1]:.1f} s", file=sys.stderr)
                if any(future.done() for future in futures):  # A workload raised an exception.
                    break
        finally:
            trial.stop_event.set()
        for future in futures:
            future.result()
        wait_until(trial.are_queues_empty, description="all jobs to finish")
        return {
            "faults": dict(fault_counts),
            "seconds_until_back": {
                "median": round(statistics.median(recovery_seconds), 1),
                "most": round(max(recovery_seconds), 1),
            },
            "ended_and_restarted": dict(deployment.restart_counts),
        } | verify_writes(deployment, trial.write_log)
