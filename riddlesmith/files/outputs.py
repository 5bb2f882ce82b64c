"""Output files and directories of commands, which replace nothing but their own earlier output.

A manifest records the hash of each file that was written. `kind` names the type of output, so that
one command does not replace the output of another.
"""

import errno
import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings

from riddlesmith.exceptions import ApplicationError

MANIFEST_NAME = ".riddlesmith-output.json"

type _Hashes = dict[str, str]  # SHA-256 by relative file name


def check_file(
    path: Path,
    kind: str,
    inputs: Iterable[Path] = (),
    is_replaceable: Callable[[Path], object] | None = None,
) -> None:
    """Raise `ApplicationError` if a command's output cannot go to `path` without losing data.

    The directory must exist, and only an earlier output of `kind` may be overwritten.
    """
    if not path.parent.is_dir():
        raise ApplicationError(f"There is no directory {path.parent}.")
    if not path.exists():
        return
    if any(input_path.exists() and path.samefile(input_path) for input_path in inputs):
        raise ApplicationError(f"{path} is also an input of this command. Choose another name.")
    if not is_replaceable:
        if not _is_stream(path):
            _check_overwrite(path, _read_manifest(_get_manifest_path(path), kind).get(""))
    elif not path.is_file() or (path.stat().st_size and not is_replaceable(path)):
        raise ApplicationError(f"{path} exists and is not a {kind}. Choose another name.")


@contextmanager
def replace_file(
    path: Path,
    kind: str,
    inputs: Iterable[Path] = (),
    is_replaceable: Callable[[Path], object] | None = None,
) -> Iterator[Path]:
    """Yield a temporary path to write, and on success atomically rename it to `path`.

    `path` must not be in `inputs`, and must be missing, empty, or an unmodified output of format
    `kind`, judging by a manifest of hashes or, for self-describing formats, `is_replaceable`.
    """
    check_file(path, kind, inputs, is_replaceable)
    if _is_stream(path):
        yield path
        return
    target = path.resolve()
    temporary_path = target.with_name(_generate_temporary_name())
    try:
        with _explain_write_error(path, temporary_path):
            temporary_path.touch()
            if target.exists():
                shutil.copymode(target, temporary_path)
            yield temporary_path
            check_file(path, kind, (), is_replaceable)  # The block may have taken hours.
            with temporary_path.open("rb") as file:
                os.fsync(file.fileno())
            if not is_replaceable:
                _write_manifest(_get_manifest_path(path), kind, {"": _hash_file(temporary_path)})
            temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def check_directory(
    path: Path, kind: str, file_names: Iterable[str] = (), known_hashes: _Hashes | None = None
) -> None:
    """Raise `ApplicationError` if writing `file_names` under `path` would lose other data.

    Only empty files and the unmodified files of an earlier output of `kind` may be overwritten.
    """
    hashes = _read_manifest(path / MANIFEST_NAME, kind) or known_hashes or {}
    for name in sorted({*hashes, *file_names, MANIFEST_NAME}):
        for parent in (path / name).parents:
            if parent.exists() and not parent.is_dir():
                raise ApplicationError(f"{parent} exists and is not a directory.")
        if name != MANIFEST_NAME:
            _check_overwrite(path / name, hashes.get(name))
    if not hashes and (path / MANIFEST_NAME).exists():
        raise ApplicationError(f"{path} has another command's output. Choose another directory.")


@contextmanager
def replace_directory(path: Path, kind: str, known_hashes: _Hashes | None = None) -> Iterator[Path]:
    """Yield a temporary directory whose files, on success, replace the `kind` output in `path`.

    Unrelated files stay. Raise `ApplicationError` and change nothing if one, or a modified
    output, would be lost. `known_hashes` identifies an earlier output that has no manifest.
    """
    check_directory(path, kind, (), known_hashes)
    # On the same file system as `path`, which is created only after success.
    existing_ancestor = next(filter(Path.is_dir, [path.resolve(), *path.resolve().parents]))
    staging_directory = existing_ancestor / _generate_temporary_name()
    try:
        with _explain_write_error(path, staging_directory):
            staging_directory.mkdir()
            yield staging_directory
            files = sorted(filter(Path.is_file, staging_directory.rglob("*")))
            hashes = {str(file.relative_to(staging_directory)): _hash_file(file) for file in files}
            check_directory(path, kind, hashes, known_hashes)
            # In this order, an interruption leaves only files that the manifest lists.
            for name in _read_manifest(path / MANIFEST_NAME, kind) or known_hashes or ():
                (path / name).unlink(missing_ok=True)
                for parent in Path(name).parents[:-1]:
                    with suppress(OSError):  # It is not empty.
                        (path / parent).rmdir()
            _write_manifest(path / MANIFEST_NAME, kind, hashes)
            for name in hashes:
                (path / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(staging_directory / name, path / name)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def _check_overwrite(path: Path, recorded_hash: str | None) -> None:
    """Raise `ApplicationError` unless `path` is missing, empty or matches `recorded_hash`."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    if not recorded_hash or not path.is_file():
        reason = "exists, and this command did not write it"
    elif _hash_file(path) != recorded_hash:
        reason = "was modified after this command wrote it"
    else:
        return
    raise ApplicationError(f"{path} {reason}. Move or delete it, or choose another output path.")


@contextmanager
def _explain_write_error(path: Path, temporary_path: Path) -> Iterator[None]:
    """Convert an `OSError` on the temporary file into an `ApplicationError` naming `path`."""
    try:
        yield
    except OSError as error:
        is_own_file = str(error.filename).startswith(str(temporary_path))
        if not is_own_file and error.errno != errno.ENOSPC:
            raise
        raise ApplicationError(f"Cannot write {path}: {error.strerror}.") from error


def _is_stream(path: Path) -> bool:
    """Return whether `path` is a character device, a named pipe or /dev/stdout."""
    return path.is_char_device() or path.is_fifo() or path == Path("/dev/stdout")


def _generate_temporary_name() -> str:
    """Return a random hidden file name for output that is still being written."""
    return f".riddlesmith-{secrets.token_hex(6)}.partial"


def _hash_file(path: Path) -> str:
    """Return the hexadecimal SHA-256 digest of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_manifest_path(file_path: Path) -> Path:
    """Return the path, in the data directory, of the JSON record of an output file's hash."""
    path_hash = hashlib.sha256(bytes(file_path.resolve())).hexdigest()
    return Path(settings.DATA_DIRECTORY, "outputs", f"{path_hash[:32]}.json")


def _read_manifest(path: Path, kind: str) -> _Hashes:
    """Return the file hashes, by relative path, recorded in `path` under the JSON key `kind`.

    Return {} if the key is missing, the file is invalid, or a path leads outside the directory.
    """
    with suppress(OSError, ValueError, LookupError, TypeError):
        hashes = dict(json.loads(path.read_bytes())[kind])
        # A directory may come from elsewhere, and its manifest must not reach outside it.
        if not any(Path(name).is_absolute() or ".." in Path(name).parts for name in hashes):
            return hashes
    return {}


def _write_manifest(path: Path, kind: str, hashes: _Hashes) -> None:
    """Write the JSON manifest that records the hash of each output file of this `kind`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({kind: hashes}, indent=2) + "\n")
