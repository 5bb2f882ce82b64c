"""Potato, with its default server and file storage."""

import json
import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import ClassVar, override

from benchmarks.annotate.tool import DISTRACTOR_FIELDS, Annotator, EditorPage, Tool
from benchmarks.mdriddle import Row
from benchmarks.peers import install_environment
from tests.support.http_client import HttpClient, RequestError, Response
from tests.support.processes import HOST
from tests.support.samples import encode_jsonl

_SCHEME = {
    "annotation_type": "text",
    "name": "distractors",
    "description": "Distractors",
    "labels": DISTRACTOR_FIELDS,
}
_CONFIG = {
    "annotation_task_name": "MDRiddle",
    "task_dir": ".",
    "output_annotation_dir": "annotations",
    "data_files": ["riddles.jsonl"],
    "item_properties": {"id_key": "id", "text_key": "text"},
    "user_config": {"allow_all_users": True},
    "num_annotators_per_item": 1,
    "annotation_schemes": [_SCHEME],
}
_INSTANCE_ID_PATTERN = re.compile(rb'id="instance_id"[^>]* value="(\d+)"')
# With this header Potato only advances, and renders the page on the following GET.
_NAVIGATION_HEADERS = {"X-Potato-Navigation": "1"}
_MAX_ATTEMPTS = 20


class Potato(Tool):
    """The default configuration, which assigns every riddle to every user."""

    version = "2.12.1"
    extra_config: ClassVar[Mapping[str, object]] = {}

    @override
    def start_server(self) -> None:
        program = install_environment("potato", f"potato-annotation=={self.version}") / "potato"
        items = (
            {"id": str(index), "text": f"{row.question} → {row.answer}"}
            for index, row in enumerate(self.rows)
        )
        (self.directory / "riddles.jsonl").write_bytes(encode_jsonl(items))
        # JSON is valid YAML.
        (self.directory / "config.yaml").write_text(json.dumps({**_CONFIG, **self.extra_config}))
        options = ["--host", HOST, "--port", str(self.port)]
        self.spawn_server([program, "start", "config.yaml", *options], "/", {})

    @override
    def load_riddles(self) -> None:
        """Do nothing: Potato reads the riddles on startup."""

    @override
    def create_annotator(self, index: int) -> Annotator:
        return _Annotator(self._register_user(f"user{index}"), self.rows)

    @override
    def get_editor_page(self) -> EditorPage:
        cookies = self._register_user("visitor").cookies
        selector = f'[label_name="{DISTRACTOR_FIELDS[-1]}"]'
        return EditorPage(f"{self.url}/annotate", cookies, selector)

    def _register_user(self, name: str) -> HttpClient:
        client = self.create_client()
        client.post("/register", form={"email": name, "pass": secrets.token_hex(12)})
        return client


class PotatoQueue(Potato):
    """The configuration without a per-user quota, which assigns riddles on request."""

    extra_config = {"max_annotations_per_user": -1}


class _Annotator(Annotator):
    """A user who presses "Next", which saves, advances and reloads the page.

    The reloaded page's background requests are omitted, which favours Potato.
    """

    def __init__(self, client: HttpClient, rows: Sequence[Row]) -> None:
        super().__init__()
        self.client, self.rows = client, rows
        self.riddle_id: str | None = self._fetch_riddle_id()

    @override
    def run_cycle(self) -> str:
        riddle_id = self.riddle_id or self._fetch_riddle_id()
        self.riddle_id = None  # If a request fails, the next cycle fetches the current id again.
        self._retry_request(lambda: self._save_annotation(riddle_id))
        action = {"action": "next_instance", "instance_id": riddle_id}
        self._retry_request(
            lambda: self.client.post("/annotate", data=action, headers=_NAVIGATION_HEADERS)
        )
        self.riddle_id = self._fetch_riddle_id()
        return riddle_id

    def _save_annotation(self, riddle_id: str) -> Response:
        texts = zip(DISTRACTOR_FIELDS, self.rows[int(riddle_id)].distractors, strict=True)
        annotation = {
            "instance_id": riddle_id,
            "annotations": {f"{_SCHEME['name']}:{name}": text for name, text in texts},
            "cleared_schemas": [],
            "span_annotations": [],
            "client_timestamp": datetime.now(UTC).isoformat(),
            "response_time_seconds": 1.0,
        }
        response = self.client.post("/updateinstance", data=annotation)
        if response.json().get("status") == "error":  # The HTTP status is still 200.
            raise RequestError("POST /updateinstance: rejected")
        return response

    def _fetch_riddle_id(self) -> str:
        page = self._retry_request(lambda: self.client.get("/annotate"))
        if match := _INSTANCE_ID_PATTERN.search(page.body):
            return match[1].decode()
        raise RequestError("GET /annotate: no riddle on the page")

    def _retry_request(self, send_request: Callable[[], Response]) -> Response:
        """Retry as a user would, because Potato fails intermittently under load."""
        errors: list[str] = []
        while True:
            try:
                response = send_request()
            except RequestError as error:
                errors.append(str(error))
                if len(errors) == _MAX_ATTEMPTS:
                    raise
            else:
                self.recovered_errors.update(errors)
                return response
