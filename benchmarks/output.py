"""The JSON document that a benchmark prints, and the handling of expected failures."""

import json
import os
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from benchmarks import BenchmarkError
from tests.support.processes import HarnessError

type Metrics = dict[str, Any]


def describe_machine() -> Metrics:
    """Return the hardware, the Python version and the current load average."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return {
        "cpu": model[1] if model else platform.machine(),
        "cores": os.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "python": platform.python_version(),
        "load_before": round(os.getloadavg()[0], 2),
    }


def print_json(document: Metrics) -> None:
    print(json.dumps(document, ensure_ascii=False, indent=2))


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Exit with a message instead of a traceback on an expected failure or an interrupt."""
    try:
        yield
    except (BenchmarkError, HarnessError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
