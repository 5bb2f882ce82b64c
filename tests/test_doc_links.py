"""Relative links in the Markdown documentation."""

import re

import pytest

from tests.support.samples import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def read_without_code_blocks(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def iter_links(page):
    """Yield the target file and the anchor of each relative link."""
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", read_without_code_blocks(page)):
        path, _separator, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_without_code_blocks(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve_to_existing_files_and_headings():
    broken_links = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in iter_links(page)
        if not target.exists() or (anchor and anchor not in list_anchors(target))
    ]
    assert broken_links == []


@pytest.mark.parametrize("readme", sorted(ROOT.glob("README*.md")), ids=lambda page: page.name)
def test_readme_links_to_every_page(readme):
    linked_pages = {target for target, _anchor in iter_links(readme)}
    assert {page for page in PAGES if page != readme} - linked_pages == set()
