"""Creation and execution of crawls, and import of their stored pages."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress
from itertools import batched
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _

from crawler import sites
from crawler.models import Crawl, Page
from riddles.imports.preview import PREVIEW_ROW_COUNT, build_preview
from riddles.imports.readers.dispatch import fill_from_extraction
from riddles.imports.services import import_tables
from riddles.imports.sources import Table
from riddles.models import Collection, Import
from riddles.validators import validate_name
from riddlesmith.accounts.models import User
from riddlesmith.db.locks import acquire_lock
from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.registry import CRAWL_QUEUE, DEFAULT_QUEUE
from riddlesmith.jobs.services import enqueue_job, retry_job
from riddlesmith.progress import ProgressCallback
from riddlesmith.runtime.supervisor import spawn_module

_POLL_SECONDS = 0.3
_PAGE_BATCH_SIZE = 50


def enqueue_crawl(
    site_or_url: str,
    collection: str,
    user: User | None,
    *,
    base_url: str = "",
    max_pages: int = sites.DEFAULT_PAGES,
    max_depth: int = sites.DEFAULT_DEPTH,
    type: str = "",
    preview: bool = False,
) -> Crawl:
    """Create a crawl and its job, or resume the same crawl if it was interrupted or hit its limit.

    Args:
        site_or_url: A key of `sites.SITES`, or the start URL.
        collection: Name of the collection to import into; the import creates it if necessary.
        user: The requester, or None for a command, which must run `crawl.job` itself.
        base_url: URL of a mirror or a section of a named site.
        max_pages: Maximum number of pages to fetch.
        max_depth: Maximum number of links from the start page, excluding pagination.
        type: Riddle type to assign, or "" to infer it.
        preview: Fetch one page and import nothing.
    """
    spider, url = sites.resolve_start_url(site_or_url, base_url)
    if not (0 < max_pages <= sites.MAX_PAGES and 0 <= max_depth <= sites.MAX_DEPTH):
        message = _("A crawl takes 1 to %(pages)d pages, to a depth of at most %(depth)d.")
        message %= {"pages": sites.MAX_PAGES, "depth": sites.MAX_DEPTH}
        raise ApplicationError(f"{message} ({max_pages=}, {max_depth=})")
    key = {"spider": spider, "start_url": url, "is_preview": preview, "by_command": user is None}
    options = {"max_pages": 1 if preview else max_pages, "max_depth": max_depth, "type": type}
    name = validate_name(collection)
    message = _("Another operation is using this collection. Try again when it has finished.")
    with acquire_lock(f"crawl {name}", message):  # A new collection has no row to lock.
        return _create_or_resume_crawl(name, user, key, options)


@transaction.atomic
def _create_or_resume_crawl(
    collection_name: str, user: User | None, key: dict[str, Any], options: dict[str, Any]
) -> Crawl:
    """Resume the collection's crawl whose fields match `key`, or create one; set its `options`."""
    preview, url = key["is_preview"], key["start_url"]
    if target := Collection.objects.filter(name=collection_name).first():
        target.acquire_lock()
    crawl = None if preview else Crawl.filter_by_collection(collection_name).filter(**key).last()
    if crawl and crawl.job and (not crawl.job.is_finished or (crawl.job.can_retry and crawl.found)):
        Crawl.objects.filter(pk=crawl.pk).update(**options)
        if crawl.job.can_retry:
            retry_job(crawl.job)
        return crawl
    if crawl and crawl.is_at_page_limit and crawl.pending_pages.exists():
        options["max_pages"] += crawl.fetched
        Crawl.objects.filter(pk=crawl.pk).update(**options)
    else:
        owner = {"collection": target, "new_collection_name": "" if target else collection_name}
        crawl = Crawl.objects.create(**owner, **key, **options)
    queue = DEFAULT_QUEUE if preview else CRAWL_QUEUE  # A preview must not wait for a long crawl.
    crawl.job = enqueue_job("crawl", url, user, queue=queue, publish=bool(user), crawl=crawl.pk)
    crawl.save(update_fields=["job"])
    return crawl


def enqueue_crawl_import(crawl: Crawl, user: User | None) -> Job:
    """Enqueue a job that imports the riddles of a crawl's stored pages without refetching."""
    return enqueue_job("import_crawl", crawl.start_url, user, publish=bool(user), crawl=crawl.pk)


def execute_crawl(crawl: Crawl, progress: ProgressCallback) -> None:
    """Fetch the crawl's pending and failed pages, then import them or save their preview."""
    _fetch_pages(crawl, progress)
    if crawl.stopped:
        message = _("%(reason)s Try again later: the crawl will go on from here.")
        raise ApplicationError(message % {"reason": crawl.stopped})
    if not crawl.is_preview:
        import_pages(crawl, progress)
    elif table := next(_iter_tables(crawl, progress), None):
        urls = list(crawl.pending_pages.values_list("url", flat=True))
        link_summary = {"links": len(urls), "first_links": urls[:PREVIEW_ROW_COUNT]}
        crawl.preview = build_preview(table, crawl.type) | link_summary
        crawl.save(update_fields=["preview"])
    else:
        raise ApplicationError(_explain_empty_crawl(crawl))


def _fetch_pages(crawl: Crawl, progress: ProgressCallback) -> None:
    """Requeue failed pages, then run the spider in a subprocess and report its progress."""
    with transaction.atomic():
        crawl.failed_pages.update(state=Page.State.WAITING, problem="")
        fetched_count = min(crawl.stored_pages.count(), crawl.fetched)
        Crawl.objects.filter(pk=crawl.pk).update(stopped="", fetched=fetched_count)
    process = spawn_module("crawler.runner", str(crawl.pk))
    try:
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
            crawl.refresh_from_db()
            total = min(crawl.fetched + crawl.pending_pages.count(), crawl.max_pages)
            progress(_("Fetching pages"), crawl.fetched, total)
    finally:
        process.kill()
        process.wait()
    if status := process.returncode:
        crawl.stopped = _("The spider ended with status %(status)d.") % {"status": status}


def _iter_tables(crawl: Crawl, progress: ProgressCallback) -> Iterator[Table]:
    """Yield a table of extracted riddle rows for each stored page of a crawl."""
    page_ids = list(crawl.stored_pages.values_list("id", flat=True))
    for index, batch in enumerate(batched(page_ids, _PAGE_BATCH_SIZE)):
        progress(_("Reading pages"), _PAGE_BATCH_SIZE * index, len(page_ids))
        for page in crawl.stored_pages.filter(pk__in=batch):
            table = fill_from_extraction(Table(page.url, []), page.extract_riddles())
            table.type = sites.get_url_riddle_type(crawl.spider, page.url) or table.type
            fetched_at = f"{page.fetched_at:%Y-%m-%dT%H:%M:%SZ}"
            for row in table.rows:
                row.cells.update(source=page.url, fetched_at=fetched_at)
            yield table


def import_pages(crawl: Crawl, progress: ProgressCallback) -> None:
    """Extract and import the riddles of the crawl's stored pages, without fetching anything."""
    tables = [table for table in _iter_tables(crawl, progress) if table.rows]
    if all(row.error for table in tables for row in table.rows):
        raise ApplicationError(_explain_empty_crawl(crawl))
    name, user = crawl.collection_name, crawl.job.created_by if crawl.job else None
    batch = Import.objects.create(
        collection=crawl.collection,
        title=crawl.start_url,
        created_by=user,
        asked={"collection": name},
    )
    import_tables(tables, name, riddle_type=crawl.type, batch=batch, progress=progress)
    with transaction.atomic():
        Crawl.objects.filter(pk=crawl.pk).update(batch=batch)
        Crawl.filter_by_collection(name).filter(collection=None).update(collection=batch.collection)


def _explain_empty_crawl(crawl: Crawl) -> str:
    """Return an error message that explains why a crawl found no riddles."""
    failed_page = crawl.failed_pages.first()
    error = f"{failed_page.url}: {failed_page.problem}" if failed_page else ""
    if not (page_count := crawl.stored_pages.count()):
        return error or _("No page has been fetched yet.")
    if crawl.is_at_page_limit and crawl.pending_pages.exists():
        hint = _("The limit on pages was reached first.")
    else:
        hint = _(
            "Their answers may be loaded by a script, or written in a way that we do not know."
        )
    summary = _("No riddle was found. Pages read: %(count)d.") % {"count": page_count}
    return f"{summary} {hint} {error}".rstrip()
