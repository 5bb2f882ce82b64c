"""The commands and jobs to time, in workflow order, and the driver of the page measurements."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import PIPE, Popen

from benchmarks import ROOT, log_progress
from benchmarks.commands import MANAGE_PATH, start_python
from benchmarks.output import Metrics
from benchmarks.scale.databases import SQLITE, Database

_DJANGO_PROCESS = ("-P", "-m", "benchmarks.scale.django_process")
_UNTIMED_REASONS = {
    "crawl": "Its speed depends on the request delay, not on the collection size.",
    "reproduce": "It trains encoders for hours; `benchmarks/run train` measures that.",
    **dict.fromkeys(("up", "serve", "worker"), "It runs until it is stopped."),
    "check_worker": "It needs a running worker, and reads no riddle.",
    "encoders, language models, embeddings": "They need a model; see `benchmarks/run train`.",
    "the rest of /admin/": "Django's own pages, which read no riddles.",
    "forms that sign in, set a password, add a model or start a crawl": "They read no riddles.",
    "/evaluate/solve/?q=, /evaluate/reproduce/ sent": "They need a trained or measured model.",
}


@dataclass(frozen=True)
class Step:
    name: str
    # A management command with its arguments, "job KIND" or "simulate ACTIVITY".
    command_line: str
    trains_glyph: bool = False  # Such a step takes minutes, so it runs only if --step names it.

    @property
    def command(self) -> str:
        return self.command_line.split()[0]

    @property
    def is_timed(self) -> bool:
        return self.command != "simulate"


STEPS = [
    Step("import", "import_riddles {files}"),
    Step("scan", "job scan"),
    Step("suggestions", "job prepare"),
    Step("writing", "simulate submissions"),
    Step("release", "release v1 --include-unwritten"),
    Step("audit", "audit v1"),
    Step("export", "export v1 --out {out}"),
    Step("export_hf", "export v1 --out {out} --format hf"),
    Step("export_lm_eval", "export v1 --out {out} --format lm-eval"),
    Step("export_mdriddle", "export v1 --out {out} --format mdriddle"),
    Step("export_riddles", "export_riddles --out {out}/riddles.jsonl"),
    Step("evaluate", "evaluate v1 --solver frequency"),
    Step("experiment", "experiment v1 --design transfer --solver overlap"),
    Step("answering", "simulate answers"),
    Step("item_analysis", "job analyse_items"),
    Step("report", "report v1 --out {out}/report"),
    Step("release_hard", "release v2 --draft --distractors hard --include-unwritten"),
    Step("queue_checks", "job queue_checks"),
    Step("checking", "simulate verdicts"),
    Step("release_update", "release v2 --draft"),
    Step("compare", "compare v1 v2"),
    Step("backup", "backup {out}/backup"),
    Step("restore", "restore {out}/backup"),
    Step("import_again", "import_riddles {files}"),
    Step("undo_import", "undo_import {newest_import}"),
    Step("index", "job index"),
    Step("add_model", "add_model spare --folder {out}"),
    Step("reset_link", "reset_link lead"),
    Step("solve", "solve 一口咬掉牛尾巴", trains_glyph=True),
    Step("draft_texts", "draft_texts explanation", trains_glyph=True),
    Step("cross_check", "cross_check", trains_glyph=True),
]


def describe_untimed_work(selected_names: set[str]) -> dict[str, str]:
    """Return, by name, the reason for each command, step or page that this run does not time."""
    commands = {path.stem for path in ROOT.glob("*/management/commands/[!_]*.py")}
    commands -= {step.command for step in STEPS}
    reasons = dict.fromkeys(sorted(commands), "It has no step in this benchmark.")
    for step in STEPS:
        if step.name not in selected_names:
            reasons[step.name] = (
                f"It trains glyph for minutes; select it with --step {step.name}."
                if step.trains_glyph
                else "It was not selected."
            )
    return reasons | _UNTIMED_REASONS


def _build_arguments(step: Step, database: Database, corpus: list[Path]) -> list[object]:
    (output_directory := database.home / "out").mkdir(exist_ok=True)
    program = _DJANGO_PROCESS if step.command in ("job", "simulate") else [MANAGE_PATH]
    arguments: list[object] = [*program]
    for word in step.command_line.split():
        if word == "{files}":
            arguments += corpus
        elif word == "{newest_import}":
            lines = database.run_python([MANAGE_PATH, "undo_import"]).stdout.splitlines()
            arguments += [line.split()[0] for line in lines[-1:]]
        else:
            arguments.append(word.format(out=output_directory))
    return arguments


def measure_step(
    step: Step, database: Database, corpus: list[Path], timeout_seconds: float
) -> Metrics:
    arguments = _build_arguments(step, database, corpus)
    if step.command == "restore":
        (database := replace(database, label="restored")).reset_data()
    with database.record_lock_waits() as wait_seconds:
        result = database.run_python(arguments, timeout_seconds)
    metrics: Metrics = {
        "seconds": result.seconds,
        "cpu_seconds": result.cpu_seconds,
        "megabytes": result.peak_megabytes,
    }
    if database.backend == SQLITE:
        metrics["lock_seconds"] = round(max(wait_seconds, default=0), 1)
    if result.has_failed:
        metrics["problem"] = "timeout" if result.seconds >= timeout_seconds else "failed"
    log_progress(f"{database.home.name} {step.name}: {metrics}")
    return metrics


def measure_pages(
    databases: Mapping[int, Database], url_names: Sequence[str]
) -> Iterator[tuple[int, str, Metrics]]:
    """Yield the size, the label and the metrics of each request on each of `databases`.

    The sizes alternate for every request, so that a change in system load affects them equally.
    """
    for database in databases.values():
        log_progress(f"{database.home.name} pages")
        database.run_vacuum()
    with ExitStack() as stack:
        arguments = [*_DJANGO_PROCESS, "pages", *url_names]
        processes = [
            stack.enter_context(start_python(arguments, database.environment, stdin=PIPE))
            for database in databases.values()
        ]
        while all(lines := list(map(_request_measurement, processes))):
            for size, (label, metrics) in zip(databases, map(json.loads, lines), strict=True):
                yield size, label, metrics
    if any(process.returncode for process in processes):
        yield from ((size, "pages", {"seconds": 0, "problem": "failed"}) for size in databases)


def _request_measurement(process: Popen[str]) -> str:
    """Signal the process to time its next request, and return its JSON line, or "" at the end."""
    assert process.stdin and process.stdout
    with suppress(BrokenPipeError):
        os.write(process.stdin.fileno(), b"\n")
    return process.stdout.readline()
