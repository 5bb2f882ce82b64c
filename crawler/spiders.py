"""Scrapy spiders. Each requests one page at a time, in the order that `Frontier` chooses."""

import re
from collections.abc import AsyncIterator, Iterable
from typing import Any, override

from asgiref.sync import sync_to_async
from django.utils.translation import gettext as _
from scrapy import Request, Spider
from scrapy.downloadermiddlewares.retry import get_retry_request
from scrapy.exceptions import DownloadCancelledError, DownloadTimeoutError, IgnoreRequest
from scrapy.http import Response
from scrapy.spidermiddlewares.httperror import HttpError
from twisted.python.failure import Failure

from crawler.frontier import Frontier
from crawler.links import RANK_RIDDLE, RankedLink, iter_cmiyu_links, iter_generic_links
from crawler.middlewares import CrawlAbortedError, RobotsUnreachableError
from crawler.models import Crawl, Page
from crawler.scrapy_settings import MAX_PAGE_BYTES, RETRY_STATUS_CODES
from crawler.sites import GENERIC_SPIDER
from riddles.extraction.extractor import Extraction
from riddles.extraction.html import MAX_NESTING_DEPTH, exceeds_max_depth


class GenericSpider(Spider):
    """The spider for sites of unknown layout. It stays within the start URL's section."""

    name = GENERIC_SPIDER

    def __init__(self, crawl: Crawl, blocked_addresses: list[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.crawl, self.blocked_addresses = crawl, blocked_addresses

    def iter_links(self, page: Page, extraction: Extraction, section: str) -> Iterable[RankedLink]:
        """Return the prioritized links to follow from a fetched page."""
        encoding = re.sub("(?i)utf.*", "utf-8", page.encoding)
        return iter_generic_links(page.url, extraction, section, encoding)

    def is_throttled(self, page: Page, extraction: Extraction) -> bool:
        """Return whether an overloaded site sent `page` without content; False by default."""
        return False

    @override
    async def start(self) -> AsyncIterator[Request]:
        """Load the crawl's persistent page queue, and yield the request for its next page."""
        self.frontier = await sync_to_async(Frontier)(self.crawl, self.iter_links)
        for request in await self._request_next_page():
            yield request

    async def _request_next_page(self) -> list[Request]:
        """Return a list with the request for the next queued page; empty if the crawl is over."""
        self.blocked_addresses.clear()
        if not (page := await sync_to_async(self.frontier.get_next_page)()):
            return []
        return [Request(page.url, errback=self.handle_error, meta={"page": page}, dont_filter=True)]

    async def _skip_page(self, page: Page, error: str, is_site_failure: bool) -> list[Request]:
        """Record a page as failed, and return the request for the next page, if any."""
        await sync_to_async(self.frontier.record_failure)(page, error, is_site_failure)
        return await self._request_next_page()

    @override
    async def parse(self, response: Response, **kwargs: Any) -> list[Request]:
        """Extract and store a response's riddles, then request the next page.

        A non-text or too deeply nested response is skipped, and a throttled one is retried.
        """
        page, request = response.meta["page"], response.request
        content_type = (response.headers.get("Content-Type") or b"text/html").lower()
        if not (content_type.startswith(b"text/") or b"html" in content_type):
            return await self._skip_page(page, _("It is no web page."), is_site_failure=False)
        if exceeds_max_depth(response.body.decode("latin-1")):
            error = _("The page nests more than %(limit)d tags.") % {"limit": MAX_NESTING_DEPTH}
            return await self._skip_page(page, error, is_site_failure=False)
        extraction = self.frontier.parse_response(page, response.url, response.body)
        if request and self.is_throttled(page, extraction):
            if retry_request := get_retry_request(request, spider=self, reason="no riddle"):
                return [retry_request]
            error = _("The page came without its riddle.")
            return await self._skip_page(page, error, is_site_failure=True)
        await sync_to_async(self.frontier.record_success)(page, extraction)
        return await self._request_next_page()

    async def handle_error(self, failure: Failure) -> list[Request]:
        """Record a failed download and request the next page, or stop an aborted crawl."""
        error, page = failure.value, failure.request.meta["page"]  # type: ignore[attr-defined]
        if isinstance(error, CrawlAbortedError):
            await sync_to_async(self.frontier.stop_crawl)(str(error))
            return []
        return await self._skip_page(page, *self._describe_error(error))

    def _describe_error(self, error: BaseException | None) -> tuple[str, bool]:
        """Return a message for a download error, and whether it suggests a site-wide failure."""
        if isinstance(error, RobotsUnreachableError):
            message, is_site_failure = self._describe_error(error.__cause__)
            return f"robots.txt: {message}", is_site_failure
        if isinstance(error, HttpError):
            status = error.response.status
            message = _("The site answered with status %(status)d.") % {"status": status}
            return message, status in (*RETRY_STATUS_CODES, 403)
        if self.blocked_addresses:
            message = _(
                "%(address)s is a private address. "
                "The operator can allow it in RIDDLESMITH_CRAWL_NETWORKS."
            )
            return message % {"address": self.blocked_addresses[-1]}, False
        if isinstance(error, IgnoreRequest) and "robots.txt" in str(error):
            return _("The site's robots.txt forbids it."), False
        if isinstance(error, DownloadCancelledError) or "DOWNLOAD_MAXSIZE" in str(error):
            message = _("The page is larger than %(limit)d MB.")
            return message % {"limit": MAX_PAGE_BYTES >> 20}, False
        if isinstance(error, DownloadTimeoutError):
            return _("The site did not answer in time."), True
        if "certificate" in str(error).lower() or "VerificationError" in str(error):
            return _("The site's certificate could not be verified."), True
        message = _("It could not be fetched: %(error)s") % {"error": str(error)[:200]}
        return message, not isinstance(error, IgnoreRequest)


class CmiyuSpider(GenericSpider):
    name = "cmiyu"

    @override
    def iter_links(self, page: Page, extraction: Extraction, section: str) -> Iterable[RankedLink]:
        """Return the riddle, pagination and category links of a page of cmiyu.com."""
        return iter_cmiyu_links(page.url, page.html, section)

    @override
    def is_throttled(self, page: Page, extraction: Extraction) -> bool:
        """Return whether a riddle's page lacks its riddle, which indicates server overload."""
        # Under load, the site reportedly sends a riddle's page without the riddle.
        return page.rank == RANK_RIDDLE and page.depth > 0 and not extraction.entries


SPIDERS = {CmiyuSpider.name: CmiyuSpider}  # All other sites use GenericSpider.
