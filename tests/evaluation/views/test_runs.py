from django.core.files.uploadedfile import SimpleUploadedFile

from evaluation.models import Run
from evaluation.services.runs import SolverConfig, request_run
from tests.evaluation.helpers import list_test_items
from tests.support.actions import run_queued_jobs
from tests.support.samples import encode_jsonl


def test_run_form_is_idempotent_and_predictions_round_trip(release, reviewer, make_client):
    client = make_client(reviewer)
    form = {"key": "k", "release": release.pk, "seed": 0, "solver": "overlap", "types": ["number"]}
    (url,) = {client.post("/evaluate/", form).url for _ in range(2)}
    run_queued_jobs()
    assert 'id="metrics"' in client.get(url).text
    content = b"".join(client.get(f"{url}predictions/").streaming_content)
    form |= {"name": "again", "file": SimpleUploadedFile("predictions.jsonl", content)}
    client.post("/evaluate/upload/", form)
    original, uploaded = Run.objects.order_by("id")
    assert original.metrics["correct"] == uploaded.metrics["correct"]
    client.post(f"{url}delete/")
    assert Run.objects.get() == uploaded


def test_run_actions_require_owner_and_valid_state(release, lead, reviewer, make_client):
    url = request_run(release, SolverConfig("random"), lead).get_absolute_url()
    for action in ("cancel", "retry", "delete"):
        assert make_client(reviewer).post(f"{url}{action}/").status_code == 403
    client = make_client(lead)
    assert "it is unfinished" in client.post(f"{url}delete/", follow=True).text
    assert client.post(f"{url}cancel/", follow=True).context["job"].state == "cancelled"
    assert client.post(f"{url}retry/", follow=True).context["job"].state == "queued"


def test_run_page_plots_loss_curve(release, lead, make_client):
    run = request_run(release, SolverConfig("random"), lead)
    Run.objects.update(curve=[{"step": 0, "loss": 2.0}, {"step": 77, "loss": 0.5}])
    page = make_client(lead).get(run.get_absolute_url()).text
    for expected in ('points="0.0,0.0 560.0,120.0"', ">0.500<", ">2.00<", ">77<"):
        assert expected in page


def test_corrected_upload_of_same_name_and_size_is_scored_again(release, reviewer, make_client):
    client, item = make_client(reviewer), list_test_items(release)[0]

    def upload_choice(choice):
        file = SimpleUploadedFile("same.jsonl", encode_jsonl([{"id": item.uid, "choice": choice}]))
        form = {"key": "k", "release": release.pk, "name": "model", "file": file}
        return client.post("/evaluate/upload/", form, follow=True).context["run"]

    wrong, corrected = upload_choice((item.label + 1) % 5), upload_choice(item.label)
    assert (wrong.metrics["correct"], corrected.metrics["correct"]) == (0, 1)
    assert upload_choice(item.label) == corrected


def test_run_page_polls_for_whole_page_until_finished(release, lead, make_client):
    """Back shows the URL's last response, so none may be a fragment or empty."""
    client = make_client(lead)
    url = request_run(release, SolverConfig("random"), lead).get_absolute_url()
    running_page = client.get(url, headers={"HX-Request": "true"}).text
    run_queued_jobs()
    finished_page = client.get(url, headers={"HX-Request": "true"}).text
    assert "<html" in running_page and 'hx-select="#run"' in running_page
    assert "<html" in finished_page and 'id="metrics"' in finished_page
    assert "hx-get" not in finished_page


def test_identical_form_creates_new_run_after_deletion(release, reviewer, make_client):
    client = make_client(reviewer)
    form = {"key": "k", "release": release.pk, "seed": 0, "solver": "random"}
    url = client.post("/evaluate/", form).url
    for action in ("cancel", "delete"):
        client.post(f"{url}{action}/")
    assert client.post("/evaluate/", form, follow=True).context["run"] == Run.objects.get()
