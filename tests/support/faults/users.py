"""Simulated users, who retry each write until it gets a response and record it if acknowledged."""

import html
import json
import re
import secrets
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import Any

from tests.support.http_client import HttpClient, RequestError, Response
from tests.support.pages import (
    build_signup_form,
    build_submission,
    extract_match,
    has_job_state,
    has_unfinished_job,
    parse_api_token,
    parse_editor_card,
    send_submission,
)
from tests.support.processes import HarnessError, wait_until
from tests.support.stub_site import StubSite

_UPLOAD_ROW_COUNT = 300
_CRAWL_PAGE_COUNT = 3


@dataclass
class WriteLog:
    """The writes that the site acknowledged, and the requests that it failed to serve."""

    # Riddle id and distractors, by submission token.
    submissions: dict[str, tuple[int, list[str]]] = field(default_factory=dict)
    # Chosen option, by quiz path and question.
    answers: dict[tuple[str, str], str] = field(default_factory=dict)
    imports: dict[int, list[str]] = field(default_factory=dict)  # Questions by job id.
    crawls: dict[int, list[str]] = field(default_factory=dict)  # Questions by crawl id.
    releases: dict[str, bool] = field(default_factory=dict)  # By name: True if it must be frozen.
    api_paths: list[str] = field(default_factory=list)  # One created resource per idempotency key.
    upload_count: int = 0
    failure_counts: Counter[str] = field(default_factory=Counter)  # By status, or "no reply".


def _generate_text(rng: Random, length: int) -> str:
    return "".join(chr(rng.randrange(0x4E10, 0x9000)) for _ in range(length))


def generate_teasers(rng: Random, count: int) -> list[dict[str, str]]:
    return [
        {
            "type": "teaser",
            "question": f"{_generate_text(rng, 9)}？",
            "answer": _generate_text(rng, 2),
        }
        for _ in range(count)
    ]


def _add_section(crawl_target: StubSite, section: str) -> list[str]:
    """Add linked pages of new riddles under /`section`/, and return their questions."""
    questions = []
    for index in range(_CRAWL_PAGE_COUNT):
        rows = generate_teasers(Random(f"{section}/{index}"), 5)
        questions += [row["question"] for row in rows]
        body = "".join(f"<p>问：{row['question']}<p>答：{row['answer']}" for row in rows)
        if index + 1 < _CRAWL_PAGE_COUNT:
            body += f'<p><a href="{index + 1}.html">下一页</a>'
        path = f"/{section}/{index}.html" if index else f"/{section}/"
        headers = {"Content-Type": "text/html; charset=utf-8"}
        crawl_target.pages[path] = 200, headers, f"<html><body>{body}".encode()
    return questions


class SimulatedUser:
    """A user behind a load balancer: each request goes to a random one of `ports`."""

    def __init__(self, ports: list[int], write_log: WriteLog, seed: str) -> None:
        self.rng, self.write_log = Random(seed), write_log
        self.clients = [HttpClient(port) for port in ports]
        self.cookies: dict[str, str] = {}
        self.headers: dict[str, str] = {}
        for client in self.clients:
            client.cookies = self.cookies

    def send_request(self, path: str, idempotency_key: str = "", **body: Any) -> Response:
        """POST `form` or `data`, or else GET, and retry until the status is below 500."""

        def send_once() -> Response | None:
            client = secrets.choice(self.clients)  # Retries must not advance the seeded generator.
            headers = self.headers | {"X-CSRFToken": self.cookies.get("csrftoken", "")}
            headers |= {"Idempotency-Key": idempotency_key} if idempotency_key else {}
            method = client.post if body else client.get
            try:
                response = method(path, headers=headers, check=False, **body)
                if response.status_code < 500:
                    return response
                self.write_log.failure_counts[str(response.status_code)] += 1
            except RequestError:
                self.write_log.failure_counts["no reply"] += 1
            return None

        return wait_until(send_once, description=f"a response from {path}", interval_seconds=0.3)

    def submit_form(self, path: str, **form: object) -> Response:
        return self.send_request(path, form=form)

    def poll_path(self, path: str, is_ready: Callable[[Response], bool]) -> Response:
        """GET `path` repeatedly, and return the first response that satisfies `is_ready`."""
        return wait_until(
            lambda: response if is_ready(response := self.send_request(path)) else None,
            description=path,
            interval_seconds=0.2,
        )

    def wait_for_job(self, job_path: str) -> str:
        """Wait for a job to finish, and return the path of its result, or "" if it failed."""
        response = self.poll_path(
            job_path, lambda page: page.status_code != 200 or has_job_state(page.text, "failed")
        )
        return response.headers.get("Location", "")

    def register_account(self, invitation_path: str, username: str) -> str:
        """Accept an invitation, and return the generated password."""
        self.send_request(invitation_path)
        password = secrets.token_urlsafe()
        self.submit_form(invitation_path, **build_signup_form(username, password))
        return password

    def create_token(self) -> str:
        """Create an API token, send it with all later requests, and return it."""
        token = parse_api_token(self.submit_form("/account/tokens/", name="faults").text)
        self.headers["Authorization"] = f"Bearer {token}"
        return token

    def submit_distractors(self) -> None:
        if not (card := parse_editor_card(self.send_request("/write/").text)):
            return
        texts = [_generate_text(self.rng, 2) for _ in range(4)]
        path, submission = "/write/submit/", build_submission(card, texts)
        response = send_submission(lambda body: self.send_request(path, data=body), submission)
        if response.status_code == 200:
            self.write_log.submissions[submission["token"]] = card["id"], texts

    def submit_quiz_step(self, quiz_paths: list[str]) -> None:
        """Advance the last of `quiz_paths` by one step, or pop it if that quiz is complete."""
        page = self.send_request(path := quiz_paths[-1]).text
        if 'name="consent"' in page:
            self.submit_form(path, native="yes", unaided="on", consent="on")
        elif options := re.findall(r'name="choice".*?<span[^>]*>(.*?)</span>', page, re.DOTALL):
            index = self.rng.randrange(len(options))
            step = extract_match(r'"step" value="(\d+)"', page)
            response = self.submit_form(path, step=step, choice=index + 1)
            if response.status_code == 302 and "Practice" not in page:
                question = html.unescape(extract_match(r'class="question"[^>]*>(.*?)<', page))
                self.write_log.answers[path, question] = html.unescape(options[index])
        else:
            quiz_paths.pop()

    def upload_riddles(self) -> None:
        rows = generate_teasers(self.rng, _UPLOAD_ROW_COUNT)
        text = "\n".join(map(json.dumps, rows))
        job_path = self.submit_form("/import/", collection="main", text=text).headers["Location"]
        self.write_log.upload_count += 1
        if preview_path := self.wait_for_job(job_path):
            path = self.submit_form(f"{preview_path}confirm/", action="import").headers["Location"]
            if path.startswith("/jobs/"):  # Otherwise an attempt without a response imported it.
                job_id = int(extract_match(r"(\d+)", path))
                self.write_log.imports[job_id] = [row["question"] for row in rows]
                self.wait_for_job(path)

    def build_release(self) -> None:
        """Draft a release of the second collection, and request that it be frozen."""
        name = secrets.token_hex(4)
        form = {"collection": 2, "name": name, "mode": "balanced", "choices": 5, "seed": 0}
        path = self.submit_form("/releases/new/", **form).headers.get("Location", "")
        self.write_log.releases[name] = False
        if path.startswith("/jobs/") and (draft_path := self.wait_for_job(path)):
            self.submit_form(f"{draft_path}freeze/", freeze=1)
            self.write_log.releases[name] = True

    def crawl_site(self, crawl_target: StubSite) -> None:
        questions = _add_section(crawl_target, section := secrets.token_hex(4))
        form = {"site_or_url": f"{crawl_target.url}/{section}/", "collection": "crawled"}
        response = self.submit_form("/import/crawls/", **form, max_pages=10, max_depth=2)
        path = response.headers["Location"]
        self.write_log.crawls[int(extract_match(r"(\d+)", path))] = questions
        self.poll_path(path, lambda page: not has_unfinished_job(page.text))

    def run_evaluation(self, path: str = "/api/jobs/", **fields: Any) -> str:
        """Create a run or an experiment on release v1, wait for it, and return its final state."""
        response = self.send_request(path, secrets.token_hex(8), data={"release": "v1", **fields})
        if response.status_code not in (200, 201):
            raise HarnessError(f"POST {path} returned {response.status_code}: {response.text}")
        self.write_log.api_paths.append(resource_path := f"{path}{response.json()['id']}/")
        response = self.poll_path(
            resource_path, lambda status: status.json()["state"] not in ("queued", "running")
        )
        return str(response.json()["state"])

    def run_experiment(self) -> None:
        solvers = [{"solver": name} for name in ("frequency", "longest")]
        experiment: dict[str, Any] = {"design": "baselines", "solvers": solvers, "seeds": [0, 1, 2]}
        self.run_evaluation("/api/experiments/", **experiment)
