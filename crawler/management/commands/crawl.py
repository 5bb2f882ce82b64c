from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from crawler import sites
from crawler.models import Crawl, Page
from crawler.services import enqueue_crawl, enqueue_crawl_import
from riddles.imports.preview import build_preview
from riddles.imports.readers.dispatch import read_tables
from riddles.imports.report import ImportReport, format_report_summary
from riddles.imports.sources import SourceFile
from riddles.models import Collection
from riddles.text.riddle_types import RIDDLE_TYPES
from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.runner import run_job_inline
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


class Command(ApplicationCommand):
    help = "Crawl a riddle site and import its riddles. Run it again to resume a stopped crawl."

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the arguments for the site to crawl, the limits and the import settings."""
        site_help = f"{', '.join(sites.SITES)}, or any URL"
        parser.add_argument("site", metavar="SITE_OR_URL", help=site_help)
        parser.add_argument("--base-url", default="", metavar="URL", help="where the named site is")
        parser.add_argument("--max-pages", type=int, default=sites.DEFAULT_PAGES, metavar="N")
        parser.add_argument("--max-depth", type=int, default=sites.DEFAULT_DEPTH, metavar="N")
        parser.add_argument("--collection", default=Collection.DEFAULT_NAME, metavar="NAME")
        parser.add_argument("--type", choices=RIDDLE_TYPES, default="")
        modes = parser.add_mutually_exclusive_group()
        modes.add_argument("--preview", action="store_true", help="preview one URL or saved page")
        modes.add_argument("--again", action="store_true", help="re-import the stored pages")
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, site: str, collection: str, **options: Any) -> None:
        """Crawl a site and import its riddles, preview one page, or re-import stored pages."""
        if options["preview"] and Path(site[:250]).is_file():
            table = read_tables(SourceFile.from_path(Path(site)))[0]
            self.print_preview(build_preview(table, options["type"]), options["json"])
            return
        if options["again"]:
            crawl = _get_latest_crawl(site, options["base_url"], collection)
            job: Job | None = enqueue_crawl_import(crawl, None)
        else:
            names = ("base_url", "max_pages", "max_depth", "type", "preview")
            crawl = enqueue_crawl(site, collection, None, **{name: options[name] for name in names})
            job = crawl.job
        assert job is not None
        with show_progress_bars() as progress:
            run_job_inline(job, progress)
        if job.state != Job.State.DONE:
            raise ApplicationError(job.error or "The crawl was cancelled.")
        crawl.refresh_from_db()
        if crawl.preview:
            self.print_preview(crawl.preview, options["json"])
        else:
            self.print_summary(crawl, options["json"])

    def print_preview(self, preview: dict[str, Any], as_json: bool) -> None:
        """Print the sample riddles and rejected rows of a previewed page, as text or JSON."""
        if as_json:
            self.write_json(preview)
            return
        for riddle in preview["riddles"]:
            self.stdout.write("{question}\t{hint}\t{answer}\t{type}".format(**riddle))
        for problem in preview["problems"]:
            self.stdout.write("Row {row}: {reason}".format(**problem))
        links = f" Links to follow: {preview['links']:,}." if "links" in preview else ""
        riddle_count = preview["read"] - preview["rejected"]
        self.stdout.write(preview["problem"] or f"Riddles: {riddle_count:,}.{links}")

    def print_summary(self, crawl: Crawl, as_json: bool) -> None:
        """Print a finished crawl's page counts, failures and import report, as text or JSON."""
        assert crawl.batch is not None
        report, pending_count = ImportReport.from_import(crawl.batch), crawl.pending_pages.count()
        failures = list(crawl.failed_pages.values("url", "problem"))
        if as_json:
            pages = {"pages": crawl.fetched, "waiting": pending_count, "failed": failures}
            self.write_json(vars(report) | pages)
            return
        for failure in failures[:20]:
            self.stdout.write("{url}: {problem}".format(**failure))
        self.stdout.write(f"Fetched {crawl.fetched:,} pages; {len(failures):,} failed.")
        if pending_count and crawl.is_at_page_limit:
            self.stdout.write(f"{pending_count:,} more were left: --max-pages was reached.")
        elif pending_count:
            self.stdout.write(f"{pending_count:,} more were left: the last ones held nothing new.")
        if crawl.is_at_depth_limit:
            self.stdout.write("The farthest pages still held riddles. Raise --max-depth for more.")
        self.stdout.write(format_report_summary(report))


def _get_latest_crawl(site: str, base_url: str, collection: str) -> Crawl:
    """Return a collection's latest crawl of a site that has stored pages, or raise an error."""
    url = sites.resolve_start_url(site, base_url)[1]
    crawls = Crawl.filter_by_collection(collection).filter(start_url=url, is_preview=False)
    if not (crawl := crawls.filter(pages__state=Page.State.KEPT).last()):
        raise ApplicationError(f"No pages of {url} are stored in collection {collection}.")
    return crawl
