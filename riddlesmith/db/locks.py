"""Readers-writer locks that last for an operation, across processes and transactions.

They are file locks on SQLite and advisory locks on PostgreSQL, so a process that dies releases
them. Acquire them in the order site, collection, release, and before starting a transaction: on
SQLite, a waiter in a transaction would block the holder's writes.
"""

import fcntl
import hashlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db import Error as DatabaseError
from django.utils.translation import gettext as _

from riddlesmith.exceptions import ConflictError
from riddlesmith.progress import ProgressCallback, ignore_progress

DEFAULT_TIMEOUT_SECONDS, COMMAND_TIMEOUT_SECONDS = 5.0, 60.0
_POLL_SECONDS = 0.05

type _TryLock = Callable[[], bool]


class LockTimeoutError(ConflictError):
    """Another operation held a conflicting lock for longer than the timeout."""


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.is_exclusive_by_name: dict[str, bool] = {}  # the locks that this thread holds
        self.timeout_seconds: float | None = None


_thread_state = _ThreadState()


@contextmanager
def override_lock_timeout(timeout_seconds: float = math.inf) -> Iterator[None]:
    """Set how long this thread waits for each lock, instead of DEFAULT_TIMEOUT_SECONDS."""
    original, _thread_state.timeout_seconds = _thread_state.timeout_seconds, timeout_seconds
    try:
        yield
    finally:
        _thread_state.timeout_seconds = original


def lock_site(
    progress: ProgressCallback = ignore_progress, *, exclusive: bool = False
) -> AbstractContextManager[None]:
    """Return a context manager for the lock that isolates restoring a backup from writes.

    Each command, job and write request holds it in shared mode; a restore, exclusively.
    """
    if exclusive:
        message = _("A command or job is still running, so nothing changed. Try again after it.")
    else:
        message = _("A backup is being restored. Try again when that has finished.")
    return acquire_lock("site", message, progress, exclusive=exclusive)


def lock_collection(
    collection_id: int, progress: ProgressCallback = ignore_progress, *, exclusive: bool = False
) -> AbstractContextManager[None]:
    """Lock a collection: shared to write rows that refer to riddles, exclusive to remove them."""
    message = _("Another operation is using this collection. Try again when it has finished.")
    return acquire_lock(f"collection {collection_id}", message, progress, exclusive=exclusive)


@contextmanager
def lock_release(
    collection_id: int, name: str, progress: ProgressCallback = ignore_progress
) -> Iterator[None]:
    """Lock the release `name` exclusively, whether or not it exists, and its collection shared."""
    message = _("Another operation is using the release %(name)s. Try again when it has finished.")
    with (
        lock_collection(collection_id, progress),
        acquire_lock(f"release {collection_id} {name}", message % {"name": name}, progress),
    ):
        yield


@contextmanager
def acquire_lock(
    name: str,
    timeout_message: str = "",
    progress: ProgressCallback = ignore_progress,
    *,
    exclusive: bool = True,
) -> Iterator[None]:
    """Hold the re-entrant lock `name`, or raise `LockTimeoutError` with `timeout_message`."""
    held_locks, timeout_seconds = _thread_state.is_exclusive_by_name, _thread_state.timeout_seconds
    if name in held_locks:
        if exclusive and not held_locks[name]:
            raise RuntimeError(f"Cannot upgrade the shared lock {name!r} to exclusive.")
        yield
        return
    if timeout_seconds is None:
        timeout_seconds = DEFAULT_TIMEOUT_SECONDS
    deadline = time.monotonic() + timeout_seconds
    key = int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest()[:7])
    open_lock = _open_file_lock if connection.vendor == "sqlite" else _open_advisory_lock
    with open_lock(key, exclusive) as try_lock:
        while not try_lock():
            if time.monotonic() >= deadline:
                raise LockTimeoutError(timeout_message)
            progress(_("Waiting for another operation"), 0, 0)
            time.sleep(_POLL_SECONDS)
        try:
            held_locks[name] = exclusive
            yield
        finally:
            held_locks.pop(name, None)


@contextmanager
def _open_file_lock(key: int, exclusive: bool) -> Iterator[_TryLock]:
    """Open the lock file for `key`, and yield a function that tries a non-blocking `flock`."""
    database_path = Path(connection.settings_dict["NAME"])
    (directory := database_path.with_name(f"{database_path.stem}-locks")).mkdir(0o700, False, True)
    descriptor = os.open(directory / f"{key:x}", os.O_RDWR | os.O_CREAT, 0o600)

    def try_lock() -> bool:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
            return True
        return False

    try:
        yield try_lock
    finally:
        os.close(descriptor)


@contextmanager
def _open_advisory_lock(key: int, exclusive: bool) -> Iterator[_TryLock]:
    """Yield a function that tries to take a PostgreSQL advisory lock; unlock it on exit."""
    database, suffix = connections[DEFAULT_DB_ALIAS], "" if exclusive else "_shared"
    holding_session = None

    def try_lock() -> bool:
        nonlocal holding_session
        with database.cursor() as cursor:
            cursor.execute(f"SELECT pg_try_advisory_lock{suffix}(%s)", [key])
            holding_session = database.connection if cursor.fetchone()[0] else None
        return holding_session is not None

    try:
        yield try_lock
    finally:
        if holding_session is not None and holding_session is database.connection:
            try:
                with database.wrap_database_errors, holding_session.cursor() as cursor:
                    cursor.execute(f"SELECT pg_advisory_unlock{suffix}(%s)", [key])
            except DatabaseError:  # The transaction or connection has failed.
                database.close()  # This releases the lock too.
