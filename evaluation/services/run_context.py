"""A solver context that persists progress, the loss curve and checkpoints across workers."""

import math
import time
from collections.abc import Callable
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import IO, override

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.utils.translation import gettext as _

from evaluation.models import Run, Saved
from evaluation.solvers.base import SolverContext
from riddlesmith.files.storage import delete_files, list_directory
from riddlesmith.progress import ProgressCallback

_MAX_INLINE_BYTES = 2**20
_CURVE_WRITE_INTERVAL_SECONDS = 1.0
_MAX_CURVE_POINTS = 1000


class RunContext(SolverContext):
    def __init__(self, run: Run, progress: ProgressCallback) -> None:
        super().__init__(run.seed, list(run.curve))
        self._run, self._progress, self._path = run, progress, f"runs/{run.pk}/saved"
        self._unscored_run = Run.objects.filter(pk=run.pk, metrics__isnull=True)
        self._is_resuming = bool(run.curve)
        self._last_write_time = 0.0
        self.warnings: list[str] = []
        if "warnings" in run.facts:  # They describe the worker of an earlier attempt.
            self._unscored_run.update(facts={})

    @override
    def report_progress(self, stage: str, done: int, total: int) -> None:
        """Forward a solver's progress to the job, labelled as "Training" or "Scoring"."""
        self._progress(_("Training") if stage == "train" else _("Scoring"), done, total)

    @override
    def log_metrics(self, **point: float) -> None:
        """Append a point to the run's training curve, and save the curve periodically."""
        if self._is_resuming:  # The steps after the checkpoint are repeated.
            self.curve = [old for old in self.curve if old.get("step", 0) < point.get("step", 0)]
            self._is_resuming = False
        if len(self.curve) > _MAX_CURVE_POINTS:
            self.curve = [old for i, old in enumerate(self.curve) if i % 2 or "epoch" in old]
        super().log_metrics(**{key: value for key, value in point.items() if math.isfinite(value)})
        now = time.monotonic()
        if "epoch" in point or now - self._last_write_time > _CURVE_WRITE_INTERVAL_SECONDS:
            self._last_write_time = now
            self._unscored_run.update(curve=self.curve)

    @override
    def log_warning(self, message: str) -> None:
        """Log a solver's warning, and save it in the run's metadata."""
        super().log_warning(message)
        self.warnings.append(message)
        self._unscored_run.update(facts={"warnings": self.warnings})

    @override
    def load_bytes(self, name: str) -> bytes | None:
        """Return the run's saved checkpoint or cached reply `name`, or None if missing."""
        if (file := self.open_file(name)) is None:
            return None
        with file:
            return file.read()

    @override
    def open_file(self, name: str) -> IO[bytes] | None:
        """Open the run's saved checkpoint or cached reply `name`, or return None if missing."""
        saved = self._run.saved.filter(name=name).first()
        if not saved or not saved.file:
            return BytesIO(saved.content) if saved else None
        # The file is missing if another host wrote it.
        return default_storage.open(saved.file) if default_storage.exists(saved.file) else None

    @override
    def save_bytes(self, name: str, data: bytes) -> None:
        """Save `data` as the run's checkpoint or cached reply `name`, for resuming the run."""
        self.save_file(name, lambda file: file.write(data))

    @override
    def save_file(self, name: str, write: Callable[[IO[bytes]], object]) -> None:
        """Save the output of `write` as the run's checkpoint `name`, in a file if it is large.

        The file is written before its row, so that a killed worker leaves the last version valid.
        """
        with SpooledTemporaryFile(_MAX_INLINE_BYTES, dir=str(settings.DATA_DIRECTORY)) as file:
            write(file)
            is_large = file.tell() > _MAX_INLINE_BYTES
            file.seek(0)
            path = default_storage.save(self._path, File(file, name)) if is_large else ""
            fields = {"content": b"" if is_large else file.read(), "file": path}
        Saved.objects.update_or_create(run=self._run, name=name, defaults=fields)
        if is_large:
            _delete_orphaned_files(self._run)


def delete_checkpoints(run: Run) -> None:
    """Delete the run's checkpoints, and those of runs that were deleted with their collection."""
    run.saved.all().delete()
    _delete_orphaned_files(run)
    if directory_names := set(list_directory("runs")[0]):
        for name in directory_names.difference(map(str, Run.objects.values_list("id", flat=True))):
            delete_files(f"runs/{name}")


def _delete_orphaned_files(run: Run) -> None:
    """Delete the run's checkpoint files that no database row refers to."""
    delete_files(f"runs/{run.pk}", keep=set(run.saved.values_list("file", flat=True)))
