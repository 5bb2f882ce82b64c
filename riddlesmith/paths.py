"""The data directory and the secret key file in it."""

import os
import secrets
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

SECRET_KEY_VARIABLE = "RIDDLESMITH_SECRET_KEY"


def ensure_data_directory() -> Path:
    """Return RIDDLESMITH_HOME or the platform's default directory, creating it if necessary."""
    directory = Path(os.environ.get("RIDDLESMITH_HOME") or user_data_path("riddlesmith", False))
    directory = directory.expanduser().resolve()
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        # An existing directory may be world-readable, and the database contains password hashes.
        if not (directory / "riddlesmith.sqlite3").exists() and not os.environ.get("DATABASE_URL"):
            (directory / "riddlesmith.sqlite3").touch(mode=0o600)
    except OSError as error:
        raise SystemExit(f"Cannot use the data directory {directory}: {error.strerror}.") from error
    return directory


def load_secret_key(data_directory: Path) -> str:
    """Return Django's SECRET_KEY from the environment, or from a file created on first use."""
    if key := os.environ.get(SECRET_KEY_VARIABLE):
        return key
    path = data_directory / "secret_key"
    with FileLock(data_directory / "secret_key.lock"):
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text().strip()
