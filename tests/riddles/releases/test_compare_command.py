from riddles.models import Riddle
from riddles.releases.services import build_release
from tests.riddles.helpers import edit_riddle
from tests.support.actions import import_rows, make_release, run_command
from tests.support.samples import generate_rows


def test_compare_shows_that_later_release_keeps_ids_and_splits(lead, make_client):
    import_rows(generate_rows(100))
    old = make_release()
    import_rows(generate_rows(40, seed=1), "more.jsonl")
    new = make_release("v2", seed=3)
    diff = run_command("compare", "v1", "v2", "--json")
    assert (len(diff["added"]), diff["dropped"]) == (40, [])
    assert {field for change in diff["changed"] for field in change["fields"]} == {"choices"}
    page = make_client(lead).get(f"/releases/{old.pk}/compare/{new.pk}/?show=added").text
    assert diff["added"][0]["question"] in page


def test_compare_reports_accepted_answers_and_pages_link_from_older_to_newer(lead, make_client):
    import_rows(generate_rows(20))
    new, old = make_release("new", freeze=False), make_release("old")
    edit_riddle(Riddle.objects.earliest("id"), lead, accepted=["龘"])
    build_release(new, freeze=True)
    (change,) = run_command("compare", "old", "new", "--json")["changed"]
    assert change["fields"] == {"accepted": [[], ["龘"]]}
    assert run_command("compare", "old", "new").startswith("From old to new: 0 added")
    client, url = make_client(lead), f"/releases/{old.pk}/compare/{new.pk}/"
    assert all(url in client.get(release.get_absolute_url()).text for release in (old, new))
    assert "<del></del> → <ins>龘</ins>" in client.get(url).text
