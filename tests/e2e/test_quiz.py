"""Browser tests of the quiz and its report, and concurrency tests with simulated clients."""

import csv
import io
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.firefox import launch_firefox
from tests.support.live_site import LiveSite, SiteClient
from tests.support.samples import generate_rows

PHONE_OPTIONS = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
CONSENT_FORM = {"native": "yes", "unaided": "on", "consent": "on"}


@pytest.fixture(scope="module")
def site_and_lead(tmp_path_factory):
    with LiveSite(tmp_path_factory.mktemp("quiz")) as site:
        site.import_rows(generate_rows(100) + generate_rows(60, "teaser"))
        site.run_command("release", "v1", "--include-unwritten")
        site.start_server()
        yield site, site.register_lead()


def find_accessibility_violations(page):
    violations = Axe().run(page).response["violations"]
    return [entry["id"] for entry in violations if entry["impact"] in ("serious", "critical")]


def create_study(lead, **fields):
    """Create a study; return its path and the paths of its quiz links."""
    form = {"key": "k", "release": 1, "mix": "random", "seed": 0} | fields
    study_path = re.search(r"/studies/\d+/", lead.post("/studies/", data=form).url)[0]
    return study_path, re.findall(r"/quiz/[\w-]+/", lead.get(f"{study_path}links.csv").text)


def test_quiz_works_at_phone_width(site_and_lead, open_page):
    site, lead = site_and_lead
    lead_page = open_page(site, lead)
    lead_page.goto("/studies/")
    lead_page.select_option("#id_mix", "custom")
    lead_page.fill("#id_teaser", "-1")
    lead_page.select_option("#id_mix", "random")
    expect(lead_page.locator("#id_teaser")).to_be_hidden()
    lead_page.get_by_role("button", name="Create the links").click()
    expect(lead_page.locator("#id_teaser_error")).to_be_visible()
    lead_page.fill("#id_teaser", "")
    lead_page.fill("#id_size", "4")
    expect(lead_page.locator("#preview")).to_contain_text("Riddles 4")
    lead_page.get_by_role("button", name="Create the links").click()
    lead_page.get_by_role("button", name="Link and QR code").first.click()
    dialog = lead_page.locator("dialog[open]")
    expect(dialog.locator("img")).not_to_have_js_property("naturalWidth", 0)
    link = dialog.locator("input").input_value()

    phone = open_page(site, locale="zh-CN", **PHONE_OPTIONS)
    phone.goto(link)
    assert find_accessibility_violations(phone) == []
    for field in ("[name=native][value=yes]", "[name=unaided]", "[name=consent]"):
        phone.check(field)
    phone.locator("button.primary").tap()
    for key, expected_counter in (("1", "练习 1 / 2"), ("5", "练习 2 / 2"), ("2", "1 / 4")):
        expect(phone.locator("#step-counter")).to_have_text(expected_counter)
        phone.wait_for_load_state()
        expect(phone.locator(".input-locked")).to_have_count(0)
        phone.keyboard.press(key)
    expect(phone.locator("#step-counter")).to_have_text("2 / 4")
    assert find_accessibility_violations(phone) == []
    assert phone.evaluate("document.documentElement.scrollWidth") <= 360

    phone = open_page(site, **PHONE_OPTIONS)
    phone.goto(link)
    phone.get_by_role("button", name="Two answers are right").tap()
    phone.get_by_role("button", name="Send").tap()
    expect(phone.get_by_role("alert")).to_have_text("Select at least two options.")
    for number in (1, 2):
        phone.check(f"[name=option][value='{number}']")
    assert find_accessibility_violations(phone) == []
    phone.get_by_role("button", name="Send").tap()
    expect(phone.get_by_role("status")).to_contain_text("Thank you")
    for expected_counter in ("2 / 4", "3 / 4", "4 / 4"):
        expect(phone.locator("#step-counter")).to_have_text(expected_counter)
        phone.locator("button.option").first.tap()
    expect(phone.locator("h1")).to_contain_text("Thank you")
    assert "A quiz participant says" in lead.get("/review/flags/").text

    lead_page.reload()
    expect(lead_page.locator("#participants")).to_contain_text("4 / 4")
    lead_page.get_by_role("button", name="Close the study").click()
    expect(lead_page.locator("h1")).to_contain_text("Closed")
    phone.reload()
    expect(phone.locator("#score")).to_contain_text("/ 4")


def test_double_tap_or_key_press_gives_one_answer(site_and_lead, open_page):
    site, lead = site_and_lead
    _, (link,) = create_study(lead, name="double", size=3, people=1)
    SiteClient(site).post(link, data=CONSENT_FORM)
    phone = open_page(site, **PHONE_OPTIONS)
    phone.clock.install(time=0)
    phone.clock.pause_at(1000)
    phone.goto(link)
    counter = phone.locator("#step-counter")

    def tap_first_option():
        box = phone.locator("button.option").first.bounding_box()
        phone.touchscreen.tap(box["x"] + 20, box["y"] + 20)

    for answer, expected in (
        (tap_first_option, "Practice 2 / 2"),
        (lambda: phone.keyboard.press("1"), "1 / 3"),
        (tap_first_option, "2 / 3"),
    ):
        phone.clock.run_for(1000)
        with phone.expect_navigation():
            answer()
        answer()
        phone.reload()
        expect(counter).to_have_text(expected)


def test_study_and_quiz_work_in_firefox(site_and_lead):
    site, lead = site_and_lead
    with launch_firefox() as page:

        def wait_for_input(selector, expected):
            page.wait_for_text(selector, expected)
            page.find_element("html:not(.input-locked)")

        page.open_url(f"{site.url}/studies/", dict(lead.cookies.items()))
        for selector, text in (("#id_size", "1"), ("#id_name", "")):
            page.find_element(selector).clear()
            page.find_element(selector).send_keys(text)
        page.compose_text("鱼", "Enter")
        page.type_text("2\n")  # The name would lack this digit if the IME's Enter had submitted.
        page.wait_for_text("h1", "鱼2")
        page.open_url(page.find_element("dialog input").get_attribute("value"), cookies={})
        wait_for_input("h1", "Riddle quiz")
        for selector in ("[value=yes]", "[name=unaided]", "[name=consent]", "button.primary"):
            page.find_element(selector).click()
        wait_for_input("#step-counter", "Practice 1 / 2")
        page.type_text("1")
        wait_for_input("#step-counter", "Practice 2 / 2")
        page.find_element("button.option").click()
        wait_for_input("#step-counter", "1 / 1")
        page.type_text("2")
        wait_for_input("h1", "Thank you")
        page.find_element("button[name=step]").click()
        wait_for_input("legend", "Select every option")
        for selector in ("[name=option][value='1']", "[name=option][value='2']", "button.primary"):
            page.find_element(selector).click()
        page.wait_for_text("[role=status]", "Your report is saved")


def test_report_shows_study_results_online_and_offline(site_and_lead, open_page, tmp_path):
    site, lead = site_and_lead
    study_path, (link,) = create_study(lead, name="simulated", size=3, people=1)
    client = SiteClient(site)
    client.post(link, data=CONSENT_FORM)
    for step in range(5):
        client.post(link, data={"step": step, "choice": 1})
    site.run_command("evaluate", "v1", "--solver", "longest")
    site.run_command("experiment", "v1", "--design", "transfer", "--solver", "random")

    page = open_page(site, lead)
    page.goto(study_path)
    page.get_by_role("button", name="Include").click()
    expect(page.locator("#results")).to_contain_text("Mean over participants")
    page.get_by_role("main").get_by_role("link", name="Report").click()
    leaderboard = page.locator(".card", has_text="People and models: simulated")
    for name in ("People", "longest", "Chance"):
        expect(leaderboard.locator("tbody")).to_contain_text(name)
    expect(page.locator("#table-transfer img")).not_to_have_js_property("naturalWidth", 0)
    with page.expect_download() as download:
        leaderboard.get_by_role("link", name="LaTeX").click()
    assert "\\toprule" in download.value.path().read_text()
    leaderboard.get_by_role("link", name="longest").click()
    page.select_option("#id_b", label="P1 · simulated")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#comparison")).to_contain_text("Items: 3")
    page.locator(".error-case summary").first.click()
    page.get_by_role("button", name="Flag").click()
    expect(page.get_by_role("status")).to_contain_text("Flagged")

    site.run_command("report", "v1", "--out", tmp_path)
    with page.context.browser.new_context(offline=True) as offline:
        page = offline.new_page()
        page.goto((tmp_path / "index.html").as_uri())
        expect(page.locator("#table-transfer img")).not_to_have_js_property("naturalWidth", 0)
        expect(page.locator("#table-leaderboard")).to_contain_text("longest")


def test_quiz_stores_all_answers_of_200_concurrent_participants(site_and_lead):
    site, lead = site_and_lead
    study_path, links = create_study(lead, name="concurrent", size=5, people=200)
    barrier = threading.Barrier(200)

    def complete_quiz(link):
        client, selected_options = SiteClient(site), []
        barrier.wait(90)
        page = client.post(link, data=CONSENT_FORM)
        for step in range(7):
            selected_options.append(
                re.findall('<span lang="zh">(.*?)</span></button>', page.text)[step % 5]
            )
            page = client.post(link, data={"step": step, "choice": step % 5 + 1})
        assert "That was the last one" in page.text
        return selected_options[2:]

    with ThreadPoolExecutor(200) as pool:
        selected_options = [text for texts in pool.map(complete_quiz, links) for text in texts]
    stored = csv.DictReader(io.StringIO(lead.get(f"{study_path}answers.csv").text))
    assert [row["choice"] for row in stored] == selected_options
    assert len(selected_options) == 1000
    assert "Traceback" not in site.log_path.read_text()


def test_quiz_stores_one_of_concurrent_answers_to_same_step(site_and_lead):
    site, lead = site_and_lead
    study_path, (link,) = create_study(lead, name="twice", size=1, people=1)
    SiteClient(site).post(link, data=CONSENT_FORM)
    with ThreadPoolExecutor(5) as pool:
        for step in range(3):
            forms = [{"step": step, "choice": choice} for choice in range(1, 6)]
            assert all(pool.map(lambda form: SiteClient(site).post(link, data=form).ok, forms))
    assert len(lead.get(f"{study_path}answers.csv").text.splitlines()) == 2
