import asyncio
import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Self
from urllib.parse import urlsplit

from django.utils.translation import gettext as _
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadCancelledError, IgnoreRequest
from scrapy.http import Response
from scrapy.robotstxt import RobotParser

from crawler.scrapy_settings import BOT_NAME, RETRY_STATUS_CODES

MAX_DELAY_SECONDS = 600


class CrawlAbortedError(IgnoreRequest):
    """The site requested a delay above MAX_DELAY_SECONDS, or its robots.txt returned an error."""


class RobotsUnreachableError(IgnoreRequest):
    """robots.txt could not be downloaded; `__cause__` is the download error."""


def parse_retry_after(header: bytes | None) -> float:
    """Return the delay in seconds of a Retry-After header, or 0 if it is missing or malformed."""
    text = (header or b"").decode("latin-1").strip()
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(text)
        return max(0.0, mktime_tz(date) - time.time() if date else float(text))
    return 0


def _get_robots_host(request: Request) -> str:
    """Return the original host of a robots.txt request, before redirects; "" for other requests."""
    original_url: str = request.meta.get("redirect_urls", [request.url])[0]
    return urlsplit(original_url).netloc if request.meta.get("dont_obey_robotstxt") else ""


class BackoffMiddleware:
    """A downloader middleware that applies Retry-After, Crawl-delay and exponential backoff.

    As RFC 9309 requires, an unreachable robots.txt disallows all pages. Scrapy would allow them.
    """

    def __init__(self, download_delay: float) -> None:
        self.base_delay, self.crawl_delay = max(download_delay, 0.1), 0.0  # seconds
        self.next_request_at, self.abort_reason = 0.0, ""
        self.robots_errors: dict[str, Exception] = {}  # by host

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        """Create the middleware from Scrapy's settings and subscribe it to robots.txt parsing."""
        middleware = cls(crawler.settings.getfloat("DOWNLOAD_DELAY"))
        crawler.signals.connect(middleware.apply_robots_rules, signals.robots_parsed)
        return middleware

    def apply_robots_rules(self, robotparser: RobotParser, response: Response) -> None:
        """Adopt robots.txt's Crawl-delay; abort the crawl on a 5xx or retryable status."""
        # A redirect loads another host's rules, which must not shorten this site's delay.
        self.crawl_delay = max(self.crawl_delay, robotparser.crawl_delay(BOT_NAME) or 0)
        self._schedule_delay(self.crawl_delay)
        if response.status in RETRY_STATUS_CODES or response.status >= 500:
            message = _("The site's robots.txt answers with status %(status)d.")
            self.abort_reason = message % {"status": response.status}

    def _schedule_delay(self, seconds: float) -> None:
        """Postpone the next request, and abort the crawl if the delay exceeds the maximum."""
        if seconds > MAX_DELAY_SECONDS:
            message = _("The site asks for a pause of %(seconds).0f seconds.")
            self.abort_reason = message % {"seconds": seconds}
        self.next_request_at = max(self.next_request_at, time.monotonic() + seconds)

    async def process_request(self, request: Request) -> None:
        """Wait out any delay; raise if the crawl is aborted or robots.txt is unreachable."""
        if self.abort_reason:
            raise CrawlAbortedError(self.abort_reason)
        if host := _get_robots_host(request):
            self.robots_errors.pop(host, None)
        elif cause := self.robots_errors.get(urlsplit(request.url).netloc):
            raise RobotsUnreachableError from cause
        retry_count = request.meta.get("retry_times", 0)
        backoff = self.base_delay * 2**retry_count if retry_count else 0
        if (delay := max(self.next_request_at - time.monotonic(), backoff)) > 0:
            await asyncio.sleep(delay)

    def process_exception(self, request: Request, exception: Exception) -> None:
        """Record a failed robots.txt download, so that requests to its host are rejected."""
        is_oversized_or_ignored = isinstance(exception, DownloadCancelledError | IgnoreRequest)
        if (host := _get_robots_host(request)) and not is_oversized_or_ignored:
            self.robots_errors[host] = exception

    def process_response(self, request: Request, response: Response) -> Response:
        """Postpone the next request according to Retry-After and the site's Crawl-delay."""
        if response.status in RETRY_STATUS_CODES:
            self._schedule_delay(parse_retry_after(response.headers.get("Retry-After")))
        self._schedule_delay(self.crawl_delay)
        return response
