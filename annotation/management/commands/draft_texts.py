from argparse import ArgumentParser
from typing import Any, override

from annotation.models import Draft
from annotation.services.candidates import GLYPH_GENERATOR, MAX_CANDIDATE_COUNT, generate_candidates
from riddles.models import Collection
from riddlesmith.db.locks import lock_collection
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


class Command(ApplicationCommand):
    help = "Generate candidate explanations or distractors with a model, for a reviewer to accept."

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the kind of text to generate, `--model`, `--most` and `--collection`."""
        parser.add_argument("kind", choices=Draft.Kind.values)
        parser.add_argument("--model", default=GLYPH_GENERATOR, help="glyph, or an added endpoint")
        parser.add_argument("--most", type=int, default=100, metavar="N")
        parser.add_argument("--collection", default=Collection.DEFAULT_NAME, metavar="NAME")

    @override
    def handle(self, *args: Any, kind: str, model: str, **options: Any) -> None:
        """Generate explanations or distractors with a model, and store them for review."""
        collection = Collection.get_by_name(options["collection"])
        max_count = min(max(options["most"], 0), MAX_CANDIDATE_COUNT)
        with show_progress_bars() as progress, lock_collection(collection.pk, progress):
            candidate_count = generate_candidates(collection, kind, model, max_count, progress)
        self.stdout.write(f"{candidate_count:,} candidates are waiting under Review.")
