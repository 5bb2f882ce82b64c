"""Whole jobs: loading, tokenization, warm-up, graph capture, training, validation and scoring."""

from dataclasses import replace
from statistics import median
from typing import Any

from benchmarks import log_progress
from benchmarks.train.dataset import Splits
from benchmarks.train.timer import read_clock
from benchmarks.train.trainer_runner import TrainerRunner
from evaluation.solvers.base import SolverContext
from evaluation.solvers.devices import Hardware
from evaluation.solvers.encoder.inference import compute_expected_accuracy
from evaluation.solvers.encoder.settings import EncoderSettings
from evaluation.solvers.encoder.solver import EncoderSolver

_JOB_SIZES = {"short": (160, 1), "medium": (800, 3), "long": (8000, 1)}  # training riddles, epochs


def measure_jobs(peer: TrainerRunner, splits: Splits, seed_count: int) -> dict[str, Any]:
    """Time each job with the solver, the solver without CUDA graphs, and the Trainer.

    The solver uses the default settings, once for each seed. The Trainer runs once, and uncompiled,
    because compiling takes longer than any of these jobs.
    """
    model, hardware = peer.model, peer.hardware
    variants = {"ours": hardware, "ours_eager": replace(hardware, allow_graphs=False)}
    report = {}
    for name, (train_size, epochs) in _JOB_SIZES.items():
        test_size = train_size // 8
        job = Splits(
            splits.train[:train_size], splits.validation[:test_size], splits.test[:test_size]
        )
        seconds, accuracies = {}, {}
        for variant, variant_hardware in variants.items():
            results = [
                _run_job(model, variant_hardware, job, epochs, seed) for seed in range(seed_count)
            ]
            seconds[variant] = round(median(duration for duration, _ in results), 2)
            accuracies[variant] = [round(accuracy, 4) for _, accuracy in results]
        seconds["trainer"] = round(peer.time_job(job, epochs), 2)
        log_progress(f"{name} job: {seconds}")
        report[name] = {
            "riddles": train_size,
            "epochs": epochs,
            "seconds": seconds,
            "accuracy_by_seed": accuracies,
        }
    return report


def _run_job(
    model: str, hardware: Hardware, job: Splits, epochs: int, seed: int
) -> tuple[float, float]:
    """Return the seconds and the test accuracy."""
    start, context = read_clock(hardware.device), SolverContext(seed)
    solver = EncoderSolver(model, EncoderSettings(epochs=epochs), hardware)
    solver.fit(job.train, job.validation, context)
    outputs = list(solver.score([example.problem for example in job.test], context))
    seconds = read_clock(hardware.device) - start
    scores = [output.scores or () for output in outputs]
    return seconds, compute_expected_accuracy(scores, [example.label for example in job.test])
