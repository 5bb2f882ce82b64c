"""Firefox, driven by Selenium, because Playwright supports only its own patched build."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pytest

_TIMEOUT_SECONDS = 60
# Gecko's text input processor produces the same trusted events as a system input method.
_COMPOSE_SCRIPT = """
const [text, keys] = arguments;
const ime = Cc["@mozilla.org/text-input-processor;1"].createInstance(Ci.nsITextInputProcessor);
ime.beginInputTransactionForTests(window);
ime.setPendingCompositionString("yu");
ime.appendClauseToPendingComposition(2, ime.ATTR_RAW_CLAUSE);
ime.flushPendingComposition();
for (const chord of keys) {
  const events = chord.split("+").map((code) => new KeyboardEvent("", {
    code, key: code.replace(/^(Key|Digit)|Left$/, ""),
  }));
  events.forEach((event) => ime.keydown(event));
  events.reverse().forEach((event) => ime.keyup(event));
}
ime.commitCompositionWith(text);
"""


class FirefoxPage:
    """A Firefox tab. Elements are selected by CSS; `driver` is Selenium's WebDriver."""

    def __init__(self, driver: Any) -> None:
        self.driver = driver

    def open_url(self, url: str, cookies: Mapping[str, str] | None = None) -> None:
        """Load `url`, with `cookies` in place of the site's existing ones if given."""
        if cookies is not None:
            self.driver.get(url)  # WebDriver sets cookies only for the loaded site.
            self.driver.delete_all_cookies()
            for name, value in cookies.items():
                self.driver.add_cookie({"name": name, "value": value})
        self.driver.get(url)

    def find_element(self, selector: str) -> Any:
        return self.wait_until(lambda: self.driver.find_element("css selector", selector))

    def wait_until(self, condition: Callable[[], Any]) -> Any:
        """Poll `condition`, tolerating missing and replaced elements; return its truthy result."""
        from selenium.common import StaleElementReferenceException
        from selenium.webdriver.support.wait import WebDriverWait

        wait = WebDriverWait(self.driver, _TIMEOUT_SECONDS, 0.05, [StaleElementReferenceException])
        return wait.until(lambda _driver: condition())

    def wait_for_text(self, selector: str, expected: str) -> None:
        """Wait until the visible text of the first match of `selector` contains `expected`."""
        self.wait_until(lambda: expected in self.find_element(selector).text)

    def type_text(self, text: str) -> None:
        """Type into the focused element. A newline presses Enter."""
        from selenium.webdriver import ActionChains, Keys

        ActionChains(self.driver).send_keys(text.replace("\n", Keys.RETURN)).perform()

    def compose_text(self, text: str, *keys: str) -> None:
        """Enter `text` through an IME composition, during which `keys` are pressed.

        A key is a `KeyboardEvent.code` or a chord of them, such as "Enter" or "AltLeft+KeyS".
        """
        with self.driver.context(self.driver.CONTEXT_CHROME):
            self.driver.execute_script(_COMPOSE_SCRIPT, text, keys)


@contextmanager
def launch_firefox() -> Iterator[FirefoxPage]:
    """Start a headless Firefox. Skip the test if it is missing, unless CI requires browsers."""
    browser_path = shutil.which("firefox-esr") or shutil.which("firefox")
    driver_path = shutil.which("geckodriver")
    if not (browser_path and driver_path):
        stop_test = pytest.fail if os.environ.get("RIDDLESMITH_TESTS_NEED_BROWSER") else pytest.skip
        stop_test("Firefox or geckodriver is not installed.")
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = str(browser_path)
    options.add_argument("-headless")
    # `compose_text` runs a script in the browser's own window, which needs this flag.
    service = webdriver.FirefoxService(driver_path, service_args=["--allow-system-access"])
    with webdriver.Firefox(options, service) as driver:
        yield FirefoxPage(driver)
