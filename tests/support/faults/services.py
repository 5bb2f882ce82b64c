"""Restartable service processes, and the size-limited file system that they run on."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml

from tests.support.processes import (
    HOST,
    MANAGE_COMMAND,
    HarnessError,
    kill_processes,
    list_process_tree,
)
from tests.support.samples import ROOT


@dataclass
class Service:
    name: str
    command: list[str]
    directory: Path
    log_path: Path
    environment: dict[str, str] | None = None
    user: str | None = None
    process: psutil.Popen | None = None

    def start_process(self) -> None:
        with self.log_path.open("a") as log_file:
            self.process = psutil.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                cwd=self.directory,
                env=self.environment,
                user=self.user,
            )

    @property
    def has_crashed(self) -> bool:
        """Whether the process exited without a call to `kill_process`."""
        return self.process is not None and self.process.poll() is not None

    def kill_process(self) -> None:
        if process := self.process:
            self.process = None
            kill_processes(list_process_tree(process))
            process.wait()


def read_compose_command(service_name: str) -> list[str]:
    """Return a service's command from docker-compose.yml, adapted to run from the checkout."""
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    program, *arguments = services[service_name]["command"]
    return [*(MANAGE_COMMAND if program == "riddlesmith" else [program]), *arguments]


def init_postgres(directory: Path, log_path: Path, port: int, password: str) -> Service:
    """Create a PostgreSQL cluster in `directory` and return its service, not yet started."""
    debian_paths = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    search_path = os.pathsep.join([*debian_paths, *os.get_exec_path()])
    if not (initdb := shutil.which("initdb", path=search_path)):
        raise HarnessError(f"PostgreSQL is not installed: no initdb in {search_path}.")
    (directory / "password").write_text(password)
    if user := "postgres" if os.geteuid() == 0 else None:  # PostgreSQL cannot run as root.
        shutil.chown(directory, user)
    options = "-D data -U riddlesmith -A scram-sha-256 --pwfile password -E UTF8 --locale C.UTF-8"
    command = [initdb, *options.split(), "--no-sync"]
    subprocess.run(command, cwd=directory, user=user, check=True, stdout=subprocess.DEVNULL)
    command = [str(Path(initdb).with_name("postgres")), "-D", "data", "-h", HOST, "-p", str(port)]
    # With mmap, SIGKILL leaks no shared memory segments.
    command += ["-k", "", "-c", "dynamic_shared_memory_type=mmap"]
    return Service("postgres", command, directory, log_path, user=user)


@contextmanager
def mount_tmpfs(directory: Path, size_mb: int) -> Iterator[None]:
    """Mount a tmpfs on `directory` if this user is permitted to; otherwise do nothing."""
    command = ["mount", "-t", "tmpfs", "-o", f"size={size_mb}m", "tmpfs", str(directory)]
    is_mounted = subprocess.run(command, capture_output=True).returncode == 0
    try:
        yield
    finally:
        if is_mounted:
            subprocess.run(["umount", "--lazy", directory], check=True)


@contextmanager
def fill_disk(mount_point: Path) -> Iterator[None]:
    """Use up all free space of a file system from `mount_tmpfs` until the block exits."""
    if not mount_point.is_mount():
        raise HarnessError(f"Refusing to fill {mount_point}: it is not a mount point.")
    with (mount_point / "filler").open("wb", buffering=0) as filler, suppress(OSError):
        while True:
            filler.write(bytes(2**20))
    try:
        yield
    finally:
        (mount_point / "filler").unlink()
