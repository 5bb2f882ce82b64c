"""The time to export MDRiddle from Label Studio, and by each of Riddlesmith's export methods."""

import io
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks import BenchmarkError, log_progress
from benchmarks.annotate.label_studio import LabelStudio
from benchmarks.annotate.ours import Riddlesmith
from benchmarks.annotate.tool import open_tool
from benchmarks.mdriddle import find_workbooks, read_rows
from benchmarks.output import Metrics

_ROUND_COUNT = 5


def _time_export(export: Callable[[], int], min_row_count: int) -> float:
    start_time = time.perf_counter()
    if (row_count := export()) < min_row_count:
        raise BenchmarkError(f"An export has {row_count} rows; expected at least {min_row_count}.")
    return round(time.perf_counter() - start_time, 3)


def _time_riddlesmith(paths: list[Path], min_row_count: int) -> dict[str, list[float]]:
    def export_release() -> int:
        tool.run_command("export", "v1", "--out", output_directory := tool.directory / "out")
        return sum(path.read_bytes().count(b"\n") for path in output_directory.glob("*.jsonl"))

    def export_riddles() -> int:
        tool.run_command("export_riddles", "--out", path := tool.directory / "riddles.jsonl")
        return path.read_bytes().count(b"\n")

    def download_release() -> int:
        archive = zipfile.ZipFile(io.BytesIO(tool.lead.get("/releases/1/download/").body))
        names = (name for name in archive.namelist() if name.endswith(".jsonl"))
        return sum(archive.read(name).count(b"\n") for name in names)

    methods = {
        "command": export_release,
        "riddles_by_command": export_riddles,
        "page": download_release,
    }
    with open_tool(Riddlesmith) as tool:
        tool.run_command("import_riddles", *paths)
        tool.run_command("release", "v1", "--distractors", "keep")
        tool.start_server()
        tool.wait_for_jobs()  # The release's audit would compete for the CPU.
        return {
            name: [_time_export(export, min_row_count) for _ in range(_ROUND_COUNT)]
            for name, export in methods.items()
        }


def compare_exports(data_directory: Path) -> tuple[Metrics, dict[str, float]]:
    """Return the seconds of each export, and the ratios of Label Studio's time to Riddlesmith's."""
    rows = read_rows(*(paths := find_workbooks(data_directory / "mdriddle")))
    log_progress("Exporting MDRiddle from both tools")
    with open_tool(LabelStudio, rows) as peer:
        peer.start_server()
        peer.load_riddles()
        peer_seconds = _time_export(peer.export_tasks, len(rows))
    seconds = _time_riddlesmith(paths, round(0.98 * len(rows)))  # Import merges duplicates.
    ratios = {f"export_{name}": round(peer_seconds / median(seconds[name]), 1) for name in seconds}
    release_ratio = min(ratios["export_command"], ratios["export_page"])
    return {"label_studio": peer_seconds} | seconds, {"export": release_ratio} | ratios
