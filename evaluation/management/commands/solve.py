from argparse import ArgumentParser
from dataclasses import asdict
from typing import Any, override

from evaluation.services import glyph
from riddles.models import Collection
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


class Command(ApplicationCommand):
    help = "Guess a character riddle, with reasons. The first call trains the solver."

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the arguments: the riddle's question, `--collection` and `--json`."""
        parser.add_argument("question", metavar="QUESTION")
        parser.add_argument("--collection", default=Collection.DEFAULT_NAME, metavar="NAME")
        parser.add_argument("--json", action="store_true")

    @override
    def handle(self, *args: Any, **options: Any) -> None:
        """Print the likeliest answers to a character riddle, training the solver if needed."""
        question, hint = glyph.parse_question(options["question"])
        collection = Collection.get_by_name(options["collection"])
        if glyph.needs_glyph_training(collection):
            with show_progress_bars() as progress:
                glyph.train_glyph_model(collection, progress)
        model = glyph.get_glyph_model(collection)
        assert model is not None
        self.stderr.write(f"glyph has learned from {model.riddles:,} character riddles.", str)
        guesses = glyph.guess_answers(model, question, hint)
        if options["json"]:
            self.write_json({"question": question, "guesses": list(map(asdict, guesses))})
            return
        for guess in guesses:
            reasons = "; ".join(f"{reason.words} → {reason.component}" for reason in guess.reasons)
            self.stdout.write(f"{guess.answer} {guess.probability:6.1%}  {reasons}")
