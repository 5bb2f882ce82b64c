"""The `glyph` solver, and its serialization as one NumPy archive without pickle."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any, Self, get_type_hints, override

import numpy as np

from evaluation.solvers.base import (
    Examples,
    OpenAnswerSolver,
    Problem,
    SolverContext,
    SolverError,
    SolverOutput,
)
from evaluation.solvers.glyph.model import Model, Options, Reason
from evaluation.solvers.glyph.network import Weights, compute_softmax
from evaluation.solvers.glyph.settings import GlyphSettings
from evaluation.solvers.glyph.tables import Array
from evaluation.solvers.glyph.trainer import Selection, Trainer, Validator

__all__ = ["GlyphSolver", "Guess", "Reason"]

FORMAT_VERSION = 2  # Increment it whenever a stored array or a feature changes its meaning.
# The fields and weights whose key in a stored model differs from their name.
_STORED_KEYS = {
    "structure": "shapes", "decompositions": "cuts", "stroke_counts": "sizes",
    "character_counts": "spread", "dictionary": "meanings", "rules": "conventional",
    "collocations": "partners", "headword_counts": "familiarity", "cooccurrences": "meetings",
    "top_components": "leads", "reranker": "review", "answer_counts": "answers",
    "default_score": "doubt", "decomposition": "cut",
}  # fmt: skip
_NAMES_BY_KEY = {key: name for name, key in _STORED_KEYS.items()}


@dataclass(frozen=True)
class Guess:
    answer: str
    probability: float  # among the given candidates
    reasons: tuple[Reason, ...]


@dataclass(frozen=True)
class _Header:
    format: int
    settings: str


@dataclass(frozen=True)
class _StoredSolver(_Header):
    model: Model
    selection: Selection


class GlyphSolver(OpenAnswerSolver):
    """A solver that matches the components of candidate characters against the question."""

    def __init__(self, settings: GlyphSettings) -> None:
        self.settings = settings
        self._fitted: tuple[Model, Selection] | None = None

    def _require_fitted(self) -> tuple[Model, Selection]:
        """Return the model and selected hyperparameters; raise `SolverError` if untrained."""
        if self._fitted is None:
            raise SolverError("The glyph solver has not been trained. Fit it first.")
        return self._fitted

    @override
    def fit(self, train: Examples, validation: Examples, context: SolverContext) -> None:
        """Train a network to score one-character answers, and another to rerank the best.

        `validation` selects the epoch and how much to favour frequent training answers.
        """
        trainer = Trainer(train, self.settings, context)
        validator = Validator(validation, trainer.model, context)
        model, epoch = validator.select_epoch(trainer.train_network())
        trainer.train_reranker(model)
        # The learning curve shows the model with its trained reranker as one more epoch.
        choice_weight = validator.select_choice_weight(model, self.settings.epochs + 1)
        selection = Selection(epoch)
        if self.settings.use_frequency:
            selection = Selection(epoch, choice_weight, validator.select_open_weight(model))
        self._fitted = model, selection

    def _score_problem(self, problem: Problem) -> SolverOutput:
        """Score one item's choices, and explain the best as "question words → character part"."""
        model, selection = self._require_fitted()
        if not problem.choices:
            return SolverOutput(())
        options = Options.from_answers(problem.choices, model.structure)
        prediction = model.score_options(problem.question, options, selection.choice_frequency)
        reasons = prediction.explain_option(int(prediction.scores.argmax()))
        reasoning = "; ".join(f"{reason.words} → {reason.component}" for reason in reasons)
        return SolverOutput(tuple(prediction.scores.tolist()), reasoning)

    @override
    def score(self, problems: Sequence[Problem], context: SolverContext) -> Iterator[SolverOutput]:
        """Yield each item's choice scores, by how well the question describes their parts."""
        for scored_count, output in enumerate(map(self._score_problem, problems), 1):
            context.report_progress("score", scored_count, len(problems))
            yield output

    @override
    def rank_candidates(
        self,
        problems: Sequence[Problem],
        candidates: Sequence[str],
        top_k: int,
        context: SolverContext,
    ) -> Iterator[list[str]]:
        """Yield the `top_k` highest-scoring `candidates` for each problem, ignoring its choices."""
        model, selection = self._require_fitted()
        answers = sorted(set(candidates))  # Ties must not depend on the order of `candidates`.
        options = Options.from_answers(answers, model.structure) if answers else None
        for scored_count, problem in enumerate(problems, 1):
            indices, weight = [], selection.open_frequency
            if options:
                prediction = model.score_options(problem.question, options, weight)
                indices = prediction.list_top_options(top_k)
            context.report_progress("score", scored_count, len(problems))
            yield [answers[index] for index in indices]

    def guess_answers(
        self, question: str, hint: str, candidates: Sequence[str], top_k: int
    ) -> list[Guess]:
        """Return the `top_k` likeliest answers to `question` among `candidates`.

        Each has a probability and an explanation. `hint` is ignored.
        """
        model, selection = self._require_fitted()
        if not (answers := sorted(set(candidates))):
            return []
        options = Options.from_answers(answers, model.structure)
        prediction = model.score_options(question, options, selection.open_frequency)
        probabilities = compute_softmax(prediction.scores)
        return [
            Guess(answers[index], float(probabilities[index]), prediction.explain_option(index))
            for index in prediction.list_top_options(top_k)
        ]

    @override
    def get_metadata(self) -> dict[str, Any]:
        """Return the format version and, if trained, the riddle count and hyperparameters."""
        metadata = {"model": "glyph", "revision": str(FORMAT_VERSION), "device": "cpu"}
        if not self._fitted:
            return metadata
        model, selection = self._fitted
        return metadata | {
            "training_riddles": int(model.answer_counts.values.sum()),
            "best_epoch": selection.epoch,
            "frequency_weight": selection.choice_frequency,
            "open_frequency_weight": selection.open_frequency,
        }

    def to_bytes(self) -> bytes:
        """Serialize the settings and the trained model as a compressed NumPy archive."""
        settings = self.settings.model_dump_json()
        return dump_dataclass(_StoredSolver(FORMAT_VERSION, settings, *self._require_fitted()))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Load the result of `to_bytes`. Raise `SolverError` if `data` is corrupt or outdated."""
        try:
            if load_dataclass(_Header, data).format != FORMAT_VERSION:
                raise SolverError("This glyph solver is from another version. Train it again.")
            stored = load_dataclass(_StoredSolver, data)
            solver = cls(GlyphSettings.model_validate_json(stored.settings))
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
            raise SolverError("The stored glyph solver is damaged. Train it again.") from error
        solver._fitted = stored.model, stored.selection
        return solver


def _flatten_value(value: Any, prefix: str) -> Iterator[tuple[str, Array]]:
    """Yield a (dotted path, array) pair for each leaf of a nested dataclass or dict."""
    if is_dataclass(value) or isinstance(value, dict):
        for name, child in (value if isinstance(value, dict) else vars(value)).items():
            yield from _flatten_value(child, f"{prefix}{_STORED_KEYS.get(name, name)}.")
    else:
        yield prefix, np.asarray(value)


def _restore_value(value_type: Any, arrays: Mapping[str, Array], prefix: str) -> Any:
    """Rebuild a value of `value_type` from the arrays whose dotted path starts with `prefix`."""
    if isinstance(value_type, type) and is_dataclass(value_type):
        fields = {
            name: _restore_value(field_type, arrays, f"{prefix}{_STORED_KEYS.get(name, name)}.")
            for name, field_type in get_type_hints(value_type).items()
        }
        return value_type(**fields)
    if value_type == Weights:
        keys = (path[len(prefix) : -1] for path in arrays if path.startswith(prefix))
        return {_NAMES_BY_KEY.get(key, key): arrays[f"{prefix}{key}."] for key in keys}
    return value_type(arrays[prefix]) if value_type in (int, float, str) else arrays[prefix]


def dump_dataclass(instance: object) -> bytes:
    """Serialize a nested dataclass of arrays as a compressed NumPy archive, without pickle."""
    archive = io.BytesIO()
    np.savez_compressed(archive, allow_pickle=False, **dict(_flatten_value(instance, "")))
    return archive.getvalue()


def load_dataclass[T](instance_type: type[T], data: bytes) -> T:
    """Deserialize a dataclass from the NumPy archive that `dump_dataclass` returned."""
    with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as arrays:
        instance: T = _restore_value(instance_type, arrays, "")
    return instance
