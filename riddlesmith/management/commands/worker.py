from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from riddlesmith.jobs.registry import DEFAULT_QUEUE, QUEUES
from riddlesmith.runtime.base_command import ApplicationCommand
from riddlesmith.runtime.supervisor import exit_with_parent


def _parse_job_count(text: str) -> int:
    """Parse the --gpu-workers argument as an integer of at least 1."""
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def add_gpu_workers_argument(parser: ArgumentParser) -> None:
    """Add the --gpu-workers option, the number of model jobs that run concurrently."""
    text = "how many model jobs run at once, sharing one device; default 1"
    parser.add_argument("--gpu-workers", type=_parse_job_count, default=1, metavar="N", help=text)


class Command(ApplicationCommand):
    help = "Start one Celery worker. Start more, on any host, to share the jobs."
    shares_site_lock = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the options for the job queues to consume and the GPU job concurrency."""
        help_text = "may be repeated; without it, the default queue"
        parser.add_argument("--queue", action="append", choices=QUEUES, help=help_text)
        add_gpu_workers_argument(parser)

    def handle(self, *args: Any, queue: list[str] | None, **options: Any) -> None:
        """Run a Celery worker on the selected job queues until it is terminated."""
        from riddlesmith.jobs.worker import run_worker

        exit_with_parent()
        run_worker(queue or [DEFAULT_QUEUE], options["gpu_workers"])
