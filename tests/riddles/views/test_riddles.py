"""Editing, flagging and undo on a riddle's page."""

import lxml.html
import pytest
from django.urls import reverse

from riddles.models import Change, Flag, Riddle
from riddles.services.history import undo_change
from riddlesmith.exceptions import ApplicationError, PermissionDeniedError
from tests.support.actions import get_distractor_texts, get_riddle, import_rows
from tests.support.samples import FISH, FISH_OPTIONS, HORSE


@pytest.fixture
def riddle(db):
    import_rows([FISH | {"distractors": FISH_OPTIONS}])
    return get_riddle(FISH)


def post_edit(client, riddle, **fields):
    data = FISH | {"version": riddle.version, "options": "\r\n".join(FISH_OPTIONS)} | fields
    return client.post(f"/riddles/{riddle.pk}/edit/", data)


def submit_edit_form(client, page, **fields):
    """Submit the edit form of the response `page` as a browser does, with `fields` changed."""
    form = next(f for f in lxml.html.fromstring(page.text).forms if f.action.endswith("/edit/"))
    values = {
        name: text.removeprefix("\n").replace("\n", "\r\n") for name, text in form.form_values()
    }
    return client.post(form.action, values | fields)


def test_edit_records_undoable_change(riddle, reviewer, make_client):
    client = make_client(reviewer)
    post_edit(client, riddle, explanation="法器")
    change = Change.objects.get()
    assert change.actor == reviewer
    assert [(edit["before"], edit["after"]) for edit in change.edits] == [
        ({"explanation": ""}, {"explanation": "法器"})
    ]
    assert "<ins>法器</ins>" in client.get(riddle.get_absolute_url()).text
    assert client.post(f"/changes/{change.pk}/undo/").url == riddle.get_absolute_url()
    assert get_riddle(FISH).explanation == ""


def test_edit_of_outdated_version_shows_conflict_and_keeps_input(
    riddle, lead, reviewer, make_client
):
    post_edit(make_client(lead), riddle, explanation="先到的")
    response = post_edit(make_client(reviewer), riddle, explanation="后到的")
    assert response.status_code == 409
    assert all(text in response.text for text in ("lead changed this riddle", "先到的", "后到的"))
    assert get_riddle(FISH).explanation == "先到的"


def test_edit_rejects_answer_as_distractor(riddle, lead, make_client):
    assert "This is the answer" in post_edit(make_client(lead), riddle, options="木魚").text
    assert get_distractor_texts(FISH) == FISH_OPTIONS


def test_edit_resolves_flag_of_fixed_error(lead, make_client):
    import_rows([FISH | {"question": "什么\ufffd不能吃？"}])
    assert Riddle.objects.get().held
    post_edit(make_client(lead), Riddle.objects.get())
    assert not get_riddle(FISH).held and Flag.objects.get().state == "settled"


def test_flag_rejects_unknown_kind(riddle, annotator, make_client):
    response = make_client(annotator).post(f"/riddles/{riddle.pk}/flag/", {"kind": "boring"})
    assert response.status_code == 400 and "boring" in response.text
    assert not Flag.objects.exists()


def test_undo_rejects_change_that_later_change_depends_on(riddle, lead, make_client):
    post_edit(make_client(lead), riddle, explanation="一稿")
    post_edit(make_client(lead), get_riddle(FISH), explanation="二稿")
    with pytest.raises(ApplicationError, match="later change"):
        undo_change(Change.objects.earliest("id"), lead)
    assert get_riddle(FISH).explanation == "二稿"


def test_undo_by_annotator_requires_authorship(riddle, lead, annotator, make_client):
    post_edit(make_client(lead), riddle, explanation="法器")
    with pytest.raises(PermissionDeniedError):
        undo_change(Change.objects.get(), annotator)
    make_client(annotator).post(f"/riddles/{riddle.pk}/flag/", {"kind": "unsuitable"})
    assert get_riddle(FISH).held
    undo_change(Change.objects.get(actor=annotator), annotator)
    assert not get_riddle(FISH).held


@pytest.mark.parametrize(
    ("back_to", "url_name"),
    [("review", "annotation:flag-next"), ("sets", "annotation:submission-next")],
)
def test_undo_redirects_to_review_queue(riddle, lead, make_client, back_to, url_name):
    post_edit(client := make_client(lead), riddle, explanation="法器")
    response = client.post(f"/changes/{Change.objects.get().pk}/undo/", {"back_to": back_to})
    assert response.url == reverse(url_name)


def test_concurrent_edits_of_different_fields_are_both_saved(riddle, lead, make_client):
    page = (client := make_client(lead)).get(riddle.get_absolute_url())
    submit_edit_form(client, page, explanation="法器", options="鲤鱼\r\n鲨鱼")
    assert submit_edit_form(client, page, hint="打一物").status_code == 302
    assert (get_riddle(FISH).hint, get_riddle(FISH).explanation) == ("打一物", "法器")
    assert get_distractor_texts(FISH) == ["鲤鱼", "鲨鱼"]


def test_saving_again_after_conflict_replaces_only_conflicting_field(riddle, lead, make_client):
    page = (client := make_client(lead)).get(riddle.get_absolute_url())
    submit_edit_form(client, page, explanation="先到的", hint="打一物")
    conflict_page = submit_edit_form(client, page, explanation="后到的", accepted="鱼梆")
    assert list(conflict_page.context["form"].errors) == ["__all__", "explanation"]
    assert get_riddle(FISH).explanation == "先到的"
    submit_edit_form(client, conflict_page)
    riddle.refresh_from_db()
    assert (riddle.explanation, riddle.hint, riddle.accepted) == ("后到的", "打一物", ["鱼梆"])


def test_correcting_rejected_edit_keeps_own_and_concurrent_changes(riddle, lead, make_client):
    page = (client := make_client(lead)).get(riddle.get_absolute_url())
    rejected_page = submit_edit_form(client, page, options="木鱼", explanation="法器")
    submit_edit_form(client, page, hint="打一物")
    submit_edit_form(client, rejected_page, options="鲨鱼")
    assert (get_riddle(FISH).hint, get_riddle(FISH).explanation) == ("打一物", "法器")
    assert get_distractor_texts(FISH) == ["鲨鱼"]


def test_rejected_undo_after_rejected_edit_shows_reason(riddle, lead, make_client):
    post_edit(client := make_client(lead), riddle, explanation="一稿")
    post_edit(client, get_riddle(FISH), explanation="二稿")
    headers = {"Referer": f"http://testserver/riddles/{riddle.pk}/edit/"}
    url = f"/changes/{Change.objects.earliest('id').pk}/undo/"
    response = client.post(url, headers=headers, follow=True)
    assert response.status_code == 200 and "later change" in response.text


def test_merge_uses_chosen_duplicate_and_names_it_in_history(riddle, lead, make_client):
    import_rows([FISH | {"answer": "鳄鱼"}, chosen_row := FISH | {"answer": "鱼梆"}])
    client, chosen = make_client(lead), get_riddle(chosen_row)
    riddle.refresh_from_db()
    assert len(client.get(riddle.get_absolute_url()).context["duplicates"]) == 2
    data = {"version": riddle.version, "into": chosen.uid}
    kept_page = client.post(f"/riddles/{riddle.pk}/merge/", data, follow=True)
    merged_page = client.get(riddle.get_absolute_url())

    assert get_riddle(chosen_row).accepted == ["木鱼"]
    assert f'Merged from <a lang="zh" href="{riddle.get_absolute_url()}"' in kept_page.text
    assert f'Merged into <a lang="zh" href="{chosen.get_absolute_url()}"' in merged_page.text
    kept_labels, merged_labels = (
        [label for label, *_values in page.context["changes"][0][1]]
        for page in (kept_page, merged_page)
    )
    assert (kept_labels, merged_labels) == (["Also accepted", "Distractors"], ["Riddle"])


def test_merge_rejects_riddle_of_other_collection(riddle, lead, make_client):
    import_rows([HORSE], collection="other")
    data = {"version": riddle.version, "into": get_riddle(HORSE).uid}
    response = make_client(lead).post(f"/riddles/{riddle.pk}/merge/", data)
    assert response.status_code == 400 and get_riddle(FISH).state == "active"


def test_admin_export_omits_inactive_riddles(riddle, lead, make_client):
    import_rows([HORSE])
    client = make_client(lead)
    client.post(f"/riddles/{riddle.pk}/drop/", {"version": riddle.version})
    data = {"action": "export_jsonl", "_selected_action": [riddle.pk, get_riddle(HORSE).pk]}
    lines = client.post("/admin/riddles/riddle/", data).getvalue().decode().splitlines()
    assert len(lines) == 1 and "木马" in lines[0]
    response = client.post("/admin/riddles/riddle/", data | {"_selected_action": riddle.pk})
    assert response.status_code == 400 and "None of the selected" in response.text
