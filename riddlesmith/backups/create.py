"""Creation of backups, concurrently with other writers."""

from pathlib import Path

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
from django.utils.translation import gettext as _

from riddlesmith.backups import archive, table_copy
from riddlesmith.db.locks import acquire_lock, override_lock_timeout
from riddlesmith.db.schema import apply_migrations, has_pending_migrations
from riddlesmith.exceptions import ApplicationError
from riddlesmith.files.outputs import replace_file
from riddlesmith.progress import ProgressCallback

# An unused site already has rows in these apps and models.
_PREPOPULATED_LABELS = {"contenttypes", "auth", "accounts.link", "riddles.collection"}


def has_user_data(models: table_copy.Models = ()) -> bool:
    """Return whether `models`, by default all that are backed up, have rows that users created."""
    if not models:
        migrations = table_copy.list_applied_migrations(connections[DEFAULT_DB_ALIAS])
        models = table_copy.list_backup_models(migrations)
    user_models = table_copy.exclude_models(models, _PREPOPULATED_LABELS)
    return any(model._default_manager.exists() for model in user_models)


def create_backup(path: Path, progress: ProgressCallback) -> dict[str, int]:
    """Write a snapshot to `path` in the database's current schema; return row counts by table."""
    source = connections[DEFAULT_DB_ALIAS]
    migrations = table_copy.list_applied_migrations(source)
    models = table_copy.list_backup_models(migrations)
    with (
        replace_file(path, "backup", is_replaceable=archive.read_manifest) as archive_path,
        archive.create_temporary_path() as database_path,
    ):
        if path.exists() and path.stat().st_size and not has_user_data():
            message = f"This site is empty, so {path} is unchanged. Did you mean restore?"
            raise ApplicationError(message)
        with table_copy.open_temporary_database(database_path) as target:
            with table_copy.override_default_connection(target):
                # `migrations` is sorted, so the dictionary keeps the latest of each app.
                MigrationExecutor(target).migrate(list(dict(migrations).items()))
            with (
                table_copy.open_snapshot(source, models),
                table_copy.override_default_connection(target),
                target.constraint_checks_disabled(),
                transaction.atomic(),
            ):
                row_counts = table_copy.copy_rows(models, source, target, progress)
        progress(_("Packing"), 0, 0)
        archive.write_archive(database_path, row_counts, archive_path)
    return row_counts


def create_automatic_backup(operation: str, progress: ProgressCallback) -> Path:
    """Back up to DATA_DIRECTORY/backups/DATE-before-OPERATION.zip, and return that path."""
    (directory := settings.DATA_DIRECTORY / "backups").mkdir(exist_ok=True)
    path: Path = directory / f"{timezone.localtime():%Y-%m-%d-%H%M%S}-before-{operation}.zip"
    create_backup(path, progress)
    return path


def migrate_with_backup(progress: ProgressCallback) -> Path | None:
    """Apply pending migrations after backing up any user data; return the backup's path, if any."""
    if not has_pending_migrations():
        return None
    with override_lock_timeout(), acquire_lock("migration"):
        if not has_pending_migrations():
            return None
        backup_path = create_automatic_backup("upgrade", progress) if has_user_data() else None
        apply_migrations()
    return backup_path
