"""The solver that queries an OpenAI-compatible endpoint, and caches every reply."""

import hashlib
import json
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from typing import Any, override

from pydantic import ValidationError

from evaluation.solvers.base import (
    Examples,
    Problem,
    Solver,
    SolverContext,
    SolverError,
    SolverOutput,
)
from evaluation.solvers.language.client import ChatClient, Completion
from evaluation.solvers.language.prompts import PromptBuilder
from evaluation.solvers.language.reply_parser import parse_reply
from evaluation.solvers.language.settings import ChatSettings

_PROGRESS_INTERVAL_SECONDS = 0.5
_CANCELLATION_TIMEOUT_SECONDS = 2.0  # for the replies in flight


class ChatSolver(Solver):
    def __init__(self, base_url: str, api_key: str, model: str, settings: ChatSettings) -> None:
        self._base_url, self._api_key = base_url, api_key
        self.model, self.settings, self.prompts = model, settings, PromptBuilder(settings)
        self._completions: dict[str, Completion] = {}  # by cache key
        self._cache_hit_count = 0

    @override
    def fit(self, train: Examples, validation: Examples, context: SolverContext) -> None:
        """Store the training examples as the pool of few-shot examples; no weights are trained."""
        self.prompts.set_shot_pool(train, context.seed)

    @override
    def score(self, problems: Sequence[Problem], context: SolverContext) -> Iterator[SolverOutput]:
        """Ask the chat endpoint each uncached problem; yield 1 for the selected choice, else 0."""
        requests = [self._build_request(problem, context.seed) for problem in problems]
        keys = [self._get_cache_key(request) for request in requests]
        for key in set(keys) - self._completions.keys():
            with suppress(ValidationError):  # The entry is missing or truncated.
                saved = context.load_bytes(key) or b""
                self._completions[key] = Completion.model_validate_json(saved)
                self._cache_hit_count += 1
        # All requests finish before the first yield, so the caller cannot abandon one in flight.
        self._fetch_completions(dict(zip(keys, requests, strict=True)), len(keys), context)
        for problem, key in zip(problems, keys, strict=True):
            yield _parse_completion(self._completions[key], problem.choices)

    @override
    def get_metadata(self) -> dict[str, Any]:
        """Return the model name, few-shot example ids, token usage and reply counts to store.

        The counts are of cached, truncated and content-filtered replies.
        """
        replies = self._completions.values()
        return {
            "model": self.model,
            "revision": ", ".join(sorted({reply.model for reply in replies} - {""})),
            "device": "endpoint",
            "shot_ids": sorted(self.prompts.used_shot_ids),
            "replies_from_cache": self._cache_hit_count,
            "replies_cut_off": sum(reply.finish == "length" for reply in replies),
            "replies_filtered": sum(reply.finish == "content_filter" for reply in replies),
            "prompt_tokens": sum(reply.prompt_tokens for reply in replies),
            "completion_tokens": sum(reply.completion_tokens for reply in replies),
        }

    def _build_request(self, problem: Problem, seed: int) -> dict[str, Any]:
        """Build the chat completion request body for `problem`, with its few-shot examples."""
        request: dict[str, Any] = {
            "model": self.model,
            "messages": self.prompts.build_messages(problem, self.prompts.select_shots(problem)),
            self.settings.max_tokens_field: self.settings.max_tokens,
        }
        if self.settings.temperature is not None:
            request["temperature"] = self.settings.temperature
        if self.settings.temperature:  # Only sampling needs a seed, and some servers reject one.
            request["seed"] = seed
        return request

    def _get_cache_key(self, request: dict[str, Any]) -> str:
        """Return the cache key of a request's reply: a hash of the endpoint URL and the request."""
        identity = json.dumps([self._base_url, request], sort_keys=True)
        return f"reply-{hashlib.sha256(identity.encode()).hexdigest()[:32]}"

    def _fetch_completions(
        self, requests: dict[str, dict[str, Any]], total: int, context: SolverContext
    ) -> None:
        """Send the uncached chat requests from a thread pool, and cache their replies.

        Only the calling thread uses `context`.
        """
        pending = [key for key in reversed(requests) if key not in self._completions]
        in_flight: dict[Future[Completion], str] = {}

        def save_result(future: Future[Completion]) -> None:
            """Cache a finished request's reply, and remove the request from those in flight."""
            key, completion = in_flight[future], future.result()
            context.save_bytes(key, completion.model_dump_json().encode())
            self._completions[key] = completion
            del in_flight[future]

        def save_replies(timeout_seconds: float) -> None:
            """Cache the replies that arrive within `timeout_seconds`; drop failed requests."""
            for future in wait(in_flight, timeout_seconds).done:
                if future.exception() is None:
                    save_result(future)
                else:
                    del in_flight[future]

        with closing(ChatClient(self._base_url, self._api_key, self.settings)) as client:
            try:
                while pending or in_flight:
                    done_count = total - len(pending) - len(in_flight)
                    context.report_progress("score", done_count, total)
                    while pending and len(in_flight) < self.settings.concurrency:
                        key = pending.pop()
                        in_flight[_start_request(client, requests[key])] = key
                    for future in wait(in_flight, _PROGRESS_INTERVAL_SECONDS, FIRST_COMPLETED).done:
                        save_result(future)
            except SolverError:
                client.stop_event.set()
                while in_flight:  # They are billed, so wait for them until a cancellation.
                    save_replies(_PROGRESS_INTERVAL_SECONDS)
                    context.report_progress("score", done_count, total)
                raise
            finally:
                client.stop_event.set()
                save_replies(_CANCELLATION_TIMEOUT_SECONDS)
        context.report_progress("score", total, total)


def _start_request(client: ChatClient, request: dict[str, Any]) -> Future[Completion]:
    """Send `request` from a daemon thread: a `ThreadPoolExecutor` would delay the process exit."""
    future: Future[Completion] = Future()

    def send_request() -> None:
        try:
            future.set_result(client.create_completion(request))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=send_request, daemon=True).start()
    return future


def _parse_completion(completion: Completion, choices: Sequence[str]) -> SolverOutput:
    """Convert a model's reply to one-hot choice scores, or None scores if unparsed or filtered."""
    text = completion.text
    raw_reply = f"<think>{completion.thought}</think>\n{text}" if completion.thought else text
    selected = parse_reply(text, choices, is_truncated=completion.finish == "length")
    if selected is None or completion.finish == "content_filter":
        return SolverOutput(None, raw_reply)
    return SolverOutput(tuple(float(index == selected) for index in range(len(choices))), raw_reply)
