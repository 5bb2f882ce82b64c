"""Rejected backups and restores, which must change neither the database nor any file."""

import json
import os
import sqlite3
import zipfile
from contextlib import closing

import pytest
from django.core.management import CommandError
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from riddles.models import Riddle
from tests.support.actions import import_rows, run_command
from tests.support.samples import FISH, ROOT

pytestmark = pytest.mark.django_db(transaction=True)
BACKUP_PATH = ROOT / "tests" / "stored" / "0.1" / "backup.zip"


def write_modified_backup(directory, sql="", **manifest_fields):
    path = directory / "modified.zip"
    with zipfile.ZipFile(BACKUP_PATH) as source, zipfile.ZipFile(path, "w") as target:
        database_path = source.extract("rows.sqlite3", directory)
        with closing(sqlite3.connect(database_path)) as database:
            database.executescript(sql)
        target.write(database_path, "rows.sqlite3")
        manifest = json.loads(source.read("backup.json")) | manifest_fields
        target.writestr("backup.json", json.dumps(manifest))
    return path


def assert_command_rejected(message_pattern, *arguments):
    original_rows = list(Riddle.objects.values())
    with pytest.raises(CommandError, match=message_pattern):
        run_command(*arguments)
    assert list(Riddle.objects.values()) == original_rows


def test_restore_rejects_missing_or_corrupt_file(tmp_path):
    import_rows([FISH])
    content, path = BACKUP_PATH.read_bytes(), tmp_path / "lab.zip"
    bit_flipped = content[:9000] + bytes([content[9000] ^ 1]) + content[9001:]
    for data, pattern in ((b"", "not a"), (content[:-99], "truncated"), (bit_flipped, "damaged")):
        path.write_bytes(data)
        assert_command_rejected(pattern, "restore", path, "--replace")
    assert_command_rejected("No such file", "restore", tmp_path / "missing.zip")
    path = write_modified_backup(tmp_path, "DELETE FROM riddles_collection")
    assert_command_rejected("nothing changed|cannot be read", "restore", path, "--replace")


def test_restore_rejects_backup_from_newer_version(tmp_path):
    import_rows([FISH])
    sql = "INSERT INTO django_migrations VALUES (NULL, 'riddles', '9999_future', '2030-01-01')"
    for modification in ({"format_version": 99}, {"sql": sql}):
        path = write_modified_backup(tmp_path, **modification)
        assert_command_rejected("newer", "restore", path, "--replace")


def test_restore_over_user_data_requires_replace():
    import_rows([FISH])
    assert_command_rejected("--replace", "restore", BACKUP_PATH)


def test_restore_reports_release_hash_mismatch(tmp_path):
    with pytest.raises(CommandError, match="hashes: v1"):
        run_command("restore", write_modified_backup(tmp_path, "UPDATE riddles_item SET label = 0"))


def test_backup_rejects_unsafe_output_path(tmp_path):
    (backup_path := tmp_path / "lab.zip").write_bytes(BACKUP_PATH.read_bytes())
    assert_command_rejected("Did you mean restore", "backup", backup_path)
    (csv_path := tmp_path / "riddles.csv").write_text("question,answer")
    assert_command_rejected("not a backup", "backup", csv_path)
    assert_command_rejected("no directory", "backup", tmp_path / "missing" / "lab.zip")
    assert backup_path.read_bytes() == BACKUP_PATH.read_bytes()
    assert csv_path.read_text() == "question,answer"


def test_command_rejects_database_from_newer_version(tmp_path):
    (recorder := MigrationRecorder(connection)).record_applied("riddles", "9999_future")
    try:
        assert_command_rejected("newer", "export_riddles", "--out", tmp_path / "out.jsonl")
    finally:
        recorder.record_unapplied("riddles", "9999_future")


def test_backup_deletes_only_its_stale_temporary_directories(tmp_path, settings):
    settings.DATA_DIRECTORY = tmp_path
    for name in ("scratch-notes", ".riddlesmith-scratch-killed"):
        (tmp_path / name).mkdir()
        os.utime(tmp_path / name, (0, 0))
    run_command("backup", tmp_path / "lab.zip")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["lab.zip", "scratch-notes"]
