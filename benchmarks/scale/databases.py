"""The databases to measure on: a SQLite file, or a dedicated database on a PostgreSQL server."""

import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, Popen
from threading import Event, Thread

from benchmarks import ROOT, BenchmarkError, log_progress
from benchmarks.commands import MANAGE_PATH, ProcessResult, run_python
from tests.support.processes import execute_on_postgres

BACKENDS = SQLITE, POSTGRESQL = "sqlite", "postgresql"


@contextmanager
def run_temporary_postgres() -> Iterator[str]:
    """Yield the URL of a PostgreSQL server that is deleted when the block exits."""
    command = [str(ROOT / "scripts" / "with-team-services"), "sh", "-c", "echo $DATABASE_URL; cat"]
    with Popen(command, stdin=PIPE, stdout=PIPE, text=True) as process:
        if not (server_url := process.stdout.readline().strip() if process.stdout else ""):
            raise BenchmarkError("PostgreSQL did not start. Install it, or use --store sqlite.")
        yield server_url


@dataclass(frozen=True)
class Database:
    backend: str
    label: str
    parent_directory: Path
    server_url: str = ""

    @property
    def home(self) -> Path:
        return self.parent_directory / f"{self.backend}-{self.label}"

    @property
    def _name(self) -> str:
        return f"scale_{self.label}"

    @property
    def _url(self) -> str:
        return f"{self.server_url.rpartition('/')[0]}/{self._name}"

    @property
    def environment(self) -> dict[str, str]:
        return {
            "RIDDLESMITH_HOME": str(self.home),
            "DATABASE_URL": self._url if self.backend == POSTGRESQL else "",
            "PYTHONPATH": str(ROOT),
            "HF_HUB_OFFLINE": "1",  # An audit would otherwise wait to download a tokenizer.
        }

    def run_python(
        self, arguments: Sequence[object], timeout_seconds: float = 3600
    ) -> ProcessResult:
        """Run Python on this database, and print the end of its stderr if it fails."""
        with (log_path := self.home.with_suffix(".log")).open("w") as log_file:
            result = run_python(arguments, self.environment, timeout_seconds, log_file)
        if result.has_failed:
            log_progress(log_path.read_text()[-1000:])
        return result

    def reset_data(self) -> None:
        """Replace the database and the home directory with empty, migrated ones."""
        shutil.rmtree(self.home, ignore_errors=True)
        if self.backend == POSTGRESQL:
            statements = f"DROP DATABASE IF EXISTS {self._name}", f"CREATE DATABASE {self._name}"
            execute_on_postgres(self.server_url, *statements)
        self.run_python([MANAGE_PATH, "migrate", "--verbosity", 0])

    def run_vacuum(self) -> None:
        """Vacuum PostgreSQL now, so that autovacuum does not start during a measurement."""
        if self.backend == POSTGRESQL:
            execute_on_postgres(self._url, "VACUUM ANALYZE")

    @contextmanager
    def record_lock_waits(self) -> Iterator[list[float]]:
        """Yield a list that collects the seconds another writer would wait for SQLite's lock."""
        wait_seconds, stop_event = list[float](), Event()

        def poll_lock() -> None:
            with closing(sqlite3.connect(self.home / "riddlesmith.sqlite3", timeout=0)) as probe:
                last_unlocked_time = time.perf_counter()
                while not stop_event.wait(0.05):
                    try:
                        probe.executescript("BEGIN IMMEDIATE; ROLLBACK")
                    except sqlite3.OperationalError:
                        wait_seconds.append(time.perf_counter() - last_unlocked_time)
                    else:
                        last_unlocked_time = time.perf_counter()

        (thread := Thread(target=poll_lock if self.backend == SQLITE else None)).start()
        try:
            yield wait_seconds
        finally:
            stop_event.set()
            thread.join()
