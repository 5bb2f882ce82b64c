"""The workflow from registration to a downloaded release, in a browser against `up`."""

import zipfile

from playwright.sync_api import expect

from tests.support.live_site import PASSWORD
from tests.support.samples import FISH, FISH_OPTIONS, HORSE, generate_rows, parse_jsonl


def test_lead_imports_annotates_reviews_and_releases(live_site, open_page, tmp_path):
    live_site.start_server()
    page = open_page(live_site)

    def click_element(name, role="button"):
        page.get_by_role(role, name=name).first.click()

    page.goto(live_site.get_invitation_path())
    page.fill("#id_username", "林")
    page.fill("#id_password1", PASSWORD)
    page.fill("#id_password2", PASSWORD)
    click_element("Save and sign in")

    rows = [FISH, HORSE, FISH, *generate_rows(40, hint="（打一字）")]
    lines = [f"{row['question']}{row.get('hint', '')},{row['answer']}" for row in rows]
    (csv_path := tmp_path / "谜语.csv").write_text("\n".join(["谜面,谜底", *lines]), encoding="gbk")
    click_element("Import riddles", "link")
    page.set_input_files("#id_files", csv_path)
    click_element("Upload and preview")
    expect(page.locator("select[name=columns-0]").first).to_have_value("question")
    click_element("Import")
    expect(page.locator("#added")).to_have_text("42")

    click_element("What to do next", "link")
    click_element("Write distractors", "link")
    expect(page.locator("#question")).to_have_text(FISH["question"])
    expect(page.locator(".rules li")).to_have_count(3)
    page.keyboard.type("\n".join(FISH_OPTIONS) + "\n")
    expect(page.locator("#question")).to_have_text(HORSE["question"])
    for key in ("Alt+g", "3", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("Nothing is left to write")).to_be_visible()

    click_element("Review", "link")
    expect(page.locator("#flag-summary")).to_contain_text("Duplicate riddle")
    click_element("Drop")
    expect(page.get_by_text("No flag is open")).to_be_visible()

    click_element("Releases", "link")
    click_element("Create draft")
    click_element("Freeze")
    with page.expect_download() as download:
        click_element("Download JSONL", "link")

    archive = zipfile.ZipFile(download.value.path())
    splits = [
        parse_jsonl(archive.read(f"{name}.jsonl")) for name in ("train", "validation", "test")
    ]
    assert list(map(len, splits)) == [33, 4, 4]
    (fish,) = [item for item in splits[0] if item["type"] == "teaser"]
    expected_origins = {"木鱼": "answer"} | dict.fromkeys(FISH_OPTIONS, "global")
    assert dict(zip(fish["choices"], fish["origins"], strict=True)) == expected_origins
    assert "Traceback" not in live_site.log_path.read_text()
