"""Measure the CPU time and memory of an idle `up` on an empty site."""

import argparse
import os
import subprocess
import time
from tempfile import TemporaryDirectory

import psutil

from benchmarks.output import describe_machine, exit_on_error, print_json
from tests.support.processes import (
    MANAGE_COMMAND,
    find_free_port,
    kill_processes,
    list_process_tree,
)

_STARTUP_SECONDS = 30


def sum_cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(times.user + times.system for times in map(psutil.Process.cpu_times, processes))


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run idle", description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="duration of the measurement")
    duration_seconds = parser.parse_args().seconds
    with TemporaryDirectory() as home:
        command = [*MANAGE_COMMAND, "up", "--port", str(find_free_port())]
        environment = os.environ | {"RIDDLESMITH_HOME": home}
        supervisor = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        try:
            time.sleep(_STARTUP_SECONDS)
            initial_cpu_seconds = sum_cpu_seconds(processes := list_process_tree(supervisor))
            time.sleep(duration_seconds)
            cpu_seconds = sum_cpu_seconds(processes) - initial_cpu_seconds
            memory = [process.memory_full_info() for process in processes]
        finally:
            kill_processes(list_process_tree(supervisor))
    print_json(
        {
            "machine": describe_machine(),
            "processes": len(processes),
            "percent_of_core": round(100 * cpu_seconds / duration_seconds, 2),
            "pss_mb": round(sum(usage.pss for usage in memory) / 1e6),
            "summed_rss_mb": round(sum(usage.rss for usage in memory) / 1e6),
        }
    )


if __name__ == "__main__":
    main()
