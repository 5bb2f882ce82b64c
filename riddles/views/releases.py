"""Pages that list, build, inspect, compare and download releases."""

from collections import defaultdict
from collections.abc import Mapping
from pkgutil import resolve_name

from django.contrib import messages
from django.core.paginator import Page
from django.db.models import F
from django.http import FileResponse, Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from riddles.current_collection import get_current_collection, set_current_collection
from riddles.forms import ReleaseForm, RiddleFilterForm
from riddles.models import Collection, ExclusionReason, Item, Release, RiddleType, Split
from riddles.releases import notices, services
from riddles.releases.diff import get_comparison_page
from riddles.releases.export import build_release_archive, export_release_files
from riddles.releases.licences import HUB_LICENCES
from riddles.services.search import search_riddles
from riddlesmith.accounts.permissions import AuthenticatedRequest, require_lead, require_reviewer
from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.services import enqueue_job_once
from riddlesmith.runtime.process_pool import run_in_subprocess
from riddlesmith.web.pagination import (
    PAGE_SIZE,
    get_int_parameter,
    paginate_rows,
    paginate_with_count_limit,
)

_ITEM_PAGE_SIZE = 20
_MAX_LISTED_RECORDS = 50  # exclusions for each reason, and shortfalls
_FIELD_LABELS = {
    "type": gettext_lazy("Type"),
    "split": gettext_lazy("Split"),
    "question": gettext_lazy("Question"),
    "hint": gettext_lazy("Hint"),
    "answer": gettext_lazy("Answer"),
    "accepted": gettext_lazy("Also accepted"),
    "choices": gettext_lazy("Choices"),
    "origins": gettext_lazy("Origin"),
    "machine_made": gettext_lazy("Model-generated text"),
    "explanation": gettext_lazy("Explanation"),
}


def _get_release(request: AuthenticatedRequest, pk: int) -> Release:
    """Return a release or raise Http404, and make its collection the current one."""
    release = get_object_or_404(Release.query_listed(), pk=pk)
    set_current_collection(request, release.collection)
    return release


@require_reviewer
def list_releases(request: AuthenticatedRequest, form: ReleaseForm | None = None) -> HttpResponse:
    """Show the current collection's benchmark releases, and a form to create one."""
    collection = get_current_collection(request)
    releases = Release.query_listed().filter(collection=collection)
    form = form or ReleaseForm(initial={"name": services.suggest_release_name(collection)})
    context = {"releases": releases.defer("left_out").order_by("-id"), "form": form}
    return render(request, "riddles/release_list.html", context)


@require_lead
@require_POST
def create_draft(request: AuthenticatedRequest) -> HttpResponse:
    """Create a release from the posted form and enqueue its build, or show the form's errors."""
    collection = get_object_or_404(Collection, pk=get_int_parameter(request.POST, "collection"))
    set_current_collection(request, collection)
    form = ReleaseForm(request.POST)
    if form.is_valid():
        try:
            return redirect(services.start_draft(collection, request.user, **form.cleaned_data))
        except ApplicationError as error:
            form.add_error(None, str(error))
    return list_releases(request, form)


def _paginate_items(request: AuthenticatedRequest, release: Release) -> Page[Item]:
    """Return a page of a release's items, filtered by the request's query parameters."""
    form = RiddleFilterForm(request.GET)
    parameters = form.cleaned_data if form.is_valid() else {}
    filters = {name: value for name in ("type", "split") if (value := parameters.get(name))}
    query, only_swapped = parameters.get("q", ""), "swapped" in request.GET
    items = search_riddles(release.items.filter(**filters), release.collection, query, "riddle__")
    items = (items.exclude(swapped=[]) if only_swapped else items).order_by("id")
    if query or only_swapped:
        return paginate_with_count_limit(request, items, _ITEM_PAGE_SIZE)
    row_count = sum(
        count
        for riddle_type, counts in release.counts.items()
        for split, count in counts.items()
        if filters.items() <= {("type", riddle_type), ("split", split)}
    )
    return paginate_rows(request, items, _ITEM_PAGE_SIZE, row_count)


def _group_exclusions(release: Release) -> dict[str, list[dict[str, str]]]:
    """Group the records of the riddles that a release excludes by their reason."""
    groups = defaultdict(list)
    for record in release.left_out:
        groups[record["reason"]].append(record)
    return groups


def _list_comparisons(release: Release) -> list[tuple[str, int, int]]:
    """List up to ten recent releases to compare a release with, as (name, older id, newer id)."""
    releases = Release.query_listed().filter(collection=release.collection_id)
    releases = releases.order_by(F("frozen_at").asc(nulls_last=True), "id")
    comparisons, is_newer = [], False
    for pk, name in releases.values_list("id", "name"):
        if pk == release.pk:
            is_newer = True
        else:
            comparisons.append((name, release.pk, pk) if is_newer else (name, pk, release.pk))
    return comparisons[:-11:-1]


@require_reviewer
def show_release(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show a release's item counts, warnings, omitted riddles and a page of its items."""
    release = _get_release(request, pk)
    exclusions = _group_exclusions(release)
    excluded = exclusions.get(request.GET.get("excluded", ""))
    context = {
        "release": release,
        "comparisons": _list_comparisons(release),
        "is_stale": services.is_draft_stale(release),
        "job": services.find_build_job(release),
        "licences": HUB_LICENCES,
        "count_rows": [
            (label, [release.counts[riddle_type].get(split, 0) for split in Split.values])
            for riddle_type, label in RiddleType.choices
            if riddle_type in release.counts
        ],
        "shortfalls": [
            row | {"split": Split(row["split"]).label, "type": RiddleType(row["type"]).label}
            for row in sorted(release.shortfalls, key=lambda r: -r["options"])[:_MAX_LISTED_RECORDS]
        ],
        "exclusions": [
            {
                "reason": reason,
                "description": notices.describe_exclusion(ExclusionReason(reason), len(records)),
                "records": records[:_MAX_LISTED_RECORDS],
                "has_more": len(records) > _MAX_LISTED_RECORDS,
            }
            for reason, records in exclusions.items()
        ],
        "listed_reason": excluded and ExclusionReason(excluded[0]["reason"]),
        "selection_messages": notices.describe_selection(release),
        "warnings": notices.list_warnings(release),
        "suggestions": notices.list_choice_suggestions(release.selection),
        "page": paginate_rows(request, excluded) if excluded else _paginate_items(request, release),
        "types": RiddleType.choices,
        "splits": Split.choices,
    }
    return render(request, "riddles/release_detail.html", context)


@require_lead
@require_POST
def enqueue_build(request: AuthenticatedRequest, pk: int, kind: str) -> HttpResponse:
    """Enqueue a job that updates or freezes a draft release, and redirect to the job."""
    (release := _get_release(request, pk)).require_not_frozen()
    return redirect(enqueue_job_once(kind, release.name, request.user, release=pk))


@require_lead
@require_POST
def discard_draft(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Delete a draft release, and redirect to the release list."""
    services.discard_release(_get_release(request, pk))
    messages.success(request, _("The draft was discarded."))
    return redirect("riddles:release-list")


@require_reviewer
@require_POST
def swap_option(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Reject the distractor in the POST field `option` for an item of a draft release.

    Replace it immediately if possible, and redirect to the release's page.
    """
    item = get_object_or_404(Item, pk=pk, release__derived_from=None)
    set_current_collection(request, item.release.collection)
    option = request.POST.get("option", "")
    if services.reject_item_option(item, option, request.user):
        message = _("“%(option)s” was swapped out, and will not be sampled for that riddle again.")
    elif item.pool == Item.AS_GIVEN:
        message = _(
            "“%(option)s” was rejected. Imported choices are never replaced, so updating or "
            "freezing the draft leaves this riddle out."
        )
    else:
        message = _(
            "“%(option)s” was rejected. Updating or freezing the draft replaces it, or leaves "
            "this riddle out if it then has too few distractors."
        )
    messages.success(request, message % {"option": option})
    return redirect(f"{item.release.get_absolute_url()}?{request.GET.urlencode()}")


@require_lead
@require_POST
def update_licence(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Save a release's licence, and whether its exports name annotators and source URLs."""
    release, licence = _get_release(request, pk), request.POST.get("licence", "")
    # An unchanged licence is not validated, because earlier versions stored any text.
    new_licence = None if licence == release.licence else licence
    services.save_export_settings(release, new_licence, "credit" in request.POST)
    messages.success(request, _("Saved."))
    return redirect(release)


@require_reviewer
def show_comparison(request: AuthenticatedRequest, old: int, new: int) -> HttpResponse:
    """Render a page of the items that were changed, added or removed between two releases."""
    releases = {"old": _get_release(request, old), "new": _get_release(request, new)}
    labels = {"changed": _("Changed"), "added": _("Added"), "dropped": _("Removed")}
    category = value if (value := request.GET.get("show", "")) in labels else "changed"
    start = max(get_int_parameter(request.GET, "page") - 1, 0) * PAGE_SIZE
    rows = slice(start, start + PAGE_SIZE)
    counts, entries = run_in_subprocess(get_comparison_page, *releases.values(), category, rows)
    for entry in entries:
        entry["fields"] = [
            (_FIELD_LABELS[name], *(" · ".join(v) if isinstance(v, list) else v for v in values))
            for name, values in entry.get("fields", {}).items()
        ]
    context = {
        "category": category,
        "tabs": [(name, label, counts[name]) for name, label in labels.items()],
        "entries": entries,
        "page": paginate_rows(request, range(counts[category])),
    }
    return render(request, "riddles/release_comparison.html", releases | context)


@require_reviewer
def download_release(
    request: AuthenticatedRequest, pk: int, form: str = "", exporters: Mapping[str, str] = {}
) -> FileResponse:
    """Respond with a zip archive of a release in the export format `form`, by default JSONL.

    `exporters` maps formats to import paths.
    """
    release = get_object_or_404(Release.query_listed(), pk=pk)
    exporter, suffix = export_release_files, ""
    if form:
        if form not in exporters:
            raise Http404
        exporter, suffix = resolve_name(exporters[form]), f"-{form}"
    archive = run_in_subprocess(build_release_archive, release, exporter)
    return FileResponse(archive, as_attachment=True, filename=f"{release}{suffix}.zip")
