from argparse import ArgumentParser
from typing import Any

from django.db import connections

from riddlesmith.jobs.registry import QUEUES
from riddlesmith.management.commands import serve, worker
from riddlesmith.runtime.base_command import ApplicationCommand
from riddlesmith.runtime.server import reserve_port
from riddlesmith.runtime.supervisor import exec_supervisor


class Command(ApplicationCommand):
    help = "Start the site and its workers. Ctrl-C stops them all."
    shares_site_lock = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the web server's command-line options, and `--gpu-workers`."""
        serve.Command().add_arguments(parser)
        worker.add_gpu_workers_argument(parser)

    def handle(self, *args: Any, host: str, port: int, gpu_workers: int, **options: Any) -> None:
        """Replace this process with a supervisor that runs the web server and a job worker."""
        reserve_port(host, port).close()
        worker_options = [f"--gpu-workers={gpu_workers}", *(f"--queue={name}" for name in QUEUES)]
        connections.close_all()
        exec_supervisor(
            [["serve", f"--host={host}", f"--port={port}"], ["worker", *worker_options]]
        )
