import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.core.management import CommandError
from django.db import DatabaseError, connection, transaction

from riddlesmith.db import locks
from riddlesmith.db.locks import LockTimeoutError, lock_collection, lock_release, lock_site
from riddlesmith.jobs.registry import JobKind, get_job_kinds
from riddlesmith.jobs.runner import run_job
from riddlesmith.jobs.services import enqueue_job
from tests.support.actions import run_command
from tests.support.samples import ROOT

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def disable_waiting(monkeypatch):
    monkeypatch.setattr(locks, "DEFAULT_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr(locks, "COMMAND_TIMEOUT_SECONDS", 0)


def run_in_thread(function):
    def call_and_disconnect():
        try:
            return function()
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        return pool.submit(call_and_disconnect).result()


def is_available(lock):
    """Return whether another thread, with its own connection, can enter the context `lock`."""

    def try_lock():
        with suppress(LockTimeoutError), lock:
            return True
        return False

    return run_in_thread(try_lock)


def test_release_lock_excludes_only_same_name_and_riddle_removal():
    with lock_release(1, "v1"), lock_release(1, "v1"):
        assert not is_available(lock_release(1, "v1"))
        assert not is_available(lock_collection(1, exclusive=True))
        assert is_available(lock_release(1, "v2")) and is_available(lock_release(2, "v1"))
        assert is_available(lock_collection(1))
    assert is_available(lock_collection(1, exclusive=True))


def test_exclusive_collection_lock_excludes_builds():
    with lock_collection(1, exclusive=True), lock_collection(1):
        assert not is_available(lock_release(1, "v1"))


def test_waiter_reports_progress_and_acquires_lock_once_released():
    is_waiting = threading.Event()

    def wait_for_lock():
        with locks.override_lock_timeout(), lock_collection(1, lambda *_: is_waiting.set()):
            return True

    with ThreadPoolExecutor() as pool:
        with lock_collection(1, exclusive=True):
            future = pool.submit(run_in_thread, wait_for_lock)
            assert is_waiting.wait(60) and not future.done()
        assert future.result()


@pytest.mark.django_db(transaction=True)
def test_lock_is_released_after_failed_transaction():
    with pytest.raises(DatabaseError), transaction.atomic(), lock_collection(1, exclusive=True):
        connection.cursor().execute("SELECT missing_column")
    assert is_available(lock_collection(1))


def test_jobs_commands_and_write_requests_exclude_restore(monkeypatch, lead, make_client):
    results = []

    def try_restore_lock(*args, **kwargs):
        results.append(is_available(lock_site(exclusive=True)))
        return ""

    monkeypatch.setitem(get_job_kinds(), "test", JobKind("Test", try_restore_lock))
    run_job((job := enqueue_job("test", "", lead)).pk, "test")
    monkeypatch.setattr("riddlesmith.management.commands.backup.Command.handle", try_restore_lock)
    run_command("backup", "unused.zip")
    monkeypatch.setattr("riddlesmith.jobs.views.cancel_job", try_restore_lock)
    make_client(lead).post(f"/jobs/{job.pk}/cancel/")
    try_restore_lock()
    assert results == [False, False, False, True]


@pytest.mark.django_db(transaction=True)
def test_restore_is_rejected_while_operation_runs():
    backup_path = ROOT / "tests" / "stored" / "0.1" / "backup.zip"
    with lock_site(), pytest.raises(CommandError, match="still running, so nothing changed"):
        run_in_thread(lambda: run_command("restore", backup_path, "--replace"))
