"""Batched inference without gradients."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from evaluation.solvers.base import SolverError
from evaluation.solvers.encoder.graphs import upload_arrays
from evaluation.solvers.encoder.layout import pack_riddles, split_into_passes
from evaluation.solvers.encoder.memory import TokenBudget
from evaluation.solvers.encoder.model import Batch, Scorer
from evaluation.solvers.encoder.token_table import TokenTable

# Scoring keeps no activations, so this many training passes fit in the memory of one.
_PASS_SIZE_FACTOR = 4


def score_riddles(
    scorer: Scorer, table: TokenTable, tokens_per_pass: int, progress: Callable[[int], None]
) -> list[tuple[float, ...]]:
    """Return a logit for each choice of each riddle. `progress` gets the count of riddles done."""
    scorer.model.eval()
    budget = TokenBudget(tokens_per_pass * _PASS_SIZE_FACTOR, scorer.hardware.device)
    logits = budget.run_with_retry(
        partial(_score_options, scorer, table, progress), scorer.gradient_writer.release_tensors
    )
    require_finite(sum(logits.values()))
    return [tuple(map(logits.__getitem__, option_ids)) for option_ids in table.option_ids]


@torch.no_grad()
def _score_options(
    scorer: Scorer, table: TokenTable, progress: Callable[[int], None], token_budget: int
) -> dict[int, float]:
    """Return the logits of `table` by option id, copied from the device once, at the end."""
    hardware = scorer.hardware
    scored_ids, logits, done_count = [], [], 0
    progress(done_count)
    for indices in split_into_passes(range(len(table)), table.token_counts, token_budget):
        option_ids = sorted({option for index in indices for option in table.option_ids[index]})
        arrays = [*pack_riddles(table, indices, scorer.layout), np.array(option_ids)]
        batch = Batch(*upload_arrays(arrays, hardware.device))
        logits.append(scorer.compute_logits(table, batch, hardware.scoring_dtype))
        scored_ids += option_ids
        done_count += len(indices)
        progress(done_count)
    return dict(zip(scored_ids, torch.cat(logits).tolist() if logits else [], strict=True))


def compute_expected_accuracy(scores: Sequence[Sequence[float]], labels: Sequence[int]) -> float:
    """Return the expected accuracy when ties are broken uniformly at random."""
    return sum(
        (row[label] == max(row)) / row.count(max(row))
        for row, label in zip(scores, labels, strict=True)
    ) / len(labels)


def require_finite(value: float) -> None:
    """Raise a `SolverError` that reports diverged training if `value` is NaN or infinite."""
    if not math.isfinite(value):
        raise SolverError(
            f"The model's output is {value}: training has diverged. "
            "Lower learning_rate, or set mixed_precision=false."
        )
