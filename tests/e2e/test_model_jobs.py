"""The REST API with real workers and a tiny transformer."""

import subprocess
import sys

import pytest
import torch

from tests.support.live_site import LiveSite, SiteClient
from tests.support.processes import find_worker, wait_until
from tests.support.samples import generate_rows
from tests.support.tiny_models import write_bert


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    directory = tmp_path_factory.mktemp("jobs")
    # Only correct answers contain 对. Balanced sampling would remove this learnable leak.
    options = ["山水", "日月", "花草", "牛羊"]
    rows = [
        row | {"answer": row["answer"][0] + "对"}
        for row in generate_rows(300, "teaser", distractors=options)
    ]
    with LiveSite(directory, RIDDLESMITH_HEARTBEAT_TIMEOUT="6", OMP_NUM_THREADS="1") as site:
        site.import_rows(rows)
        site.run_command("release", "v1", "--distractors", "keep")
        site.run_command("add_model", "tiny", "--folder", write_bert(directory / "tiny", text="对"))
        site.start_server()
        client = SiteClient(site)
        client.headers["Authorization"] = f"Bearer {site.register_lead().create_token()}"
        yield client


def submit_job(api, model="tiny", **settings):
    payload = {"release": "v1", "solver": "encoder", "model": model}
    response = api.post(
        "/api/jobs/", json=payload | {"settings": {"learning_rate": 0.005} | settings}
    )
    assert response.status_code == 201, response.text
    return f"/api/jobs/{response.json()['id']}/"


def wait_for_job(api, url, condition=lambda job: job["state"] not in ("queued", "running")):
    return wait_until(lambda: condition(job := api.get(url).json()) and job, 180)


def test_consecutive_jobs_train_to_equal_scores(api):
    first, second = (
        wait_for_job(api, url) for url in [submit_job(api, epochs=2) for _ in range(2)]
    )
    assert (first["state"], first["error"]) == ("done", "")
    assert first["metrics"]["accuracy"] > 0.9 and first["metrics"] == second["metrics"]
    assert first["facts"]["device"] in (["cuda"] if torch.cuda.is_available() else ["cpu", "mps"])
    assert "transformers" in first["facts"]["versions"]
    losses = [point["loss"] for point in first["curve"] if "loss" in point]
    assert losses[-1] < losses[0]


def test_unknown_model_fails_with_message(api):
    job = wait_for_job(api, submit_job(api, "nobody/no-such-model"))
    assert job["state"] == "failed" and "nobody/no-such-model" in job["error"]
    assert "Unexpected" not in job["error"]


@pytest.mark.slow
def test_training_resumes_after_worker_is_killed(api):
    def get_epochs(job):
        return [point["epoch"] for point in job["curve"] if "epoch" in point]

    epoch_count = 100 if torch.cuda.is_available() else 25  # long enough to interrupt
    url = submit_job(api, epochs=epoch_count)
    wait_for_job(api, url, lambda job: len(get_epochs(job)) >= 3)
    find_worker(api.site.spawned_processes[-1]).kill()
    assert api.get(url).json()["state"] == "running"
    job = wait_for_job(api, url)
    assert job["state"] == "done" and get_epochs(job) == list(range(1, epoch_count + 1))
    assert job["facts"]["resumed_at_step"] > 0
    assert api.get(f"{url}predictions/").json()["count"] == 30


def test_cancelled_training_resumes_on_retry(api):
    epoch_count = 100 if torch.cuda.is_available() else 15  # long enough to interrupt
    url = submit_job(api, epochs=epoch_count)
    wait_for_job(api, url, lambda job: sum("epoch" in point for point in job["curve"]) >= 2)
    assert api.post(f"{url}cancel/").ok
    assert wait_for_job(api, url)["state"] == "cancelled"
    assert api.post(f"{url}retry/").ok
    job = wait_for_job(api, url)
    assert job["state"] == "done" and job["facts"]["resumed_at_step"] > 0


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(api):
    (api.site.directory / "schemathesis.toml").write_text(
        # Real names, so that requests get past the first lookup.
        '[dictionaries.releases]\nvalues = ["v1"]\n'
        '[parameters]\n"body.release" = { dictionary = "releases", probability = 0.8 }\n'
    )
    options = ["--checks", "not_a_server_error", "--max-examples", "25", "--seed", "1"]
    options += ["--header", f"Authorization: {api.headers['Authorization']}"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.site.url}/api/schema/"]
    result = subprocess.run(
        command + options, cwd=api.site.directory, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "django.request" not in api.site.log_path.read_text()
