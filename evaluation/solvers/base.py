"""The solver interface and its data types."""

import io
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, Any

type Examples = Sequence[Example]


class SolverError(Exception):
    """A failure that the user can fix. The message says how."""


@dataclass(frozen=True)
class Problem:
    """A multiple-choice item without its label."""

    id: str
    type: str
    question: str
    hint: str
    choices: tuple[str, ...]


@dataclass(frozen=True)
class Example:
    problem: Problem
    label: int  # index of the correct choice

    @property
    def answer(self) -> str:
        """The text of the correct choice."""
        return self.problem.choices[self.label]


@dataclass(frozen=True)
class SolverOutput:
    """The result for one problem. Solvers leave ties for the caller to break and count."""

    scores: tuple[float, ...] | None  # one per choice, higher is better; None if unparsed
    reasoning: str = ""  # a model's raw reply, or the evidence for a prediction


@dataclass
class SolverContext:
    """Progress, metrics and storage for a solver. This base class keeps them in memory."""

    seed: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)
    saved_data: dict[str, bytes] = field(default_factory=dict)

    def report_progress(self, stage: str, done: int, total: int) -> None:
        """Report progress of the stage "train" or "score", and raise if the job is cancelled."""

    def log_metrics(self, **metrics: float) -> None:
        """Add a learning curve point: `step` and `loss`, plus `epoch` and `accuracy` per epoch."""
        self.curve.append(metrics)

    def log_warning(self, message: str) -> None:
        """Notify the user immediately of a problem that does not stop the run."""
        logging.getLogger(__name__).warning(message)

    def load_bytes(self, name: str) -> bytes | None:
        """Return the data that any attempt at this job saved under `name`, or None."""
        return self.saved_data.get(name)

    def save_bytes(self, name: str, data: bytes) -> None:
        """Store a checkpoint or a model's reply for later attempts at this job."""
        self.saved_data[name] = data

    def open_file(self, name: str) -> IO[bytes] | None:
        """Open saved data that is too large to copy in memory. The caller closes the file."""
        data = self.load_bytes(name)
        return None if data is None else io.BytesIO(data)

    def save_file(self, name: str, write: Callable[[IO[bytes]], object]) -> None:
        """Call `write` with a binary file, and store the file's content under `name`."""
        write(buffer := io.BytesIO())
        self.save_bytes(name, buffer.getvalue())


class Solver(ABC):
    """A model or heuristic. A run calls `fit`, `score` and `get_metadata`, in that order."""

    def fit(self, train: Examples, validation: Examples, context: SolverContext) -> None:  # noqa: B027
        """Train on `train`, and select settings and the best epoch on `validation`."""

    @abstractmethod
    def score(self, problems: Sequence[Problem], context: SolverContext) -> Iterator[SolverOutput]:
        """Score the choices of each problem, independently of the other problems.

        Yields:
            One output per problem, in order, with `len(problem.choices)` scores.

        Raises:
            SolverError: If a setting, the model or the hardware prevents scoring.
        """

    def get_metadata(self) -> dict[str, Any]:
        """Return JSON values for the run's record, such as the model, revision and device."""
        return {}


class OpenAnswerSolver(Solver):
    """A solver that can also answer a riddle without its choices."""

    @abstractmethod
    def rank_candidates(
        self,
        problems: Sequence[Problem],
        candidates: Sequence[str],
        top_k: int,
        context: SolverContext,
    ) -> Iterator[list[str]]:
        """Yield the `top_k` best of `candidates` for each problem, ignoring its choices."""
