"""The backup archive format, which docs/backups.md describes."""

import json
import shutil
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.utils import timezone

from riddlesmith import __version__
from riddlesmith.exceptions import ApplicationError

FORMAT, FORMAT_VERSION = "riddlesmith-backup", 1
_MANIFEST_NAME, _DATABASE_NAME = "backup.json", "rows.sqlite3"
_TEMPORARY_PREFIX = ".riddlesmith-scratch-"
_CORRUPTION_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError)


@contextmanager
def create_temporary_path() -> Iterator[Path]:
    """Yield a path for a temporary database, first deleting those that killed commands left."""
    for stale_directory in settings.DATA_DIRECTORY.glob(f"{_TEMPORARY_PREFIX}*"):
        if stale_directory.stat().st_mtime < time.time() - 24 * 3600:
            shutil.rmtree(stale_directory, ignore_errors=True)
    # The system's temporary directory is often small or in memory.
    with TemporaryDirectory(prefix=_TEMPORARY_PREFIX, dir=settings.DATA_DIRECTORY) as directory:
        yield Path(directory) / _DATABASE_NAME


def write_archive(database_path: Path, row_counts: dict[str, int], path: Path) -> None:
    """Write a SQLite database and its manifest to the zip file `path`."""
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "riddlesmith": __version__,
        "made_at": timezone.now().isoformat(timespec="seconds"),
        "rows": row_counts,
    }
    path.chmod(0o600)  # It contains password hashes, quiz links and API keys.
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_MANIFEST_NAME, json.dumps(manifest, indent=2))
        archive.write(database_path, _DATABASE_NAME)


def read_manifest(path: Path) -> dict[str, Any] | None:
    """Return the manifest of the backup at `path`, or None if the file is not a backup."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(_MANIFEST_NAME) as stream:
            manifest = json.loads(stream.read(2**20))
    except (*_CORRUPTION_ERRORS, RecursionError):
        return None
    return manifest if isinstance(manifest, dict) and manifest.get("format") == FORMAT else None


def extract_database(path: Path, database_path: Path) -> None:
    """Validate the backup at `path`, and extract its SQLite database to `database_path`."""
    if not (manifest := read_manifest(path)):
        raise ApplicationError(f"{path} is not a Riddlesmith backup, or it is truncated.")
    if manifest.get("format_version") != FORMAT_VERSION:
        raise ApplicationError(f"{path} was made by a newer Riddlesmith. Upgrade this one first.")
    try:
        with zipfile.ZipFile(path) as archive:
            size, directory = archive.getinfo(_DATABASE_NAME).file_size, settings.DATA_DIRECTORY
            if size > shutil.disk_usage(database_path.parent).free:
                raise ApplicationError(f"{path} needs {size >> 20} MB free in {directory}.")
            with archive.open(_DATABASE_NAME) as source, database_path.open("wb") as target:
                shutil.copyfileobj(source, target, 2**20)
    except _CORRUPTION_ERRORS as error:
        raise ApplicationError(f"{path} is damaged: {error}.") from error
