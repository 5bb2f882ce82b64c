"""Accessibility, layout and memory use of every page, on a site with the starter set."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.live_site import LiveSite
from tests.support.pages import extract_match, has_unfinished_job
from tests.support.processes import find_web_server, wait_until

PHONE_WIDTH_PX = 390
NOT_FOUND_PATHS = ["/quiz/gone/", "/nowhere/"]
PATHS = """/ /riddles/ /riddles/1/ /import/ /import/1/ /import/2/
/import/crawls/ /write/ /check/ /review/ /review/flags/
/review/terms/ /review/sets/ /review/sets/next/
/releases/ /releases/1/ /releases/2/ /dashboard/ /team/ /account/
/jobs/ /jobs/workers/
/evaluate/ /evaluate/runs/1/ /evaluate/experiments/ /evaluate/experiments/1/
/evaluate/upload/ /evaluate/solve/?q=日月同辉 /evaluate/models/ /studies/ /studies/1/ /reports/1/
/reports/1/errors/?b=2&wrong=any /reports/1/items/
/releases/1/audit/ /releases/1/compare/2/ /review/drafts/ /dashboard/rewrites/ /evaluate/reproduce/
/login/ /quiz/gone/ /nowhere/""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def lead_client(tmp_path_factory):
    """Provide the lead's client for a site that has data on every page."""
    with LiveSite(tmp_path_factory.mktemp("pages")) as site:
        site.start_server()
        lead = site.register_lead()

        def submit_form(path, **form):
            assert lead.post(path, data=form).status_code == 200
            wait_until(lambda: not has_unfinished_job(lead.get("/jobs/").text))

        submit_form("/import/starter/")
        submit_form("/import/", collection="starter", text="谜面,谜底\n什么鱼不能吃？,木鱼")
        releases_page = lead.get("/releases/").text
        collection_id = extract_match('name="collection" value="(.*?)"', releases_page)
        release = {"collection": collection_id, "mode": "balanced", "choices": 5, "seed": 0}
        for name in ("v1", "v2"):
            submit_form("/releases/new/", name=name, **release)
        submit_form("/releases/1/freeze/")
        plan = {"types": "teaser", "splits": "train", "checks": 2, "attention": 0}
        submit_form(f"/dashboard/{collection_id}/checking/", release=2, **plan)
        submit_form("/riddles/1/flag/", kind="overlap", option="鲤鱼", note="试一试")
        headers = {"Authorization": f"Bearer {lead.create_token()}"}
        run = {"release": "v1", "solver": "glyph", "open": True}
        assert lead.post("/api/jobs/", json=run, headers=headers).ok
        experiment = {"design": "baselines", "solvers": "random", "seeds": "0 1"}
        submit_form("/evaluate/experiments/", key="k", release=1, **experiment)
        study = {"name": "one", "mix": "equal", "size": 9, "people": 3, "seed": 0}
        submit_form("/studies/", key="k", release=1, **study)
        annotator = site.invite_user(lead, "annotator")
        card = annotator.get_next_card()
        assert annotator.post_distractors(card, [text for text, _ in card["suggestions"][:4]]).ok
        yield lead


@pytest.fixture
def page(lead_client, open_page):
    return open_page(lead_client.site, lead_client)


def get_expected_status(path):
    return 404 if path in NOT_FOUND_PATHS else 200


@pytest.mark.parametrize(("locale", "color_scheme"), [("en", "light"), ("zh-CN", "dark")])
def test_pages_have_no_serious_axe_violations(lead_client, open_page, locale, color_scheme):
    page = open_page(lead_client.site, lead_client, locale=locale, color_scheme=color_scheme)
    violations = []

    def collect_violations(label):
        for violation in Axe().run(page).response["violations"]:
            if violation["impact"] in ("serious", "critical"):
                violations.append((label, violation["id"], violation["nodes"][0]["html"]))

    for path in PATHS:
        assert page.goto(path).status == get_expected_status(path), path
        collect_violations(path)
    for path, key in (("/write/", "F1"), ("/write/", "Alt+g"), ("/review/", "e")):
        page.goto(path)
        page.keyboard.press(key)
        collect_violations(key)
    assert violations == []


def test_web_processes_stay_under_memory_limit_after_all_pages(lead_client):
    for path in [*PATHS, "/releases/1/download/", "/reports/1/download/", "/api/schema/"] * 2:
        assert lead_client.get(path).status_code == get_expected_status(path), path
    server = find_web_server(lead_client.site.spawned_processes[-1])
    assert max(process.memory_info().rss for process in server.children()) < 150e6


def test_pages_fit_phone_viewport(page):
    page.set_viewport_size({"width": PHONE_WIDTH_PX, "height": 800})
    widths = {}
    for path in PATHS:
        page.goto(path)
        widths[path] = page.evaluate("document.documentElement.scrollWidth")
    assert [path for path in PATHS if widths[path] > PHONE_WIDTH_PX] == []


def test_language_button_switches_to_chinese(page):
    page.goto("/riddles/")
    page.get_by_role("button", name="简体中文").click()
    expect(page.locator("h1")).to_have_text("谜语")


def test_search_updates_results_while_typing(page):
    page.goto("/riddles/")
    page.keyboard.press("/")
    page.keyboard.type("木魚")
    expect(page.locator("#match-count")).to_have_text("1")


def test_reproduction_page_enqueues_no_training_job(page, lead_client):
    page.goto("/evaluate/reproduce/", wait_until="networkidle")
    expect(page.get_by_role("button", name="Measure training speed")).to_be_visible()
    assert "training speed" not in lead_client.get("/jobs/").text


def test_api_reference_renders_offline(page):
    page.goto("/api/docs/")
    expect(page.locator('[data-path="/api/jobs/{id}/metrics/"]')).to_be_visible()


def test_run_form_starts_run_and_shows_metrics(page):
    page.goto("/evaluate/")
    page.select_option("#id_solver", "longest")
    expect(page.get_by_text("Picks the longest option.")).to_be_visible()
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#metrics")).to_contain_text("All types")
