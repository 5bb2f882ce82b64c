import re
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import nullcontext
from pathlib import Path
from typing import Any, override

from riddles.extraction.columns import COLUMN_NAMES, parse_column_name
from riddles.imports.cells import parse_split
from riddles.imports.readers.dispatch import ALL_TABLES
from riddles.imports.report import format_rejected_rows, format_report_summary
from riddles.imports.services import import_riddles
from riddles.imports.sources import SourceFile, TableLayout
from riddles.models import Collection
from riddles.text.riddle_types import RIDDLE_TYPES
from riddlesmith.files.outputs import replace_file
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


def _parse_columns(text: str) -> list[str]:
    """Parse the comma-separated `--columns` value into canonical names; "-" skips a column."""
    names = [name.strip() for name in re.split("[,，]", text)]
    for name in names:
        if name not in ("", "-") and not parse_column_name(name):
            expected = f"{', '.join(COLUMN_NAMES)}, or - to skip a column"
            raise ArgumentTypeError(f"invalid column '{name}'; expected one of: {expected}")
    return list(map(parse_column_name, names))


class Command(ApplicationCommand):
    help = "Import and clean riddles from xlsx, xls, CSV, JSON, HTML or text files."

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the files, target collection, and parsing and report options as arguments."""
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
        parser.add_argument("--collection", default=Collection.DEFAULT_NAME, metavar="NAME")
        parser.add_argument("--type", choices=RIDDLE_TYPES, help="for rows without a type")
        parser.add_argument("--split", help="train, validation or test, for rows without a split")
        text = "the name of each column, such as -,question,answer"
        parser.add_argument("--columns", type=_parse_columns, default=(), metavar="A,B", help=text)
        parser.add_argument("--first-label", type=int, choices=[0, 1], help="the first index")
        parser.add_argument("--refused", type=Path, metavar="FILE", help="CSV of rejected rows")
        parser.add_argument("--dry-run", action="store_true", help="report, but store nothing")
        parser.add_argument("--json", action="store_true", help="print the whole report as JSON")

    @override
    def handle(self, *args: Any, **options: Any) -> None:
        """Import riddles from files, print the report, and optionally save the rejected rows."""
        # Entered first, so that an invalid output path fails before anything is imported.
        path, inputs = options["refused"], options["files"]
        output = replace_file(path, "import_riddles", inputs=inputs) if path else nullcontext()
        with output as rejected_path, show_progress_bars() as progress:
            report = import_riddles(
                [SourceFile.from_path(input_path) for input_path in inputs],
                options["collection"],
                riddle_type=options["type"] or "",
                split=parse_split(options["split"]),
                layouts={ALL_TABLES: TableLayout(options["columns"], None, options["first_label"])},
                dry_run=options["dry_run"],
                progress=progress,
            )
            if rejected_path:
                rejected_path.write_bytes(format_rejected_rows(report.problems).encode())
        if options["json"]:
            self.write_json(vars(report))
        else:
            self.stdout.write(format_report_summary(report))
