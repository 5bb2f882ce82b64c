"""The persistent queue of a crawl's pages."""

import zlib
from collections.abc import Callable, Iterable

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext as _
from w3lib.url import canonicalize_url

from crawler.links import RANK_NEXT_PAGE, RANK_RIDDLE, RankedLink
from crawler.models import Crawl, Page
from crawler.sites import is_same_host
from riddles.extraction.extractor import Extraction
from riddles.text.normalization import compute_digest
from riddles.validators import INVALID_CHARACTER_PATTERN, MAX_QUESTION_LENGTH
from riddlesmith.db.bulk import BATCH_SIZE

# Limits on consecutive pages. An empty page has no new riddle and no new link to one.
MAX_EMPTY_PAGES_PER_PATH, MAX_EMPTY_PAGES, MAX_FAILED_PAGES = 3, 500, 10
LinkExtractor = Callable[[Page, Extraction, str], Iterable[RankedLink]]


def _hash_url(url: str) -> str:
    """Hash a canonicalized URL without its scheme, to detect pages that are already queued."""
    return compute_digest(canonicalize_url(url).partition("://")[2])


class Frontier:
    """The scheduler that picks a crawl's next page and saves each result, so a crawl can resume."""

    def __init__(self, crawl: Crawl, extract_links: LinkExtractor) -> None:
        self.crawl, self.extract_links = crawl, extract_links
        if not crawl.pages.exists():
            crawl.pages.create(url=crawl.start_url, name=_hash_url(crawl.start_url))
        self.url_hashes = set(crawl.pages.values_list("name", flat=True))
        self.riddle_hashes: set[str] = set()
        self.empty_count = self.failure_count = 0

    def get_next_page(self) -> Page | None:
        """Return the next page to fetch, or None if the crawl is finished.

        A page with a single riddle that an earlier crawl fetched is copied, not returned.
        """
        crawl = self.crawl
        while self.empty_count < MAX_EMPTY_PAGES and not crawl.stopped:
            if not (page := crawl.pending_pages.first()):
                return None
            crawls = Crawl.filter_by_collection(crawl.collection_name)
            copies = Page.objects.filter(name=page.name, crawl__in=crawls)
            is_riddle_page = page.depth > 0 and page.rank == RANK_RIDDLE
            if not (is_riddle_page and (cached := copies.filter(riddles=1).last())):
                return page if crawl.fetched < crawl.max_pages else None
            page.url, page.packed, page.fetched_at = cached.url, cached.packed, cached.fetched_at
            self._save_page(page, page.extract_riddles(), fetch_count=0)
        return None

    def parse_response(self, page: Page, url: str, body: bytes) -> Extraction:
        """Set the response's final URL and body on the unsaved page, and extract its riddles."""
        page.url, page.packed, page.fetched_at = url, zlib.compress(body), timezone.now()
        return page.extract_riddles()

    def record_success(self, page: Page, extraction: Extraction) -> None:
        """Save a fetched page and enqueue its links, unless it redirected to another host."""
        self.failure_count = 0
        if self.crawl.section and not is_same_host(page.url, self.crawl.section):
            self.record_failure(page, _("It leads to another site."))
        else:
            self._save_page(page, extraction, fetch_count=1)

    @transaction.atomic
    def _save_page(self, page: Page, extraction: Extraction, fetch_count: int) -> None:
        """Save a crawled page, update the crawl's page and riddle counts, and enqueue its links.

        Links are not followed after more than `MAX_EMPTY_PAGES_PER_PATH` successive linked pages
        without a new riddle.
        """
        section = self.crawl.section = self.crawl.section or page.url
        links = self._select_new_links(self.extract_links(page, extraction, section))
        rows = (entry.cells for entry in extraction.entries)
        hashes = {compute_digest(row.get("question"), row.get("answer")) for row in rows}
        riddle_links = (link for link in links.values() if link.rank == RANK_RIDDLE)
        hashes |= {compute_digest(link.question or link.url) for link in riddle_links}
        is_empty = hashes <= self.riddle_hashes
        self.riddle_hashes |= hashes
        self.empty_count = self.empty_count + 1 if is_empty else 0
        page.state, page.riddles = Page.State.KEPT, len(extraction.entries)
        page.save()
        if (path_empty_count := page.barren + 1 if is_empty else 0) <= MAX_EMPTY_PAGES_PER_PATH:
            self._enqueue_links(page, links, path_empty_count)
        self._increment_counters(fetch_count, page.riddles)

    def _select_new_links(self, links: Iterable[RankedLink]) -> dict[str, RankedLink]:
        """Return the unqueued links by URL hash, keeping the highest-priority duplicate."""
        by_hash = {_hash_url(link.url): link for link in sorted(links, key=lambda link: -link.rank)}
        return {key: link for key, link in by_hash.items() if key not in self.url_hashes}

    def _enqueue_links(self, parent: Page, links: dict[str, RankedLink], empty_count: int) -> None:
        """Insert a pending page for each link, within the crawl's depth and queue size limits."""
        crawl, pages = self.crawl, []
        for url_hash, link in links.items():
            depth = parent.depth + (link.rank != RANK_NEXT_PAGE)  # Pagination adds no depth.
            if depth <= crawl.max_depth and len(self.url_hashes) < 10 * crawl.max_pages + 1000:
                page = Page(crawl=crawl, url=link.url, name=url_hash, rank=link.rank, depth=depth)
                page.asked = INVALID_CHARACTER_PATTERN.sub("", link.question[:MAX_QUESTION_LENGTH])
                page.barren = empty_count
                pages.append(page)
                self.url_hashes.add(url_hash)
        Page.objects.bulk_create(pages, BATCH_SIZE, ignore_conflicts=True)

    def _increment_counters(self, fetch_count: int, riddle_count: int) -> None:
        """Add to the crawl's stored counts of fetched pages and found riddles."""
        self.crawl.fetched += fetch_count
        counters = {"fetched": F("fetched") + fetch_count, "found": F("found") + riddle_count}
        Crawl.objects.filter(pk=self.crawl.pk).update(section=self.crawl.section, **counters)

    @transaction.atomic
    def record_failure(self, page: Page, error: str, is_site_failure: bool = False) -> None:
        """Mark a page as failed; stop the crawl after too many consecutive site-wide errors."""
        page.state, page.packed = Page.State.FAILED, b""
        page.problem = INVALID_CHARACTER_PATTERN.sub("", error)
        page.save()
        self._increment_counters(1, 0)
        self.empty_count += 1
        self.failure_count += is_site_failure
        if self.failure_count >= MAX_FAILED_PAGES:
            message = _("%(count)d pages in a row failed. The last: %(problem)s")
            self.stop_crawl(message % {"count": self.failure_count, "problem": error})

    def stop_crawl(self, reason: str) -> None:
        """Store the reason for aborting the crawl, after which no further page is fetched."""
        self.crawl.stopped = reason
        self.crawl.save(update_fields=["stopped"])
