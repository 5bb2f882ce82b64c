from argparse import ArgumentParser
from typing import Any, override

from evaluation.services.label_errors import flag_label_errors
from riddles.models import Collection
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


class Command(ApplicationCommand):
    help = "Flag the character riddles that a cross-validated solver finds likeliest mislabelled."

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the collection to search for wrongly answered riddles, and `--json`."""
        parser.add_argument("--collection", default=Collection.DEFAULT_NAME, metavar="NAME")
        parser.add_argument("--json", action="store_true", help="list them, likeliest first")

    @override
    def handle(self, *args: Any, **options: Any) -> None:
        """Flag probably mislabelled character riddles, and print their count or a JSON list."""
        with show_progress_bars() as progress:
            suspects = flag_label_errors(Collection.get_by_name(options["collection"]), progress)
        if not options["json"]:
            self.stdout.write(f"{len(suspects):,} riddles wait under Review, likeliest first.")
            return
        records = [
            {"id": riddle.uid, "question": riddle.question, "answer": riddle.answer, "option": text}
            for riddle, text, *_scores in suspects
        ]
        self.write_json(records)
