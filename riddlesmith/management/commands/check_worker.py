import socket
from typing import Any

from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.models import Worker
from riddlesmith.runtime.base_command import ApplicationCommand


class Command(ApplicationCommand):
    help = "A health check: fails unless a worker on this host has sent a recent heartbeat."
    shares_site_lock = False

    def handle(self, *args: Any, **options: Any) -> None:
        """Fail unless a job worker on this host has sent a recent heartbeat."""
        host = socket.gethostname()
        if not Worker.filter_alive().filter(name__startswith=f"{host}:").exists():
            raise ApplicationError(f"No worker on this host ({host}) has sent a recent heartbeat.")
