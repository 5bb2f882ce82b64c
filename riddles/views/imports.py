"""The upload form, the preview and the report of an import."""

from itertools import zip_longest
from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from riddles import current_collection
from riddles.extraction.columns import COLUMN_NAMES, parse_column_name
from riddles.forms import UploadForm
from riddles.imports import uploads
from riddles.imports.report import count_entries, format_rejected_rows, list_entries
from riddles.models import Collection, Import
from riddles.selectors.riddles import FIELD_LABELS
from riddlesmith.accounts.permissions import AuthenticatedRequest, require_lead, require_reviewer
from riddlesmith.jobs.services import enqueue_job_once
from riddlesmith.web.pagination import paginate_rows

_COLUMN_LABELS = {name: FIELD_LABELS.get(name, name) for name in COLUMN_NAMES}
_COLUMN_LABELS["label"] = _("Label of the correct choice")
_COMPLETED_IMPORTS = Import.objects.filter(report__isnull=False)
_VIEWABLE_IMPORTS = Import.objects.exclude(report__isnull=True, preview__isnull=True)


def _get_import(request: AuthenticatedRequest, imports: QuerySet[Import], pk: int) -> Import:
    """Return an import or raise Http404, and make its collection the current one."""
    batch = get_object_or_404(imports, pk=pk)
    if batch.collection:
        current_collection.set_current_collection(request, batch.collection)
    return batch


@require_lead
def upload_files(request: AuthenticatedRequest) -> HttpResponse:
    """Show the upload form and recent imports; on POST, store the files and enqueue a preview."""
    initial = {"collection": current_collection.get_default_import_collection(request)}
    form = UploadForm(request.POST or None, request.FILES or None, initial=initial)
    if form.is_valid():
        data = form.cleaned_data
        sources, name = data["sources"], data["collection"]
        batch = uploads.create_upload(sources, name, request.user, data["type"], data["split"])
        return redirect(uploads.enqueue_upload_job(batch, request.user, "preview"))
    collection = current_collection.get_current_collection(request)
    imports = _VIEWABLE_IMPORTS.filter(Q(collection=collection) | Q(collection=None))
    rows = imports.values("id", "title", "created_at", "undone", "report__read", "report__added")
    context = {"form": form, "imports": rows.order_by("-id")[:20]}
    return render(request, "riddles/upload.html", context)


@require_lead
@require_POST
def import_starter_set(request: AuthenticatedRequest) -> HttpResponse:
    """Enqueue an import of the bundled sample riddles, and redirect to the job."""
    name = Collection.STARTER_NAME
    batch = uploads.create_upload([uploads.load_starter_set()], name, request.user)
    return redirect(uploads.enqueue_upload_job(batch, request.user, "import"))


@require_reviewer
def show_import(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Render the import's report, or its preview if it is not stored yet."""
    batch = _get_import(request, _VIEWABLE_IMPORTS, pk)
    context: dict[str, Any] = {"batch": batch}
    if batch.report is None:
        tables = [
            table | {"mapping": [*zip_longest(table["columns"], table["headings"], fillvalue="")]}
            for table in batch.preview or ()
        ]
        is_valid = not any(table["problem"] for table in tables)
        context |= {"tables": tables, "column_labels": _COLUMN_LABELS, "is_valid": is_valid}
        return render(request, "riddles/preview.html", context)
    page = paginate_rows(request, range(count_entries(batch)), 50)
    entries = list_entries(batch, page.start_index() - 1, page.end_index())
    page.object_list = [{"outcome": "rejected"} | entry for entry in entries]
    return render(request, "riddles/import.html", context | {"report": batch.report, "page": page})


def _parse_layouts(tables: list[dict[str, Any]], data: QueryDict) -> dict[str, Any]:
    """Return the user's changes to how each uploaded table is read, by table name.

    They cover column meanings, the header row, and whether answer indices start at 0 or 1.
    Unchanged tables are omitted, so their layouts are still inferred.
    """
    layouts = {}
    for index, table in enumerate(tables):
        columns = list(map(parse_column_name, data.getlist(f"columns-{index}"))) or table["columns"]
        had_header = bool(table["headings"])
        header = data.get(f"header-{index}", str(had_header)) == "True"
        first_label = {"0": 0, "1": 1}.get(data.get(f"first-{index}", ""))
        if (columns, header, first_label) != (table["columns"], had_header, table["first_label"]):
            layout = {"columns": columns, "header": header, "first_label": first_label}
            layouts[table["name"]] = layout
    return layouts


@require_lead
@require_POST
def confirm_import(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Import, discard or preview again an upload, as the POST field `action` specifies."""
    batch, action = _get_import(request, Import.objects.all(), pk), request.POST.get("action")
    if batch.preview is None:
        return redirect(batch)
    if action == "discard":
        uploads.discard_upload(batch)
        return redirect("riddles:import-upload")
    kind = "import" if action == "import" else "preview"
    layouts = _parse_layouts(batch.preview, request.POST)
    return redirect(uploads.enqueue_upload_job(batch, request.user, kind, layouts))


@require_reviewer
def export_rejections(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Respond with a CSV download of the rows that an import rejected."""
    batch = _get_import(request, _COMPLETED_IMPORTS, pk)
    return HttpResponse(
        format_rejected_rows(list_entries(batch, 0, (batch.report or {})["rejected"])),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="refused-{pk}.csv"'},
    )


@require_lead
@require_POST
def start_import_undo(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Enqueue a job that undoes a completed import, and redirect to the job."""
    batch = _get_import(request, _COMPLETED_IMPORTS.defer("report"), pk)
    job = enqueue_job_once("undo_import", batch.title, request.user, batch=pk, by=request.user.pk)
    return redirect(job)
