"""Read the fixtures that `make.py` wrote, and load them into a site."""

import json
import lzma
import re
import sqlite3
import zipfile
from contextlib import closing
from datetime import datetime

from tests.support.samples import ROOT

FIXTURE_ROOT = ROOT / "tests" / "stored"
_TABLE_PREFIXES = ("accounts", "annotation", "crawler", "evaluation", "jobs_job", "riddles")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?")
# Copies stored.sqlite3 into the site's database, without applying later migrations.
_COPY_AT_STORED_SCHEMA = """
from pathlib import Path
from django.db import connection, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from riddlesmith.backups import table_copy
with table_copy.open_temporary_database(Path("stored.sqlite3")) as stored:
    migrations = table_copy.list_applied_migrations(stored)
    MigrationExecutor(connection).migrate(list(dict(migrations).items()))
    models = table_copy.list_backup_models(migrations)
    with transaction.atomic():
        table_copy.copy_rows(models, stored, connections["default"], print)
"""


def parse_column_value(value):
    """Parse a JSON array, a JSON object or a timestamp, whose text depends on the database."""
    if not isinstance(value, str):
        return value
    if _TIMESTAMP.fullmatch(value):
        return datetime.fromisoformat(value)
    return json.loads(value) if value.startswith(("[", "{")) else value


def read_database_rows(database_path):
    """Return the rows of a SQLite file by table name, as dicts in primary key order."""
    with closing(sqlite3.connect(database_path)) as database:
        database.row_factory = sqlite3.Row
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {
            table: [
                {column: parse_column_value(value) for column, value in dict(row).items()}
                for row in database.execute(f"SELECT * FROM {table} ORDER BY 1")
            ]
            for (table,) in tables
            if table.startswith(_TABLE_PREFIXES)
        }


def read_backup_rows(backup_path):
    with zipfile.ZipFile(backup_path) as archive:
        return read_database_rows(archive.extract("rows.sqlite3", backup_path.with_suffix("")))


def dump_site_rows(site, backup_name="now.zip"):
    """Return the site's rows through a backup, so that both databases give SQLite's types."""
    site.run_command("backup", backup_path := site.directory / backup_name)
    return read_backup_rows(backup_path)


def read_metadata(fixture_directory):
    return json.loads((fixture_directory / "metadata.json").read_text())


def _extract_database(fixture_directory, output_path):
    compressed = (fixture_directory / "riddlesmith.sqlite3.xz").read_bytes()
    output_path.write_bytes(lzma.decompress(compressed))
    return output_path


def read_fixture_rows(fixture_directory, temporary_directory):
    database_path = _extract_database(fixture_directory, temporary_directory / "original.sqlite3")
    return convert_check_tasks(read_database_rows(database_path))


def install_database(site, fixture_directory):
    """Install the fixture's database in `site`, at the schema version that wrote it."""
    site.sqlite_path.parent.mkdir()
    if "DATABASE_URL" in site.environment:
        _extract_database(fixture_directory, site.directory / "stored.sqlite3")
        site.run_command("shell", "-c", _COPY_AT_STORED_SCHEMA)
    else:
        _extract_database(fixture_directory, site.sqlite_path)


def convert_check_tasks(rows):
    """Return `rows` with each check task's item replaced by its riddle, as a migration does."""
    riddle_ids = {item["id"]: item["riddle_id"] for item in rows["riddles_item"]}
    for task in rows["annotation_checktask"]:
        task["riddle_id"] = riddle_ids[task.pop("item_id")]
    return rows


def select_original_columns(rows, original_rows):
    """Return `rows` without the columns that migrations added to `original_rows`."""
    return [
        {column: row[column] for column in original_row}
        for row, original_row in zip(rows, original_rows, strict=True)
    ]
