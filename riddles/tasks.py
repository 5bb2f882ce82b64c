"""Job handlers. Their parameter names are stored in job rows; each returns its result's URL."""

from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from riddles.imports.undo import undo_import
from riddles.imports.uploads import import_upload, preview_upload
from riddles.models import Collection, Import, Release
from riddles.releases.services import build_release
from riddles.services.collections import DELETION_JOB, delete_collection
from riddles.services.offensive_terms import update_all_offensive_flags
from riddles.services.search import build_search_index
from riddlesmith.accounts.models import User
from riddlesmith.db.locks import lock_collection
from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.registry import register_job
from riddlesmith.progress import ProgressCallback


def _get_import(import_id: int) -> Import:
    """Return the import with an id, or raise ApplicationError if it was discarded."""
    if not (batch := Import.objects.filter(pk=import_id).first()):
        raise ApplicationError(_("Upload %(id)s was discarded.") % {"id": import_id})
    return batch


@register_job("preview", gettext_noop("Preview an import"))
def run_preview_job(progress: ProgressCallback, batch: int) -> str:
    """Parse an upload's files, store their preview, and return the import's URL."""
    progress(_("Reading"), 0, 0)
    preview_upload(upload := _get_import(batch))
    return upload.get_absolute_url()


@register_job("import", gettext_noop("Import"))
def run_import_job(progress: ProgressCallback, batch: int) -> str:
    """Import the riddles of an upload's files, and return the import's URL."""
    progress(_("Reading"), 0, 0)
    import_upload(upload := _get_import(batch), progress)
    return upload.get_absolute_url()


@register_job("undo_import", gettext_noop("Undo an import"))
def run_undo_job(progress: ProgressCallback, batch: int, by: int) -> str:
    """Undo an import on behalf of a user, and return the import's URL."""
    undo_import(stored_import := _get_import(batch), User.objects.get(pk=by), progress)
    return stored_import.get_absolute_url()


@register_job("update_offensive_flags", gettext_noop("Scan for offensive terms"))
def run_offensive_flags_job(progress: ProgressCallback) -> str:
    """Rescan all riddles for offensive terms, and return the URL of the term list."""
    update_all_offensive_flags(progress)
    return reverse("riddles:term-list")


@register_job("index", gettext_noop("Index for searching"))
def run_index_job(progress: ProgressCallback, collection: int) -> str:
    """Rebuild a collection's search index, and return the URL of its riddle list."""
    with lock_collection(collection, progress):
        if not (stored_collection := Collection.objects.filter(pk=collection).first()):
            raise ApplicationError(_("Collection %(id)s was deleted.") % {"id": collection})
        build_search_index(stored_collection, progress)
    return reverse("riddles:riddle-list", query={"collection": collection})


@register_job(DELETION_JOB, gettext_noop("Delete a collection"))
def run_deletion_job(progress: ProgressCallback, collection: int) -> str:
    """Delete a collection if it still exists, and return the URL of the collection list."""
    if stored_collection := Collection.objects.filter(pk=collection).first():
        delete_collection(stored_collection, progress)
    return reverse("riddles:collection-list")


@register_job("draft", gettext_noop("Draft a release"))
def run_draft_job(progress: ProgressCallback, release: int, freeze: bool = False) -> str:
    """Build or update a draft release, make it immutable if `freeze` is set, and return its URL."""
    if not (draft := Release.objects.filter(pk=release).first()):
        raise ApplicationError(_("The draft was discarded."))
    return build_release(draft, progress, freeze=freeze).get_absolute_url()


@register_job("freeze", gettext_noop("Freeze a release"))
def run_freeze_job(progress: ProgressCallback, release: int) -> str:
    """Update a draft release, make it immutable, and return its URL."""
    return run_draft_job(progress, release, freeze=True)
