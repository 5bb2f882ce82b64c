from itertools import count

import pytest

from evaluation.solvers.base import SolverContext
from evaluation.solvers.encoder import checkpoints
from evaluation.solvers.encoder.checkpoints import CHECKPOINT_NAME, CheckpointStore
from tests.support.encoder_runs import Interrupted, InterruptingContext, train_and_score


def patch_clock(monkeypatch, tick_seconds):
    """Advance the clock by `tick_seconds` at each reading, and ignore the cost of saving."""
    monkeypatch.setattr(checkpoints, "_MIN_TRAIN_TO_SAVE_RATIO", 0)
    monkeypatch.setattr(checkpoints, "monotonic", count(step=tick_seconds).__next__)


@pytest.mark.parametrize(
    ("tick_seconds", "interrupt_at", "resume_step"),
    [(0, ("train", 2), 0), (0, ("train", 10), 8), (0, ("score", 0), 12), (600, ("train", 6), 6)],
)
def test_resumed_run_equals_uninterrupted_run(
    bert_path, monkeypatch, tick_seconds, interrupt_at, resume_step
):
    patch_clock(monkeypatch, tick_seconds)
    reference, interrupted = SolverContext(), InterruptingContext(interrupt_at=interrupt_at)
    scores, metadata = train_and_score(bert_path, reference)
    with pytest.raises(Interrupted):
        train_and_score(bert_path, interrupted)
    resumed = SolverContext(saved_data=interrupted.saved_data)
    metadata["resumed_at_step"] = resume_step
    assert train_and_score(bert_path, resumed) == (scores, metadata)
    assert resumed.curve == reference.curve[resume_step:]


def test_trainer_ignores_corrupt_or_mismatched_checkpoint(bert_path, monkeypatch):
    patch_clock(monkeypatch, 0)
    context = SolverContext()
    train_and_score(bert_path, context, epochs=1)
    saved = context.saved_data[CHECKPOINT_NAME]
    for data, epochs, step in [(saved, 1, 4), (saved[:-100], 1, 0), (b"x", 1, 0), (saved, 2, 0)]:
        context = SolverContext(saved_data={CHECKPOINT_NAME: data})
        assert train_and_score(bert_path, context, epochs=epochs)[1]["resumed_at_step"] == step


def test_store_delays_saving_large_checkpoint(monkeypatch):
    now = 0
    monkeypatch.setattr(checkpoints, "monotonic", lambda: now)
    store = CheckpointStore(SolverContext(), "", size_bytes=1_600_000_000)
    now = 5
    assert not store.is_save_due(is_epoch_end=True)
    now = 120
    assert store.is_save_due(is_epoch_end=True)
    assert not store.is_save_due(is_epoch_end=False)
