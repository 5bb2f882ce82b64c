import pytest

from evaluation.models import Run
from evaluation.services.model_sources import add_model_source
from riddlesmith.accounts.models import Token
from tests.support.actions import make_release, post_json, run_queued_jobs

JOB = {"release": "v1", "solver": "frequency"}


def test_job_returns_metrics_and_paginated_predictions_when_done(api_client, release):
    (listed_release,) = api_client.get("/api/releases/").json()["results"]
    assert listed_release["hash"] == release.hash
    job = post_json(api_client, "/api/jobs/", JOB).json()
    url = f"/api/jobs/{job['id']}/"
    assert job["state"] == "queued" and "No worker" in job["notice"]
    assert api_client.get(f"{url}metrics/").status_code == 409

    run_queued_jobs()
    job, metrics = api_client.get(url).json(), api_client.get(f"{url}metrics/").json()
    assert (job["state"], job["release_hash"]) == ("done", release.hash)
    assert job["facts"]["device"] == "cpu" and "riddlesmith" in job["facts"]["versions"]
    item_counts = {name: result["items"] for name, result in metrics["by_type"].items()}
    assert item_counts == {"character": 10, "teaser": 6, "number": 4}
    first_page = api_client.get(f"{url}predictions/", {"page_size": 15}).json()
    predictions = first_page["results"] + api_client.get(first_page["next"]).json()["results"]
    answers = dict(release.items.values_list("uid", "answer"))
    assert sum(answers[row["id"]] == row["choice"] for row in predictions) == metrics["correct"]
    assert len(predictions) == 20


def test_job_can_be_retried_only_after_cancellation(api_client, release):
    url = f"/api/jobs/{post_json(api_client, '/api/jobs/', JOB).json()['id']}/"
    assert api_client.post(f"{url}retry/").status_code == 409
    assert api_client.post(f"{url}cancel/").json()["state"] == "cancelled"
    assert api_client.post(f"{url}retry/").json()["state"] == "queued"
    assert api_client.get("/api/jobs/", {"state": "done"}).json()["count"] == 0
    run_queued_jobs()
    assert api_client.get("/api/jobs/", {"state": "done"}).json()["count"] == 1


def test_idempotency_key_returns_first_result_and_rejects_other_payload(api_client, release):
    bodies = [JOB | {"settings": {"none": 1}}, JOB, JOB, JOB | {"seed": 1}]
    headers = {"Idempotency-Key": "k"}
    responses = [post_json(api_client, "/api/jobs/", body, headers=headers) for body in bodies]
    assert [response.status_code for response in responses] == [400, 201, 200, 409]
    assert responses[2].json()["id"] == Run.objects.get().pk


@pytest.mark.parametrize(
    ("fields", "expected_error"),
    [
        ({"release": "v9"}, "no release named"),
        ({"release": "draft"}, "still a draft"),
        ({"sead": 1}, "Unknown fields"),
        ({"types": ["other"]}, "no items of the types other"),
        ({"open": True}, "needs choices"),
        ({"model": "bert"}, "takes no model; got 'bert'"),
        ({"solver": "glyph", "settings": {"epochs": 0}}, "epochs"),
        ({"solver": "encoder", "model": "/srv/models/bert"}, "hub name"),
        ({"solver": "encoder", "model": "../bert"}, "hub name"),
        ({"solver": "encoder", "model": "evaluation/solvers"}, "hub name"),  # a local directory
        ({"solver": "encoder", "settings": {"trust_remote_code": True}}, "trust_remote_code"),
        ({"solver": "chat", "model": "http://elsewhere.invalid/v1"}, "the lead has added"),
        ({"solver": "chat", "model": "lab", "settings": {"base_url": "x"}}, "base_url"),
    ],
)
def test_create_job_rejects_invalid_request(api_client, release, fields, expected_error):
    make_release("draft", freeze=False)
    add_model_source("lab", url="http://lab.invalid/v1", model="chat")
    response = post_json(api_client, "/api/jobs/", JOB | fields)
    assert response.status_code == 400 and expected_error in response.text
    assert not Run.objects.exists()


def test_responses_omit_endpoint_api_key(api_client, release, lead, make_client):
    form = {"name": "lab", "url": "http://lab.invalid/v1", "model": "chat", "key": "sk-secret"}
    responses = [
        make_client(lead).post("/evaluate/models/", form, follow=True),
        api_client.get("/api/solvers/"),
        post_json(api_client, "/api/jobs/", JOB | {"solver": "chat", "model": "lab"}),
    ]
    assert [response.status_code for response in responses] == [200, 200, 201]
    for response in responses:
        assert "lab" in response.text and "sk-secret" not in response.text


def test_token_authenticates_until_revoked(reviewer, make_client, client):
    secret = make_client(reviewer).post("/account/tokens/", {"name": "laptop"}).context["secret"]
    headers = {"Authorization": f"Bearer {secret}"}
    assert client.get("/api/solvers/", headers=headers).status_code == 200
    assert secret not in str(Token.objects.values().get())
    make_client(reviewer).post(f"/account/tokens/{Token.objects.get().pk}/revoke/")
    assert client.get("/api/solvers/", headers=headers).status_code == 401


def post_predictions(api_client, predictions):
    body = {"release": "v1", "name": "ours", "predictions": predictions}
    return post_json(api_client, "/api/jobs/upload/", body)


def test_upload_counts_missing_predictions_as_wrong(api_client, release):
    problem = api_client.get(f"/api/releases/{release.pk}/problems/").json()["results"][0]
    assert set(problem) == {"id", "type", "question", "hint", "choices"}
    first, second, third = release.items.filter(split="test", type="character")[:3]
    choices = {first.uid: first.answer, second.uid: second.label, third.uid: None}
    rows = [{"id": uid, "choice": choice} for uid, choice in choices.items()]
    job = post_predictions(api_client, rows).json()
    assert (job["state"], job["metrics"]["accuracy"], job["facts"]["missing"]) == ("done", 0.2, 7)


@pytest.mark.parametrize(
    "fields", [{"id": "unknown"}, {"choice": "没有"}, {"choice": 5}, {"choice": True}]
)
def test_upload_rejects_unknown_item_or_choice(api_client, release, fields):
    uid = release.items.filter(split="test").first().uid
    assert post_predictions(api_client, [{"id": uid, "choice": 0} | fields]).status_code == 400
    assert not Run.objects.exists()


def test_upload_reads_integer_as_index_and_string_as_text(api_client, release):
    first, second, third = items = release.items.filter(split="test", type="number")[:3]
    release.items.filter(pk__in=[item.pk for item in items]).update(
        choices=["1", "0", "9", "九", "2"]
    )
    choices = {first.uid: 0, second.uid: "0", third.uid: "九"}
    post_predictions(api_client, [{"id": uid, "choice": value} for uid, value in choices.items()])
    stored = Run.objects.get().predictions.exclude(choice=None).values_list("item__uid", "choice")
    assert dict(stored) == {first.uid: 0, second.uid: 1, third.uid: 3}


def test_reference_examples_run_unchanged(api_client, release):
    make_release("newest")
    for path, operations in api_client.get("/api/schema/").json()["paths"].items():
        if body := operations.get("post", {}).get("requestBody"):
            example = body["content"]["application/json"]["example"]
            response = post_json(api_client, path, example)
            assert (response.status_code, response.json()["release"]) == (201, "newest")
    run_queued_jobs()
    assert Run.objects.count() > 3 and not Run.objects.filter(metrics__isnull=True).exists()


def test_lone_surrogate_in_any_field_is_rejected(api_client, release):
    text, uid = "\ud800", release.items.filter(split="test").first().uid
    upload = {"release": "v1", "name": "ours", "predictions": [{"id": uid, "choice": 0}]}
    experiment = {"release": "v1", "design": "baselines", "solvers": [{"solver": "random"}]}
    requests = [
        *(("jobs", JOB | {name: text}) for name in ("solver", "release", "model", text)),
        ("jobs", JOB | {"types": [text]}),
        ("jobs", JOB | {"solver": "glyph", "settings": {text: 1, "epochs": text}}),
        ("jobs/upload", upload | {"predictions": [{"id": uid, "choice": text}]}),
        ("jobs/upload", upload | {"predictions": [{"id": uid, "choice": 0, "reasoning": text}]}),
        ("experiments", experiment | {"design": text}),
    ]
    for path, body in requests:
        assert post_json(api_client, f"/api/{path}/", body).status_code == 400, ascii(body)
