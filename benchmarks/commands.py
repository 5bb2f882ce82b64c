"""Management commands run in subprocesses, with their time and peak memory."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import TIMEOUT_MAX, Timer
from typing import IO, Any

from benchmarks import ROOT, BenchmarkError, log_progress

MANAGE_PATH = ROOT / "manage.py"


@dataclass(frozen=True)
class ProcessResult:
    stdout: str
    has_failed: bool
    seconds: float
    cpu_seconds: float
    peak_megabytes: int


def start_python(
    arguments: Sequence[object], environment: Mapping[str, str], **streams: Any
) -> subprocess.Popen[str]:
    """Start Python with `environment` added, and without the caller's database and broker."""
    excluded_names = ("DATABASE_URL", "REDIS_URL")
    inherited = {name: value for name, value in os.environ.items() if name not in excluded_names}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(
        command, env={**inherited, **environment}, stdout=subprocess.PIPE, text=True, **streams
    )


def run_python(
    arguments: Sequence[object],
    environment: Mapping[str, str],
    timeout_seconds: float = TIMEOUT_MAX,
    stderr: IO[str] | None = None,
) -> ProcessResult:
    """Run Python until it exits, or kill it after `timeout_seconds`."""
    start_time = time.perf_counter()
    with start_python(arguments, environment, stderr=stderr) as process:
        (timer := Timer(timeout_seconds, process.kill)).start()
        try:
            stdout = process.stdout.read() if process.stdout else ""
            _pid, status, usage = os.wait4(process.pid, 0)
        finally:
            timer.cancel()
    return ProcessResult(
        stdout,
        has_failed=bool(status),
        seconds=round(time.perf_counter() - start_time, 2),
        cpu_seconds=round(usage.ru_utime + usage.ru_stime, 1),
        peak_megabytes=usage.ru_maxrss * 1024 // 10**6,
    )


@dataclass(frozen=True)
class CommandRunner:
    """A runner of management commands on the SQLite database in `home`."""

    home: Path

    def run_command(self, *arguments: object) -> ProcessResult:
        log_progress(" ".join(map(str, arguments)))
        result = run_python([MANAGE_PATH, *arguments], {"RIDDLESMITH_HOME": str(self.home)})
        if result.has_failed:
            raise BenchmarkError(f"Command {arguments[0]!r} failed.")
        return result

    def run_json_command(self, *arguments: object) -> Any:
        return json.loads(self.run_command(*arguments, "--json").stdout)

    def import_files(self, *paths: Path) -> None:
        self.run_command("migrate", "--verbosity", 0)
        self.run_command("import_riddles", *paths)

    def export_release(self, name: str) -> Path:
        self.run_command("export", name, "--out", output_directory := self.home / name)
        return output_directory


@contextmanager
def create_temporary_runner() -> Iterator[CommandRunner]:
    with TemporaryDirectory() as directory:
        yield CommandRunner(Path(directory))
