from argparse import ArgumentParser
from itertools import batched
from pathlib import Path
from typing import Any, override

from riddles.models import Collection, Riddle
from riddles.releases.export import iter_riddle_lines
from riddlesmith.db.bulk import BATCH_SIZE
from riddlesmith.files.outputs import replace_file
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


class Command(ApplicationCommand):
    help = "Write a collection's riddles as JSONL."

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the options for the output file and the collection to export."""
        parser.add_argument("--out", required=True, type=Path, metavar="FILE")
        parser.add_argument("--collection", default=Collection.DEFAULT_NAME, metavar="NAME")

    @override
    def handle(self, *args: Any, out: Path, collection: str, **options: Any) -> None:
        """Write a collection's active riddles to a JSON Lines file."""
        riddles = Collection.get_by_name(collection).riddles.filter(state=Riddle.State.ACTIVE)
        out.parent.mkdir(parents=True, exist_ok=True)
        line_count, total = 0, riddles.count()
        with (
            replace_file(out, "export_riddles") as temporary_path,
            temporary_path.open("w", encoding="utf-8", newline="") as file,
            show_progress_bars() as progress,
        ):
            for lines in batched(iter_riddle_lines(riddles), BATCH_SIZE):
                file.writelines(lines)
                progress("Exporting", line_count := line_count + len(lines), total)
        self.stderr.write(f"Wrote {line_count:,} riddles to {out}.", str)
