"""Pages and API calls act on the collection that owns their object, not on the session's."""

import re

import pytest

from evaluation.models import Pace, Run
from evaluation.services.experiments import request_experiment
from evaluation.services.runs import SolverConfig
from riddles.models import Release
from riddlesmith.jobs.models import Job
from tests.evaluation.helpers import upload_run
from tests.support.actions import import_rows, make_release, post_json
from tests.support.samples import generate_rows


@pytest.fixture
def other_release(release):
    """Freeze a second `v1` in the collection `other`, which a new session selects."""
    import_rows(generate_rows(30), collection="other")
    return make_release(collection="other")


def test_pages_and_buttons_use_collection_of_their_object(
    release, other_release, lead, make_client
):
    client, run = make_client(lead), upload_run(release, "model")
    experiment = request_experiment(release, "baselines", [SolverConfig("random")], lead)
    Pace.objects.create(problem="No model.")

    def send_request(method, url, **data):
        client.get(f"/evaluate/?collection={other_release.collection_id}")  # in another tab
        return method(url, data, follow=True) if data else method(url, follow=True)

    for url in (
        run.get_absolute_url(),
        experiment.get_absolute_url(),
        f"/releases/{release.pk}/audit/",
        f"/reports/{release.pk}/items/",
        f"/evaluate/?release={release.pk}",
        f"/evaluate/experiments/?release={release.pk}",
    ):
        assert send_request(client.get, url).context["collection"] == release.collection, url
    for url in ("/evaluate/", "/evaluate/experiments/", "/evaluate/upload/"):
        invalid_page = send_request(client.post, url, release=release.pk)
        assert list(invalid_page.context["form"].releases) == [release]
    run_list = send_request(client.post, f"{run.get_absolute_url()}delete/")
    assert run_list.context["collection"] == release.collection

    for name in ("solve", "reproduce"):
        page = client.get(f"/evaluate/{name}/?collection={release.collection_id}").text
        (action,) = re.findall(rf' action="(/evaluate/{name}/[^"]*)"', page)
        send_request(client.post, action, key="k")
    assert Job.objects.get(kind="train_glyph").arguments == {"collection": release.collection_id}
    assert Release.objects.get(name="paper-1").collection == release.collection


def test_api_requires_collection_for_ambiguous_release(api_client, other_release):
    body = {"release": "v1", "solver": "random"}
    response = post_json(api_client, "/api/jobs/", body)
    assert response.status_code == 400 and "main, other" in response.text
    job = post_json(api_client, "/api/jobs/", body | {"collection": "other"}).json()
    assert (job["collection"], Run.objects.get().release) == ("other", other_release)
    assert api_client.get("/api/jobs/", {"collection": "main"}).json()["count"] == 0
