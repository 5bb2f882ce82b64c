"""The services of docker-compose.yml: two web servers and four workers with no shared directory."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.faults.deployment import run_deployment
from tests.support.faults.users import SimulatedUser, WriteLog
from tests.support.pages import has_job_state
from tests.support.processes import HarnessError
from tests.support.samples import encode_jsonl, generate_rows
from tests.support.stub_site import StubSite
from tests.support.tiny_models import write_bert

pytestmark = pytest.mark.skipif(
    "DATABASE_URL" not in os.environ, reason="Runs under scripts/with-team-services."
)


@pytest.fixture(scope="module")
def deployment():
    with run_deployment(is_team=True) as deployment:
        yield deployment


@pytest.fixture(scope="module", autouse=True)
def lead_client(deployment):
    """Create release v1, and provide a lead whose one session is used with both web servers."""
    lead = SimulatedUser(deployment.web_ports, WriteLog(), "lead")
    lead.register_account(deployment.get_invitation_path(), "lead")
    lead.create_token()
    rows = generate_rows(300, "teaser", distractors=["山水", "日月", "花草", "牛羊"])
    response = lead.submit_form("/import/", collection="main", text=encode_jsonl(rows).decode())
    preview_path = lead.wait_for_job(response.headers["Location"])
    response = lead.submit_form(f"{preview_path}confirm/", action="import")
    assert lead.wait_for_job(response.headers["Location"]) == preview_path
    # Mode `balanced` would exclude these leaking items from the test split.
    deployment.run_command("release", "v1", "--distractors", "keep")
    return lead


def evaluate_in_shell(deployment, expression):
    script = f"import json; print(json.dumps({expression}))"
    return json.loads(deployment.run_command("shell", "-v", 0, "-c", script))


def test_experiment_runs_on_all_default_workers(deployment, lead_client):
    lead_client.poll_path("/jobs/workers/", lambda page: page.text.count("Idle") == 4)
    solvers = [{"solver": name} for name in ("frequency", "longest", "random")]
    experiment = {"design": "baselines", "solvers": solvers, "seeds": list(range(10))}
    assert lead_client.run_evaluation("/api/experiments/", **experiment) == "done"
    names = evaluate_in_shell(deployment, "list(Run.objects.values_list('job__worker', flat=True))")
    expected_pids = {service.process.pid for service in deployment.get_services("worker")}
    assert {int(name.rpartition(":")[2]) for name in names} == expected_pids


def test_new_worker_fetches_model_and_resumes_from_checkpoint(deployment, lead_client, tmp_path):
    model_directory = write_bert(tmp_path / "tiny", hidden_size=96, intermediate_size=192)
    deployment.run_command("add_model", "tiny", "--folder", model_directory)
    write_bert(model_directory)
    with pytest.raises(HarnessError, match="has changed since"):
        deployment.run_command("evaluate", "v1", "--solver", "encoder", "--model", "tiny")
    shutil.rmtree(model_directory)
    request = {"release": "v1", "solver": "encoder", "model": "tiny", "settings": {"epochs": 12}}
    run_id = lead_client.send_request("/api/jobs/", data=request).json()["id"]

    def wait_for_run(condition):
        path = f"/api/jobs/{run_id}/"
        return lead_client.poll_path(path, lambda page: condition(page.json())).json()

    wait_for_run(lambda run: sum("epoch" in point for point in run["curve"]) >= 3 or run["error"])
    (worker,) = deployment.get_services("model-worker")
    worker.kill_process()
    shutil.rmtree(worker.directory)
    assert evaluate_in_shell(deployment, "Piece.objects.filter(name__startswith='runs/').exists()")
    deployment.add_service("model-worker")
    run = wait_for_run(lambda run: run["state"] in ("done", "failed"))
    assert run["error"] == "" and run["facts"]["resumed_at_step"] > 0

    lead_client.submit_form("/evaluate/models/1/remove/", remove=1)
    assert evaluate_in_shell(deployment, "Piece.objects.count()") == 0


def test_worker_finishes_job_during_redis_outage_and_reconnects(deployment, lead_client):
    (redis,) = deployment.get_services("redis")
    with StubSite({}) as crawl_target, ThreadPoolExecutor() as pool:
        first_crawl = pool.submit(lead_client.crawl_site, crawl_target)
        observer = SimulatedUser(deployment.web_ports, WriteLog(), "observer")
        observer.cookies.update(lead_client.cookies)
        observer.poll_path("/import/crawls/1/", lambda page: has_job_state(page.text, "running"))
        redis.kill_process()
        first_crawl.result()
        redis.start_process()
        lead_client.crawl_site(crawl_target)
    states = evaluate_in_shell(deployment, "[crawl.job.state for crawl in Crawl.objects.all()]")
    assert states == ["done", "done"]
    assert not deployment.restart_counts["crawl-worker"]
    assert "was not received within" not in deployment.read_logs()


def test_postgres_backup_restores_into_sqlite(deployment, tmp_path, monkeypatch):
    def export_release(directory_name):
        deployment.run_command("export", "v1", "--out", directory := tmp_path / directory_name)
        return {path.name: path.read_bytes() for path in directory.iterdir()}

    deployment.run_command("backup", tmp_path / "team.zip")
    expected_files = export_release("postgres")
    monkeypatch.delitem(deployment.environment, "DATABASE_URL")
    deployment.run_command("restore", tmp_path / "team.zip")
    assert export_release("sqlite") == expected_files and len(expected_files) == 5
