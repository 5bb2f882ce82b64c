"""Fixtures for tests that run the product in subprocesses or drive it with a browser."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.support.live_site import LiveSite

BROWSER_TIMEOUT_MS = 60_000
expect.set_options(timeout=BROWSER_TIMEOUT_MS)


@pytest.hookimpl(tryfirst=True)  # Markers must exist before `-m` deselects by them.
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.e2e)
    # The slow files start first, so that no worker is left with one at the end.
    items.sort(key=lambda item: not item.get_closest_marker("e2e"))


@pytest.fixture
def live_site(tmp_path):
    with LiveSite(tmp_path, RIDDLESMITH_HEARTBEAT_TIMEOUT="6") as site:
        yield site


# Not session-scoped: Django blocks database access while Playwright's event loop is running.
@pytest.fixture(scope="module")
def browser():
    paths = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(executable_path=next(paths, None))
        except Error:
            if os.environ.get("RIDDLESMITH_TESTS_NEED_BROWSER"):
                raise
            pytest.skip("Chromium is not installed.")
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser):
    """Provide a function that opens a page in a new browser context, with a client's cookies.

    A script error, a Content Security Policy violation or an external request fails the test.
    """
    errors = []

    def create_page(site, client=None, **options):
        context = stack.enter_context(browser.new_context(base_url=site.url, **options))
        for name, value in client.cookies.items() if client else ():
            context.add_cookies([{"name": name, "value": value, "url": site.url}])
        page = context.new_page()
        page.set_default_timeout(BROWSER_TIMEOUT_MS)
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("pageerror", errors.append)
        page.on(
            "request", lambda request: request.url.startswith(site.url) or errors.append(request)
        )
        page.on("console", lambda entry: "Content Security" in entry.text and errors.append(entry))
        return page

    with ExitStack() as stack:
        yield create_page
    assert errors == []
