from argparse import ArgumentParser
from typing import Any

from riddlesmith.accounts.models import User
from riddlesmith.accounts.services import build_public_url, create_reset_link
from riddlesmith.exceptions import ApplicationError
from riddlesmith.runtime.base_command import ApplicationCommand


class Command(ApplicationCommand):
    help = "Print a one-time link that gives a member, such as a locked-out lead, a new password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the argument that names the user who gets a password reset URL."""
        parser.add_argument("name", metavar="NAME")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        """Print a single-use password reset URL for the named active user."""
        if not (user := User.objects.filter(username=name, is_active=True).first()):
            raise ApplicationError(f"There is no active member named {name}.")
        self.stdout.write(build_public_url(create_reset_link(user, created_by=None)))
