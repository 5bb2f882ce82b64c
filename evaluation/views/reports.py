"""A release's report, item analysis, error browser and audit."""

from itertools import chain
from typing import Any

from django.conf import settings
from django.http import FileResponse, Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.csp import CSP
from django.views.decorators.csp import csp_override
from django.views.decorators.http import require_POST

from evaluation.forms import ErrorFilterForm
from evaluation.reports.audit import build_audit_table
from evaluation.reports.builder import get_report
from evaluation.reports.error_analysis import ErrorBrowser
from evaluation.reports.item_analysis import build_analysis_tables, build_items_table
from evaluation.reports.probe_descriptions import describe_probe_result
from evaluation.reports.static_export import build_report_archive
from evaluation.reports.tables import build_table_response
from evaluation.selectors.item_analysis import ItemAnalysis
from evaluation.selectors.runs import get_frozen_releases, get_release_jobs
from evaluation.services.audits import get_current_audit, get_or_enqueue_audit_job
from riddles.current_collection import get_current_collection, set_current_collection
from riddles.forms import submit_flag
from riddles.models import Flag, Item, Release
from riddlesmith.accounts.permissions import AuthenticatedRequest, require_reviewer
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.selectors import filter_jobs
from riddlesmith.jobs.services import enqueue_job_once
from riddlesmith.runtime.process_pool import run_in_subprocess
from riddlesmith.web.pagination import paginate_rows


def _get_release(pk: int) -> Release:
    """Return the frozen release with this primary key, or raise `Http404`."""
    return get_object_or_404(get_frozen_releases(), pk=pk)


def _get_audited_release(request: AuthenticatedRequest, pk: int) -> Release:
    """Return a built release or draft (404 if none), and switch the user to its collection."""
    release = get_object_or_404(Release.query_listed().exclude(state=Release.State.NEW), pk=pk)
    set_current_collection(request, release.collection)
    return release


def _render_page(
    request: AuthenticatedRequest, name: str, release: Release, **context: Any
) -> HttpResponse:
    """Render the named report page for a release, and make its collection the current one."""
    set_current_collection(request, release.collection)
    siblings = get_frozen_releases().filter(collection=release.collection_id)
    context |= {"release": release, "siblings": siblings}
    return render(request, f"evaluation/report/{name}.html", context)


@require_reviewer
def show_latest_report(request: AuthenticatedRequest) -> HttpResponse:
    """Redirect to the report of the collection's newest frozen release, or say there is none."""
    if release := get_frozen_releases().filter(collection=get_current_collection(request)).first():
        return redirect("evaluation:report-detail", release.pk)
    return render(request, "evaluation/report/no_release.html")


@require_reviewer
def show_report(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show a frozen release's evaluation results and its number of unfinished jobs."""
    release = _get_release(pk)
    job_count = get_release_jobs(release).filter(state__in=Job.UNFINISHED_STATES).count()
    report = get_report(release, request.user)
    return _render_page(request, "report", release, report=report, unfinished_count=job_count)


@require_reviewer
def show_item_analysis(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show a page of test items: error rates, and how well each separates solvers by accuracy."""
    analysis = ItemAnalysis(_get_release(pk), request.user)
    page = paginate_rows(request, analysis.sort_columns(request.GET.get("by", "")))
    table = build_items_table(analysis, list(page))
    return _render_page(request, "items", analysis.release, page=page, table=table)


@require_reviewer
def list_errors(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show the test items that the selected runs, people or models answered wrongly."""
    analysis = ItemAnalysis(_get_release(pk), request.user)
    if not (entries := [*analysis.model_entries, *analysis.people.entries]):
        return _render_page(request, "errors", analysis.release)
    form = ErrorFilterForm(entries, request.GET)
    runs, run_names = zip(*form.get_selected_runs(), strict=True)
    browser, query = ErrorBrowser(analysis, runs), form.values
    if form.needs_second_run:
        columns = []
    elif query["item"]:
        columns = analysis.arrays.get_columns([query["item"]]).tolist()
    else:
        columns = browser.find_columns(*(query[k] for k in ("wrong", "type", "option", "origin")))
    page = paginate_rows(request, columns, 20)
    context = {"form": form, "page": page, "run_names": run_names, "flag_kinds": Flag.Kind.choices}
    context |= {"cases": browser.load_cases(list(page)), "comparison": browser.compare_runs()}
    return _render_page(request, "errors", analysis.release, **context)


@require_reviewer
@require_POST
def flag_item(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Flag a release item's riddle for review, and redirect to the list of wrong answers."""
    item = get_object_or_404(Item, pk=pk, release__in=get_frozen_releases())
    submit_flag(request, item.riddle_id)
    return redirect(reverse("evaluation:report-errors", args=[item.release_id], query=request.GET))


@require_reviewer
def export_table(request: AuthenticatedRequest, pk: int, name: str, extension: str) -> HttpResponse:
    """Respond with one table of a release's report as a CSV, Markdown or LaTeX download."""
    release = _get_release(pk)
    if name in ("items", "options"):
        tables = build_analysis_tables(ItemAnalysis(release, request.user))
    elif name not in (tables := get_report(release, request.user).tables):
        raise Http404
    return build_table_response(tables[name], release.name, extension)


@require_reviewer
@csp_override(settings.SECURE_CSP | {"style-src": [CSP.UNSAFE_INLINE]})  # for Matplotlib's styles
def show_chart(request: AuthenticatedRequest, pk: int, name: str) -> HttpResponse:
    """Respond with the named chart of a release's report as an SVG image."""
    if not (svg := get_report(_get_release(pk), request.user).render_charts().get(name)):
        raise Http404
    return HttpResponse(svg, content_type="image/svg+xml")


@require_reviewer
def download_report(request: AuthenticatedRequest, pk: int) -> FileResponse:
    """Respond with a frozen release's evaluation report as a ZIP download."""
    release = _get_release(pk)
    archive = run_in_subprocess(build_report_archive, release, request.user.pk)
    return FileResponse(archive, as_attachment=True, filename=f"{release.name}-report.zip")


@require_reviewer
def show_audit(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show a release's answer guessability report, or its job if none is up to date."""
    release = _get_audited_release(request, pk)
    if not (audit := get_current_audit(release)):
        job = get_or_enqueue_audit_job(release)
        return render(request, "evaluation/audit.html", {"release": release, "job": job})

    duplicates, tokenizer = audit.findings["straddling"], audit.findings["tokenizer"]
    pairs, collisions = duplicates["examples"][:5], tokenizer["examples"][:3] if tokenizer else []
    leaks = [describe_probe_result(p, release) for p in audit.findings["probes"] if p["leak"]]
    uids = list(chain(collisions, *pairs, *(leak["examples"] for leak in leaks)))
    riddles = release.collection.riddles.filter(uid__in=uids)
    item_by_uid = {item.uid: item for item in release.items.filter(riddle__in=riddles)}

    def get_items(uids: list[str]) -> list[Item]:
        return [item_by_uid[uid] for uid in uids if uid in item_by_uid]

    leaks.sort(key=lambda leak: (not leak["blind"], -leak["accuracy"]))
    context = {
        "release": release,
        "leaks": [leak | {"examples": get_items(leak["examples"])} for leak in leaks],
        "duplicates": duplicates,
        "duplicate_items": get_items(list(chain(*pairs))),
        "tokenizer": tokenizer,
        "tokenizer_job": None if tokenizer else filter_jobs("check_tokenizer", release=pk).first(),
        "collision_items": get_items(collisions),
        "table": build_audit_table(audit),
    }
    return render(request, "evaluation/audit.html", context)


@require_reviewer
@require_POST
def start_tokenizer_check(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Enqueue a job that finds items whose answer has the same tokens as a distractor."""
    release = _get_audited_release(request, pk)
    enqueue_job_once("check_tokenizer", release.name, request.user, reuse_running=True, release=pk)
    return redirect("evaluation:audit-detail", pk)
