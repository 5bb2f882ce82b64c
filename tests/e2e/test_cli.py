"""Startup, shutdown, packaging and output conventions of the command line."""

import json
import signal
import stat
import subprocess
import sys
import sysconfig
import tomllib
import venv

import pytest

from tests.support.live_site import LiveSite, SiteClient
from tests.support.processes import find_worker, is_alive, wait_until
from tests.support.samples import ROOT, SHARED_DIRECTORY, STARTER_PATH


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_up_stops_all_children_on_signal(live_site, signal_number):
    supervisor = live_site.start_server()
    processes = live_site.list_processes()
    assert find_worker(supervisor) in processes
    supervisor.send_signal(signal_number)
    wait_until(lambda: not any(map(is_alive, processes)))
    assert not live_site.is_healthy()
    assert signal_number == signal.SIGKILL or supervisor.wait() == 0


def test_up_rejects_invalid_gpu_worker_count(live_site):
    assert "at least 1" in live_site.run_command("up", "--gpu-workers", 0, check=False).stderr


def test_serve_uses_secure_defaults_and_reports_port_conflict(live_site):
    live_site.start_server("serve")
    assert stat.S_IMODE((live_site.directory / "data" / "secret_key").stat().st_mode) == 0o600
    listening_ips = {
        connection.laddr.ip
        for process in live_site.list_processes()
        for connection in process.net_connections()
        if connection.status == "LISTEN"
    }
    assert listening_ips == {"127.0.0.1"}
    client = SiteClient(live_site)
    assert "URLconf" not in client.get("/nowhere/").text
    assert client.get("/login/", headers={"Host": "elsewhere.invalid"}).status_code == 400
    result = live_site.run_command("up", "--port", live_site.port, check=False)
    assert result.returncode == 1 and "Try another --port" in result.stderr


def test_https_url_enforces_tls_and_passes_deploy_checks(tmp_path):
    with LiveSite(tmp_path, RIDDLESMITH_URL="https://lab.example") as site:
        assert "no issues (0 silenced)" in site.run_command("check", "--deploy").stdout
        site.start_server("serve")
        response = SiteClient(site).get("/login/", allow_redirects=False)
        assert response.headers["Location"] == "https://lab.example/login/"
        proxy_headers = {"Host": "lab.example", "X-Forwarded-Proto": "https"}
        headers = SiteClient(site).get("/login/", headers=proxy_headers).headers
        assert "Secure" in headers["Set-Cookie"] and "Strict-Transport-Security" in headers


def test_dockerignore_includes_every_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["setuptools"]["packages"]["find"]["include"]
    patterns = set((ROOT / ".dockerignore").read_text().split())
    assert {f"!{name.rstrip('*')}" for name in packages} <= patterns


def test_worker_runs_job_enqueued_before_it_started(live_site):
    live_site.start_server("serve")
    lead = live_site.register_lead()
    response = lead.post("/import/starter/")
    assert "No worker serves this job" in response.text
    assert live_site.run_command("check_worker", check=False).returncode == 1
    live_site.spawn_command("worker")
    wait_until(lambda: "Import report" in lead.get(response.url.removeprefix(live_site.url)).text)
    live_site.run_command("check_worker")


@pytest.mark.slow
def test_wheel_runs_outside_checkout(tmp_path):
    def run_module(*arguments):
        subprocess.run([sys.executable, "-m", *arguments], check=True, capture_output=True)

    run_module("build", "-q", "--no-isolation", "-o", tmp_path, ROOT)
    venv.create(venv_directory := tmp_path / "environment")
    # Share this environment's dependencies, but not the checkout's source.
    site_packages = next(venv_directory.glob("lib/*/site-packages"))
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python, (wheel,) = venv_directory / "bin" / "python", tmp_path.glob("*.whl")
    run_module("pip", "--python", python, "install", "--no-deps", "--no-index", wheel)

    with LiveSite(tmp_path, [str(python.with_name("riddlesmith"))]) as site:
        site.start_server()
        lead = site.register_lead()
        lead.post("/import/starter/")
        wait_until(lambda: (card := lead.get_next_card()) and card["suggestions"])
        assert "干扰项" in lead.get("/write/", headers={"Accept-Language": "zh-CN"}).text
        assert lead.get("/static/annotation/editor.js").ok


def test_help_lists_only_project_commands(live_site):
    output = live_site.run_command("help").stdout
    assert "import_riddles  " in output and "backup  " in output and "sqlflush" not in output


def test_commands_print_one_json_document_or_one_error_line(live_site):
    report = json.loads(live_site.run_command("import_riddles", STARTER_PATH, "--json").stdout)
    assert report["added"] >= 100
    result = live_site.run_command("export", "none", "--out", "out", check=False)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)


def test_mdriddle_release_passes_fairness_check(live_site, mdriddle_paths):
    report = json.loads(live_site.run_command("import_riddles", *mdriddle_paths, "--json").stdout)
    assert report["read"] == report["added"] + report["duplicates"] + report["rejected"] == 18068
    assert json.loads(live_site.run_command("release", "v1", "--json").stdout)["items"] >= 17700
    live_site.run_command("export", "v1", "--out", output_directory := live_site.directory / "v1")
    checker = SHARED_DIRECTORY / "tools" / "check_release.py"
    command = [sys.executable, checker, output_directory, "--fair"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
