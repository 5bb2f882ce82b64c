"""The default deployment (`up`) and the team deployment, whose services share no directory."""

import os
import secrets
import subprocess
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.faults.services import Service, init_postgres, mount_tmpfs, read_compose_command
from tests.support.http_client import is_reachable
from tests.support.pages import extract_match
from tests.support.processes import HOST, MANAGE_COMMAND, HarnessError, find_free_port, wait_until

_TEAM_WORKERS = ("worker", "worker", "model-worker", "crawl-worker")
_DISK_SIZE_MB = 1500
_EXCLUDED_VARIABLES = ("DATABASE_URL", "REDIS_URL", "RIDDLESMITH_")
_ENVIRONMENT = {
    "RIDDLESMITH_HEARTBEAT_TIMEOUT": "6",  # Instead of 30 s, so that 100 faults take minutes.
    "RIDDLESMITH_WEB_PROCESSES": "1",
    "RIDDLESMITH_CRAWL_NETWORKS": f"{HOST}/32",
    "HF_HUB_OFFLINE": "1",
    "OMP_NUM_THREADS": "1",
}


class Deployment:
    """The services of one site, with data under `disk_directory` and logs beside it."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.disk_directory = directory, directory / "disk"
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_EXCLUDED_VARIABLES)
        } | _ENVIRONMENT
        self.services: list[Service] = []
        self.web_ports: list[int] = []
        self.secrets: list[str] = []  # Values that must not appear in any log.
        self.restart_counts: Counter[str] = Counter()
        self.restart_lock = threading.Lock()
        self._shell_home = self._create_home("shell")

    def _create_home(self, service_name: str) -> Path:
        (home := self.disk_directory / f"{service_name}-{secrets.token_hex(3)}").mkdir()
        return home

    def _get_log_path(self, service_name: str) -> Path:
        return self.directory / f"{service_name}-{len(self.services)}.log"

    def _register_service(self, service: Service) -> None:
        service.start_process()
        self.services.append(service)

    def add_service(self, name: str, *arguments: str) -> None:
        """Start the docker-compose.yml service `name` in a new home directory."""
        command = [*read_compose_command(name), *arguments]
        self._start_service(name, command, self._create_home(name))

    def _start_service(self, name: str, command: list[str], home: Path) -> None:
        environment = self.environment | {"RIDDLESMITH_HOME": str(home), "TMPDIR": str(home)}
        self._register_service(Service(name, command, home, self._get_log_path(name), environment))

    def get_services(self, name: str) -> list[Service]:
        return [service for service in self.services if service.name == name]

    def start_default(self) -> None:
        self.web_ports = [port := find_free_port()]
        self._start_service("up", [*MANAGE_COMMAND, "up", "--port", str(port)], self._shell_home)

    def start_team(self) -> None:
        database_port, redis_port = find_free_port(), find_free_port()
        self.secrets.append(password := secrets.token_hex(12))
        self.environment |= {
            "DATABASE_URL": f"postgresql://riddlesmith:{password}@{HOST}:{database_port}/postgres",
            "REDIS_URL": f"redis://{HOST}:{redis_port}/0",
        }
        home, log_path = self._create_home("postgres"), self._get_log_path("postgres")
        self._register_service(init_postgres(home, log_path, database_port, password))
        # Containers have separate networks; here the services differ only by port.
        self.add_service("redis", "--bind", HOST, "--port", str(redis_port))
        self.web_ports = [find_free_port(), find_free_port()]
        for port in self.web_ports:
            self.add_service("web", "--host", HOST, "--port", str(port))
        for name in _TEAM_WORKERS:  # Earlier than Compose starts them, to provoke startup races.
            self.add_service(name)

    def is_healthy(self) -> bool:
        return all(is_reachable(port, "/healthz") for port in self.web_ports)

    def run_command(self, *arguments: object) -> str:
        """Run a management command and return its stdout, or raise `HarnessError`."""
        command = [*MANAGE_COMMAND, *map(str, arguments)]
        environment = self.environment | {"RIDDLESMITH_HOME": str(self._shell_home)}
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        if result.returncode:
            raise HarnessError(f"Command {arguments[0]!r} failed: {result.stderr[-2000:]}")
        return result.stdout

    def read_logs(self) -> str:
        return "".join(service.log_path.read_text(errors="replace") for service in self.services)

    def get_invitation_path(self) -> str:
        return extract_match(r"(/join/[\w-]+/)", self.read_logs())

    def restart_on_crash(self, stop_event: threading.Event) -> None:
        """Emulate Compose's `restart: unless-stopped` until `stop_event` is set."""
        while not stop_event.wait(1):
            with self.restart_lock:
                for service in self.services:
                    if service.has_crashed:
                        self.restart_counts[service.name] += 1
                        service.start_process()


@contextmanager
def run_deployment(is_team: bool) -> Iterator[Deployment]:
    """Yield a healthy deployment in a temporary directory, and kill its services on exit."""
    with TemporaryDirectory(prefix="riddlesmith-faults-") as directory_name:
        (directory := Path(directory_name)).chmod(0o711)
        (directory / "disk").mkdir()
        with mount_tmpfs(directory / "disk", _DISK_SIZE_MB):
            deployment, stop_event = Deployment(directory), threading.Event()
            monitor = threading.Thread(target=deployment.restart_on_crash, args=[stop_event])
            try:
                if is_team:
                    monitor.start()
                    deployment.start_team()
                else:  # Nothing restarts `up`, so it must survive every fault by itself.
                    deployment.start_default()
                wait_until(deployment.is_healthy, description="the web servers to start")
                yield deployment
            except HarnessError as error:
                raise HarnessError(f"{error}\n{deployment.read_logs()[-6000:]}") from error
            finally:
                stop_event.set()
                if is_team:
                    monitor.join()
                for service in deployment.services:
                    service.kill_process()
