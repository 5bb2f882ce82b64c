"""The chat solver and its client, against a stub server."""

import re
import threading
import time
import traceback
from dataclasses import dataclass, field

import pytest

from evaluation.solvers.base import Example, Problem, SolverContext, SolverError, SolverOutput
from evaluation.solvers.language import chat
from evaluation.solvers.language.chat import ChatSolver
from evaluation.solvers.language.settings import ChatSettings
from tests.support.chat_server import ChatServer, build_completion_response

API_KEY = "test-key-0123456789"
PROBLEMS = [
    Problem(str(index), "teaser", f"第{index}题", "", tuple("甲乙丙")) for index in range(9)
]
EXPECTED_SCORES = [(1, 0, 0), (0, 1, 0), (0, 0, 1)] * 3


def build_correct_response(index):
    return build_completion_response(f"答案：{'ABC'[index % 3]}")


def build_error_response(status, message="no", code=None, headers=None):
    return status, {"error": {"message": message, "code": code}}, headers or {}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ChatServer(
        build_correct_response, lambda text: int(re.search(r"第(\d+)题", text)[1])
    ) as server:
        yield server


class Cancelled(Exception):
    pass


@dataclass
class RecordingContext(SolverContext):
    cancel_at: int = 10**6
    threads: set = field(default_factory=set)

    def report_progress(self, stage, done, total):
        self.threads.add(threading.current_thread())
        if done >= self.cancel_at:
            raise Cancelled

    def save_bytes(self, name, data):
        self.threads.add(threading.current_thread())
        super().save_bytes(name, data)


def run_solver(server, context=None, problems=PROBLEMS, key=API_KEY, train=(), **options):
    context = context or SolverContext()
    solver = ChatSolver(server.url, key, "riddler", ChatSettings(**{"retries": 0, **options}))
    solver.fit(train, [], context)
    return list(solver.score(problems, context)), solver.get_metadata()


def test_concurrent_requests_preserve_order(server):
    barrier = threading.Barrier(3, timeout=20)

    def get_response(index):
        time.sleep(0.02 * barrier.wait())
        return build_correct_response(index)

    server.respond = get_response
    context = RecordingContext()
    outputs, metadata = run_solver(server, context, concurrency=3)
    assert [output.scores for output in outputs] == EXPECTED_SCORES
    assert context.threads == {threading.current_thread()}
    assert (metadata["revision"], metadata["prompt_tokens"]) == ("served-1", 90)


def test_request_reflects_settings(server):
    shot = Example(Problem("shot", "teaser", "例", "", ("对", "错")), 1)
    _, metadata = run_solver(
        server, SolverContext(seed=7), PROBLEMS[:1], train=[shot], shots=1, temperature=0.5
    )
    request = server.last_request[0]
    assert request.pop("messages")[1] == {"role": "assistant", "content": "答案：B"}
    assert request == {"model": "riddler", "max_tokens": 1024, "temperature": 0.5, "seed": 7}
    assert metadata["shot_ids"] == ["shot"]

    run_solver(
        server, problems=PROBLEMS[:1], temperature=None, max_tokens_field="max_completion_tokens"
    )
    assert server.last_request[0].keys() == {"model", "messages", "max_completion_tokens"}


def test_output_keeps_raw_reply_even_if_unparsed(server):
    server.respond = [
        build_completion_response("我不知道"),
        build_completion_response("B", reasoning_content="选A吗"),
        build_completion_response("先看A，", finish="length"),
        build_completion_response(None),
        build_completion_response([{"type": "text", "text": "C\0\ud800"}]),
        build_error_response(400, "filter A", code="content_filter"),
    ].__getitem__
    outputs, metadata = run_solver(server, problems=PROBLEMS[:6])
    assert outputs[:5] == [
        SolverOutput(None, "我不知道"),
        SolverOutput((0, 1, 0), "<think>选A吗</think>\nB"),
        SolverOutput(None, "先看A，"),
        SolverOutput(None, ""),
        SolverOutput((0, 0, 1), "C\ufffd\ufffd"),
    ]
    assert outputs[5].scores is None
    assert "filter A" in outputs[5].reasoning
    assert (metadata["replies_cut_off"], metadata["replies_filtered"]) == (1, 1)


def test_client_retries_with_backoff(server):
    responses = [
        build_error_response(429, headers={"Retry-After": "0.3"}),
        build_error_response(503),
        build_correct_response(0),
    ]
    times = []

    def get_response(index):
        times.append(time.monotonic())
        return responses.pop(0)

    server.respond = get_response
    assert run_solver(server, problems=PROBLEMS[:1], retries=2)[0][0].scores == EXPECTED_SCORES[0]
    assert min(times[1] - times[0], times[2] - times[1]) >= 0.3


def test_cache_prevents_repeated_requests(server):
    context = SolverContext()
    first, _ = run_solver(server, context, PROBLEMS * 2)
    repeated, metadata = run_solver(server, context, PROBLEMS * 2, concurrency=1)
    assert repeated == first
    assert len(server.prompts) == metadata["replies_from_cache"] == 9

    context.saved_data[next(iter(context.saved_data))] = b'{"text": "ha'
    assert run_solver(server, context)[0] == first[:9]
    assert len(server.prompts) == 10
    run_solver(server, context, reasoning=True)
    assert len(server.prompts) == 19


@pytest.mark.parametrize("cancel", [True, False])
def test_in_flight_replies_are_saved_on_cancel_or_failure(server, cancel):
    barrier = threading.Barrier(3, timeout=20)

    def get_response(index):
        barrier.wait()
        time.sleep(0.3 if index else 0)
        return build_correct_response(index) if index or cancel else build_error_response(500)

    server.respond = get_response
    context = RecordingContext(cancel_at=1)
    with pytest.raises(Cancelled if cancel else SolverError):
        run_solver(server, context, concurrency=3)
    assert len(context.saved_data) == (3 if cancel else 2)

    server.respond = build_correct_response
    outputs, _ = run_solver(server, SolverContext(saved_data=context.saved_data))
    assert [output.scores for output in outputs] == EXPECTED_SCORES
    assert sorted(server.prompts) == ([] if cancel else [0]) + list(range(9))


def test_failure_stops_retries(server):
    rate_limited = build_error_response(429, headers={"Retry-After": "0.3"})
    server.respond = lambda index: rate_limited if index else build_error_response(401)
    with pytest.raises(SolverError, match="rejected the key"):
        run_solver(server, concurrency=2, retries=10)
    assert len(server.prompts) <= 4


@pytest.mark.parametrize(
    ("response", "advice"),
    [
        (build_error_response(401, f"bad key {API_KEY}"), "rejected the key"),
        (build_error_response(404, API_KEY), "serves the model riddler"),
        (build_error_response(429, API_KEY), "Lower concurrency"),
        (build_error_response(400, f"{'x' * 240}{API_KEY}"), "max_tokens_field"),
        (build_error_response(500, API_KEY), "Retry the job"),
        (build_error_response(307, headers={"Location": "/moved"}), "final URL"),
        ((200, f"<html>{API_KEY}".encode(), {}), "ends in /v1"),
        ((200, {"choices": []}, {}), "ends in /v1"),
    ],
)
def test_error_gives_advice_without_api_key(server, response, advice):
    server.respond = lambda index: response
    with pytest.raises(SolverError, match=advice) as error:
        run_solver(server, concurrency=1)
    assert API_KEY[:8] not in "".join(traceback.format_exception(error.value))
    assert server.prompts == [0]  # The redirect was not followed.


def test_client_reports_unreachable_server(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(SolverError, match="cannot be reached"):
        run_solver(server)


def test_client_reports_timeout(server):
    server.respond = lambda index: time.sleep(0.5) or build_correct_response(index)
    with pytest.raises(SolverError, match="Raise timeout"):
        run_solver(server, problems=PROBLEMS[:1], timeout=0.1)


@pytest.mark.parametrize("key", [API_KEY, ""])
def test_client_ignores_environment_credentials(server, monkeypatch, key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer ambient\nX-Key: ambient")
    run_solver(server, problems=PROBLEMS[:1], key=key)
    headers = server.last_request[1]
    assert "ambient" not in str(headers)
    assert headers["Authorization"] == (f"Bearer {key}" if key else None)


def test_client_rejects_malformed_key_or_url_before_sending(server):
    with pytest.raises(SolverError, match="key contains"):
        run_solver(server, key="密钥\nmore")
    for server.url in ("", "v1", "http://", "http://127.0.0.1:port/v1"):
        with pytest.raises(SolverError, match="URL is invalid"):
            run_solver(server)
    assert server.prompts == []


@pytest.mark.parametrize("has_failed", [False, True])
def test_cancellation_does_not_wait_for_slow_reply(server, monkeypatch, has_failed):
    monkeypatch.setattr(chat, "_CANCELLATION_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(chat, "_PROGRESS_INTERVAL_SECONDS", 0.05)
    request_event, reply_event = threading.Event(), threading.Event()
    start_times = []

    def get_response(index):
        if has_failed and index == 0:
            request_event.wait(10)
            return build_error_response(401)
        start_times.append(time.monotonic())
        request_event.set()
        reply_event.wait(10)
        return build_correct_response(index)

    def report_progress(*arguments):
        if start_times and time.monotonic() - start_times[0] > 0.3:
            raise Cancelled

    server.respond, context = get_response, SolverContext()
    monkeypatch.setattr(context, "report_progress", report_progress)
    with pytest.raises(Cancelled):
        run_solver(server, context, concurrency=2)
    reply_event.set()
    assert time.monotonic() - start_times[0] < 5
