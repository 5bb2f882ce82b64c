"""Keyboard-only browser tests of the editor and the review pages."""

import itertools
import json

import pytest
from playwright.sync_api import expect

from tests.support.firefox import launch_firefox
from tests.support.live_site import PASSWORD, LiveSite
from tests.support.pages import parse_hidden_fields
from tests.support.samples import FISH, FISH_OPTIONS, HORSE, HORSE_OPTIONS, encode_jsonl

STARS = {"type": "teaser", "question": "什么东西晚上才出来？", "answer": "星星"}
_COLLECTION_NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def site_and_clients(tmp_path_factory):
    with LiveSite(tmp_path_factory.mktemp("editor")) as site:
        site.start_server()
        lead = site.register_lead()
        yield site, lead, site.invite_user(lead, "ann")


@pytest.fixture
def open_workspace(site_and_clients, open_page):
    """Provide a function that imports rows to a new collection and opens (editor, lead's page)."""
    site, lead, annotator = site_and_clients

    def import_and_open(*rows):
        name = f"set{next(_COLLECTION_NUMBERS)}"
        response = lead.post(
            "/import/", data={"collection": name}, files={"files": ("a.jsonl", encode_jsonl(rows))}
        )
        editor, lead_page = open_page(site, annotator), open_page(site, lead)
        lead_page.goto(response.url)
        lead_page.get_by_role("button", name="Import", exact=True).click()
        expect(lead_page.locator("#added")).to_have_text(str(len(rows)))
        annotator.post("/collection/", data={"name": name})
        editor.goto("/write/")
        expect(editor.locator("#preparing")).to_be_hidden()
        return editor, lead_page

    return import_and_open


def fill_distractors(page, options):
    page.keyboard.type("\n".join(options))


def get_field_texts(page):
    return [page.input_value(f"#distractor{number}") for number in (1, 2, 3, 4)]


def assert_question(page, row):
    expect(page.locator("#question")).to_have_text(row["question"])


def press_and_navigate(page, *keys):
    """Press `keys` in order, and wait for the navigation that the last one triggers."""
    for key in keys[:-1]:
        page.keyboard.press(key)
    with page.expect_navigation():
        page.keyboard.press(keys[-1])


def test_editor_marks_answer_as_error_and_retains_texts_after_reload(open_workspace):
    editor, _ = open_workspace(FISH)
    texts = ["鲤鱼", "木魚", "黄鱼", "鳕鱼"]
    fill_distractors(editor, texts)
    expect(editor.locator("#findings2")).to_contain_text("This is the answer")
    editor.keyboard.press("Enter")
    expect(editor.locator("#distractor2")).to_be_focused()
    assert get_field_texts(editor) == texts
    editor.reload()
    expect(editor.locator("#distractor2")).to_have_attribute("aria-invalid", "true")
    assert get_field_texts(editor) == texts


def test_editor_shows_warning_while_typing_and_allows_submit(open_workspace):
    editor, _ = open_workspace(STARS, FISH)
    fill_distractors(editor, ["恒星", "云朵", "飞机", "风筝"])
    expect(editor.locator("#findings1")).to_have_class("text-warning")
    editor.keyboard.press("Enter")
    assert_question(editor, FISH)


def test_editor_ignores_shortcuts_during_ime_composition(open_workspace):
    editor, _ = open_workspace(FISH, HORSE)
    submissions = []
    editor.on("request", lambda request: "submit" in request.url and submissions.append(request))
    devtools = editor.context.new_cdp_session(editor)

    def insert_with_ime(text):
        devtools.send(
            "Input.imeSetComposition", {"text": "yu", "selectionStart": 2, "selectionEnd": 2}
        )
        for code, key_code, modifiers in (("Enter", 13, 0), ("Digit1", 49, 1), ("KeyS", 83, 1)):
            key = {"code": code, "windowsVirtualKeyCode": key_code, "modifiers": modifiers}
            devtools.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", **key})
        devtools.send("Input.insertText", {"text": text})
        # Safari ends the composition first, and only then sends the Enter that ended it.
        safari_event = {"key": "Enter", "code": "Enter", "keyCode": 229, "isComposing": False}
        editor.locator(":focus").dispatch_event("keydown", safari_event)

    for number, text in enumerate(FISH_OPTIONS, 1):
        insert_with_ime(text)
        expect(editor.locator(f"#distractor{number}")).to_be_focused()
        editor.keyboard.press("ArrowDown")
    assert get_field_texts(editor) == FISH_OPTIONS
    assert not submissions
    expect(editor.locator("dialog[open]")).to_have_count(0)
    editor.keyboard.press("Enter")
    assert_question(editor, HORSE)


def test_editor_inserts_suggestion_by_shortcut_and_records_its_origin(open_workspace):
    editor, lead_page = open_workspace(FISH, HORSE)
    labels = editor.locator("#suggestions button").all_inner_texts()
    for key in ("ArrowRight", "Enter", "Alt+3"):
        editor.keyboard.press(key)
    assert get_field_texts(editor)[:2] == [labels[0].split()[-1], labels[2].split()[-1]]
    fill_distractors(editor, ["烤鱼", "咸鱼"])
    editor.keyboard.press("Alt+x")
    editor.keyboard.type("法器")
    editor.keyboard.press("Control+Enter")
    assert_question(editor, HORSE)
    lead_page.goto("/riddles/")
    lead_page.get_by_text(FISH["question"]).click()
    expect(lead_page.get_by_text("from a suggestion")).to_have_count(2)
    expect(lead_page.locator("ins", has_text="法器")).to_be_visible()


def test_editor_retries_submit_and_shows_outage_until_it_ends(open_workspace):
    editor, _ = open_workspace(FISH, HORSE)
    editor.context.set_offline(True)
    fill_distractors(editor, [*FISH_OPTIONS, ""])
    expect(editor.locator("#retrying")).to_be_visible()
    editor.fill("#distractor4", "草鱼")  # An edit cancels the retry.
    expect(editor.locator("#retrying")).to_be_hidden()
    expect(editor.locator("#offline")).to_be_visible()
    editor.keyboard.press("Enter")
    expect(editor.locator("#retrying")).to_be_visible()
    editor.context.set_offline(False)
    assert_question(editor, HORSE)
    expect(editor.locator("#offline")).to_be_hidden()


def test_editor_distinguishes_submitted_from_unsubmitted_text(open_workspace):
    editor, _ = open_workspace(FISH, HORSE)
    editor.route("**/submit/*", lambda route: (route.fetch(), route.abort()))  # loses the response
    fill_distractors(editor, [*FISH_OPTIONS, ""])
    expect(editor.locator("#retrying")).to_be_visible()
    editor.reload()
    editor.unroute_all(behavior="ignoreErrors")
    assert_question(editor, HORSE)
    expect(editor.locator("#autosaves")).to_be_hidden()

    editor.keyboard.press("Alt+b")
    expect(editor.locator("#saved")).to_be_visible()
    editor.fill("#distractor4", "草鱼")
    editor.reload()
    assert_question(editor, HORSE)
    editor.keyboard.press("Alt+b")
    expect(editor.locator("#distractor4")).to_have_value("草鱼")
    expect(editor.locator("#unsaved")).to_be_visible()
    expect(editor.locator("#saved")).to_be_hidden()
    editor.click("#discard-changes")
    assert get_field_texts(editor) == FISH_OPTIONS

    editor.fill("#distractor4", "草鱼")
    press_and_navigate(editor, "Alt+r")
    assert_question(editor, HORSE)
    assert editor.evaluate("localStorage.length") == 0


def test_editor_on_phone_retains_text_when_question_is_edited(open_workspace, site_and_clients):
    editor, _ = open_workspace(FISH)
    editor.set_viewport_size({"width": 360, "height": 740})
    fill_distractors(editor, FISH_OPTIONS)
    assert editor.locator("#distractor1").bounding_box()["width"] > 270
    edited = FISH | {"question": "哪种鱼不能吃？", "explanation": "法器"}
    lead, path = (
        site_and_clients[1],
        f"/riddles/{editor.locator('[name=riddle]').first.input_value()}/",
    )
    lead.post(f"{path}edit/", data=parse_hidden_fields(lead.get(path).text) | edited)
    editor.keyboard.press("Enter")
    expect(editor.locator("#request-error")).to_contain_text("lead changed this riddle")
    press_and_navigate(editor, "Alt+r")
    assert_question(editor, edited)
    expect(editor.locator("#outdated")).to_contain_text(FISH["question"])
    assert (get_field_texts(editor), editor.input_value("#explanation")) == (FISH_OPTIONS, "法器")


def test_editor_in_firefox_handles_ime_autosave_and_submit(open_workspace, site_and_clients):
    open_workspace(FISH, HORSE)
    site, _lead, annotator = site_and_clients
    with launch_firefox() as page:
        page.open_url(f"{site.url}/write/", dict(annotator.cookies.items()))
        page.wait_for_text("#question", FISH["question"])
        for number, text in enumerate(FISH_OPTIONS, 1):
            field = page.find_element(f"#distractor{number}")
            field.click()
            page.compose_text(text, "Enter", "AltLeft+Digit1", "AltLeft+KeyG")
            page.wait_until(lambda: field.get_property("value") == text)  # noqa: B023
            assert page.driver.switch_to.active_element == field
        page.driver.refresh()
        page.wait_for_text("#unsaved", "Changes not submitted")
        assert page.find_element("#distractor4").get_property("value") == FISH_OPTIONS[3]
        page.type_text("\n" * 4)
        page.wait_for_text("#question", HORSE["question"])
        page.type_text(f"{HORSE['answer']}\n")
        page.wait_for_text("#findings1", "This is the answer")


def test_editor_restores_autosave_after_session_expires(open_workspace):
    editor, _ = open_workspace(FISH)
    editor.context.clear_cookies(name="sessionid")
    fill_distractors(editor, [*FISH_OPTIONS, ""])
    editor.get_by_role("link", name="Sign in").click()
    editor.fill("#id_username", "ann")
    editor.fill("#id_password", PASSWORD)
    press_and_navigate(editor, "Enter")
    assert_question(editor, FISH)
    assert get_field_texts(editor) == FISH_OPTIONS


def test_editor_shortcuts_reopen_submission_show_help_and_skip(open_workspace):
    editor, _ = open_workspace(FISH, HORSE)
    fill_distractors(editor, [*FISH_OPTIONS, ""])
    assert_question(editor, HORSE)
    editor.keyboard.press("Alt+b")
    assert_question(editor, FISH)
    assert get_field_texts(editor) == FISH_OPTIONS
    editor.fill("#distractor4", "草鱼")
    editor.keyboard.press("Enter")
    assert_question(editor, HORSE)

    editor.keyboard.press("F1")
    expect(editor.locator("#shortcuts")).to_be_visible()
    press_and_navigate(editor, "Escape", "Alt+s", "2", "Enter")
    expect(editor.get_by_text("Nothing is left for you but what you skipped.")).to_be_visible()


def test_review_shortcuts_resolve_and_undo_flags(open_workspace):
    reworded = FISH | {"question": "有什么鱼不能吃？"}
    rows = [STARS | {"distractors": ["恒星", "云朵", "飞机", "风筝"]}, FISH, reworded]
    _, lead_page = open_workspace(*rows)
    lead_page.goto("/review/")
    lead_page.get_by_role("button", name="Scan for faults").click()
    expect(lead_page.locator("#open-flags")).to_have_text("2")
    lead_page.goto("/review/")
    for expected_count in ("1", "0"):
        is_duplicate = "Duplicate" in lead_page.inner_text("#flag-summary")
        expect(lead_page.locator(".question")).to_have_count(2 if is_duplicate else 1)
        press_and_navigate(lead_page, "m" if is_duplicate else "a")
        expect(lead_page.locator("#open-flags")).to_have_text(expected_count)
    press_and_navigate(lead_page, "u")
    expect(lead_page.locator("#open-flags")).to_have_text("1")
    press_and_navigate(lead_page, "t", "4")
    expect(lead_page.locator("#open-flags")).to_have_text("0")


def test_submission_is_returned_revised_and_approved(open_workspace):
    editor, lead_page = open_workspace(HORSE)
    fill_distractors(editor, [*HORSE_OPTIONS, ""])
    expect(editor.locator("#empty-queue")).to_be_visible()
    lead_page.goto("/review/sets/next/")
    lead_page.keyboard.press("b")
    lead_page.keyboard.type("too easy")
    press_and_navigate(lead_page, "Enter")

    editor.reload()
    expect(editor.locator("#returned")).to_contain_text("lead: too easy")
    assert get_field_texts(editor) == HORSE_OPTIONS
    editor.fill("#distractor4", "河马")
    editor.keyboard.press("Enter")
    expect(editor.locator("#empty-queue")).to_be_visible()
    lead_page.reload()
    press_and_navigate(lead_page, "a")
    expect(lead_page.get_by_text("No submissions are waiting for your review")).to_be_visible()


def test_editor_reads_and_discards_autosaves_in_stored_format(open_workspace):
    editor, _ = open_workspace(FISH)
    riddle_id = int(editor.locator("[name=riddle]").first.input_value())
    prefix = f"riddlesmith/draft/{editor.get_attribute('#editor', 'data-user-id')}/"
    for pk, row, options in ((riddle_id, FISH, FISH_OPTIONS), (0, HORSE, HORSE_OPTIONS)):
        distractors = [{"text": text, "kind": None, "suggested": False} for text in options]
        autosave = {"id": pk, "question": row["question"], "distractors": distractors}
        entry = [f"{prefix}{pk}", json.dumps(autosave | {"explanation": "", "seconds": 5})]
        editor.evaluate("([key, value]) => localStorage.setItem(key, value)", entry)
    editor.reload()
    expect(editor.locator("#autosaves li")).to_contain_text([HORSE_OPTIONS[0]])
    assert get_field_texts(editor) == FISH_OPTIONS
    editor.click("#autosaves summary")
    editor.get_by_role("button", name="Discard", exact=True).click()
    expect(editor.locator("#autosaves")).to_be_hidden()
    assert editor.evaluate("Object.keys(localStorage)") == [f"{prefix}{riddle_id}"]
