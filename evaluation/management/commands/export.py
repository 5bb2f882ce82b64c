from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, override

from evaluation.exports import EXPORTERS
from riddles.models import Release
from riddles.releases.export import read_export_hashes, write_files
from riddles.releases.licences import validate_licence
from riddles.releases.services import save_export_settings
from riddlesmith.files.outputs import replace_directory
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


class Command(ApplicationCommand):
    help = "Write a frozen release to a directory, replacing an earlier export there."

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the release to export, and its directory, format, licence and attribution."""
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("--out", required=True, type=Path, metavar="DIR")
        parser.add_argument("--format", choices=EXPORTERS, default="jsonl")
        parser.add_argument("--licence", help="a Hugging Face identifier; stored with the release")
        parser.add_argument(
            "--credit",
            action=BooleanOptionalAction,
            help="publish annotators' names and source URLs; stored with the release",
        )
        parser.add_argument("--collection", metavar="NAME")

    @override
    def handle(self, *args: Any, name: str, out: Path, **options: Any) -> None:
        """Export a frozen release to a directory, then save its licence and credit settings."""
        release = Release.get_frozen_by_name(name, options["collection"])
        licence, credit = options["licence"], options["credit"]
        # The files need both settings, which are stored only if the export succeeds.
        release.licence = release.licence if licence is None else validate_licence(licence)
        release.credit = release.credit if credit is None else credit
        output = replace_directory(out, "export", read_export_hashes(out))
        with show_progress_bars() as progress, output as directory:
            progress("Exporting", 0, 0)
            export_files = resolve_name(EXPORTERS[options["format"]])
            write_files(export_files(release).items(), directory)
        save_export_settings(release, licence, credit)
        suffix = ", with annotators' names and source URLs" if release.credit else ""
        self.stderr.write(f"Wrote {release.size:,} items to {out}{suffix}.", str)
