"""A release's report as static files that need no server."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from evaluation.reports.builder import get_report
from evaluation.reports.error_analysis import ErrorBrowser, ErrorCondition
from evaluation.reports.item_analysis import build_analysis_tables
from evaluation.reports.leaderboard import MAX_PAGE_ROWS
from evaluation.reports.tables import TABLE_FORMATS, render_latex_document
from evaluation.selectors.item_analysis import ItemAnalysis
from evaluation.services.audits import get_or_compute_audit
from riddles.models import Release
from riddles.releases.export import build_zip_archive, write_files
from riddlesmith.accounts.models import User
from riddlesmith.files.outputs import check_directory, replace_directory
from riddlesmith.progress import ProgressCallback, ignore_progress

_OUTPUT_KIND = "report"


def _iter_files(
    release: Release, user: User | None, progress: ProgressCallback
) -> Iterator[tuple[str, bytes]]:
    """Yield (relative path, content) for each page, table, chart and stylesheet of a report."""
    get_or_compute_audit(release, progress)
    progress(_("Writing the report"), 0, 0)
    report, analysis = get_report(release, user), ItemAnalysis(release, user)
    analysis_tables = build_analysis_tables(analysis)
    for table in (report.tables | analysis_tables).values():
        for extension, (render_table, _content_type) in TABLE_FORMATS.items():
            yield f"tables/{table.name}.{extension}", render_table(table).encode()
    yield "tables/all.tex", render_latex_document(list(report.tables.values())).encode()
    for name, svg in report.render_charts().items():
        yield f"charts/{name}.svg", svg.encode()
    yield "site.css", Path(str(finders.find("riddlesmith/site.css"))).read_bytes()

    def render_page(page_name: str, **context: Any) -> bytes:
        context |= {"release": release, "offline": True, "page_name": page_name}
        return render_to_string("evaluation/report/offline.html", context).encode()

    entries = [*analysis.models.entries[:MAX_PAGE_ROWS], *analysis.people.entries[:MAX_PAGE_ROWS]]
    yield "index.html", render_page("index", report=report, entries=entries)
    yield "items.html", render_page("items", table=analysis_tables["items"])
    for index, entry in enumerate(entries):
        progress(_("Writing the report"), index, len(entries))
        browser = ErrorBrowser(analysis, [entry.run])
        cases = browser.load_cases(browser.find_columns(ErrorCondition.FIRST))
        cases.sort(key=lambda case: case.item.type)
        page = render_page("errors", cases=cases, run_names=[entry.name])
        yield f"errors-{entry.run.pk}.html", page


def build_report_archive(release: Release, user_id: int) -> io.BytesIO:
    """Return a zip archive of the report as that user may see it."""
    user = User.objects.get(pk=user_id)
    return build_zip_archive(dict(_iter_files(release, user, ignore_progress)))


def check_report_directory(output_directory: Path) -> None:
    """Raise `ApplicationError` if a report would overwrite a file that no report wrote."""
    check_directory(output_directory, _OUTPUT_KIND, ["index.html", "items.html", "site.css"])


def write_report(
    release: Release, output_directory: Path, progress: ProgressCallback = ignore_progress
) -> Path:
    """Write the report's files in place of an earlier report's, and return its index page."""
    check_report_directory(output_directory)
    with replace_directory(output_directory, _OUTPUT_KIND) as temporary_directory:
        write_files(_iter_files(release, None, progress), temporary_directory)
    return output_directory / "index.html"
