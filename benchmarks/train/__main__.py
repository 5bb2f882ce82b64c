"""Training and scoring throughput of the encoder solver and the transformers Trainer."""

import argparse
import json
import platform
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from itertools import chain
from pathlib import Path
from statistics import fmean, mean
from typing import Any

import torch
import transformers
from torch import Tensor

from benchmarks import ROOT, BenchmarkError, log_progress
from benchmarks.train.dataset import read_mdriddle, sample_batches, split_into_full_batches
from benchmarks.train.jobs import measure_jobs
from benchmarks.train.solver_runner import load_solver, time_scoring, time_training
from benchmarks.train.timer import Timing
from benchmarks.train.trainer_runner import BATCH_SIZE, PREDICT_BATCH_SIZE, Batch, TrainerRunner
from benchmarks.train.weights import write_random_bert
from evaluation.solvers.base import Example, Examples, SolverError
from evaluation.solvers.devices import select_hardware
from evaluation.solvers.encoder.settings import DEFAULT_MODEL, PRESETS, EncoderSettings

TARGETS = {
    "pair_vs_paper": 10,
    "pair_vs_trainer": 2,
    "joint_vs_best_trainer": 2.5,
    "score_vs_trainer": 1.4,
}
CUDA_TARGETS = TARGETS | {
    "joint_vs_best_trainer": 5,
    "score_vs_trainer": 3,
    "score_vs_best_trainer": 3,
}
PAPER_SETTINGS = PRESETS["bert-base-chinese"].settings
COMPILE_MODES = ("default", "reduce-overhead")
CUDA_WARMUP_EPOCHS = 2  # both sides capture a CUDA graph on the second use of a shape
CUDA_PREDICT_BATCH_SIZES = (64, 256, 512)
FLOAT32_TOLERANCE = 1e-4
MAX_ERROR_RATIO = 2  # in 16 bits, of the solver's logit error to the Trainer's
REFERENCE_COUNT = 8  # riddles compared with the padded float32 model


def flatten_batches(batches: Sequence[Batch]) -> list[Example]:
    return [example for batch in batches for example in batch]


def select_sample(
    peer: TrainerRunner, batches: list[Batch], count: int
) -> tuple[list[Batch], dict[str, Any]]:
    """Return a sample of `batches`, and statistics that compare it with all of them."""

    def get_width(batch: Batch) -> int:
        return max(peer.get_lengths(batch))

    def get_mean_length(batch: Batch) -> float:
        return fmean(peer.get_lengths(batch))

    def describe_batches(subset: list[Batch]) -> dict[str, Any]:
        return {
            "riddles": dict(Counter(example.problem.type for example in flatten_batches(subset))),
            "tokens_a_pair": round(mean(map(get_mean_length, subset)), 1),
            "padded_to": round(mean(map(get_width, subset)), 1),
        }

    sample = sample_batches(batches, count, get_width, get_mean_length)
    return sample, {"sample": describe_batches(sample), "whole_split": describe_batches(batches)}


def compare_logits(
    peer: TrainerRunner, model: Any, examples: Examples, logits: Tensor, peer_logits: Tensor
) -> dict[str, float]:
    """Return the max logit differences among the solver, the Trainer and the padded model.

    Raises:
        BenchmarkError: If the solver's error exceeds the rounding of its scoring precision.
    """
    is_float32 = peer.hardware.scoring_dtype == torch.float32
    stride = max(1, len(examples) // (REFERENCE_COUNT if is_float32 else 8 * REFERENCE_COUNT))
    reference = peer.compute_padded_logits(model, examples[::stride])
    errors = {
        "trainer_predict": (logits - peer_logits).abs().max().item(),
        "padded_to_128": (logits[::stride] - reference).abs().max().item(),
        "trainer_predict_to_padded": (peer_logits[::stride] - reference).abs().max().item(),
    }
    tolerances = dict.fromkeys(("trainer_predict", "padded_to_128"), FLOAT32_TOLERANCE)
    if not is_float32:
        tolerances = {"padded_to_128": MAX_ERROR_RATIO * errors["trainer_predict_to_padded"]}
    if not all(errors[name] <= tolerance for name, tolerance in tolerances.items()):
        raise BenchmarkError(f"Logits differ from the library's beyond rounding: {errors}")
    return errors


def run_benchmark(args: argparse.Namespace, directory: Path) -> dict[str, Any]:
    train, _, test = splits = read_mdriddle(args.data, args.seed)
    hardware = select_hardware(args.device)
    is_cuda = hardware.device.type == "cuda"
    steps = args.steps or (10 if hardware.device.type == "cpu" else 100)
    use_random_weights = args.random
    if not use_random_weights:
        try:
            pair = load_solver(args.model, PAPER_SETTINGS, hardware)
        except SolverError as error:
            if args.model != DEFAULT_MODEL:
                raise
            log_progress(f"{error} Continuing with random weights.")
            use_random_weights = True
    if use_random_weights:
        model = write_random_bert(
            directory / "model", [example.problem for example in chain(*splits)]
        )
        pair = load_solver(model, PAPER_SETTINGS, hardware)

    peer = TrainerRunner(pair.model, hardware, directory / "trainer")
    samples = {}
    train_batches = split_into_full_batches(train, BATCH_SIZE)
    shuffled, samples["random"] = select_sample(peer, train_batches, steps)
    grouped, samples["grouped"] = select_sample(peer, peer.group_by_length(train, args.seed), steps)
    test_batches = split_into_full_batches(test, PREDICT_BATCH_SIZE)
    scored, samples["scored"] = select_sample(peer, test_batches, 3 * steps)
    padded = shuffled[: max(1, steps // 8)]  # padded to 128, every batch costs the same
    rates, warmup_seconds = {}, {}

    def record_rate(name: str, batches: list[Batch], timing: Timing | float) -> None:
        if isinstance(timing, Timing):
            warmup_seconds[name] = round(timing.warmup_seconds, 2)
            timing = timing.seconds
        rates[name] = len(flatten_batches(batches)) / timing
        log_progress(f"{name}: {rates[name]:.2f} riddles/s")

    graph_warmup, eager_warmup = (CUDA_WARMUP_EPOCHS, 1) if is_cuda else (0, 0)
    timing = peer.time_training(padded, eager_warmup, pad_to_max=True)
    record_rate("train_trainer_padded_to_128", padded, timing)
    timing = time_training(pair, flatten_batches(shuffled), graph_warmup)
    record_rate("train_pair", shuffled, timing)
    record_rate("train_trainer_dynamic", shuffled, peer.time_training(shuffled, eager_warmup))
    record_rate("train_trainer_grouped", grouped, peer.time_training(grouped, eager_warmup))
    joint = load_solver(pair.model, EncoderSettings(form="joint"), hardware)
    timing = time_training(joint, flatten_batches(grouped), graph_warmup)
    record_rate("train_joint", grouped, timing)

    # Both sides score with the weights that the solver has just trained.
    weights, examples = pair.scorer.model, flatten_batches(scored)
    seconds, peer_logits = peer.time_scoring(weights, examples, PREDICT_BATCH_SIZE, sort=False)
    record_rate("score_trainer", scored, seconds)
    for batch_size in CUDA_PREDICT_BATCH_SIZES if is_cuda else (PREDICT_BATCH_SIZE,):
        seconds, _ = peer.time_scoring(weights, examples, batch_size, sort=True)
        record_rate(f"score_trainer_sorted_{batch_size}", scored, seconds)
    for name, solver in (("score_joint", joint), ("score_pair", pair)):
        if is_cuda:
            time_scoring(solver, examples)  # warm-up, as for the peer
        seconds, logits = time_scoring(solver, examples)
        record_rate(name, scored, seconds)
    errors = compare_logits(peer, weights, examples, logits, peer_logits)

    job_seeds = (3 if is_cuda else 0) if args.job_seeds is None else args.job_seeds
    jobs = measure_jobs(peer, splits, job_seeds) if job_seeds else {}
    # Last, because torch_compile makes the Trainer switch the whole process to TF32.
    default_modes = COMPILE_MODES if is_cuda else ()
    for mode in default_modes if args.compile_modes is None else args.compile_modes:
        timing = peer.time_training(grouped, CUDA_WARMUP_EPOCHS, compile_mode=mode)
        record_rate(f"train_trainer_grouped_compiled_{mode}", grouped, timing)

    def get_best_rate(prefix: str) -> float:
        return max(rate for name, rate in rates.items() if name.startswith(prefix))

    ratios = {
        "pair_vs_paper": rates["train_pair"] / rates["train_trainer_padded_to_128"],
        "pair_vs_trainer": rates["train_pair"] / rates["train_trainer_dynamic"],
        "pair_vs_best_trainer": rates["train_pair"] / get_best_rate("train_trainer"),
        "joint_vs_best_trainer": rates["train_joint"] / get_best_rate("train_trainer"),
        "score_vs_trainer": rates["score_pair"] / rates["score_trainer"],
        "score_vs_best_trainer": rates["score_pair"] / get_best_rate("score_trainer"),
        "joint_score_vs_best_trainer": rates["score_joint"] / get_best_rate("score_trainer"),
    }
    for name, job in jobs.items():
        ratios[f"{name}_job_vs_trainer"] = job["seconds"]["trainer"] / job["seconds"]["ours"]
    return {
        "ratios": {name: round(ratio, 2) for name, ratio in ratios.items()},
        "targets": CUDA_TARGETS if is_cuda else TARGETS,
        "riddles_a_second": {name: round(rate, 3) for name, rate in rates.items()},
        "warmup_seconds": warmup_seconds,
        "jobs": jobs,
        "largest_logit_difference": errors,
        "batches": samples,
        "model": "bert-base-chinese's shape, random weights" if use_random_weights else args.model,
        "hardware": {**hardware.get_metadata(), "machine": platform.machine()},
        "versions": {"torch": torch.__version__, "transformers": transformers.__version__},
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run train", description=__doc__)
    data = ROOT.parent / "shared" / "data" / "mdriddle"
    parser.add_argument("--data", type=Path, default=data, help="MDRiddle's directory")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a hub name or a directory")
    parser.add_argument("--random", action="store_true", help="random weights, with no download")
    parser.add_argument("--steps", type=int, help="timed steps: 10 on a CPU, else 100")
    parser.add_argument("--device", choices=["auto", "cuda", "mps", "cpu"], default="auto")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--job-seeds", type=int, metavar="N", help="seeds of each whole job: 3 on CUDA, else 0"
    )
    parser.add_argument(
        "--compile-modes",
        nargs="*",
        metavar="MODE",
        help=f"the Trainer's torch_compile modes: on CUDA {' '.join(COMPILE_MODES)}, else none",
    )
    args = parser.parse_args()
    if args.steps is not None and args.steps < 1:
        parser.error(f"--steps must be at least 1, not {args.steps}")

    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        # The Trainer prints its own metrics, and stdout is reserved for the report.
        with tempfile.TemporaryDirectory() as directory, redirect_stdout(sys.stderr):
            report = run_benchmark(args, Path(directory))
    except (BenchmarkError, SolverError) as error:
        sys.exit(str(error))
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
