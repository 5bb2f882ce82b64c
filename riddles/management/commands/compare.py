"""The `compare` command."""

from argparse import ArgumentParser
from collections import Counter
from typing import Any, override

from riddles.models import Release
from riddles.releases.diff import compare_releases
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


class Command(ApplicationCommand):
    help = "List the items that were added, dropped and changed from one release to another."

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the arguments: the two releases to compare, their collection, and `--json`."""
        parser.add_argument("old", metavar="OLD")
        parser.add_argument("new", metavar="NEW")
        parser.add_argument("--collection", metavar="NAME")
        parser.add_argument("--json", action="store_true", help="list them all")

    @override
    def handle(self, *args: Any, **options: Any) -> None:
        """Print the added, dropped and changed items between two releases, as counts or JSON."""
        old, new = (Release.get_by_name(options[k], options["collection"]) for k in ("old", "new"))
        with show_progress_bars() as progress:
            progress("Comparing", 0, 0)
            diff = compare_releases(old, new)
        if options["json"]:
            self.write_json(diff)
            return
        counts = ", ".join(f"{len(entries):,} {name}" for name, entries in diff.items())
        self.stdout.write(f"From {old} to {new}: {counts}")
        field_counts = Counter(field for entry in diff["changed"] for field in entry["fields"])
        for field, count in field_counts.most_common():
            self.stdout.write(f"  {field}: {count:,}")
