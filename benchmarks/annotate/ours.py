"""Riddlesmith, started by ./run with default settings and sent the requests that its pages send."""

import os
import secrets
import subprocess
from pathlib import Path
from typing import Any, override

from benchmarks import ROOT, BenchmarkError
from benchmarks.annotate.tool import Annotator, EditorPage, Tool
from riddles.text.hints import split_hint
from riddles.text.normalization import clean_text
from riddles.text.riddle_types import RIDDLE_TYPES
from riddlesmith import __version__
from tests.support.http_client import HttpClient, RequestError, Response
from tests.support.pages import (
    acknowledge_findings,
    build_signup_form,
    build_submission,
    extract_match,
    has_job_state,
    has_unfinished_job,
    parse_editor_card,
    parse_invitation_path,
)
from tests.support.processes import wait_until
from tests.support.samples import encode_jsonl

_RUN_COMMAND = [str(ROOT / "run")]
_JOBS_TIMEOUT_SECONDS = 600


def _post_with_csrf(client: HttpClient, path: str, **body: Any) -> Response:
    return client.post(path, headers={"X-CSRFToken": client.cookies["csrftoken"]}, **body)


class Riddlesmith(Tool):
    version = __version__
    lead: HttpClient

    @property
    def _environment(self) -> dict[str, str]:
        return {"RIDDLESMITH_HOME": str(self.directory / "data")}

    def run_command(self, *arguments: str | Path) -> None:
        """Run a management command on this tool's database, with or without a running server."""
        environment = os.environ | self._environment | {"DATABASE_URL": "", "REDIS_URL": ""}
        command = [*_RUN_COMMAND, *map(str, arguments)]
        subprocess.run(command, env=environment, check=True, capture_output=True)

    def wait_for_jobs(self) -> None:
        wait_until(
            lambda: not has_unfinished_job(self.lead.get("/jobs/").text),
            _JOBS_TIMEOUT_SECONDS,
            description="background jobs to finish",
            interval_seconds=0.5,
        )
        if has_job_state(self.lead.get("/jobs/").text, "failed"):
            raise BenchmarkError("A background job of Riddlesmith failed.")

    @override
    def start_server(self) -> None:
        command = [*_RUN_COMMAND, "up", "--port", str(self.port)]
        self.spawn_server(command, "/healthz", self._environment)
        invitation_path = extract_match(r"(/join/\S+)", self.log_path.read_text())
        self.lead = self._register_user(invitation_path, "lead")

    def _register_user(self, invitation_path: str, name: str) -> HttpClient:
        client = self.create_client()
        client.get(invitation_path)
        form = build_signup_form(name, secrets.token_urlsafe())
        _post_with_csrf(client, invitation_path, form=form)
        return client

    @override
    def load_riddles(self) -> None:
        path = self.directory / "riddles.jsonl"
        records = ({"question": row.question, "answer": row.answer} for row in self.rows)
        path.write_bytes(encode_jsonl(records))
        self.run_command("import_riddles", path)
        self._distractors = {
            split_hint(clean_text(row.question))[0]: row.distractors for row in self.rows
        }
        dashboard = self.lead.get("/dashboard/").text
        queue_path = extract_match(r'action="(/dashboard/\d+/writing/)"', dashboard)
        _post_with_csrf(self.lead, queue_path, form={"queued_types": list(RIDDLE_TYPES)})
        self.wait_for_jobs()

    @override
    def create_annotator(self, index: int) -> Annotator:
        page = _post_with_csrf(self.lead, "/team/invite/", form={"role": "annotator"}).text
        client = self._register_user(parse_invitation_path(page), f"annotator{index}")
        return _Annotator(client, self._distractors)

    @override
    def search_riddles(self, query: str) -> int:
        headers = {"HX-Request": "true", "HX-Target": "results"}
        page = self.lead.get("/riddles/", query={"q": query}, headers=headers).text
        return int(extract_match(r'id="match-count">([\d,]+)<', page).replace(",", ""))

    @override
    def get_editor_page(self) -> EditorPage:
        return EditorPage(f"{self.url}/write/", self.lead.cookies, "#distractor4")


class _Annotator(Annotator):
    """A user whose cycle is five requests: a check after each distractor, then the submission."""

    def __init__(self, client: HttpClient, distractors: dict[str, tuple[str, ...]]) -> None:
        super().__init__()
        self.client, self.distractors = client, distractors
        self.card = parse_editor_card(client.get("/write/").text)

    @override
    def run_cycle(self) -> str:
        card, texts = self.card, ["", "", "", ""]
        if not card:
            raise RequestError("the queue is empty")
        for index, text in enumerate(self.distractors[card["question"]]):
            texts[index] = text or "无"
            findings = self._fetch_findings(texts)
            # A few of MDRiddle's options are duplicates; extend them until the check passes.
            while any(finding["blocking"] for finding in findings):
                texts[index] += "子"
                findings = self._fetch_findings(texts)
        submission = build_submission(card, texts, explanation=card["explanation"])
        submission = acknowledge_findings(submission, findings)
        response = _post_with_csrf(self.client, "/write/submit/", data=submission)
        self.card = response.json()["card"]
        return str(card["id"])

    def _fetch_findings(self, texts: list[str]) -> Any:
        body = {"facts": self.card["facts"], "texts": texts}
        return _post_with_csrf(self.client, "/write/check/", data=body).json()["findings"]
