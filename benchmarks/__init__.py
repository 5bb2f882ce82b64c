"""Performance and quality benchmarks. Start one with `benchmarks/run NAME`."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


class BenchmarkError(Exception):
    """An expected failure, whose message needs no traceback."""


def log_progress(message: str) -> None:
    """Print `message` to stderr, because stdout is reserved for the JSON document."""
    print(message, file=sys.stderr, flush=True)
