"""Timing of every URL pattern through Django's test client, without the network."""

import gc
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.db import connection, transaction
from django.test import Client
from django.urls import URLPattern, URLResolver, get_resolver

from benchmarks import BenchmarkError
from benchmarks.output import Metrics
from benchmarks.scale.scenario import Request, Scenario

_PARAMETER_PATTERN = re.compile(r"\(\?P<(\w+)>.*?\)|<(?:\w+:)?(\w+)>")
_MEASURED_ADMIN_NAMES = re.compile(r"admin:(index|riddles_\w+_change(list)?)")
_MAX_REPETITIONS = 15
_REPETITION_BUDGET_SECONDS = 0.4
# These read or write a whole collection, import, split or run. All others are interactive.
_BULK_REQUESTS = {
    "riddles:release-download", "riddles:release-compare", "riddles:release-discard",
    "evaluation:release-export", "evaluation:report-download", "evaluation:prediction-download",
    "evaluation:api-job-upload", "evaluation:run-delete", "annotation:leak-list",
    "annotation:check-plan-delete", "POST annotation:study-list",
}  # fmt: skip


class _Sample(NamedTuple):
    status: int
    seconds: float
    query_count: int


def _iter_routes(
    patterns: Sequence[URLPattern | URLResolver], route_prefix: str = "", name_prefix: str = ""
) -> Iterator[tuple[str, str]]:
    """Yield the namespaced name and the full route of each URL pattern to measure."""
    for entry in patterns:
        route = route_prefix + str(entry.pattern).strip("^$")
        if isinstance(entry, URLResolver):
            namespace = f"{entry.namespace}:" if entry.namespace else ""
            yield from _iter_routes(entry.url_patterns, route, name_prefix + namespace)
        else:
            name = name_prefix + (entry.name or route)
            if not route.startswith("admin/") or _MEASURED_ADMIN_NAMES.fullmatch(name):
                yield name, route


def _send_request(client: Client, path: str, request: Request) -> _Sample:
    """Time one request, and roll back a POST so that it can be repeated."""
    queries = []

    def record_query(execute: Any, sql: str, *arguments: Any) -> Any:
        queries.append(sql)
        return execute(sql, *arguments)

    with transaction.atomic(), connection.execute_wrapper(record_query):
        start_time = time.perf_counter()
        if request.json is not None:
            response = client.post(path, request.json, "application/json")
        elif request.form is not None:
            body = urlencode(request.form, doseq=True)
            response = client.post(path, body, "application/x-www-form-urlencoded")
        else:
            response = client.get(path, request.query)
        response.getvalue()
        seconds = time.perf_counter() - start_time
        transaction.set_rollback(request.method == "POST")
    return _Sample(response.status_code, seconds, sum("SAVEPOINT" not in sql for sql in queries))


def _measure_request(
    scenario: Scenario, name: str, route: str, request: Request
) -> tuple[str, Metrics]:
    """Repeat a request, and return its label and its best time. After a 405, POST instead."""
    parameters = scenario.get_path_parameters(route) | request.path_parameters
    path = _PARAMETER_PATTERN.sub(lambda match: str(parameters[match[1] or match[2]]), f"/{route}")
    client = Client(SERVER_NAME="localhost", raise_request_exception=False)
    client.force_login(scenario.lead, "riddlesmith.accounts.sessions.ModelBackend")
    client.get("/account/")  # This stores the current collection in the session.
    cookies, samples = client.cookies.output(header=""), list[_Sample]()
    for _ in range(_MAX_REPETITIONS):
        client.cookies.clear()  # Flash messages would accumulate in them.
        client.cookies.load(cookies)
        scenario.increment_ids()
        samples.append(_send_request(client, path, request))
        first, *repetitions = samples
        if first.status == 405 and request.form is None:
            return _measure_request(scenario, name, route, Request(form={}))
        repetition_seconds = sum(sample.seconds for sample in repetitions)
        if max(first.seconds / 10, repetition_seconds) > _REPETITION_BUDGET_SECONDS:
            break
    label = f"{request.method} {name}"
    return f"{label} {request.variant}".strip(), {
        "ms": round(1000 * min(sample.seconds for sample in samples), 1),
        "first_ms": round(1000 * first.seconds, 1),
        "queries": min(sample.query_count for sample in samples),
        "is_bulk": name in _BULK_REQUESTS or label in _BULK_REQUESTS,
    } | ({"problem": f"status {first.status}"} if first.status >= 400 else {})


def measure_requests(url_names: Sequence[str]) -> Iterator[tuple[str, Metrics]]:
    """Yield the label and metrics of each request to `url_names`, or to all URLs if it is empty."""
    with transaction.atomic():
        scenario = Scenario()
        requests = scenario.build_requests()
        routes = list(_iter_routes(get_resolver().url_patterns))
        if unknown_names := {*url_names, *requests} - {name for name, _route in routes}:
            raise BenchmarkError(f"Unknown URL names: {', '.join(sorted(unknown_names))}.")
        gc.freeze()  # As a web process does.
        for name, route in routes:
            if name in url_names or not url_names:
                for request in requests.get(name, [Request()]):
                    yield _measure_request(scenario, name, route, request)
        transaction.set_rollback(True)
