"""The entry point of the steps that need Django, each run in a subprocess on one database."""

import json
import os
import sys
from typing import Any

import django


def run_job(kind: str) -> None:
    """Run a job as a worker does, including its progress updates and heartbeat."""
    from riddles.models import Collection, Release, RiddleType, Split
    from riddlesmith.jobs.runner import run_job_inline
    from riddlesmith.jobs.services import enqueue_job
    from riddlesmith.progress import ignore_progress

    arguments: dict[str, Any]
    if kind == "queue_checks":
        draft = Release.get_by_name("v2")
        plan = {"most": draft.size // 40, "checks": 2, "attention": 0.05}
        arguments = plan | {"release": draft.pk, "types": RiddleType.values, "splits": Split.values}
    elif kind == "analyse_items":
        arguments = {"release": Release.get_by_name("v1").pk}
    else:
        arguments = {"collection": Collection.get_by_name(Collection.DEFAULT_NAME).pk}
    job = enqueue_job(kind, kind, None, publish=False, **arguments)
    run_job_inline(job, ignore_progress)
    if job.error:
        sys.exit(job.error)


def main(command: str, *arguments: str) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "riddlesmith.settings"
    django.setup()
    if command == "job":
        run_job(*arguments)
    elif command == "simulate":
        from benchmarks.scale.simulation import SIMULATIONS

        SIMULATIONS[arguments[0]]()
    else:
        from benchmarks.scale.pages import measure_requests

        # Read a line before each measurement, so that the parent can interleave the sizes.
        for _line, measurement in zip(sys.stdin, measure_requests(arguments), strict=False):
            print(json.dumps(measurement), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
