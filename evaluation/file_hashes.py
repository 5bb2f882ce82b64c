"""Cached file hashes, so that verifying a model and recording its revision read it once."""

import hashlib
from functools import lru_cache
from pathlib import Path


def hash_file(path: Path) -> bytes:
    """Return the SHA-256 digest of a file, reusing the last result while the file is unchanged."""
    status = path.stat()
    return _hash_version(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=256)
def _hash_version(path: Path, version: tuple[int, ...]) -> bytes:
    """Compute a file's SHA-256 digest, cached by path and `version` (inode, size, ctime)."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
