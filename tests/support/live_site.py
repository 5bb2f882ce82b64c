"""The product running in subprocesses with its own data directory and database, and a client."""

import os
import re
import secrets
import subprocess
from contextlib import suppress
from typing import override
from urllib.parse import urlsplit

import psutil
import requests

from tests.support.pages import (
    build_signup_form,
    build_submission,
    parse_api_token,
    parse_editor_card,
    parse_invitation_path,
    send_submission,
)
from tests.support.processes import (
    HOST,
    MANAGE_COMMAND,
    execute_on_postgres,
    find_free_port,
    kill_processes,
    list_process_tree,
    wait_until,
)
from tests.support.samples import encode_jsonl

PASSWORD = "a long riddle 9"


class SiteClient(requests.Session):
    """One user's HTTP session with a `LiveSite`. It takes paths and sends the CSRF token."""

    def __init__(self, site):
        super().__init__()
        self.site, self.trust_env = site, False

    @override
    def request(self, method, path, **options):
        self.headers["X-CSRFToken"] = self.cookies.get("csrftoken", "")
        return super().request(method, self.site.url + path, timeout=90, **options)

    def register_account(self, invitation_path, username):
        """Accept an invitation, which also signs the user in, and return this client."""
        self.get(invitation_path)
        response = self.post(invitation_path, data=build_signup_form(username, PASSWORD))
        assert urlsplit(response.url).path == "/"
        return self

    def get_next_card(self):
        return parse_editor_card(self.get("/write/").text)

    def post_distractors(self, card, options, **fields):
        """Submit `options` as the editor does, and resubmit once to acknowledge warnings."""
        submission = build_submission(card, options, **fields)
        return send_submission(lambda body: self.post("/write/submit/", json=body), submission)

    def create_token(self):
        return parse_api_token(self.post("/account/tokens/", data={"name": "tests"}).text)


class LiveSite:
    """An isolated installation: on PostgreSQL if DATABASE_URL is set, otherwise on SQLite."""

    def __init__(self, directory, program=MANAGE_COMMAND, **environment):
        self.directory, self.program = directory, program
        self.spawned_processes = []
        self.database_name = f"test_site_{secrets.token_hex(6)}"
        self.sqlite_path = directory / "data" / "riddlesmith.sqlite3"
        self.log_path = directory / "log.txt"
        self.port = find_free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.environment = os.environ | environment
        self.environment |= {"RIDDLESMITH_HOME": str(directory / "data"), "HF_HUB_OFFLINE": "1"}
        if server_url := os.environ.get("DATABASE_URL"):
            execute_on_postgres(server_url, f"CREATE DATABASE {self.database_name}")
            database_url = urlsplit(server_url)._replace(path=f"/{self.database_name}")
            self.environment["DATABASE_URL"] = database_url.geturl()

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.kill_processes()
        if "DATABASE_URL" in self.environment:
            statement = f"DROP DATABASE {self.database_name} WITH (FORCE)"
            execute_on_postgres(os.environ["DATABASE_URL"], statement)

    def _get_popen_options(self, arguments):
        command = [*self.program, *map(str, arguments)]
        return {"args": command, "env": self.environment, "cwd": self.directory}

    def run_command(self, *arguments, check=True):
        """Run a management command to completion and return its `CompletedProcess`."""
        options = self._get_popen_options(arguments)
        result = subprocess.run(**options, capture_output=True, text=True)
        assert not (check and result.returncode), result.stderr
        return result

    def import_rows(self, rows, *options):
        (path := self.directory / "rows.jsonl").write_bytes(encode_jsonl(rows))
        self.run_command("import_riddles", path, *options)

    def spawn_command(self, *arguments):
        """Start a management command in the background, with its output in `log_path`."""
        with self.log_path.open("a") as log_file:
            options = self._get_popen_options(arguments)
            process = psutil.Popen(**options, stdout=log_file, stderr=log_file)
        self.spawned_processes.append(process)
        return process

    def start_server(self, command="up"):
        """Spawn `up` or `serve`, wait for the health check to pass, and return the process."""
        process = self.spawn_command(command, "--port", self.port)
        wait_until(lambda: self.is_healthy() or process.poll() is not None)
        assert process.poll() is None, self.log_path.read_text()
        return process

    def is_healthy(self):
        with suppress(requests.ConnectionError):
            return SiteClient(self).get("/healthz").status_code == 200
        return False

    def list_processes(self):
        """Return the spawned processes that still run, and their descendants."""
        roots = [process for process in self.spawned_processes if process.poll() is None]
        return [process for root in roots for process in list_process_tree(root)]

    def kill_processes(self):
        kill_processes(self.list_processes())

    def get_invitation_path(self):
        """Return the path of the first account's invitation, which the server logs on startup."""
        return re.findall(r"/join/\S+", self.log_path.read_text())[-1]

    def register_lead(self):
        return SiteClient(self).register_account(self.get_invitation_path(), "lead")

    def invite_user(self, lead, name, role="annotator"):
        """Invite a user through the client `lead`, and return the new user's signed-in client."""
        page = lead.post("/team/invite/", data={"role": role}).text
        return SiteClient(self).register_account(parse_invitation_path(page), name)
