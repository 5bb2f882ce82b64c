"""Copying of rows between two databases with the same schema, each SQLite or PostgreSQL."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from django.db import DEFAULT_DB_ALIAS, DataError, connections
from django.db.backends.base.base import BaseDatabaseWrapper as Database
from django.db.migrations.loader import MigrationLoader
from django.db.models import AutoField, DateTimeField, Model
from django.db.utils import ConnectionHandler
from django.utils.translation import gettext as _

from riddlesmith.db.bulk import BATCH_SIZE, insert_rows
from riddlesmith.progress import ProgressCallback

Models = Sequence[type[Model]]
# State of the running site: sessions, login attempts, checkpoints, workers and the signing key.
_EXCLUDED_LABELS = {"sessions", "axes", "files", "jobs.worker", "accounts.sitekey"}
_LARGE_ROW_LABELS = {"riddles.upload"}  # One row can be 100 MB.
_GET_SEQUENCE_SQL = {
    "sqlite": "SELECT MAX(seq) FROM sqlite_sequence WHERE name = %(table)s",
    "postgresql": "SELECT pg_sequence_last_value(pg_get_serial_sequence(%(table)s, 'id'))",
}
_SET_SEQUENCE_SQL = {
    "sqlite": [
        "DELETE FROM sqlite_sequence WHERE name = %(table)s",
        "INSERT INTO sqlite_sequence VALUES (%(table)s, %(last_id)s)",
    ],
    "postgresql": ["SELECT setval(pg_get_serial_sequence(%(table)s, 'id'), %(last_id)s)"],
}


def open_temporary_database(path: Path) -> closing[Database]:
    """Connect to the SQLite file `path` with durability turned off."""
    options = {"init_command": "PRAGMA synchronous=OFF; PRAGMA journal_mode=MEMORY;"}
    config = {"ENGINE": "django.db.backends.sqlite3", "NAME": path, "OPTIONS": options}
    return closing(ConnectionHandler({DEFAULT_DB_ALIAS: config})[DEFAULT_DB_ALIAS])


@contextmanager
def override_default_connection(database: Database) -> Iterator[None]:
    """Make `database` this thread's default connection, so that migrations cannot use another."""
    original = connections[DEFAULT_DB_ALIAS]
    connections[DEFAULT_DB_ALIAS] = database
    try:
        yield
    finally:
        connections[DEFAULT_DB_ALIAS] = original


def list_applied_migrations(database: Database) -> list[tuple[str, str]]:
    """List the (app label, name) of each known migration applied to `database`, sorted."""
    with override_default_connection(database):
        loader = MigrationLoader(database)
    return sorted(loader.applied_migrations.keys() & loader.graph.nodes.keys())


def list_backup_models(migrations: Sequence[tuple[str, str]]) -> Models:
    """List the models that a backup contains, in their historical state after `migrations`."""
    apps = MigrationLoader(None).project_state(list(migrations)).apps
    return exclude_models(apps.get_models(include_auto_created=True), _EXCLUDED_LABELS)


def exclude_models(models: Models, labels: set[str]) -> Models:
    """Return the Django `models` that `labels` lists neither as "app" nor as "app.model"."""
    return [m for m in models if labels.isdisjoint((m._meta.app_label, m._meta.label_lower))]


def quote_table_names(models: Models) -> str:
    """Return the models' table names as a quoted, comma-separated SQL list."""
    return ", ".join(f'"{model._meta.db_table}"' for model in models)


@contextmanager
def open_snapshot(database: Database, models: Models) -> Iterator[None]:
    """Read from one consistent snapshot. Unlike `atomic`, this takes no write lock on SQLite."""
    if database.in_atomic_block:
        yield
        return
    database.set_autocommit(False)
    try:
        with database.cursor() as cursor:
            if database.vendor == "sqlite":
                cursor.execute("BEGIN DEFERRED")
            else:  # Lock before the first read: a restore's TRUNCATE affects all snapshots.
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                cursor.execute(f"LOCK TABLE {quote_table_names(models)} IN ACCESS SHARE MODE")
        yield
    finally:
        database.rollback()
        database.set_autocommit(True)


def copy_rows(
    models: Models, source: Database, target: Database, progress: ProgressCallback
) -> dict[str, int]:
    """Copy all rows and id sequences of `models`, and return the row count by table name."""
    tables = [model._meta.db_table for model in models]
    counts = {table: _query_integer(source, f'SELECT COUNT(*) FROM "{table}"') for table in tables}
    done = 0
    for model, table in zip(models, tables, strict=True):
        columns = [str(field.column) for field in model._meta.local_concrete_fields]
        for rows in _iter_row_batches(model, columns, source):
            try:
                insert_rows(target, table, columns, rows)
            except (DataError, ValueError) as error:
                raise DataError(f"{table}: {error}") from error
            progress(_("Copying rows"), done := done + len(rows), sum(counts.values()))
        if isinstance(model._meta.pk, AutoField):
            _sync_id_sequence(table, source, target)
    return counts


def _query_integer(database: Database, sql: str, **parameters: str) -> int:
    """Execute a SQL query and return its first value as an integer, with NULL as 0."""
    with database.cursor() as cursor:
        cursor.execute(sql, parameters or None)
        return int(cursor.fetchone()[0] or 0)


def _sync_id_sequence(table: str, source: Database, target: Database) -> None:
    """Set the id sequence of `table` in `target` to the larger of its values in both databases.

    This prevents the reuse of an id that a URL or an idempotency key still refers to.
    """
    ids = [_query_integer(db, _GET_SEQUENCE_SQL[db.vendor], table=table) for db in (source, target)]
    if last_id := max(ids):
        with target.cursor() as cursor:
            for statement in _SET_SEQUENCE_SQL[target.vendor]:
                cursor.execute(statement, {"table": table, "last_id": last_id})


def _iter_row_batches(model: type[Model], columns: list[str], source: Database) -> Iterator[Any]:
    """Yield a model's raw table rows in batches, with datetimes as naive UTC strings."""
    meta, quote = model._meta, source.ops.quote_name
    fields = enumerate(meta.local_concrete_fields)
    datetime_indexes = [index for index, field in fields if isinstance(field, DateTimeField)]
    batch_size = 1 if meta.label_lower in _LARGE_ROW_LABELS else BATCH_SIZE
    with source.chunked_cursor() as cursor:
        cursor.execute(f"SELECT {', '.join(map(quote, columns))} FROM {quote(meta.db_table)}")
        while rows := [list(row) for row in cursor.fetchmany(batch_size)]:
            for index in datetime_indexes:
                for row in rows:
                    if isinstance(row[index], datetime):  # Both backends read naive times as UTC.
                        row[index] = str(row[index].replace(tzinfo=None))
            yield rows
