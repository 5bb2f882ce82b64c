"""Uploads: files that are stored in the database until they have been previewed and imported."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from importlib import resources
from typing import Any

from django.db import transaction
from django.utils import timezone

from riddles.imports.preview import build_preview
from riddles.imports.readers.dispatch import read_tables
from riddles.imports.services import import_tables
from riddles.imports.sources import SourceFile, Table, TableLayout
from riddles.models import Collection, Import, Upload
from riddles.validators import validate_name
from riddlesmith.accounts.models import User
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.services import enqueue_job
from riddlesmith.progress import ProgressCallback

_PENDING_IMPORTS = Import.objects.filter(report__isnull=True)
_PENDING_RETENTION = timedelta(days=30)
_MAX_PREVIEWED_TABLES = 30


def load_starter_set() -> SourceFile:
    """Return the file of sample riddles that is bundled with the application."""
    return SourceFile("starter.jsonl", resources.read_binary("riddles", "starter.jsonl"))


@transaction.atomic
def create_upload(
    files: Sequence[SourceFile], collection: str, user: User, riddle_type: str = "", split: str = ""
) -> Import:
    """Store `files` as a pending Import, or return an identical one, and delete expired ones.

    `collection`, `riddle_type` and `split` are as in `import_tables`.
    """
    _PENDING_IMPORTS.filter(created_at__lt=timezone.now() - _PENDING_RETENTION).delete()
    fields = {
        "collection": Collection.objects.filter(name=validate_name(collection)).first(),
        "title": ", ".join(file.name for file in files),
        "created_by": user,
    }
    options = {"collection": collection, "type": riddle_type, "split": split, "layouts": {}}
    for batch in _PENDING_IMPORTS.filter(**fields):
        if batch.asked == options and list(_iter_files(batch)) == list(files):
            return batch
    batch = Import.objects.create(asked=options, **fields)
    for file in files:
        Upload.objects.create(batch=batch, name=file.name, content=file.content)
    return batch


def discard_upload(batch: Import) -> None:
    """Delete an upload and its files, unless it has been imported."""
    _PENDING_IMPORTS.filter(pk=batch.pk).delete()


@transaction.atomic
def enqueue_upload_job(
    batch: Import, user: User, kind: str, layouts: Mapping[str, Any] | None = None
) -> Job:
    """Save a user's column and header overrides, and enqueue an upload's preview or import job."""
    if layouts is not None:
        batch.asked["layouts"] |= layouts
        batch.save(update_fields=["asked"])
    return enqueue_job(kind, batch.title, user, batch=batch.pk)


def _iter_files(batch: Import) -> Iterator[SourceFile]:
    """Yield the name and content of each file that was uploaded for an import, in order."""
    return (SourceFile(file.name, bytes(file.content)) for file in batch.uploads.order_by("id"))


def _read_upload(batch: Import) -> list[Table]:
    """Parse an upload's stored files into tables, applying the user's column overrides."""
    layouts = {name: TableLayout(**layout) for name, layout in batch.asked["layouts"].items()}
    return [table for file in _iter_files(batch) for table in read_tables(file, layouts)]


def preview_upload(batch: Import) -> None:
    """Read the upload's files and store their previews in `Import.preview`."""
    previews = [build_preview(table, batch.asked["type"]) for table in _read_upload(batch)]
    if len(previews) > _MAX_PREVIEWED_TABLES:  # Those with an error must be shown.
        previews.sort(key=lambda preview: not preview["problem"])
    Import.objects.filter(pk=batch.pk).update(preview=previews[:_MAX_PREVIEWED_TABLES])


def import_upload(batch: Import, progress: ProgressCallback) -> None:
    """Import an upload's files with the riddle type, split and columns that the user chose."""
    tables, name = _read_upload(batch), batch.collection_name
    options = {"riddle_type": batch.asked["type"], "split": batch.asked["split"]}
    import_tables(tables, name, batch=batch, progress=progress, **options)
