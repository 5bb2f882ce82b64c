"""One optimizer step: the same code on every device, replayed from graphs on CUDA."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from evaluation.solvers.encoder.graphs import GraphCache, upload_arrays
from evaluation.solvers.encoder.layout import (
    Indices,
    Layout,
    pack_riddles,
    round_to_bucket,
    split_into_passes,
)
from evaluation.solvers.encoder.memory import TokenBudget
from evaluation.solvers.encoder.model import Batch, Scorer
from evaluation.solvers.encoder.optimizer import Optimizer
from evaluation.solvers.encoder.token_table import TokenTable

_IGNORE_INDEX = -100  # the option id and the label of padding


class StepRunner:
    def __init__(
        self,
        scorer: Scorer,
        optimizer: Optimizer,
        table: TokenTable,
        labels: Sequence[int],
        tokens_per_pass: int,
    ) -> None:
        self.scorer, self.optimizer, self.table = scorer, optimizer, table
        hardware = scorer.hardware
        self.budget = TokenBudget(tokens_per_pass, hardware.device)
        can_capture = hardware.allow_graphs and scorer.layout is Layout.TILED
        self.graphs = GraphCache(hardware.device) if can_capture else None
        self._loss = torch.zeros((), device=hardware.device)

        # One row for each riddle, and a last one for padding.
        self._labels = np.array([*labels, _IGNORE_INDEX])
        self._option_ids = np.full((len(table) + 1, max(map(len, table.option_ids))), _IGNORE_INDEX)
        for row, option_ids in zip(self._option_ids, table.option_ids, strict=False):
            row[: len(option_ids)] = option_ids

    def run_step(self, riddle_indices: Sequence[int], learning_rate: float) -> Tensor:
        """Queue one training step and return its mean loss as a device tensor, without waiting."""
        if not self.scorer.model.training:
            self.scorer.model.train()
        compute_gradients = partial(self._compute_gradients, riddle_indices)
        self.budget.run_with_retry(compute_gradients, self._release_memory)
        self.optimizer.apply_update(learning_rate)
        return self._loss.clone()

    def _release_memory(self) -> None:
        """Free the CUDA graphs and backpropagation tensors after an out-of-memory error."""
        self.graphs = None  # Their pool duplicates the activation memory of the eager passes.
        self.scorer.gradient_writer.release_tensors()

    def _compute_gradients(self, riddle_indices: Sequence[int], token_budget: int) -> None:
        """Accumulate a batch's gradients over passes of at most `token_budget` tokens each."""
        passes = split_into_passes(riddle_indices, self.table.token_counts, token_budget)
        for pass_index, indices in enumerate(passes):
            arrays = self._build_inputs(indices, len(riddle_indices))
            run_pass = partial(self._run_pass, accumulate=pass_index > 0)
            if self.graphs is None:
                run_pass(*upload_arrays(arrays, self.scorer.hardware.device))
            else:
                self.graphs.run_function(run_pass, arrays, variant=pass_index > 0)

    def _build_inputs(self, indices: list[int], batch_size: int) -> list[Indices]:
        """Build the arrays for one forward and backward pass over the riddles at `indices`.

        They are the token indices, output indices, option ids, labels and batch size.
        """
        layout, rows = self.scorer.layout, indices
        if self.graphs is not None:
            padding = [len(self.table)] * (round_to_bucket(len(indices)) - len(indices))
            layout, rows = Layout.STATIC, indices + padding
        grid = pack_riddles(self.table, indices, layout)
        return [*grid, self._option_ids[rows], self._labels[rows], np.array(batch_size)]

    def _run_pass(self, *inputs: Tensor, accumulate: bool) -> None:
        """Run the forward and backward pass on `inputs`, storing the gradients and the loss.

        `inputs` are the arrays of `_build_inputs`. With `accumulate`, add to the stored values.
        """
        scorer, batch, (labels, batch_size) = self.scorer, Batch(*inputs[:3]), inputs[3:]
        logits = scorer.compute_logits(self.table, batch, scorer.hardware.dtype)
        is_padding = batch.option_ids == _IGNORE_INDEX
        logits = logits.masked_fill(is_padding, torch.finfo(logits.dtype).min)
        loss = functional.cross_entropy(logits, labels, ignore_index=_IGNORE_INDEX, reduction="sum")
        loss = loss / batch_size
        scorer.gradient_writer.backward(loss * self.optimizer.loss_scale, accumulate)
        self._loss.copy_(self._loss + loss.detach() if accumulate else loss.detach())
