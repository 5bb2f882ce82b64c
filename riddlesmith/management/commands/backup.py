from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from riddlesmith.backups.create import create_backup
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


class Command(ApplicationCommand):
    help = "Write all of the site's data to one file. People may go on working meanwhile."

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the only argument: the path of the backup archive to write."""
        parser.add_argument("file", metavar="FILE", type=Path, help="such as lab.zip")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        """Write a backup of the site's data to a zip file, and print its row count and size."""
        with show_progress_bars() as progress:
            row_count = sum(create_backup(file, progress).values())
        megabytes = file.stat().st_size / 10**6
        self.stderr.write(f"Wrote {file}: {row_count:,} rows, {megabytes:,.1f} MB.", str)
