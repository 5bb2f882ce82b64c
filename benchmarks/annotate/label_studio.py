"""Label Studio Community, with its default server and SQLite."""

import json
import secrets
import time
from collections.abc import Sequence
from typing import Any, override

from benchmarks import BenchmarkError
from benchmarks.annotate.tool import DISTRACTOR_FIELDS, Annotator, EditorPage, Tool
from benchmarks.mdriddle import Row
from benchmarks.peers import install_environment
from tests.support.http_client import HttpClient
from tests.support.processes import HOST

_FIELD_TAG = '<TextArea name="{}" toName="riddle" rows="1" maxSubmissions="1" editable="true"/>'
_LABEL_CONFIG = f"""<View>
<Text name="riddle" value="$riddle"/>
<Text name="answer" value="$answer"/>
{"".join(map(_FIELD_TAG.format, DISTRACTOR_FIELDS))}
</View>"""
_OFFLINE_ENVIRONMENT = {
    "COLLECT_ANALYTICS": "false",
    "CONVERTER_DOWNLOAD_RESOURCES": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
    "SENTRY_DSN": "",
}


class LabelStudio(Tool):
    version = "1.23.2"
    owner: HttpClient
    project_id: int
    import_seconds: float

    @override
    def start_server(self) -> None:
        # It requires a NumPy release that has no wheel for Python 3.14.
        requirement = f"label-studio=={self.version}"
        program = install_environment("label-studio", requirement, python="3.13") / "label-studio"
        options = ["--no-browser", "--data-dir", str(self.directory / "data")]
        options += ["--internal-host", HOST, "--port", str(self.port)]
        self.spawn_server([program, "start", *options], "/user/login/", _OFFLINE_ENVIRONMENT)

    @override
    def load_riddles(self) -> None:
        self.owner = self._register_user("owner")
        project = {"title": "MDRiddle", "label_config": _LABEL_CONFIG, "maximum_annotations": 1}
        self.project_id = self.owner.post("/api/projects/", data=project).json()["id"]
        tasks = [
            {"row": index, "riddle": row.question, "answer": row.answer}
            for index, row in enumerate(self.rows)
        ]
        start_time = time.perf_counter()
        report = self.owner.post(f"/api/projects/{self.project_id}/import", data=tasks).json()
        self.import_seconds = time.perf_counter() - start_time
        if (task_count := report["task_count"]) != len(tasks):
            raise BenchmarkError(f"Label Studio imported {task_count} of {len(tasks)} rows.")

    @override
    def create_annotator(self, index: int) -> Annotator:
        return _Annotator(self._register_user(f"user{index}"), self.project_id, self.rows)

    @override
    def search_riddles(self, query: str) -> int:
        """Filter the Data Manager's table."""
        condition = {
            "filter": "filter:tasks:data.riddle",
            "type": "String",
            "operator": "contains",
            "value": query,
        }
        view = json.dumps({"filters": {"conjunction": "and", "items": [condition]}})
        parameters = {"project": self.project_id, "page": 1, "page_size": 30, "query": view}
        return int(self.owner.get("/api/tasks/", query=parameters).json()["total"])

    def export_tasks(self) -> int:
        """Download all tasks as JSON, as the Export button does, and return their count."""
        path = f"/api/projects/{self.project_id}/export?exportType=JSON&download_all_tasks=true"
        return len(self.owner.get(path).json())

    @override
    def get_editor_page(self) -> EditorPage:
        return EditorPage(
            url=f"{self.url}/projects/{self.project_id}/data?labeling=1",
            cookies=self.owner.cookies,
            ready_selector=f'[name="{DISTRACTOR_FIELDS[-1]}"]',
            # The server would fetch these tips from the internet, regardless of its settings.
            blocked_url_parts=("heidi-tips",),
        )

    def _register_user(self, name: str) -> HttpClient:
        client = self.create_client()
        client.get("/user/signup/")
        form = {
            "csrfmiddlewaretoken": client.cookies["csrftoken"],
            "email": f"{name}@example.com",
            "password": secrets.token_hex(12),
        }
        if (status := client.post("/user/signup/", form=form).status_code) != 302:
            raise BenchmarkError(f"Signing up {name!r} returned status {status}; expected 302.")
        return client


class _Annotator(Annotator):
    """A user of the task stream that the "Label All Tasks" button opens."""

    def __init__(self, client: HttpClient, project_id: int, rows: Sequence[Row]) -> None:
        super().__init__()
        self.client, self.project_id, self.rows = client, project_id, rows
        self.task: dict[str, Any] | None = self._fetch_next_task()

    @override
    def run_cycle(self) -> str:
        task = self.task or self._fetch_next_task()
        self._submit_task(task)
        self.task = self._fetch_next_task()
        return str(task["id"])

    @override
    def release_riddle(self) -> None:
        # Label Studio skips locked tasks one by one, so an abandoned lock slows every user.
        if self.task:
            self._submit_task(self.task)

    def _submit_task(self, task: dict[str, Any]) -> None:
        self.task = None  # If a request fails, the next cycle fetches the current task again.
        distractors = self.rows[task["data"]["row"]].distractors
        result = [
            {"type": "textarea", "from_name": name, "to_name": "riddle", "value": {"text": [text]}}
            for name, text in zip(DISTRACTOR_FIELDS, distractors, strict=True)
        ]
        path = f"/api/tasks/{task['id']}/annotations?project={self.project_id}"
        self.client.post(path, data={"result": result, "lead_time": 1.0})

    def _fetch_next_task(self) -> dict[str, Any]:
        path = f"/api/dm/actions?id=next_task&project={self.project_id}"
        return dict(self.client.post(path, data={"project": str(self.project_id)}).json())
