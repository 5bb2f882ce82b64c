"""Timing of the encoder solver. Packing is timed; tokenization and warm-up are not."""

from dataclasses import dataclass, field
from typing import override

import torch

from benchmarks.train.timer import Timing, read_clock
from evaluation.solvers.base import Examples, SolverContext
from evaluation.solvers.devices import Hardware
from evaluation.solvers.encoder.inference import score_riddles
from evaluation.solvers.encoder.settings import EncoderSettings
from evaluation.solvers.encoder.solver import EncoderSolver


@dataclass(kw_only=True)
class _EpochTimer(SolverContext):
    device: torch.device
    end_times: list[float] = field(default_factory=list)

    @override
    def log_metrics(self, **metrics: float) -> None:
        if "epoch" in metrics:
            self.end_times.append(read_clock(self.device))


def load_solver(model: str, settings: EncoderSettings, hardware: Hardware) -> EncoderSolver:
    solver = EncoderSolver(model, settings, hardware)
    solver.load_model(SolverContext())
    return solver


def time_training(solver: EncoderSolver, examples: Examples, warmup_epochs: int) -> Timing:
    """Time one epoch of a loaded solver, after one step and `warmup_epochs` epochs."""
    solver.settings = solver.settings.model_copy(update={"epochs": warmup_epochs + 1})
    timer = _EpochTimer(device=solver.scorer.hardware.device)
    trainer = solver.build_trainer(examples, [], timer)
    start = read_clock(timer.device)
    trainer.runner.run_step([0], solver.settings.learning_rate)
    timer.end_times.append(read_clock(timer.device))
    trainer.run_training()
    *_, epoch_start, epoch_end = timer.end_times
    return Timing(epoch_end - epoch_start, epoch_start - start)


def time_scoring(solver: EncoderSolver, examples: Examples) -> tuple[float, torch.Tensor]:
    """Return the seconds and the logits."""
    scorer, device = solver.scorer, solver.scorer.hardware.device
    riddles = solver.tokenizer.encode_problems([example.problem for example in examples])
    start = read_clock(device)
    table = scorer.build_table(riddles)
    scores = score_riddles(scorer, table, solver.settings.tokens_per_pass, lambda _: None)
    return read_clock(device) - start, torch.tensor(scores)
