"""Process, port and polling helpers for end-to-end tests and benchmarks."""

import socket
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress

import psutil
import psycopg2

from tests.support.samples import ROOT

HOST = "127.0.0.1"
MANAGE_COMMAND = [sys.executable, str(ROOT / "manage.py")]


class HarnessError(Exception):
    """A failure of the system under test, whose message needs no traceback."""


def wait_until[T](
    condition: Callable[[], T | None],
    timeout_seconds: float = 180,
    *,
    description: str = "the condition",
    interval_seconds: float = 0.1,
) -> T:
    """Poll `condition` and return its first truthy result, or raise `HarnessError` on timeout."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise HarnessError(f"Timed out after {timeout_seconds} s waiting for {description}.")
        time.sleep(interval_seconds)
    return result


def find_free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def list_process_tree(root: psutil.Process) -> list[psutil.Process]:
    """Return `root` and all its descendants, or an empty list if it no longer exists."""
    with suppress(psutil.NoSuchProcess):
        return [root, *root.children(recursive=True)]
    return []


def kill_processes(processes: Iterable[psutil.Process]) -> None:
    """Send SIGKILL to each process and wait until all have exited."""
    processes = list(processes)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until(lambda: not any(map(is_alive, processes)), description="killed processes to exit")


def find_web_server(supervisor: psutil.Process) -> psutil.Process:
    """Return the `serve` child of an `up` process."""
    (server,) = (child for child in supervisor.children() if "serve" in child.cmdline())
    return server


def find_worker(supervisor: psutil.Process) -> psutil.Process:
    """Return the `worker` child of an `up` process."""
    (worker,) = (child for child in supervisor.children() if "worker" in child.cmdline())
    return worker


def execute_on_postgres(database_url: str, *statements: str) -> None:
    """Execute SQL statements in autocommit mode, as CREATE DATABASE and VACUUM require."""
    with closing(psycopg2.connect(database_url)) as connection:
        connection.autocommit = True
        for statement in statements:
            connection.cursor().execute(statement)
