"""Load MDRiddle into each annotation tool, drive it over HTTP and compare the metrics."""

import argparse
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks import log_progress
from benchmarks.annotate.label_studio import LabelStudio
from benchmarks.annotate.measurements import find_chromium, measure_tool
from benchmarks.annotate.ours import Riddlesmith
from benchmarks.annotate.potato import Potato, PotatoQueue
from benchmarks.annotate.tool import Tool, open_tool
from benchmarks.mdriddle import DATA_DIRECTORY, find_workbooks, read_rows
from benchmarks.output import Metrics, describe_machine, exit_on_error, print_json

TOOLS: dict[str, type[Tool]] = {
    "ours": Riddlesmith,
    "label_studio": LabelStudio,
    "potato": Potato,
    "potato_queue": PotatoQueue,
}
# The metric and the peers of each ratio. Of two configurations of a peer, the better one counts.
RATIOS = {
    "cycle": ("cycle_ms", ["label_studio"]),
    "throughput": ("cycles_per_s", ["label_studio"]),
    "search": ("search_ms", ["label_studio"]),
    "page_bytes": ("page_bytes", ["label_studio"]),
    "cycle_vs_potato": ("cycle_ms", ["potato", "potato_queue"]),
    "throughput_vs_potato": ("cycles_per_s", ["potato", "potato_queue"]),
}
HIGHER_IS_BETTER = {"cycles_per_s"}


def compute_ratios(results: Mapping[str, Metrics]) -> dict[str, float]:
    """Return the ratios for which both sides were measured. Above 1, Riddlesmith is better."""
    ratios = {}
    for name, (metric, peers) in RATIOS.items():
        value = results.get("ours", {}).get(metric)
        peer_values = [results[peer][metric] for peer in peers if peer in results]
        if value and peer_values:
            is_rate = metric in HIGHER_IS_BETTER
            ratio = value / max(peer_values) if is_rate else min(peer_values) / value
            ratios[name] = round(ratio, 2)
    return ratios


def compare_tools(tool_names: Sequence[str], data_directory: Path) -> Metrics:
    rows = read_rows(*find_workbooks(data_directory))
    find_chromium()  # Fail now instead of minutes into the run.
    machine, results = describe_machine(), {}
    for name in (name for name in TOOLS if name in tool_names):
        log_progress(f"{name}: starting and loading {len(rows):,} riddles")
        with open_tool(TOOLS[name], rows) as tool:
            tool.start_server()
            tool.load_riddles()
            log_progress(f"{name}: measuring")
            results[name] = measure_tool(tool)
    ratios = compute_ratios(results)
    return {"machine": machine, "riddles": len(rows), "sides": results, "ratios": ratios}


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run annotate", description=__doc__)
    parser.add_argument(
        "--data", type=Path, default=DATA_DIRECTORY / "mdriddle", help="default: %(default)s"
    )
    parser.add_argument("--only", nargs="+", choices=TOOLS, default=list(TOOLS), help="tool names")
    arguments = parser.parse_args()
    # Servers have their own process groups, so these signals must unwind the stack as SIGINT does.
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)
    print_json(compare_tools(arguments.only, arguments.data))


if __name__ == "__main__":
    main()
