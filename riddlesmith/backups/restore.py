"""Replacement of the site's rows with those of a backup, in one transaction."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django import db
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.backends.base.base import BaseDatabaseWrapper as Database
from django.utils.translation import gettext as _

from riddlesmith.backups import archive, table_copy
from riddlesmith.backups.create import create_automatic_backup, has_user_data
from riddlesmith.backups.table_copy import Models, quote_table_names
from riddlesmith.db.locks import lock_site
from riddlesmith.db.schema import apply_migrations, has_pending_migrations
from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.models import Job
from riddlesmith.progress import ProgressCallback

_MAX_TABLE_LOCK_ATTEMPTS = 100  # about a minute


def restore_backup(path: Path, progress: ProgressCallback, *, replace: bool = False) -> Path | None:
    """Restore the backup at `path`; `replace` allows it to overwrite existing user data.

    Return the path of an automatic backup of the overwritten data, or None if there was none.
    """
    target = db.connections[db.DEFAULT_DB_ALIAS]
    models = table_copy.list_backup_models(table_copy.list_applied_migrations(target))
    with (
        archive.create_temporary_path() as database_path,
        table_copy.open_temporary_database(database_path) as source,
    ):
        progress(_("Unpacking"), 0, 0)
        archive.extract_database(path, database_path)
        _migrate_backup(source, path)
        _check_user_data(models, replace)
        try:
            with target.constraint_checks_disabled(), _acquire_exclusive_access(models, progress):
                needs_backup = _check_user_data(models, replace)
                backup_path = create_automatic_backup("restore", progress) if needs_backup else None
                _replace_rows(models, source, target, progress)
        except (db.DataError, db.IntegrityError) as error:
            cause = str(error).partition("\n")[0]
            message = f"The database rejected {path}, so nothing changed: {cause}"
            raise ApplicationError(message) from error
    return backup_path


def _check_user_data(models: Models, replace: bool) -> bool:
    """Return whether the site has user data; raise if it has and `replace` is false."""
    if (has_data := has_user_data(models)) and not replace:
        raise ApplicationError("This site has data. Add --replace to back it up and overwrite it.")
    return has_data


def _migrate_backup(backup: Database, path: Path) -> None:
    """Migrate an extracted backup database to the current schema; requeue its running jobs."""
    with table_copy.override_default_connection(backup):
        try:
            if not table_copy.list_applied_migrations(backup):
                raise ApplicationError(f"{path} is damaged: it contains no tables.")
            if has_pending_migrations(str(path)):
                apply_migrations()
        except db.DatabaseError as error:
            raise ApplicationError(f"{path} cannot be read: {error}.") from error
        Job.objects.filter(state=Job.State.RUNNING).update(state=Job.State.QUEUED)


@contextmanager
def _acquire_exclusive_access(models: Models, progress: ProgressCallback) -> Iterator[None]:
    """Wait for running operations, then begin a transaction with the models' tables locked.

    A running operation would otherwise write to the rows that the restore replaces.
    """
    with lock_site(progress, exclusive=True):
        for _attempt in range(_MAX_TABLE_LOCK_ATTEMPTS):
            with transaction.atomic():
                if _lock_tables(models):
                    yield
                    return
            time.sleep(0.3)
    raise ApplicationError("Another database client is locking the tables, so nothing changed.")


def _lock_tables(models: Models) -> bool:
    """Try to lock the tables of `models` for this transaction, and return whether it worked."""
    if connection.vendor == "sqlite":  # Its transactions begin with the write lock.
        return True
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            # Shorter than the deadlock timeout, so that this fails instead of a user's write.
            cursor.execute("SET LOCAL lock_timeout = '300ms'")
            cursor.execute(f"LOCK TABLE {quote_table_names(models)}; SET LOCAL lock_timeout = 0")
    except db.OperationalError:
        return False
    return True


def _replace_rows(
    models: Models, source: Database, target: Database, progress: ProgressCallback
) -> None:
    """Empty the models' tables in `target`, copy the rows of `source`, and check constraints."""
    tables = [model._meta.db_table for model in models]
    target.ops.execute_sql_flush(target.ops.sql_flush(no_style(), tables))
    table_copy.copy_rows(models, source, target, progress)
    progress(_("Checking"), 0, 0)
    target.check_constraints(tables)
    if target.vendor == "postgresql":  # Its planner would treat the tables as empty.
        with target.cursor() as cursor:
            cursor.execute(f"ANALYZE {quote_table_names(models)}")
