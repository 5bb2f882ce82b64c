from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from scrapy.settings.default_settings import DEFAULT_REQUEST_HEADERS

from riddlesmith import __version__

BOT_NAME = "Riddlesmith"
MAX_PAGE_BYTES = 5 * 2**20
RETRY_STATUS_CODES = (408, 429, 500, 502, 503, 504, 522, 524)


def _is_loopback_url(url: str) -> bool:
    """Return whether the host of `url` is "localhost" or a loopback IP address."""
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def build_scrapy_settings(start_url: str, has_address_filter: bool) -> dict[str, Any]:
    """Return Scrapy settings that throttle requests, unless `start_url` is on this machine."""
    is_local = _is_loopback_url(start_url)
    return {
        "USER_AGENT": f"{BOT_NAME}/{__version__} (collects riddles for research)",
        "DEFAULT_REQUEST_HEADERS": DEFAULT_REQUEST_HEADERS | {"Accept-Language": "zh"},
        "ROBOTSTXT_OBEY": True,
        "ROBOTSTXT_USER_AGENT": BOT_NAME,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
        "DOWNLOAD_DELAY": 0 if is_local else 1,
        "DOWNLOAD_DELAY_JITTER": 0,
        "AUTOTHROTTLE_ENABLED": True,
        "AUTOTHROTTLE_START_DELAY": 0 if is_local else 2,
        "DOWNLOAD_TIMEOUT": settings.CRAWL_TIMEOUT_SECONDS,
        "DOWNLOAD_MAXSIZE": MAX_PAGE_BYTES,
        "DOWNLOAD_VERIFY_CERTIFICATES": True,
        "DOWNLOAD_HANDLERS": dict.fromkeys(("data", "file", "ftp", "s3")),
        # At 555, it receives each response just before RetryMiddleware (550).
        "DOWNLOADER_MIDDLEWARES": {"crawler.middlewares.BackoffMiddleware": 555},
        "HTTPPROXY_ENABLED": not (has_address_filter or is_local),  # A proxy bypasses the filter.
        "REDIRECT_MAX_TIMES": 5,
        "METAREFRESH_MAXDELAY": 5,  # A page with a longer delay is content, not a redirect.
        "RETRY_TIMES": 3,
        "RETRY_HTTP_CODES": RETRY_STATUS_CODES,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "LOG_ENABLED": False,
    }
