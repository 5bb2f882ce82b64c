"""The interface through which an annotation tool is measured."""

import os
import signal
import subprocess
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks import BenchmarkError
from benchmarks.mdriddle import Row
from tests.support.http_client import HttpClient, is_reachable
from tests.support.processes import (
    HOST,
    HarnessError,
    find_free_port,
    kill_processes,
    list_process_tree,
    wait_until,
)

START_TIMEOUT_SECONDS = 300
STOP_TIMEOUT_SECONDS = 10
DISTRACTOR_FIELDS = [f"distractor{index}" for index in range(4)]


@dataclass(frozen=True, slots=True)
class EditorPage:
    url: str
    cookies: Mapping[str, str]
    ready_selector: str
    blocked_url_parts: tuple[str, ...] = ()


class Annotator(ABC):
    """A signed-in user with a riddle open, who enters MDRiddle's distractors for it."""

    def __init__(self) -> None:
        # Errors that a retry within the same cycle overcame.
        self.recovered_errors: Counter[str] = Counter()

    @abstractmethod
    def run_cycle(self) -> str:
        """Submit the riddle and fetch the next, as the page does. Return the submitted one's id.

        Raises:
            RequestError: A request failed. The next call can continue from this state.
        """

    def release_riddle(self) -> None:
        """Release the open riddle if its lock would slow other users. More cycles may follow."""
        return None


class Tool(ABC):
    """A server with all its state in `directory`. Call `start_server`, then `load_riddles`."""

    version: str

    def __init__(self, directory: Path, rows: Sequence[Row]) -> None:
        self.directory, self.rows = directory, rows
        self.log_path = directory / "server.log"
        self.port = find_free_port()
        self.url = f"http://{HOST}:{self.port}"
        self._clients: list[HttpClient] = []
        self._keep_alive = True
        self._server: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def start_server(self) -> None:
        """Start the server on `self.port` with `spawn_server`."""

    @abstractmethod
    def load_riddles(self) -> None:
        """Put all of `self.rows` in the annotation queue, without distractors."""

    @abstractmethod
    def create_annotator(self, index: int) -> Annotator:
        """Sign in a new user and fetch the first riddle. Each call has a different `index`."""

    @abstractmethod
    def get_editor_page(self) -> EditorPage:
        """Return what a browser needs to open the editor."""

    def search_riddles(self, query: str) -> int | None:
        """Fetch the first result page and return the total hit count, or None if unsupported."""
        return None

    def create_client(self) -> HttpClient:
        """Return a client without cookies, to which `set_keep_alive` applies."""
        self._clients.append(client := HttpClient(self.port, keep_alive=self._keep_alive))
        return client

    def set_keep_alive(self, keep_alive: bool) -> None:
        self._keep_alive = keep_alive
        for client in self._clients:
            client.close_connection()
            client.keep_alive = keep_alive

    def spawn_server(
        self, command: Sequence[str | Path], ready_path: str, environment: Mapping[str, str]
    ) -> None:
        """Run `command` in `self.directory`, and wait until a GET of `ready_path` succeeds."""
        # Tools are measured with their defaults, so they inherit none of the caller's settings.
        base = {"PATH": os.environ["PATH"], "HOME": str(self.directory), "LANG": "C.UTF-8"}
        with self.log_path.open("wb") as log_file:
            self._server = server = subprocess.Popen(
                command,
                cwd=self.directory,
                env={**base, **environment},
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
            )

        is_ready = partial(is_reachable, self.port, ready_path)

        with suppress(HarnessError):  # A timeout is reported below, with the log.
            wait_until(lambda: server.poll() is not None or is_ready(), START_TIMEOUT_SECONDS)
        if not is_ready():
            log_tail = self.log_path.read_text(errors="replace")[-2000:]
            raise BenchmarkError(f"{type(self).__name__} did not start. Its log ends:\n{log_tail}")

    def measure_rss_bytes(self) -> list[int]:
        """Return the resident set size of each server process."""
        sizes = []
        for process in self._list_processes():
            with suppress(psutil.NoSuchProcess):
                sizes.append(process.memory_info().rss)
        return sizes

    def stop_server(self) -> None:
        for client in self._clients:
            client.close_connection()
        if self._server is None:
            return
        # List them first: a child in another process group is untraceable after its parent exits.
        processes = self._list_processes()
        with suppress(ProcessLookupError):
            os.killpg(self._server.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            self._server.wait(STOP_TIMEOUT_SECONDS)
        kill_processes(processes)
        self._server.wait()

    def _list_processes(self) -> list[psutil.Process]:
        if self._server is None or self._server.poll() is not None:
            return []
        return list_process_tree(psutil.Process(self._server.pid))


@contextmanager
def open_tool[T: Tool](tool_class: type[T], rows: Sequence[Row] = ()) -> Iterator[T]:
    """Yield a tool in a temporary directory, not yet started, and stop its server on exit."""
    with TemporaryDirectory(prefix="riddlesmith-benchmark-") as directory:
        tool = tool_class(Path(directory), rows)
        try:
            yield tool
        finally:
            tool.stop_server()
