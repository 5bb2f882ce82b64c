"""Distribution of a model directory to workers on other hosts, through Django's storage."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.utils.translation import gettext as _

from evaluation.file_hashes import hash_file
from evaluation.models import ModelSource, Run
from riddles.text.normalization import compute_digest
from riddlesmith.exceptions import ApplicationError
from riddlesmith.files.storage import delete_files, list_directory
from riddlesmith.jobs.models import Job
from riddlesmith.progress import ProgressCallback

_MAX_MODEL_BYTES = 4 * 2**30
_MODEL_SUFFIXES = (".json", ".txt", ".model", ".jinja", ".tiktoken", ".safetensors", ".bin")


def _list_copies(directory: str) -> list[str]:
    """List the shared-storage paths of the uploaded copies of a model directory."""
    prefix = f"models/{compute_digest(directory)}"
    return [f"{prefix}/{name}" for name in list_directory(prefix)[0]]


def _list_model_files(directory: str) -> list[Path]:
    """List a model directory's weight, tokenizer and configuration files, sorted by path."""
    paths = Path(directory).iterdir()
    return sorted(path for path in paths if path.suffix in _MODEL_SUFFIXES and path.is_file())


def _compute_copy_path(directory: str) -> str:
    """Return the storage path that identifies the directory and its current content."""
    hashes = (path.name + hash_file(path).hex() for path in _list_model_files(directory))
    return f"models/{compute_digest(directory)}/{compute_digest(*hashes)}"


def _delete_copies(directory: str) -> None:
    """Delete every uploaded copy of a model directory from shared storage."""
    for copy_path in _list_copies(directory):
        delete_files(copy_path)


def upload_model(directory: str, progress: ProgressCallback) -> None:
    """Copy a model of up to 4 GB to shared storage; a larger one must be on each worker's disk.

    With SQLite all workers are on this host, so nothing is copied.
    """
    if connection.vendor == "sqlite" or not (Path(directory) / "config.json").is_file():
        return
    paths = _list_model_files(directory)
    if sum(path.stat().st_size for path in paths) > _MAX_MODEL_BYTES:
        _delete_copies(directory)
    elif (copy_path := _compute_copy_path(directory)) not in _list_copies(directory):
        with transaction.atomic():
            _delete_copies(directory)
            for index, path in enumerate(paths):
                progress(_("Copying the model for the workers"), index, len(paths))
                with path.open("rb") as file:
                    default_storage.save(f"{copy_path}/{path.name}", File(file))


@contextmanager
def share_models(directories: Collection[str], progress: ProgressCallback) -> Iterator[None]:
    """Keep model directories in shared storage, for other hosts' workers, during the block."""
    try:
        for directory in directories:
            upload_model(directory, progress)
        yield
    finally:
        for directory in directories:
            delete_unused_model(directory)


def delete_unused_model(directory: str) -> None:
    """Delete the stored copies of a model directory unless it is registered or a run needs it."""
    runs = Run.objects.filter(model=directory, from_folder=True)
    runs = runs.filter(job__state__in=Job.UNFINISHED_STATES)
    if not (ModelSource.objects.filter(folder=directory).exists() or runs.exists()):
        _delete_copies(directory)


def get_local_directory(directory: str) -> str:
    """Return a local path to a model's files, downloading them from shared storage if missing.

    Raise `ApplicationError` if `directory` differs from its shared copy, or if neither exists.
    """
    copies = _list_copies(directory)
    if Path(directory).is_dir():
        if copies and _compute_copy_path(directory) not in copies:
            raise ApplicationError(
                _("%(folder)s has changed since it was copied for the workers. Add it again.")
                % {"folder": directory}
            )
        return directory
    if not copies:
        message = _(
            "This worker has no directory %(folder)s. Put the model there, or add it with "
            "add_model on a host that has it, which copies up to %(limit)d GB to the workers."
        )
        raise ApplicationError(message % {"folder": directory, "limit": _MAX_MODEL_BYTES >> 30})
    if not (destination := settings.DATA_DIRECTORY / copies[0]).is_dir():
        destination.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=destination.parent) as temporary_directory:
            (download := Path(temporary_directory) / "model").mkdir()
            for name in list_directory(copies[0])[1]:
                source = default_storage.open(f"{copies[0]}/{name}")
                with source, (download / name).open("wb") as file:
                    shutil.copyfileobj(source, file)
            if not destination.exists():  # Another worker on this host may have finished first.
                download.rename(destination)
    return str(destination)
