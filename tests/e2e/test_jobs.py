"""Job processes of a running site, with runs that block on an endpoint which never replies."""

import sys
import threading

import pytest

from tests.support.chat_server import ChatServer
from tests.support.live_site import LiveSite
from tests.support.processes import find_worker, wait_until
from tests.support.samples import STARTER_PATH


@pytest.fixture
def endpoint():
    stop_event = threading.Event()
    with ChatServer(lambda prompt: stop_event.wait() and (500, {}, {})) as server:
        yield server
        stop_event.set()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with LiveSite(tmp_path_factory.mktemp("jobs"), RIDDLESMITH_WEB_PROCESSES="2") as site:
        site.start_server()
        yield site


@pytest.fixture(scope="module")
def api(site):
    client = site.register_lead()
    client.headers["Authorization"] = f"Bearer {client.create_token()}"
    return client


def submit_job(api, **fields):
    response = api.post("/api/jobs/", json={"release": "v1", **fields})
    assert response.status_code == 201, response.text
    return f"/api/jobs/{response.json()['id']}/"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux reports the proportional set size.")
def test_idle_site_uses_under_400_mb(site, api):
    wait_until(lambda: "Idle" in api.get("/jobs/workers/").text)
    assert sum(process.memory_full_info().pss for process in site.list_processes()) < 400e6


def test_blocked_job_survives_shutdown_delays_no_other_job_and_is_cancelled(site, api, endpoint):
    site.run_command("import_riddles", STARTER_PATH)
    site.run_command("release", "v1")
    site.run_command("add_model", "silent", "--url", endpoint.url, "--model", "silent")
    settings = {"concurrency": 1, "timeout": 600}
    url = submit_job(api, solver="chat", model="silent", settings=settings)
    wait_until(lambda: endpoint.prompts)
    find_worker(site.spawned_processes[0]).terminate()
    wait_until(lambda: len(endpoint.prompts) == 2)

    short_url = submit_job(api, solver="random")
    wait_until(lambda: api.get(short_url).json()["state"] == "done")
    assert api.get(url).json()["state"] == "running"

    assert api.post(f"{url}cancel/").ok
    wait_until(lambda: api.get(url).json()["state"] == "cancelled", 60)
    script = "print(Job.objects.filter(deaths__gt=0).count())"
    assert site.run_command("shell", "-v", 0, "-c", script).stdout == "0\n"
    assert "Traceback" not in site.log_path.read_text()
