"""Detection and application of pending migrations."""

from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from riddlesmith.exceptions import ApplicationError


def has_pending_migrations(label: str = "The database") -> bool:
    """Return whether the database has unapplied migrations.

    Raise ApplicationError, naming the database as `label`, if a newer version migrated it.
    """
    loader = MigrationLoader(connection)
    applied, known = loader.applied_migrations.keys(), loader.disk_migrations.keys()
    if any(app in loader.migrated_apps for app, _name in applied - known):
        raise ApplicationError(f"{label} was made by a newer Riddlesmith. Upgrade this one first.")
    return bool(loader.graph.nodes.keys() - applied)


def apply_migrations() -> None:
    """Apply all pending Django migrations, without output or prompts."""
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
