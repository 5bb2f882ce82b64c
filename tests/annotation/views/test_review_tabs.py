import re

import pytest


@pytest.mark.parametrize("path", ["", "flags/", "sets/next/", "sets/", "drafts/"])
def test_review_page_marks_its_tab_as_current(reviewer_client, path):
    page = reviewer_client.get(f"/review/{path}").text
    tabs = re.search(r'<nav class="tabs".*?</nav>', page, re.DOTALL)[0]
    assert re.findall(r'href="([^"?]+)[^"]*" aria-current', tabs) == [f"/review/{path}"]
