"""Operations that start while a release is being built, and builds that are interrupted."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError
from django.db import connection

from riddles.models import Collection, Release
from riddles.releases import selection
from riddles.releases.services import create_release, start_draft
from riddlesmith.db import locks
from tests.support.actions import import_rows, make_release, run_command, run_queued_jobs
from tests.support.samples import generate_rows

pytestmark = pytest.mark.django_db


@pytest.fixture
def pause_build(monkeypatch):
    """Return a function that makes the next build call `action` before it gathers options."""

    def set_action(action):
        plan_options = selection.plan_options

        def plan_after_action(*arguments):
            monkeypatch.setattr(selection, "plan_options", plan_options)
            action()
            return plan_options(*arguments)

        monkeypatch.setattr(selection, "plan_options", plan_after_action)

    return set_action


def run_failing_command(arguments):
    try:
        with pytest.raises(CommandError) as error:
            run_command(*arguments)
        return str(error.value)
    finally:
        connection.close()


@pytest.mark.django_db(transaction=True)
def test_release_rejects_concurrent_restore_undo_and_release(pause_build, monkeypatch, tmp_path):
    report = import_rows(generate_rows(30))
    make_release("other", freeze=False)
    run_command("backup", backup_path := tmp_path / "backup.zip")
    monkeypatch.setattr(locks, "COMMAND_TIMEOUT_SECONDS", 0)
    commands = [
        ("restore", backup_path, "--replace"),
        ("undo_import", report.number),
        ("release", "v1", "--draft"),
    ]
    errors = []
    with ThreadPoolExecutor(1) as executor:
        pause_build(lambda: errors.extend(executor.map(run_failing_command, commands)))
        assert run_command("release", "v1", "--json")["items"] == 30
    assert len(errors) == 3 and all("Try again" in error for error in errors)
    assert dict(Release.objects.values_list("name", "state")) == {"other": "draft", "v1": "frozen"}


@pytest.fixture
def handle_sigint():
    """Handle SIGINT even if the tests run as a shell's background job, which ignores it."""
    original_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, original_handler)


@pytest.mark.usefixtures("handle_sigint")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_release_deletes_only_an_unbuilt_release(pause_build, signal_number):
    import_rows(generate_rows(20))
    make_release("built", freeze=False)
    for name in ("new", "built"):
        import_rows(generate_rows(1, seed=len(name)))
        pause_build(lambda: os.kill(os.getpid(), signal_number))
        with pytest.raises((KeyboardInterrupt, SystemExit, CommandError)):
            run_command("release", name, "--draft")
    assert dict(Release.objects.values_list("name", "state")) == {"built": "draft"}


def test_name_of_a_killed_build_is_reused_but_that_of_a_queued_build_is_not(lead):
    import_rows(generate_rows(20))
    collection = Collection.objects.get()
    for name in ("v1", "v2"):
        create_release(collection, name, seed=1)
    run_command("release", "v1", "--seed", "2")
    start_draft(collection, lead, "v2", seed=2)
    with pytest.raises(CommandError, match="has seed=2, not 3"):
        run_command("release", "v2", "--seed", "3")
    assert dict(Release.objects.values_list("name", "seed")) == {"v1": 2, "v2": 2}


def test_update_requested_during_an_update_includes_the_later_import(
    pause_build, lead, make_client
):
    import_rows(generate_rows(20))
    client, draft = make_client(lead), make_release(freeze=False)

    def import_and_request_update(seed=2):
        import_rows(generate_rows(5, seed=seed))
        client.post(f"/releases/{draft.pk}/update/")

    import_and_request_update(seed=1)
    pause_build(import_and_request_update)
    run_queued_jobs()
    assert draft.items.count() == 30
