"""Latency, throughput, memory and page size, measured identically for every tool."""

import math
import os
import re
import shutil
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count

from playwright.sync_api import Response, Route, sync_playwright

from benchmarks import BenchmarkError, log_progress
from benchmarks.annotate.tool import Annotator, EditorPage, Tool
from benchmarks.output import Metrics
from tests.support.http_client import RequestError
from tests.support.processes import HOST

WARMUP_CYCLE_COUNT = 5
LATENCY_CYCLE_COUNT = 200
CONCURRENT_USER_COUNT = 10
THROUGHPUT_SECONDS = 10
MAX_CYCLES_PER_USER = 300  # Stops a fast tool before it runs out of riddles.
SEARCH_QUERY = "鱼"
SEARCH_COUNT = 20


@dataclass
class _CycleLog:
    """The results of one annotator's cycles in one trial."""

    riddle_ids: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    errors: Counter[str] = field(default_factory=Counter)
    recovered_errors: Counter[str] = field(default_factory=Counter)


def measure_tool(tool: Tool) -> Metrics:
    """Run all measurements on a tool that is started and has its riddles loaded."""
    annotators = map(tool.create_annotator, count())
    metrics: Metrics = {"version": tool.version}

    # Use a new annotator for each trial: some tools slow down as a user's finished work grows.
    trials = metrics["one_person"] = _run_trials(tool, lambda: _measure_latency(next(annotators)))
    metrics["cycle_ms"] = min(trial["median_ms"] for trial in trials.values())

    team = [next(annotators) for _ in range(CONCURRENT_USER_COUNT)]
    trials = metrics["ten_people"] = _run_trials(tool, lambda: _measure_throughput(team))
    metrics["cycles_per_s"] = max(trial["cycles_per_s"] for trial in trials.values())

    sizes_mib = [round(size / 2**20) for size in tool.measure_rss_bytes()]
    metrics["memory_mib"] = {"total": sum(sizes_mib), "largest_process": max(sizes_mib, default=0)}

    if tool.search_riddles(SEARCH_QUERY) is not None:  # This is also the warm-up.
        trials = metrics["search"] = _run_trials(tool, lambda: _measure_search(tool))
        metrics["search_ms"] = min(trial["median_ms"] for trial in trials.values())

    metrics["page"] = _measure_page_size(tool.url, tool.get_editor_page())
    metrics["page_bytes"] = sum(metrics["page"].values())
    log_progress(f"  page: {metrics['page']}")
    return metrics


def _run_trials(tool: Tool, run_trial: Callable[[], Metrics]) -> dict[str, Metrics]:
    """Run a trial with and without keep-alive, which speeds up some servers and stalls others."""
    results = {}
    for name, keep_alive in (("reused_connections", True), ("new_connections", False)):
        tool.set_keep_alive(keep_alive)
        results[name] = run_trial() | {"load": round(os.getloadavg()[0], 2)}
        log_progress(f"  {name}: {results[name]}")
    return results


def _run_cycles(annotator: Annotator, cycle_count: int, deadline: float = math.inf) -> _CycleLog:
    log = _CycleLog()
    annotator.recovered_errors.clear()
    for _ in range(cycle_count):
        if (start_time := time.perf_counter()) >= deadline:
            break
        try:
            log.riddle_ids.append(annotator.run_cycle())
            log.seconds.append(time.perf_counter() - start_time)
        except RequestError as error:
            log.errors[str(error)] += 1
    log.recovered_errors.update(annotator.recovered_errors)
    return log


def _measure_latency(annotator: Annotator) -> Metrics:
    _run_cycles(annotator, WARMUP_CYCLE_COUNT)
    log = _run_cycles(annotator, LATENCY_CYCLE_COUNT)
    annotator.release_riddle()
    return _summarize_logs([log])


def _measure_throughput(annotators: Sequence[Annotator]) -> Metrics:
    with ThreadPoolExecutor(len(annotators)) as pool:
        # Warm up concurrently, to reach every worker process of the server.
        list(pool.map(lambda user: _run_cycles(user, 1), annotators))
        start_time = time.perf_counter()
        deadline = start_time + THROUGHPUT_SECONDS
        logs = list(
            pool.map(lambda user: _run_cycles(user, MAX_CYCLES_PER_USER, deadline), annotators)
        )
        elapsed_seconds = time.perf_counter() - start_time
    for annotator in annotators:
        annotator.release_riddle()
    summary = _summarize_logs(logs)
    user_counts = Counter(riddle_id for log in logs for riddle_id in set(log.riddle_ids))
    return summary | {
        "cycles_per_s": round(summary["completed"] / elapsed_seconds, 2),
        "riddles_handed_to_several": sum(user_count > 1 for user_count in user_counts.values()),
    }


def _summarize_logs(logs: Sequence[_CycleLog]) -> Metrics:
    seconds = [duration for log in logs for duration in log.seconds]
    errors = _merge_error_counts(log.errors for log in logs)
    if not seconds:
        raise BenchmarkError(f"No cycle completed. Errors: {errors}")
    return {
        "completed": len(seconds),
        # Less than `completed` if users share riddles or a page fails to advance.
        "distinct_riddles": len({riddle_id for log in logs for riddle_id in log.riddle_ids}),
        "median_ms": _compute_median_ms(seconds),
        "errors": errors,
        "errors_recovered_from": _merge_error_counts(log.recovered_errors for log in logs),
    }


def _merge_error_counts(counters: Iterable[Counter[str]]) -> dict[str, int]:
    """Sum the counts by message, ignoring numeric ids in the messages' paths."""
    messages = (message for counter in counters for message in counter.elements())
    return dict(Counter(re.sub(r"/\d+", "/ID", message) for message in messages))


def _compute_median_ms(seconds: Sequence[float]) -> float:
    return round(statistics.median(seconds) * 1000, 2)


def _measure_search(tool: Tool) -> Metrics:
    seconds = []
    for _ in range(SEARCH_COUNT):
        start_time = time.perf_counter()
        hit_count = tool.search_riddles(SEARCH_QUERY)
        seconds.append(time.perf_counter() - start_time)
    return {"median_ms": _compute_median_ms(seconds), "hits": hit_count}


def find_chromium() -> str:
    if path := shutil.which("chromium"):
        return path
    raise BenchmarkError("Measuring the editor's page size requires `chromium` on the PATH.")


def _measure_page_size(origin: str, editor: EditorPage) -> dict[str, int]:
    """Return the uncompressed bytes of the scripts and stylesheets that a first visit loads."""
    responses: list[Response] = []

    def filter_request(route: Route) -> None:
        url = route.request.url
        is_blocked = any(part in url for part in editor.blocked_url_parts)
        if url.startswith(f"{origin}/") and not is_blocked:
            route.continue_()
        else:
            route.abort()

    def count_bytes(resource_type: str) -> int:
        responses_by_url = {
            response.url: response
            for response in responses
            if response.ok and response.request.resource_type == resource_type
        }
        return sum(len(response.body()) for response in responses_by_url.values())

    with sync_playwright() as playwright:
        # The resolver rule also blocks Chromium's own traffic, which no route intercepts.
        offline_flag = f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}"
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=[offline_flag])
        context = browser.new_context(service_workers="block")
        for name, value in editor.cookies.items():
            context.add_cookies([{"name": name, "value": value, "url": origin}])
        context.route("**/*", filter_request)
        context.on("response", lambda response: responses.append(response))
        page = context.new_page()
        page.goto(editor.url, timeout=120_000)
        page.wait_for_selector(editor.ready_selector, timeout=120_000)
        page.wait_for_timeout(1500)  # Some files load after the editor appears.
        sizes = {"script_bytes": count_bytes("script"), "style_bytes": count_bytes("stylesheet")}
        browser.close()
    return sizes
