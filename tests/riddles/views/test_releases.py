"""The release pages."""

import io
import subprocess
import sys
import zipfile

import pytest

from riddles.models import Collection, Item, Release, Riddle
from riddles.releases.export import export_release_files
from tests.support.actions import import_rows, make_release, run_queued_jobs
from tests.support.samples import ROOT, generate_rows


@pytest.fixture
def lead_client(lead, make_client):
    return make_client(lead)


def post_release_form(client, **fields):
    form = {"name": "v1", "mode": "balanced", "choices": 5, "seed": 0} | fields
    response = client.post("/releases/new/", form | {"collection": Collection.objects.get().pk})
    run_queued_jobs()
    return response


def test_pages_build_swap_and_freeze_a_draft(lead_client):
    import_rows(generate_rows(50))
    post_release_form(lead_client, choices=4)
    item = Item.objects.filter(split="train").first()
    option = item.choices[item.label - 1]
    response = lead_client.post(f"/items/{item.pk}/swap/", {"option": option}, follow=True)
    assert "swapped out" in response.text
    lead_client.post(f"/releases/{item.release_id}/freeze/")
    run_queued_jobs()
    item.refresh_from_db()
    assert Release.objects.get().is_frozen
    assert len(item.choices) == 4 and option not in item.choices


def test_create_draft_sets_modes_and_flags(lead_client):
    import_rows(generate_rows(20) + generate_rows(20, "teaser"))
    post_release_form(lead_client, mode_character="hard", include_unwritten="on", resplit="on")
    release = Release.objects.get()
    assert release.modes_by_type == {"character": "hard", "teaser": "balanced"}
    assert release.size == 40
    assert "older releases overlap" in lead_client.get(release.get_absolute_url()).text


def test_create_draft_shows_error_for_duplicate_name(lead_client):
    import_rows(generate_rows(20))
    make_release()
    assert "exists already" in post_release_form(lead_client).text
    assert Release.objects.count() == 1


@pytest.mark.parametrize(
    ("query", "expected_count"),
    [("", 70), ("type=number", 20), ("split=test", 7), ("type=character&split=train", 40)],
)
def test_show_release_counts_filtered_items(lead_client, query, expected_count):
    import_rows(generate_rows(50) + generate_rows(20, "number"))
    page = lead_client.get(f"{make_release().get_absolute_url()}?{query}").context["page"]
    assert page.paginator.count == page.paginator.object_list.count() == expected_count


def test_show_comparison_lists_old_and_new_choices(lead_client):
    import_rows(generate_rows(20))
    old, new = make_release(), make_release("v2", choices=3)
    html = lead_client.get(f"/releases/{old.pk}/compare/{new.pk}/").text
    old_item = old.items.first()
    old_text, new_text = map(
        " · ".join, (old_item.choices, new.items.get(uid=old_item.uid).choices)
    )
    assert f"<del>{old_text}</del> → <ins>{new_text}</ins>" in html


@pytest.mark.parametrize("path", ["download", "export/jsonl"])
def test_download_release_sends_the_export_as_zip(lead_client, path):
    import_rows(generate_rows(20))
    release = make_release()
    response = lead_client.get(f"/releases/{release.pk}/{path}/")
    archive = zipfile.ZipFile(io.BytesIO(response.getvalue()))
    assert {name: archive.read(name) for name in archive.namelist()} == export_release_files(
        release
    )
    assert lead_client.get(f"/releases/{release.pk}/export/unknown/").status_code == 404


def test_stale_page_cannot_change_a_frozen_release(lead_client):
    import_rows(generate_rows(20))
    item = make_release().items.earliest("id")
    for url in (f"/items/{item.pk}/swap/", f"/releases/{item.release_id}/update/"):
        response = lead_client.post(url, {"option": item.choices[item.label - 1]})
        assert response.status_code == 409 and "cannot be changed" in response.text
    assert Riddle.objects.get(pk=item.riddle_id).rejected == []


def test_swap_of_an_imported_choice_says_that_the_riddle_will_be_left_out(lead_client):
    import_rows([{"question": "甲谜", "choices": ["山", "水", "火"], "label": 0}])
    item = make_release(mode="keep", freeze=False).items.get()
    response = lead_client.post(f"/items/{item.pk}/swap/", {"option": "水"}, follow=True)
    assert "leaves this riddle out" in response.text


def test_show_release_links_to_every_excluded_riddle(lead_client):
    import_rows(generate_rows(20) + generate_rows(55, "teaser"))
    draft = make_release(mode="keep", freeze=False)
    assert "?excluded=needs_distractors" in lead_client.get(draft.get_absolute_url()).text
    page = lead_client.get(f"{draft.get_absolute_url()}?excluded=needs_distractors&page=2").text
    assert len(draft.left_out) == 55 and draft.left_out[-1]["question"] in page


def test_list_releases_suggests_an_unused_name(lead_client):
    import_rows(generate_rows(20))
    make_release("v2")
    assert lead_client.get("/releases/").context["form"].initial["name"] == "v3"


def test_release_pages_act_on_the_collection_that_owns_the_release(lead_client):
    import_rows(generate_rows(20), collection="first")
    import_rows(generate_rows(20, seed=1), collection="second")
    draft = make_release(collection="first", freeze=False)
    assert lead_client.get("/releases/").context["collection"].name == "second"
    response = lead_client.post(f"/releases/{draft.pk}/discard/", follow=True)
    assert response.context["collection"].name == "first"
    second = make_release(collection="second")
    assert lead_client.get(second.get_absolute_url()).context["collection"].name == "second"


def test_update_licence_validates_it_and_stores_credit(lead_client):
    import_rows(generate_rows(20))
    url = f"/releases/{make_release().pk}/licence/"
    lead_client.post(url, {"licence": "MIT", "credit": "on"})
    assert "cc-by-4.0" in lead_client.post(url, {"licence": "cc-by-4"}).text
    assert Release.objects.values_list("licence", "credit").get() == ("MIT", True)
    Release.objects.update(licence="Lab use only")
    lead_client.post(url, {"licence": "Lab use only"})
    assert Release.objects.values_list("licence", "credit").get() == ("Lab use only", False)


def test_views_import_neither_the_builder_nor_the_probes():
    script = "import sys, django; django.setup(); import riddles.urls; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert not {"numpy", "riddles.probes", "riddles.releases.builder"} & set(output.split())
