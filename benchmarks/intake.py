"""Time importing MDRiddle against Label Studio, and measure the recall of type inference.

Riddlesmith normalizes, deduplicates and flags the rows; Label Studio only stores them.
"""

import argparse
import os
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import django
import requests

from benchmarks import BenchmarkError, log_progress
from benchmarks.annotate.label_studio import LabelStudio
from benchmarks.annotate.ours import Riddlesmith
from benchmarks.annotate.tool import open_tool
from benchmarks.mdriddle import DATA_DIRECTORY, find_workbooks, read_rows
from benchmarks.output import Metrics, describe_machine, exit_on_error, print_json
from riddles.text.normalization import compute_digest, get_loose_key
from tests.support.pages import extract_match, has_job_state


def time_label_studio(paths: list[Path]) -> dict[str, float]:
    with open_tool(LabelStudio, read_rows(*paths)) as tool:
        tool.start_server()
        tool.load_riddles()
        return {"label_studio": tool.import_seconds}


def time_web_import(paths: list[Path]) -> dict[str, float]:
    """Return the seconds from upload to preview, and from confirmation to report."""

    def post_and_wait(path: str, **body: Any) -> str:
        response = session.post(tool.url + path, **body)
        while "/jobs/" in response.url:
            if has_job_state(response.text, "failed"):
                raise BenchmarkError(f"The job started by POST {path} failed.")
            time.sleep(0.05)
            response = session.get(response.url)
        return response.text

    with open_tool(Riddlesmith) as tool, requests.Session() as session:
        tool.start_server()
        session.trust_env = False
        session.cookies.update(tool.lead.cookies)
        session.headers["X-CSRFToken"] = tool.lead.cookies["csrftoken"]
        time.sleep(5)  # The workers are still starting.
        start_time = time.perf_counter()
        files = [("files", (path.name, path.read_bytes())) for path in paths]
        preview = post_and_wait("/import/", data={"collection": "main"}, files=files)
        preview_time = time.perf_counter()
        post_and_wait(extract_match(r"(/import/\d+/confirm/)", preview), data={"action": "import"})
        return {"preview": preview_time - start_time, "page": time.perf_counter() - preview_time}


def time_command_import(paths: list[Path]) -> dict[str, float]:
    """Time `import_riddles`, including Python's startup but not the creation of the database."""
    with open_tool(Riddlesmith) as tool:
        tool.run_command("undo_import")  # Only lists imports, after creating the database.
        start_time = time.perf_counter()
        tool.run_command("import_riddles", *paths)
        return {"command": time.perf_counter() - start_time}


def measure_type_recall(paths: list[Path], home: str) -> Metrics:
    """Return recall by type on the quarter of the questions held out when writing the rules."""
    os.environ.update(RIDDLESMITH_HOME=home, DJANGO_SETTINGS_MODULE="riddlesmith.settings")
    django.setup()
    from riddles.imports.normalization import RowDefaults, infer_type_from_majority, normalize_row
    from riddles.imports.readers.dispatch import read_tables
    from riddles.imports.sources import SourceFile

    recall = {}
    for (table,) in (read_tables(SourceFile.from_path(path)) for path in paths):
        expected_type, table.type = table.type, ""
        rows = [normalize_row(table, row, RowDefaults()) for row in table.rows]
        held_out = [row.riddle for row in rows if _is_held_out(row.riddle.question)]
        rule_hit_count = sum(riddle.type == expected_type for riddle in held_out)
        infer_type_from_majority(rows)
        majority_hit_count = sum(riddle.type == expected_type for riddle in held_out)
        recall[expected_type] = {
            "rows": len(held_out),
            "alone": round(rule_hit_count / len(held_out), 4),
            "in_their_file": round(majority_hit_count / len(held_out), 4),
        }
    return recall


def _is_held_out(question: str) -> bool:
    return int(compute_digest("types", get_loose_key(question)), 16) % 4 == 3


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run intake", description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA_DIRECTORY / "mdriddle")
    parser.add_argument("--rounds", type=int, default=3, help="0 measures only type inference")
    arguments = parser.parse_args()
    paths, machine = find_workbooks(arguments.data), describe_machine()
    timings = defaultdict(list)
    for time_import in (time_label_studio, time_web_import, time_command_import) * arguments.rounds:
        log_progress(time_import.__name__)
        for name, duration in time_import(paths).items():
            timings[name].append(duration)
    seconds = {name: round(median(durations), 2) for name, durations in timings.items()}
    ratios = {
        f"import_by_{method}": round(seconds["label_studio"] / seconds[method], 2)
        for method in ("page", "command")
        if seconds
    }
    with TemporaryDirectory() as home:
        recall = measure_type_recall(paths, home)
    print_json({"machine": machine, "seconds": seconds, "ratios": ratios, "types": recall})


if __name__ == "__main__":
    main()
