"""Storage for large files that can be recreated, such as checkpoints and copies of models.

Backups exclude `default_storage`, so bytes that must be backed up belong in a `BinaryField`.
"""

from collections.abc import Container
from tempfile import TemporaryFile
from typing import Any, override

from django.conf import settings
from django.core.files import File
from django.core.files.storage import Storage, default_storage
from django.db import transaction
from django.db.models import QuerySet

from riddlesmith.files.models import Piece

CHUNK_BYTES = 4 * 2**20


def list_directory(directory: str) -> tuple[list[str], list[str]]:
    """Return the subdirectory and file names in `default_storage`; both are empty if missing."""
    return default_storage.listdir(directory) if default_storage.exists(directory) else ([], [])


def delete_files(directory: str, keep: Container[str] = ()) -> None:
    """Delete the files in a directory of `default_storage`, except the paths in `keep`."""
    for name in list_directory(directory)[1]:
        if (path := f"{directory}/{name}") not in keep:
            default_storage.delete(path)


def _filter_first_chunks(directory: str) -> QuerySet[Piece]:
    """Return the first chunk row of each file stored in the database under `directory`."""
    return Piece.objects.filter(name__startswith=f"{directory}/" if directory else "", position=0)


class DatabaseStorage(Storage):
    """A Django storage backend on the database, for hosts that share no file system."""

    @transaction.atomic
    def _save(self, name: str, content: File[Any]) -> str:
        """Store a file in the database as rows of up to CHUNK_BYTES, and return its name."""
        content.seek(0)
        position = 0
        while (chunk := content.read(CHUNK_BYTES)) or not position:
            Piece.objects.create(name=name, position=position, content=chunk)
            position += 1
        return name

    def _open(self, name: str, mode: str = "rb") -> File[Any]:
        """Copy a stored file's chunks from the database to a temporary file, and return it."""
        if not self.exists(name):
            raise FileNotFoundError(name)
        file = TemporaryFile(dir=settings.DATA_DIRECTORY)  # noqa: SIM115 (the caller closes it)
        chunks = Piece.objects.filter(name=name).order_by("position")
        with transaction.atomic():  # Otherwise PostgreSQL materializes the whole result first.
            file.writelines(chunks.values_list("content", flat=True).iterator(chunk_size=1))
        file.seek(0)
        return File(file, name)

    @override
    def exists(self, name: str) -> bool:
        """Return whether a file or directory named `name` is stored in the database."""
        return Piece.objects.filter(name=name).exists() or _filter_first_chunks(name).exists()

    @override
    def delete(self, name: str) -> None:
        """Delete all database rows that store the content of the file `name`."""
        Piece.objects.filter(name=name).delete()

    @override
    def listdir(self, path: str) -> tuple[list[str], list[str]]:
        """Return the sorted names of the subdirectories and of the files directly under `path`."""
        names = _filter_first_chunks(path).values_list("name", flat=True)
        parts = [name[len(path) :].lstrip("/").partition("/") for name in names]
        directories = {first for first, slash, _rest in parts if slash}
        return sorted(directories), sorted(first for first, slash, _rest in parts if not slash)
