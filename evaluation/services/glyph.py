"""Each collection's stored glyph model, which solves and explains single riddles."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, override

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from evaluation.models import TrainedGlyph
from evaluation.solvers.base import Example, Problem, SolverContext, SolverError
from evaluation.solvers.glyph.settings import GlyphSettings
from riddles.models import Collection, Riddle
from riddles.text.hints import split_hint
from riddles.text.normalization import clean_text
from riddles.text.repair import get_common_characters
from riddles.text.riddle_types import CHARACTER
from riddles.validators import MAX_QUESTION_LENGTH, validate_text
from riddlesmith.exceptions import ApplicationError
from riddlesmith.progress import ProgressCallback, ignore_progress

if TYPE_CHECKING:
    from evaluation.solvers.glyph.solver import GlyphSolver, Guess, Reason

_GUESS_COUNT = 10
_MIN_CANDIDATE_COUNT = 2000  # Fewer answers are unlikely to include a new riddle's.
_RETRAIN_GROWTH_FACTOR = 1.5


@dataclass
class ProgressContext(SolverContext):
    """An in-memory solver context that reports all progress under one stage name."""

    progress: ProgressCallback = ignore_progress
    stage: str = ""

    @override
    def report_progress(self, stage: str, done: int, total: int) -> None:
        """Forward a solver's progress to the callback, under this context's fixed stage name."""
        self.progress(self.stage, done, total)


def get_character_riddles(collection: Collection) -> QuerySet[Riddle]:
    """Return the active riddles whose answer is one character, except those held for review."""
    return collection.riddles.filter(state=Riddle.State.ACTIVE, type=CHARACTER, held=False)


def get_glyph_model(collection: Collection) -> TrainedGlyph | None:
    """Return the collection's stored character-riddle solver, weights deferred, or None."""
    return TrainedGlyph.objects.filter(collection=collection).defer("content", "candidates").first()


def needs_glyph_training(collection: Collection) -> bool:
    """Return whether the character-riddle solver is missing or its data has grown by half."""
    if not (model := get_glyph_model(collection)):
        return True
    return get_character_riddles(collection).count() > model.riddles * _RETRAIN_GROWTH_FACTOR


def _store_model(collection: Collection, solver: GlyphSolver, riddle_count: int) -> None:
    """Save a trained character-riddle solver and its candidate answers for a collection."""
    answers = set(get_character_riddles(collection).values_list("answer", flat=True))
    if len(answers) < _MIN_CANDIDATE_COUNT:
        answers.update(get_common_characters())
    fields = {"riddles": riddle_count, "candidates": sorted(answers), "content": solver.to_bytes()}
    TrainedGlyph.objects.update_or_create(
        collection=collection, defaults=fields | {"trained_at": timezone.now()}
    )


def store_glyph_model_if_needed(collection: Collection, solver: Any, riddle_count: int) -> None:
    """Save a trained `solver` as the collection's model for single-character answers.

    Do so only if that model is missing or needs retraining, and `solver` has default settings.
    """
    if solver.settings == GlyphSettings() and needs_glyph_training(collection):
        _store_model(collection, solver, riddle_count)


def fit_glyph_solver(train: list[Example], context: SolverContext, **settings: Any) -> GlyphSolver:
    """Train and return a solver that answers riddles from Chinese characters' components."""
    from evaluation.solvers.glyph.solver import GlyphSolver

    solver = GlyphSolver(GlyphSettings(**settings))
    solver.fit(train, [], context)
    return solver


def train_glyph_model(collection: Collection, progress: ProgressCallback) -> None:
    """Train and save the model that solves riddles whose answer is one Chinese character.

    It learns from the collection's riddles which words hint at which parts, such as 日 in 明.
    """
    rows = get_character_riddles(collection).values_list("uid", "question", "hint", "answer")
    examples = [
        Example(Problem(uid, CHARACTER, question, hint, (answer,)), 0)
        for uid, question, hint, answer in sorted(rows)
    ]
    solver = fit_glyph_solver(examples, ProgressContext(progress=progress, stage=_("Training")))
    _store_model(collection, solver, len(examples))


@lru_cache(maxsize=1)
def _load_solver(model_id: int, trained_at: datetime) -> tuple[GlyphSolver, Sequence[str]]:
    """Load and cache a stored solver and its candidate answers; delete it if incompatible."""
    from evaluation.solvers.glyph.solver import GlyphSolver

    model = TrainedGlyph.objects.get(pk=model_id)
    try:
        return GlyphSolver.from_bytes(bytes(model.content)), model.candidates
    except SolverError as error:
        model.delete()
        message = _("The stored solver is from another version. Train it again.")
        raise ApplicationError(message) from error


def parse_question(text: str) -> tuple[str, str]:
    """Validate a riddle that a user typed, and split it into question and hint."""
    question, hint = split_hint(clean_text(validate_text(text, MAX_QUESTION_LENGTH)))
    if not question:
        raise ApplicationError(_("Give a riddle to solve."))
    return question, hint


def guess_answers(model: TrainedGlyph, question: str, hint: str) -> list[Guess]:
    """Return the ten most probable answers to a character riddle, best first."""
    solver, candidates = _load_solver(model.pk, model.trained_at)
    return solver.guess_answers(question, hint, candidates, _GUESS_COUNT)


def explain_answer(collection: Collection, question: str, answer: str) -> Sequence[Reason]:
    """Return which words of `question` denote which written parts of the character `answer`.

    The collection must have a stored, trained solver.
    """
    model = get_glyph_model(collection)
    assert model is not None
    solver, _candidates = _load_solver(model.pk, model.trained_at)
    return solver.guess_answers(question, "", [answer], 1)[0].reasons
