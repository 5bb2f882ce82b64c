import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.core.management import CommandError

from riddlesmith import __version__, cli
from riddlesmith.exceptions import ApplicationError
from riddlesmith.runtime.server import reserve_port
from tests.support.actions import run_command
from tests.support.processes import HOST, find_free_port


def test_version_option_prints_project_version(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["riddlesmith", "--version"])
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", os.environ["DJANGO_SETTINGS_MODULE"])
    cli.main()
    assert capsys.readouterr().out == f"Riddlesmith {__version__}\n"


def test_port_of_server_that_is_not_yet_listening_is_rejected():
    with reserve_port(HOST, port := find_free_port()):  # noqa: SIM117
        with pytest.raises(ApplicationError, match="another server is using it"):
            reserve_port(HOST, port)
    reserve_port(HOST, port).close()


@pytest.mark.django_db
def test_sigterm_interrupts_command_and_runs_its_cleanup(tmp_path, monkeypatch):
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("Only the main thread handles signals.")
    target_name = "riddlesmith.backups.table_copy.open_temporary_database"
    monkeypatch.setattr(target_name, lambda path: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(CommandError, match="Interrupted") as error:
        run_command("backup", tmp_path / "lab.zip")
    assert error.value.returncode == 143 and list(tmp_path.iterdir()) == []
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_hub_token_is_not_sent_to_mirror(tmp_path):
    received_tokens = []

    class MirrorHandler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            received_tokens.append(self.headers["Authorization"])
            self.send_error(404)

    with HTTPServer((HOST, 0), MirrorHandler) as mirror:
        threading.Thread(target=mirror.serve_forever, args=[0.01]).start()
        environment = {
            "HF_ENDPOINT": f"http://{HOST}:{mirror.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_TOKEN": "hf_placeholder",
            "RIDDLESMITH_HOME": str(tmp_path),
        }
        script = "import riddlesmith.settings, huggingface_hub as h; h.hf_hub_download('a/b', 'c')"
        subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
        mirror.shutdown()
    assert set(received_tokens) == {None}
