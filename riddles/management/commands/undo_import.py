from argparse import ArgumentParser
from typing import Any, override

from riddles.imports.undo import undo_import
from riddles.models import Import
from riddlesmith.exceptions import ApplicationError
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars

_SUMMARY = (
    "{deleted:,} riddles deleted; {dropped:,} deactivated, because users or releases refer to "
    "them; {kept:,} kept, because a later import contains them."
)


class Command(ApplicationCommand):
    help = "Undo an import or crawl. Without a number, list those that can be undone."

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the optional argument for the id of the import to undo."""
        parser.add_argument("number", nargs="?", type=int, metavar="N")

    @override
    def handle(self, *args: Any, number: int | None, **options: Any) -> None:
        """Undo the import with the given id or, without an id, list the undoable imports."""
        imports = Import.objects.filter(report__isnull=False, undone__isnull=True)
        imports = imports.exclude(collection=None).order_by("id")
        if number is None:
            for row in imports.values_list("id", "collection__name", "report__added", "title"):
                self.stdout.write("{}\t{}\t{} added\t{}".format(*row))
        elif batch := imports.filter(pk=number).defer("report").first():
            with show_progress_bars() as progress:
                counts = undo_import(batch, None, progress)
            self.stdout.write(_SUMMARY.format(**counts))
        else:
            raise ApplicationError(f"There is no import {number} to undo.")
