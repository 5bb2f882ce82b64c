"""The selection, renaming and deletion of collections."""

import pytest
from django.apps import apps
from django.core.management import CommandError
from django.db import connection

from annotation.models import Sitting, Submission
from crawler.models import Crawl
from evaluation.models import Run
from riddles.models import Collection, Import, Release, Riddle
from riddles.releases.export import export_release_files
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.services import enqueue_job
from tests.riddles.helpers import assert_counters_match_riddles
from tests.support import actions
from tests.support.actions import get_riddle, import_rows, make_release, run_queued_jobs
from tests.support.samples import FISH, FISH_OPTIONS, HORSE, generate_rows


@pytest.fixture
def client(lead, make_client):
    """Return a lead's client whose session has selected `main`, one of two collections."""
    import_rows([FISH], collection="other")
    import_rows([HORSE])
    (client := make_client(lead)).post("/collection/", {"name": "main"})
    return client


def get_id(name):
    return Collection.get_by_name(name).pk


def list_answers(client, query=None, **options):
    return [riddle.answer for riddle in client.get("/riddles/", query, **options).context["page"]]


def post_deletion(client, name, confirmation=None):
    data = {"confirmation": confirmation or name}
    return client.post(f"/collections/{get_id(name)}/delete/", data)


@pytest.mark.parametrize("model", [Riddle, Import])
def test_object_page_selects_owning_collection(client, model):
    url = model.objects.get(collection__name="other").get_absolute_url()
    assert client.get(url).context["collection"].name == "other"
    assert list_answers(client) == ["木鱼"]


def test_background_request_uses_url_collection_without_changing_session(client):
    query = {"collection": get_id("other")}
    assert list_answers(client, query, headers={"HX-Request": "true"}) == ["木鱼"]
    assert list_answers(client) == ["木马"]


@pytest.mark.parametrize("collection_id", ["999999", "9" * 25, "other"])
def test_unknown_collection_in_url_returns_404(client, collection_id):
    assert client.get("/riddles/", {"collection": collection_id}).status_code == 404


def test_session_of_older_version_keeps_its_collection(client):
    session = client.session
    session["collection"] = "other"
    session.save()
    assert list_answers(client) == ["木鱼"]


def test_rename_keeps_selection_and_release_files(client, tmp_path):
    import_rows(generate_rows(40))
    files = export_release_files(make_release())
    import_rows([HORSE], collection="newest")
    client.post(f"/collections/{get_id('main')}/rename/", {"name": "字谜"})
    assert client.get("/riddles/").context["collection"].name == "字谜"
    assert export_release_files(Release.objects.get())["test.jsonl"] == files["test.jsonl"]
    with pytest.raises(CommandError, match="no collection named main"):
        actions.run_command("export_riddles", "--out", tmp_path / "riddles.jsonl")


@pytest.mark.parametrize(("name", "status"), [("other", 409), ("a/b", 400), ("", 400)])
def test_rename_rejects_used_or_invalid_name(client, name, status):
    response = client.post(f"/collections/{get_id('main')}/rename/", {"name": name})
    assert response.status_code == status and Collection.objects.filter(name="main").exists()


def test_upload_follows_renamed_collection(client):
    client.post("/import/", {"collection": "other", "text": "什么布剪不断？——瀑布"})
    run_queued_jobs()
    client.post(f"/collections/{get_id('other')}/rename/", {"name": "renamed"})
    client.post(f"/import/{Import.objects.latest('id').pk}/confirm/", {"action": "import"})
    run_queued_jobs()
    assert Riddle.objects.get(answer="瀑布").collection.name == "renamed"


def test_delete_removes_all_dependent_rows_and_nothing_else(client):
    def count_rows():
        labels = ("riddles", "annotation", "evaluation", "crawler")
        models = [model for model in apps.get_models() if model._meta.app_label in labels]
        ignored_names = ("Tally", "RequestKey")  # compacted rows, and rows that a user owns
        return {m: m.objects.count() for m in models if m.__name__ not in ignored_names}

    run_queued_jobs()
    expected_counts = count_rows()
    import_rows(generate_rows(100) + generate_rows(3, "teaser"), collection="large")
    client.post("/collection/", {"name": "large"})
    actions.post_distractors(client, FISH_OPTIONS)
    release = make_release(collection="large")
    actions.post_json(client, "/api/jobs/", {"release": "v1", "solver": "random"})
    study = {"key": "k", "name": "一", "mix": "random", "seed": 0, "size": 5, "people": 1}
    client.post("/studies/", study | {"release": release.pk})
    Crawl.objects.create(collection=release.collection, max_pages=1, max_depth=1)
    run_queued_jobs()
    assert all(model.objects.exists() for model in (Submission, Sitting, Run))

    job_url = post_deletion(client, "large").url
    run_queued_jobs()
    connection.check_constraints()
    assert count_rows() == expected_counts
    assert_counters_match_riddles()
    assert "large" not in client.get(job_url, follow=True).text
    assert list_answers(client) == ["木马"]


def test_delete_of_last_collection_leaves_usable_site(client):
    for name in ("other", "main"):
        post_deletion(client, name)
        run_queued_jobs()
    assert "No riddles yet" in client.get("/riddles/").text


def test_delete_requires_collection_name(client):
    assert post_deletion(client, "other", "main").status_code == 400
    run_queued_jobs()
    assert get_riddle(FISH)


def test_delete_is_rejected_while_collection_has_unfinished_job(client, lead):
    import_rows(generate_rows(40))
    make_release()
    actions.post_json(client, "/api/jobs/", {"release": "v1", "solver": "random"})
    assert post_deletion(client, "main").status_code == 409
    assert post_deletion(client, "other").status_code == 302

    batch = get_riddle(FISH).batch
    enqueue_job("undo_import", batch.title, lead, batch=batch.pk, by=lead.pk)
    run_queued_jobs()
    job = Job.objects.get(kind="delete_collection")
    assert job.state == "failed" and "Undo an import" in job.error


def test_delete_cancels_automatic_jobs(client):
    import_rows(generate_rows(40))
    job = enqueue_job("audit", "v1", None, release=make_release().pk)
    assert post_deletion(client, "main").status_code == 302
    assert Job.objects.get(pk=job.pk).state == "cancelled"
