"""Selection of the links on a page that may lead to more riddles."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from scrapy.linkextractors import IGNORED_EXTENSIONS
from w3lib.url import safe_url_string

from crawler.sites import MAX_URL_LENGTH, is_same_host
from riddles.extraction.extractor import Extraction
from riddles.extraction.html import parse_html
from riddles.extraction.patterns import collapse_whitespace

RANK_RIDDLE, RANK_NEXT_PAGE, RANK_OTHER = range(3)  # A lower rank is fetched first.
_PAGINATION_PATTERN = re.compile(
    r"[下后後]一?[页頁]|^\W*[较較更][早旧舊]的?(?:文章|内容)?\W*$|^[>»›→]+$"
    r"|^\W*(?:next(?: page)?|older(?: posts)?|\d{1,5})\W*$",
    re.I,
)
_IGNORED_SUFFIXES = tuple(f".{name}" for name in (*IGNORED_EXTENSIONS, "js", "xml", "json", "txt"))
_MAX_LINKS_PER_PAGE = 20_000


class RankedLink(NamedTuple):
    url: str
    rank: int
    question: str = ""  # the riddle whose answer the target page contains


def _resolve_href(base_url: str, href: str, encoding: str = "gb18030") -> str:
    """Return an absolute HTTP URL, or "". As in a browser, the query uses the page's `encoding`."""
    with suppress(ValueError):
        url = safe_url_string(urljoin(base_url, href.strip()).partition("#")[0], encoding)
        if len(url) <= MAX_URL_LENGTH and urlsplit(url).scheme in ("http", "https"):
            return url
    return ""


def is_in_section(url: str, section: str) -> bool:
    """Return whether a URL is on the same host as a section's URL and under its directory.

    The directory of both /my/a.html and /my is /my.
    """
    path = urlsplit(section).path
    parent, _slash, name = path.rpartition("/")
    directory = parent if not name or "." in name else path
    return is_same_host(url, section) and f"{urlsplit(url).path}/".startswith(f"{directory}/")


def iter_generic_links(
    url: str, extraction: Extraction, section: str, encoding: str
) -> Iterator[RankedLink]:
    """Yield the prioritized links to follow on a page of a site with no dedicated spider.

    A page outside the directory of the start URL, `section`, yields none.
    """
    base_url = _resolve_href(url, extraction.base_url) or url
    for link in extraction.links[:_MAX_LINKS_PER_PAGE] if is_in_section(url, section) else ():
        target = _resolve_href(base_url, link.href, encoding)
        is_page = target and not urlsplit(target).path.lower().endswith(_IGNORED_SUFFIXES)
        if not (is_page and is_same_host(target, section)):
            continue
        if link.question:
            yield RankedLink(target, RANK_RIDDLE, link.question)
        elif _PAGINATION_PATTERN.search(link.text):
            yield RankedLink(target, RANK_NEXT_PAGE)
        elif is_in_section(target, section):
            yield RankedLink(target, RANK_OTHER)


def iter_cmiyu_links(url: str, html: str, section: str) -> Iterator[RankedLink]:
    """Yield the links to follow on a page of cmiyu.com, whose URLs cannot be predicted."""
    tree = parse_html(html)
    next_anchors = [a for a in tree.css("div.pages a") if "下一页" in collapse_whitespace(a.text())]
    for rank, anchors, is_in_scope in (
        (RANK_RIDDLE, tree.css("div.list > ul > li > a"), is_same_host),
        (RANK_NEXT_PAGE, next_anchors, is_in_section),
        (RANK_OTHER, tree.css("div.miyuheader > ul > li > a"), is_in_section),
    ):
        for anchor in anchors:
            target = _resolve_href(url, anchor.attributes.get("href") or "")
            if target and is_in_scope(target, section):
                yield RankedLink(target, rank)
