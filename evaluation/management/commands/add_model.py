import sys
from argparse import ArgumentParser
from getpass import getpass
from pathlib import Path
from typing import Any, override

from django.db import transaction

from evaluation.services.model_sources import add_model_source
from evaluation.services.model_storage import upload_model
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


class Command(ApplicationCommand):
    help = "Register a model directory or an OpenAI-compatible endpoint under a name, for jobs."

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the model's name, and its directory or its endpoint URL, model and API key."""
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("--folder", type=Path)
        parser.add_argument("--url", default="", help="such as http://localhost:8080/v1")
        parser.add_argument("--model", default="", help="the model's name at the endpoint")
        parser.add_argument("--key", action="store_true", help="read an API key from stdin")

    @override
    def handle(self, *args: Any, name: str, folder: Path | None, key: bool, **options: Any) -> None:
        """Register a model directory or endpoint by name, copying a directory for workers."""
        api_key = ""
        if key:  # An argument would be visible in the shell's history and the process list.
            api_key = getpass("API key: ") if sys.stdin.isatty() else sys.stdin.readline()
        directory = str(folder.resolve()) if folder else ""
        with transaction.atomic(), show_progress_bars() as progress:
            add_model_source(name, directory, options["url"], options["model"], api_key.strip())
            if directory:
                upload_model(directory, progress)
        self.stderr.write(f"Added {name}.", str)
