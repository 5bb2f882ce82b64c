"""Start URLs and limits of crawls. No live site has been tested."""

from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from django.utils.translation import gettext as _

from riddles.text.riddle_types import CHARACTER, TEASER
from riddlesmith.exceptions import ApplicationError

GENERIC_SPIDER = "any"
MAX_URL_LENGTH = 2000
MAX_PAGES, DEFAULT_PAGES = 200_000, 25_000
MAX_DEPTH, DEFAULT_DEPTH = 20, 6


class Site(NamedTuple):
    origin: str
    path: str = "/"
    riddle_types: tuple[tuple[str, str], ...] = ()  # (path prefix, riddle type)


_CMIYU_TYPES = (("/zmmy/", CHARACTER), ("/njmy/", TEASER), ("/zlmy/", TEASER))
SITES = {
    "cmiyu": Site("http://www.cmiyu.com", riddle_types=_CMIYU_TYPES),
    "yuwenmi": Site("http://www.yuwenmi.com", "/my/"),
    "bmcx": Site("https://naojinjizhuanwan.bmcx.com", riddle_types=(("/", TEASER),)),
}


def _validate_url(url: str) -> str:
    """Return `url` with a scheme and a path and no fragment, or raise `ApplicationError`."""
    url = url.strip()
    lacks_scheme = "://" not in url and "." in url.split("/")[0]
    with suppress(ValueError):
        parts = urlsplit(f"http://{url}" if lacks_scheme else url)
        has_host = (parts.hostname or "").encode("idna") and parts.port != 0
        is_http_url = parts.scheme in ("http", "https") and has_host and not parts.username
        if is_http_url and len(url) <= MAX_URL_LENGTH and url.isprintable():
            return parts._replace(path=parts.path or "/", fragment="").geturl()
    # The message omits `url`, which may contain a password.
    message = _(
        "Give %(sites)s, or a URL that starts with http:// or https:// and holds no password."
    )
    raise ApplicationError(message % {"sites": ", ".join(SITES)})


def resolve_start_url(site_or_url: str, base_url: str = "") -> tuple[str, str]:
    """Return the spider name and start URL for a known site's name or an arbitrary URL.

    `base_url` selects a mirror or section of a named site.
    """
    if site := SITES.get(name := site_or_url.strip().lower()):
        parts = urlsplit(_validate_url(base_url or site.origin))
        return name, parts._replace(path=site.path if parts.path == "/" else parts.path).geturl()
    if base_url:
        message = _("A base URL goes with one of: %(sites)s")
        raise ApplicationError(message % {"sites": ", ".join(SITES)})
    url = _validate_url(site_or_url)
    names = (name for name, site in SITES.items() if is_same_host(site.origin, url))
    return next(names, GENERIC_SPIDER), url


def is_same_host(*urls: str) -> bool:
    """Return whether `urls` share a host and port, ignoring case and a leading "www."."""
    return len({urlsplit(url).netloc.lower().removeprefix("www.") for url in urls}) == 1


def get_url_riddle_type(spider: str, url: str) -> str:
    """Infer a riddle type from the path of `url` on the known site `spider`; "" if unknown."""
    types, path = SITES[spider].riddle_types if spider in SITES else (), urlsplit(url).path
    return next((riddle_type for prefix, riddle_type in types if path.startswith(prefix)), "")
