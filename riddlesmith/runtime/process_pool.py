"""A subprocess for the web server's memory-intensive calls: Python rarely returns memory."""

import os
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from multiprocessing import get_context
from threading import Lock, Timer
from typing import Any

import django
from django.db import connections
from django.utils import translation

from riddlesmith.runtime.supervisor import exit_with_parent

_IDLE_TIMEOUT_SECONDS = 60


def _initialize_subprocess(parent_pid: int) -> None:
    """Set up Django in the pool's subprocess, and make it exit when its parent dies."""
    exit_with_parent(parent_pid)
    django.setup()


def _call_function[T](language: str | None, function: Callable[..., T], arguments: Any) -> T:
    """Call `function` with `language` active, then close the database connections."""
    try:
        with translation.override(language):
            return function(*arguments)
    finally:
        connections.close_all()


class ProcessPool:
    """A pool of one subprocess, which starts on demand and exits when idle."""

    def __init__(self) -> None:
        self.is_enabled, self._lock = False, Lock()
        self._executor: ProcessPoolExecutor | None = None
        self._idle_timer = Timer(_IDLE_TIMEOUT_SECONDS, self._stop_executor)

    def run_function[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Call `function` in the subprocess if the pool is enabled, and directly otherwise.

        The subprocess has its own database connection, so it does not see uncommitted writes.
        """
        if not self.is_enabled:
            return function(*arguments)
        with self._lock:
            self._idle_timer.cancel()
            self._executor = self._executor or ProcessPoolExecutor(
                1, get_context("spawn"), _initialize_subprocess, (os.getpid(),)
            )
            try:
                language = translation.get_language()
                return self._executor.submit(_call_function, language, function, arguments).result()
            except BrokenExecutor:
                self._executor = None
                raise
            finally:
                self._idle_timer = Timer(_IDLE_TIMEOUT_SECONDS, self._stop_executor)
                self._idle_timer.daemon = True
                self._idle_timer.start()

    def _stop_executor(self) -> None:
        """Shut down the pool's subprocess, if any, after its pending calls have finished."""
        with self._lock:
            if self._executor:
                self._executor.shutdown()
            self._executor = None


process_pool = ProcessPool()  # Only wsgi.py enables it.
run_in_subprocess = process_pool.run_function
