from argparse import ArgumentParser
from pathlib import Path
from typing import Any, override

from django.conf import settings
from django.utils import translation

from evaluation.reports.static_export import write_report
from riddles.models import Release
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


class Command(ApplicationCommand):
    help = "Write a release's report as static pages, with its tables and charts."

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the release name, the `--out` directory, `--collection` and `--language`."""
        parser.add_argument("name", metavar="NAME", help="a frozen release")
        parser.add_argument("--out", type=Path, required=True, metavar="DIR")
        parser.add_argument("--collection", metavar="NAME")
        parser.add_argument("--language", choices=list(dict(settings.LANGUAGES)), default="en")

    @override
    def handle(self, *args: Any, name: str, out: Path, language: str, **options: Any) -> None:
        """Write a frozen release's report as static HTML, and print its index page's path."""
        release = Release.get_frozen_by_name(name, options["collection"])
        with translation.override(language), show_progress_bars() as progress:
            index_path = write_report(release, out, progress)
        self.stdout.write(str(index_path))
