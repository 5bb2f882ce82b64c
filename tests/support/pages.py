"""Parsers for the site's HTML and builders for its request bodies, shared by all HTTP clients."""

import json
import re
import secrets
from collections.abc import Callable, Iterable
from typing import Any

from tests.support.processes import HarnessError


def extract_match(pattern: str, text: str) -> str:
    """Return group 1 of the first match of `pattern`, or raise `HarnessError`."""
    if not (match := re.search(pattern, text, re.DOTALL)):
        raise HarnessError(f"No match for pattern {pattern!r} in: {text[-1000:]}")
    return match[1]


def parse_editor_card(page: str) -> Any:
    """Return the riddle embedded in the editor page, or None if the queue is empty."""
    return json.loads(extract_match('id="initial-state"[^>]*>(.*?)</script>', page))["card"]


def parse_api_token(page: str) -> str:
    return extract_match('id="secret" value="(.*?)"', page)


def parse_invitation_path(page: str) -> str:
    return extract_match('value="[^"]*(/join/[^"]+)"', page)


def parse_hidden_fields(page: str) -> dict[str, str]:
    return dict(re.findall('type="hidden" name="(.*?)" value="(.*?)"', page))


def has_job_state(page: str, *states: str) -> bool:
    """Return whether `page` shows a job in one of `states`."""
    return any(f'"tag {state}"' in page for state in states)


def has_unfinished_job(page: str) -> bool:
    return has_job_state(page, "queued", "running")


def build_signup_form(username: str, password: str) -> dict[str, str]:
    return {"username": username, "password1": password, "password2": password}


def build_submission(card: dict[str, Any], options: Iterable[str], **fields: Any) -> dict[str, Any]:
    """Build the JSON body that the editor posts to submit `options` as distractors."""
    return {
        "riddle": card["id"],
        "version": card["version"],
        "token": secrets.token_hex(8),
        "distractors": [{"text": text, "seconds": 2} for text in options],
        "seconds": 8,
        **fields,
    }


def acknowledge_findings(submission: dict[str, Any], findings: Iterable[Any]) -> dict[str, Any]:
    """Return a copy of `submission` that marks `findings` as seen, so that warnings pass."""
    return submission | {"seen": [finding["key"] for finding in findings]}


def send_submission(post: Callable[[dict[str, Any]], Any], submission: dict[str, Any]) -> Any:
    """Return the response of `post(submission)`, repeated once if warnings need acknowledging."""
    if (response := post(submission)).status_code == 422:
        return post(acknowledge_findings(submission, response.json()["findings"]))
    return response
