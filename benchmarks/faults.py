"""Kill services and fill the disk of a running site under load, then verify every write."""

import argparse

from benchmarks import BenchmarkError
from benchmarks.output import exit_on_error, print_json
from tests.support.faults.trial import run_trial
from tests.support.faults.verification import VIOLATION_KEYS


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run faults", description=__doc__)
    parser.add_argument("--team", type=int, default=75, help="fault count, team deployment")
    parser.add_argument("--default", type=int, default=40, help="fault count, default deployment")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--longest", type=float, default=4, help="maximum seconds per fault")
    arguments = parser.parse_args()
    results = {
        name: run_trial(name == "team", fault_count, arguments.seed, arguments.longest)
        for name, fault_count in (("team", arguments.team), ("default", arguments.default))
        if fault_count
    }
    print_json(results)
    if keys := [key for result in results.values() for key in VIOLATION_KEYS if result[key]]:
        raise BenchmarkError(f"Expected zero, but got a positive count for: {', '.join(keys)}.")


if __name__ == "__main__":
    main()
