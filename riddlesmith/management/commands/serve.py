from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from riddlesmith.accounts.services import create_setup_link, share_secret_key
from riddlesmith.runtime.base_command import ApplicationCommand
from riddlesmith.runtime.server import format_site_url, reserve_port, run_server
from riddlesmith.runtime.supervisor import exit_with_parent


class Command(ApplicationCommand):
    help = "Start the web server alone, for a team whose workers run elsewhere."
    shares_site_lock = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the `--host` and `--port` options on which the web server listens."""
        parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 lets other machines in")
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        """Print the site's URL and any first-account setup link, then run the web server."""
        exit_with_parent()
        share_secret_key()
        reservation = reserve_port(host, port)
        address = reservation.getsockname()[0]
        url = format_site_url(host, address, port)
        print(f"Riddlesmith is at {url}/\nIts data is in {settings.DATA_DIRECTORY}")
        if path := create_setup_link():
            print(f"Open this link to create the lead's account. It works once:\n  {url}{path}")
        self.stdout.flush()
        with reservation:
            run_server(address, port)
