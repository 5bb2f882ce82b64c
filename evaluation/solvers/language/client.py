"""A client for OpenAI-compatible endpoints, built on the official one."""

import json
import re
import threading
from typing import Any
from urllib.parse import urlsplit

import openai
from pydantic import BaseModel

from evaluation.solvers.base import SolverError
from evaluation.solvers.language.settings import ChatSettings

# The client adds headers from OPENAI_* variables, which are meant for another service.
_ALLOWED_HEADERS = {
    *("host", "accept", "accept-encoding", "connection", "content-type", "content-length"),
    "x-stainless-raw-response",  # read back by the official client
}
# Not raised as errors, because a filter would reject the same riddle on every retry of the job.
_CONTENT_FILTER_CODES = ("content_filter", "content_policy_violation", "data_inspection_failed")
_UNSTORABLE_CHARACTERS = re.compile("[\0\ud800-\udfff]")


class Completion(BaseModel):
    """A model's reply. The field names are the keys of cached replies."""

    text: str = ""
    thought: str = ""  # reasoning that the server returns in a separate field
    finish: str = ""  # the API's finish_reason
    model: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0


class ChatClient:
    """A thread-safe client. Once `stop_event` is set, no request or retry is sent."""

    def __init__(self, base_url: str, api_key: str, settings: ChatSettings) -> None:
        self._api_key = api_key.strip()
        if not re.fullmatch("[!-~]*", self._api_key):
            raise SolverError("The endpoint's key contains a space or a character outside ASCII.")
        self._name = f"The endpoint at {_get_host(base_url)}"
        self._timeout_seconds = settings.timeout
        self.stop_event = threading.Event()
        self._client = openai.OpenAI(
            base_url=base_url,
            api_key="set by _prepare_request",
            timeout=settings.timeout,
            max_retries=settings.retries,
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, event_hooks={"request": [self._prepare_request]}
            ),
        )

    def close(self) -> None:
        """Close the HTTP connections to the chat API."""
        self._client.close()

    def create_completion(self, request: dict[str, Any]) -> Completion:
        """Send `request` with retries. A failure raises a `SolverError` without the API key."""
        try:
            body = self._client.chat.completions.with_raw_response.create(**request).content
        except openai.APIError as error:
            if error.code in _CONTENT_FILTER_CODES:
                return Completion(text=self._clean_text(error.message), finish="content_filter")
            # No chaining: servers echo the key in their errors, and tracebacks get logged.
            raise SolverError(self._explain_error(error, request["model"])) from None
        try:
            return self._parse_body(json.loads(body))
        except ValueError, LookupError, TypeError, AttributeError:
            raise SolverError(
                f"{self._name} did not answer with a chat completion. Check its URL, which usually "
                f"ends in /v1. Response: {self._format_excerpt(body.decode(errors='replace'))}"
            ) from None

    def _prepare_request(self, request: Any) -> None:
        """Remove HTTP headers outside `_ALLOWED_HEADERS`, and set the API key and user agent.

        Raise `OpenAIError` if the job has stopped.
        """
        if self.stop_event.is_set():
            raise openai.OpenAIError("The job has stopped.")
        for name in set(request.headers) - _ALLOWED_HEADERS:
            del request.headers[name]
        request.headers["User-Agent"] = f"OpenAI/Python {openai.__version__}"
        if self._api_key:
            request.headers["Authorization"] = f"Bearer {self._api_key}"

    def _parse_body(self, body: dict[str, Any]) -> Completion:
        """Extract the text, reasoning and token usage from a chat completion's JSON response."""
        choice, usage = body["choices"][0], body.get("usage") or {}
        message = choice["message"]
        text = message.get("content") or message.get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part.get("text", "") for part in text)
        reasoning = message.get("reasoning_content") or message.get("reasoning") or ""
        return Completion(
            text=self._clean_text(text),
            thought=self._clean_text(reasoning),
            finish=self._clean_text(choice.get("finish_reason") or ""),
            model=self._clean_text(body.get("model") or ""),
            prompt_tokens=usage.get("prompt_tokens") or 0,
            completion_tokens=usage.get("completion_tokens") or 0,
        )

    def _explain_error(self, error: openai.APIError, model: str) -> str:
        """Return a user-facing message for an API error, with advice on how to fix it."""
        if isinstance(error, openai.APITimeoutError):
            return (
                f"{self._name} gave no reply within timeout={self._timeout_seconds:g} seconds. "
                "Raise timeout, or lower concurrency or max_tokens."
            )
        if not isinstance(error, openai.APIStatusError):
            return f"{self._name} cannot be reached. Check its URL and that it is running."
        status = error.status_code
        if status in (401, 403):  # The body is omitted: some servers quote part of the key.
            return f"{self._name} rejected the key (HTTP {status}). Check the endpoint's key."
        if status < 400:
            return f"{self._name} redirects, and redirects are not followed. Use its final URL."
        if status == 404:
            advice = f"Check that it serves the model {model}, and that its URL ends in /v1."
        elif status in (402, 429):
            advice = "Lower concurrency or check the account's quota, then retry the job."
        elif status >= 500:
            advice = "Retry the job when the server has recovered."
        else:
            advice = "Check max_tokens, max_tokens_field, temperature and shots."
        excerpt = self._format_excerpt(error.message)
        return f"{self._name} returned HTTP {status}. {advice} Response: {excerpt}"

    def _format_excerpt(self, text: str) -> str:
        """Return the first 300 characters of a response, with the API key redacted."""
        redacted = text.replace(self._api_key, "[key]") if self._api_key else text
        return self._clean_text(redacted)[:300]

    def _clean_text(self, text: str) -> str:
        """Redact an API key of 8 or more characters, and replace NULs and surrogates by U+FFFD."""
        # Local servers take dummy keys such as "A" or "none", which can occur in a reply.
        if len(self._api_key) >= 8:
            text = text.replace(self._api_key, "[key]")
        return _UNSTORABLE_CHARACTERS.sub("\ufffd", text)


def _get_host(base_url: str) -> str:
    """Return the host and port. The path, user and password can contain a secret."""
    try:
        parts = urlsplit(base_url)
        if parts.scheme in ("http", "https") and parts.hostname and base_url.isprintable():
            return f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname
    except ValueError:
        pass
    raise SolverError("The endpoint's URL is invalid; expected http://HOST:PORT/v1.")
