"""Storage of training checkpoints in the job's context."""

import zipfile
from functools import partial
from time import monotonic
from typing import Any

import torch

from evaluation.solvers.base import SolverContext

CHECKPOINT_NAME = "encoder-checkpoint"
_ASSUMED_BYTES_PER_SECOND = 200e6  # until a save has been timed
_MIN_TRAIN_TO_SAVE_RATIO = 10  # Saving takes at most about a tenth of the time.
_MID_EPOCH_INTERVAL_SECONDS = 600  # An epoch on a CPU can last hours.


class CheckpointStore:
    """The checkpoint of the model, data and settings that `fingerprint` identifies."""

    def __init__(self, context: SolverContext, fingerprint: str, size_bytes: int) -> None:
        self.context, self.fingerprint = context, fingerprint
        self._save_seconds = size_bytes / _ASSUMED_BYTES_PER_SECOND
        self._saved_at = monotonic()

    def load_state(self) -> dict[str, Any] | None:
        """Return the saved state, or None if it is missing, truncated or of another run."""
        if (file := self.context.open_file(CHECKPOINT_NAME)) is None:
            return None
        with file:
            if not zipfile.is_zipfile(file):  # An archive ends with its index.
                return None
            file.seek(0)
            state: dict[str, Any] = torch.load(file, "cpu", weights_only=True)
        return state if state.get("fingerprint") == self.fingerprint else None

    def is_save_due(self, is_epoch_end: bool) -> bool:
        """Return whether enough time has passed since the last checkpoint to save another."""
        min_interval = 0 if is_epoch_end else _MID_EPOCH_INTERVAL_SECONDS
        interval = max(self._save_seconds * _MIN_TRAIN_TO_SAVE_RATIO, min_interval)
        return monotonic() - self._saved_at >= interval

    def save_state(self, state: dict[str, Any]) -> None:
        """Save `state` with a hash of its model, data and settings; record the save duration."""
        started_at = monotonic()
        state = {**state, "fingerprint": self.fingerprint}
        self.context.save_file(CHECKPOINT_NAME, partial(torch.save, state))
        self._saved_at = monotonic()
        self._save_seconds = self._saved_at - started_at
