"""The training loop. A checkpoint holds its random state, so a resumed run continues exactly."""

import hashlib
import math
import random
from dataclasses import dataclass, field
from itertools import batched
from typing import Any, NamedTuple

import torch
from torch import Tensor

from evaluation.solvers.base import SolverContext
from evaluation.solvers.encoder.checkpoints import CheckpointStore
from evaluation.solvers.encoder.inference import (
    compute_expected_accuracy,
    require_finite,
    score_riddles,
)
from evaluation.solvers.encoder.memory import trim_heap
from evaluation.solvers.encoder.model import Scorer
from evaluation.solvers.encoder.optimizer import Optimizer
from evaluation.solvers.encoder.settings import EncoderSettings
from evaluation.solvers.encoder.step import StepRunner
from evaluation.solvers.encoder.token_table import Riddles

_MAX_CURVE_POINTS = 200
_CHECKPOINT_FORMAT = 2
_CUDA_SYNC_INTERVAL_STEPS = 50
_HEAP_TRIM_INTERVAL_STEPS = 8


class EncodedSplit(NamedTuple):
    riddles: Riddles
    labels: list[int]


@dataclass
class TrainingState:
    step: int = 0
    best_epoch: int = 0
    accuracies: list[float] = field(default_factory=list)  # on validation, after each epoch
    best_weights: Tensor | None = None
    losses: list[float] = field(default_factory=list)  # since the curve's last point


def seed_torch(*seed_parts: object) -> None:
    """Seed PyTorch's random number generators with a value derived from `seed_parts`."""
    torch.manual_seed(random.Random(repr(seed_parts)).getrandbits(63))


class EncoderTrainer:
    """One training run. The constructor restores the job's checkpoint, if it matches."""

    def __init__(
        self,
        scorer: Scorer,
        settings: EncoderSettings,
        train: EncodedSplit,
        validation: EncodedSplit,
        context: SolverContext,
        revision: str,
    ) -> None:
        self.scorer, self.settings, self.context = scorer, settings, context
        self.train, self.validation = train, validation
        self.steps_per_epoch = math.ceil(len(train.labels) / settings.batch_size)
        self.step_count = self.steps_per_epoch * settings.epochs
        self.state = TrainingState()
        self._device = scorer.hardware.device
        self._pending_losses: list[Tensor] = []
        self._validation_table = scorer.build_table(validation.riddles)

        size_bytes = 4 * scorer.parameters.values.nbytes  # weights, best weights and two moments
        self._store = CheckpointStore(context, self._compute_fingerprint(revision), size_bytes)
        seed_torch(context.seed, "dropout")
        optimizer_state = self._restore_checkpoint()
        dtype = scorer.hardware.dtype
        optimizer = Optimizer(scorer.parameters, settings.weight_decay, dtype, optimizer_state)
        table = scorer.build_table(train.riddles)
        self.runner = StepRunner(scorer, optimizer, table, train.labels, settings.tokens_per_pass)

    def run_training(self) -> dict[str, Any]:
        """Train to the last step, load the best epoch's weights, and return the run's metadata."""
        state, runner, first_step = self.state, self.runner, self.state.step
        sync_interval = _CUDA_SYNC_INTERVAL_STEPS if self._device.type == "cuda" else 1
        while state.step < self.step_count:
            epoch, start = divmod(state.step, self.steps_per_epoch)
            for batch in self._shuffle_batches(epoch)[start:]:
                self._report_progress()
                self._pending_losses.append(runner.run_step(batch, self._get_learning_rate()))
                state.step += 1
                is_epoch_end = state.step % self.steps_per_epoch == 0
                if is_epoch_end or state.step % sync_interval == 0:
                    self._read_losses()
                    if is_epoch_end:
                        self._finish_epoch(epoch + 1)
                    if self._store.is_save_due(is_epoch_end):
                        self._save_checkpoint()
                if self._device.type == "cpu" and state.step % _HEAP_TRIM_INTERVAL_STEPS == 0:
                    trim_heap()
        self._report_progress()
        metadata = {
            "steps": state.step,
            "resumed_at_step": first_step,
            "best_epoch": state.best_epoch,
            "validation_accuracy_by_epoch": state.accuracies,
        }
        if runner.graphs is not None:
            metadata["cuda_graphs"] = len(runner.graphs)
        if runner.budget.retry_count:
            metadata["reduced_tokens_per_pass"] = runner.budget.token_count
        return metadata

    def _report_progress(self, *_: int) -> None:
        """Report the current training step and the total step count, ignoring any arguments."""
        self.context.report_progress("train", self.state.step, self.step_count)

    def _shuffle_batches(self, epoch: int) -> list[tuple[int, ...]]:
        """Return the training indices in random batches, determined by the seed and `epoch`.

        The paper also uses random batches. Sequence packing makes grouping by length unnecessary.
        """
        indices = list(range(len(self.train.labels)))
        random.Random(f"{self.context.seed} {epoch}").shuffle(indices)
        return list(batched(indices, self.settings.batch_size))

    def _get_learning_rate(self) -> float:
        """Return the current step's learning rate, with linear warm-up and linear decay."""
        step, total = self.state.step, self.step_count
        warmup = int(total * self.settings.warmup)
        factor = (step + 1) / warmup if step < warmup else (total - step) / (total - warmup)
        return self.settings.learning_rate * factor

    def _read_losses(self) -> None:
        """Fetch the queued steps' losses from the device, and periodically log their mean."""
        losses = torch.stack(self._pending_losses).tolist()
        self._pending_losses.clear()
        log_interval = math.ceil(self.step_count / _MAX_CURVE_POINTS)
        for step, loss in enumerate(losses, self.state.step - len(losses) + 1):
            require_finite(loss)
            self.state.losses.append(loss)
            if step % log_interval == 0 and step % self.steps_per_epoch:
                self._log_point(step)

    def _finish_epoch(self, epoch: int) -> None:
        """Measure validation accuracy and keep the best weights, restored after the last epoch."""
        state, parameters = self.state, self.scorer.parameters
        if not self.validation.labels:
            state.best_epoch = epoch
            self._log_point(state.step, epoch=epoch)
            return
        table, token_count = self._validation_table, self.runner.budget.token_count
        scores = score_riddles(self.scorer, table, token_count, self._report_progress)
        accuracy = compute_expected_accuracy(scores, self.validation.labels)
        state.accuracies.append(accuracy)
        self._log_point(state.step, epoch=epoch, accuracy=accuracy)
        if accuracy == max(state.accuracies):  # A tie selects the later epoch.
            state.best_epoch, state.best_weights = epoch, None
            if epoch < self.settings.epochs:
                state.best_weights = parameters.values.to("cpu", copy=True)
        elif epoch == self.settings.epochs and state.best_weights is not None:
            parameters.load_values(state.best_weights)
            state.best_weights = None

    def _log_point(self, step: int, **metrics: float) -> None:
        """Log a learning curve point with `metrics` and the mean loss since the previous point."""
        losses = self.state.losses
        self.context.log_metrics(step=step, loss=sum(losses) / len(losses), **metrics)
        losses.clear()

    def _save_checkpoint(self) -> None:
        """Save the training progress, weights and random generator states, for resuming.

        The optimizer state is included only while training steps remain.
        """
        trim_heap()  # torch.save makes a temporary copy of each buffer.
        checkpoint: dict[str, Any] = {
            "state": vars(self.state),
            "weights": self.scorer.parameters.values,
            "random_states": {"cpu": torch.get_rng_state()},
        }
        if self._device.type != "cpu":
            module = torch.get_device_module(self._device)
            checkpoint["random_states"][self._device.type] = module.get_rng_state()
        if self.state.step < self.step_count:
            checkpoint["optimizer"] = self.runner.optimizer.state
        self._store.save_state(checkpoint)

    def _restore_checkpoint(self) -> dict[str, Tensor] | None:
        """Restore the weights, progress and random state, and return the optimizer's state."""
        if (checkpoint := self._store.load_state()) is None:
            return None
        self.state = TrainingState(**checkpoint["state"])
        self.scorer.parameters.load_values(checkpoint["weights"])
        random_states = checkpoint["random_states"]
        torch.set_rng_state(random_states.pop("cpu"))
        if self._device.type in random_states:
            torch.get_device_module(self._device).set_rng_state(random_states[self._device.type])
        optimizer_state: dict[str, Tensor] | None = checkpoint.get("optimizer")
        return optimizer_state

    def _compute_fingerprint(self, revision: str) -> str:
        """Hash the model, data and machine-independent settings, so that any worker can resume."""
        settings = self.settings.model_dump(
            exclude={"device", "mixed_precision", "tokens_per_pass"}
        )
        layout = (_CHECKPOINT_FORMAT, [name for name, _ in self.scorer.model.named_parameters()])
        identity = (layout, revision, self.context.seed, settings, self.train, self.validation)
        return hashlib.sha256(repr(identity).encode()).hexdigest()
