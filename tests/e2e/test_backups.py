"""Backups, restores and upgrades of live sites. On PostgreSQL they also convert from SQLite."""

import hashlib
import json
import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg2
import pytest

from tests.stored.loading import (
    FIXTURE_ROOT,
    dump_site_rows,
    install_database,
    read_backup_rows,
    read_fixture_rows,
    read_metadata,
    select_original_columns,
)
from tests.support.live_site import LiveSite, SiteClient
from tests.support.processes import wait_until
from tests.support.samples import FISH_OPTIONS, generate_rows

# test_upgrade_from_0_2.py checks 0.2, some of whose derived columns a migration recomputes.
FIXTURE_DIRECTORIES = sorted(
    path.parent for path in FIXTURE_ROOT.glob("*/metadata.json") if path.parent.name != "0.2"
)
OLDEST_FIXTURE = FIXTURE_DIRECTORIES[0]


def assert_fixture_preserved(site, fixture_directory):
    rows = dump_site_rows(site)
    for table, original_rows in read_fixture_rows(fixture_directory, site.directory).items():
        assert select_original_columns(rows[table], original_rows) == original_rows, table

    metadata = read_metadata(fixture_directory)
    site.run_command("export", "v1", "--out", export_directory := site.directory / "v1")
    for name, digest in metadata["files"].items():
        assert hashlib.sha256((export_directory / name).read_bytes()).hexdigest() == digest
    site.start_server("serve")
    assert "2 / 4" in SiteClient(site).get(metadata["unfinished_quiz"]).text
    headers = {"Authorization": f"Bearer {metadata['token']}"}
    request = {"release": "v1", "solver": "longest"}
    new_run = SiteClient(site).post("/api/jobs/", json=request, headers=headers).json()
    assert new_run["id"] > max(run["id"] for run in rows["evaluation_run"])


def get_submitted_ids(rows):
    """Return the ids of riddles with a submission, checking that the tables agree on them."""
    riddle_ids = [row["riddle_id"] for row in rows["annotation_submission"]]
    assert sorted(riddle_ids) == [row["id"] for row in rows["riddles_riddle"] if row["distractors"]]
    assert len(riddle_ids) == len(rows["riddles_change"])
    return set(riddle_ids)


@pytest.mark.parametrize("fixture_directory", FIXTURE_DIRECTORIES, ids=lambda path: path.name)
def test_restore_preserves_stored_backup(live_site, fixture_directory):
    result = live_site.run_command("restore", fixture_directory / "backup.zip")
    assert "hash unchanged" in result.stderr
    assert_fixture_preserved(live_site, fixture_directory)


@pytest.mark.parametrize("fixture_directory", FIXTURE_DIRECTORIES, ids=lambda path: path.name)
def test_upgrade_backs_up_and_preserves_stored_database(live_site, fixture_directory):
    install_database(live_site, fixture_directory)
    live_site.start_server("serve")  # A worker would run the queued jobs, and so change their rows.
    live_site.kill_processes()
    assert_fixture_preserved(live_site, fixture_directory)
    if fixture_directory != OLDEST_FIXTURE:  # A later one may have no pending migration.
        return

    (backup_path,) = (live_site.directory / "data" / "backups").iterdir()
    backup_rows = read_backup_rows(backup_path)
    assert str(backup_path) in live_site.log_path.read_text()
    assert "accounts_sitekey" not in backup_rows
    (other_directory := live_site.directory / "other").mkdir()
    with LiveSite(other_directory) as other_site:
        other_site.run_command("restore", backup_path)
        restored_riddles = dump_site_rows(other_site)["riddles_riddle"]
        assert len(restored_riddles) == len(backup_rows["riddles_riddle"])


def test_backup_preserves_added_offensive_terms(live_site):
    live_site.run_command("offensive_terms", "--add", "木鱼")
    live_site.run_command("backup", backup_path := live_site.directory / "lab.zip")
    live_site.run_command("offensive_terms", "--remove", "木鱼", "--add", "木马")
    live_site.run_command("restore", backup_path, "--replace")
    terms = json.loads(live_site.run_command("offensive_terms", "--json").stdout)
    assert terms["added"] == ["木鱼"]


@pytest.mark.slow
def test_backup_and_restore_lose_no_concurrent_write(live_site):
    live_site.import_rows(generate_rows(3000, "teaser"))
    live_site.start_server("serve")
    lead = live_site.register_lead()
    clients = (lead, live_site.invite_user(lead, "annotator"))
    stop_event, acknowledged_ids = threading.Event(), []

    def submit_until_stopped(client):
        while not stop_event.wait(0.02):
            response = client.post_distractors(card := client.get_next_card(), FISH_OPTIONS)
            assert response.status_code in (200, 409), response.text
            if response.status_code == 200:
                acknowledged_ids.append(card["id"])

    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(submit_until_stopped, client) for client in clients]
        try:
            wait_until(lambda: acknowledged_ids)
            ids_before_backup = set(acknowledged_ids)
            backup_ids = get_submitted_ids(dump_site_rows(live_site, "lab.zip"))
            assert ids_before_backup <= backup_ids < set(acknowledged_ids)
            live_site.run_command("restore", "lab.zip", "--replace")
            count_at_restore = len(acknowledged_ids)
            wait_until(lambda: len(acknowledged_ids) > count_at_restore + 3)
        finally:
            stop_event.set()
        for future in futures:
            future.result()
    (automatic_backup,) = (live_site.directory / "data" / "backups").glob("*.zip")
    replaced_ids = get_submitted_ids(read_backup_rows(automatic_backup))
    current_ids = get_submitted_ids(dump_site_rows(live_site))
    assert backup_ids < current_ids
    assert set(acknowledged_ids) == current_ids | replaced_ids
    assert stat.S_IMODE((live_site.directory / "lab.zip").stat().st_mode) == 0o600


@pytest.mark.skipif("DATABASE_URL" not in os.environ, reason="SQLite never blocks a reader.")
def test_backup_blocked_by_restore_contains_restored_rows(live_site):
    live_site.import_rows(generate_rows(30))
    with closing(psycopg2.connect(live_site.environment["DATABASE_URL"])) as connection:
        cursor = connection.cursor()
        cursor.execute("CREATE TEMP TABLE source AS TABLE riddles_riddle")
        cursor.execute("TRUNCATE riddles_riddle CASCADE; INSERT INTO riddles_riddle TABLE source")
        process = live_site.spawn_command("backup", "lab.zip")
        blocked_locks_sql = "SELECT 1 FROM pg_locks WHERE NOT granted"
        wait_until(lambda: cursor.execute(blocked_locks_sql) or cursor.rowcount)
        connection.commit()
    assert process.wait() == 0
    assert len(read_backup_rows(live_site.directory / "lab.zip")["riddles_riddle"]) == 30


@pytest.mark.skipif("DATABASE_URL" in os.environ, reason="Requires a SQLite database file.")
def test_corrupt_database_error_includes_recovery_steps(live_site):
    (live_site.directory / "data").mkdir()
    (live_site.directory / "data" / "riddlesmith.sqlite3").write_bytes(b"not a database" * 999)
    backup_path = OLDEST_FIXTURE / "backup.zip"
    result = live_site.run_command("restore", backup_path, "--replace", check=False)
    assert "move riddlesmith.sqlite3*" in result.stderr and "Traceback" not in result.stderr
