from argparse import ArgumentParser
from typing import Any, override

from django.db import transaction

from riddles.models import OffensiveTerm
from riddles.services.offensive_terms import add_terms, remove_terms, update_all_offensive_flags
from riddles.text.offensive import get_builtin_terms
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


class Command(ApplicationCommand):
    help = "Add or remove offensive terms, then update the flags of every collection."

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the options that add or remove offensive terms, and `--json`."""
        for option, text in (("--add", "terms to add"), ("--remove", "terms to remove")):
            parser.add_argument(option, nargs="+", action="extend", metavar="TERM", help=text)
        parser.add_argument("--json", action="store_true", help="print one JSON document")

    @override
    def handle(self, *args: Any, **options: Any) -> None:
        """Add or remove offensive terms, rescan all riddles for them, and print a summary."""
        with transaction.atomic():
            if options["remove"]:
                remove_terms(options["remove"])
            if options["add"]:
                add_terms(options["add"])
        with show_progress_bars() as progress:
            opened_count = update_all_offensive_flags(progress)
        added, builtin = OffensiveTerm.list_texts(), get_builtin_terms()
        if options["json"]:
            self.write_json({"added": added, "builtin": builtin, "flags_opened": opened_count})
        else:
            self.stdout.write(f"Built-in terms: {len(builtin):,}")
            self.stdout.write(f"Added terms: {', '.join(added) or 'none'}")
            self.stdout.write(f"Flags opened: {opened_count:,}")
