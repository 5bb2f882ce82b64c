"""An estimate of this machine's training throughput, from a few timed steps."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count, pairwise
from typing import IO, Any, override

import torch

from evaluation.solvers.base import Example, Problem, SolverContext
from evaluation.solvers.encoder.settings import EncoderSettings
from evaluation.solvers.encoder.solver import EncoderSolver

_STEP_COUNT = 4
_QUESTION_LENGTHS = (2, 16)


@dataclass(kw_only=True)
class _StepTimer(SolverContext):
    on_step: Callable[[], None]
    timestamps: list[float] = field(default_factory=list)

    @override
    def report_progress(self, stage: str, done: int, total: int) -> None:
        """Call `on_step`, wait for queued CUDA work, and record a timestamp for this step."""
        self.on_step()
        if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            torch.cuda.synchronize()  # Training only queues its steps.
        self.timestamps.append(time.monotonic())

    @override
    def save_file(self, name: str, write: Callable[[IO[bytes]], object]) -> None:
        """Discard the checkpoint, which a throughput measurement does not need."""


def measure_throughput(model: str, progress: Callable[[int, int], None]) -> dict[str, Any]:
    """Time a short fine-tuning and scoring run of `model` on this machine.

    Returns:
        The `device`, and the seconds for `loading`, per `step`, and per token `trained` and
        `scored`.
    """
    settings = EncoderSettings(form="pair", epochs=1)
    step_seconds, token_counts, counter = [], [], count(1)
    for length in _QUESTION_LENGTHS:
        problem = Problem("", "", "问" * length, "", tuple("金木水火土"))
        timer = _StepTimer(on_step=lambda: progress(next(counter), 2 * (_STEP_COUNT + 1)))
        solver, load_start = EncoderSolver(model, settings), time.monotonic()
        solver.fit([Example(problem, 0)] * settings.batch_size * _STEP_COUNT, [], timer)
        # The second shortest, because the first step initialises and the last one saves.
        step_seconds.append(sorted(end - start for start, end in pairwise(timer.timestamps))[1])
        token_counts.append(settings.batch_size * solver.build_table([problem]).token_counts[0])
    score_start = time.monotonic()
    list(solver.score([problem] * settings.batch_size * 2, SolverContext()))
    token_seconds = max(step_seconds[1] - step_seconds[0], 0) / (token_counts[1] - token_counts[0])
    return {
        "device": solver.metadata.get("device_name") or solver.metadata["device"],
        "loading": timer.timestamps[0] - load_start,
        "step": max(step_seconds[0] - token_seconds * token_counts[0], 0),
        "trained": token_seconds,
        "scored": (time.monotonic() - score_start) / (2 * token_counts[1]),
    }
