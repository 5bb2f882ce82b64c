"""Training and its failure modes, on a CPU."""

import json

import pytest
import torch
from safetensors.torch import load_file

from evaluation.solvers import devices
from evaluation.solvers.base import SolverContext, SolverError
from evaluation.solvers.encoder import trainer
from evaluation.solvers.encoder.inference import compute_expected_accuracy
from evaluation.solvers.encoder.model import PackedScorer
from evaluation.solvers.encoder.settings import PRESETS, EncoderSettings
from evaluation.solvers.encoder.solver import EncoderSolver
from tests.support.encoder_runs import TEST, VALIDATION, compute_test_accuracy, train_and_score
from tests.support.tiny_models import (
    NO_DROPOUT,
    write_albert,
    write_bert,
    write_causal,
    write_encoder,
)


@pytest.mark.parametrize("form", ["joint", "pair"])
def test_fit_learns_with_two_to_ten_choices(bert_path, form):
    context = SolverContext()
    scores, metadata = train_and_score(bert_path, context, form=form, epochs=6)
    assert compute_test_accuracy(scores) == 1
    assert [len(row) for row in scores] == [len(example.problem.choices) for example in TEST]
    assert [point["epoch"] for point in context.curve if "accuracy" in point] == [1, 2, 3, 4, 5, 6]
    assert context.curve[-1]["loss"] < context.curve[0]["loss"] / 3
    assert {"form": form, "device": "cpu", "precision": "float32"}.items() <= metadata.items()
    assert metadata["revision"].startswith("sha256:")
    assert json.loads(json.dumps(metadata)) == metadata


def test_fit_is_deterministic_per_seed(bert_path):
    first, repeated, other = (
        train_and_score(bert_path, SolverContext(seed=seed), epochs=1)[0] for seed in (1, 1, 2)
    )
    assert first == repeated != other


def test_fit_restores_best_validation_epoch(bert_path, monkeypatch):
    scores_by_epoch = []

    def get_fake_accuracy(scores, labels):
        scores_by_epoch.append(scores)
        return [0.3, 0.9, 0.5][len(scores_by_epoch) - 1]

    monkeypatch.setattr(trainer, "compute_expected_accuracy", get_fake_accuracy)
    scores, metadata = train_and_score(bert_path, validation=TEST)
    assert metadata["best_epoch"] == 2
    assert scores == scores_by_epoch[1] != scores_by_epoch[2]


def test_fit_keeps_last_epoch_without_validation(bert_path):
    _, metadata = train_and_score(bert_path, validation=[], epochs=2)
    assert (metadata["best_epoch"], metadata["validation_accuracy_by_epoch"]) == (2, [])


def test_expected_accuracy_divides_credit_among_ties():
    scores = [(1, 1, 0), (1, 1, 0), (2, 1), (1, 1, 1, 1)]
    assert compute_expected_accuracy(scores, [0, 2, 0, 3]) == 1.75 / 4


def test_gradient_accumulation_preserves_losses(tmp_path):
    model = write_bert(tmp_path, **NO_DROPOUT)
    single_pass, accumulated = SolverContext(), SolverContext()
    train_and_score(model, single_pass, epochs=1)
    train_and_score(model, accumulated, epochs=1, tokens_per_pass=64)
    expected_losses = [point["loss"] for point in single_pass.curve]
    assert [point["loss"] for point in accumulated.curve] == pytest.approx(
        expected_losses, abs=1e-3
    )


@pytest.mark.parametrize("name", PRESETS)
def test_preset_trains_on_its_architecture(tmp_path, name):
    (write_albert if "albert" in name else write_bert)(tmp_path)
    weights_path = tmp_path / "model.safetensors"  # The paper's checkpoints are .bin files.
    torch.save(load_file(weights_path), tmp_path / "pytorch_model.bin")
    weights_path.unlink()
    paper = PRESETS[name].settings
    assert (paper.form, paper.unknown, paper.epochs, paper.max_length) == ("pair", "keep", 20, 128)
    assert (paper.learning_rate, paper.batch_size) == ((3e-5, 8) if "large" in name else (5e-5, 16))

    scores, metadata = train_and_score(tmp_path, **paper.model_dump() | {"epochs": 1})
    assert metadata["tokenizer"] == "BertTokenizer"
    assert all(len(set(row)) == len(row) for row in scores)


def test_unpacked_architecture_requires_pair_form(tmp_path):
    model = write_encoder(tmp_path, "electra", embedding_size=16)
    assert train_and_score(model, epochs=1)[1]["form"] == "pair"
    with pytest.raises(SolverError, match="form=pair"):
        train_and_score(model, form="joint")


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_fit_learns_in_mixed_precision(bert_path, monkeypatch, dtype):
    monkeypatch.setattr(devices, "_get_native_dtype", lambda device_type: dtype)
    scores, metadata = train_and_score(bert_path, mixed_precision=True, epochs=6)
    assert f"torch.{metadata['precision']}" == str(dtype)
    assert compute_test_accuracy(scores) == 1


@pytest.mark.parametrize(
    "error",
    [
        None,  # the CPU allocator's own error
        torch.OutOfMemoryError("CUDA"),
        RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"),
        MemoryError(),
    ],
)
def test_out_of_memory_names_setting_to_lower(bert_path, monkeypatch, error):
    def exhaust_memory(*args):
        if error is not None:
            raise error
        torch.empty(1 << 60, dtype=torch.uint8)

    monkeypatch.setattr(PackedScorer, "compute_logits", exhaust_memory)
    with pytest.raises(SolverError, match="Lower max_length"):
        train_and_score(bert_path)


def test_out_of_memory_retries_step_in_smaller_passes(tmp_path, monkeypatch):
    model = write_bert(tmp_path, **NO_DROPOUT)
    expected_scores, _ = train_and_score(model, epochs=1)
    compute_logits = PackedScorer.compute_logits

    def fail_on_large_pass(scorer, table, batch, dtype):
        logits = compute_logits(scorer, table, batch, dtype)
        if batch.token_indices.count_nonzero() > 64:
            raise torch.OutOfMemoryError
        return logits

    monkeypatch.setattr(PackedScorer, "compute_logits", fail_on_large_pass)
    scores, metadata = train_and_score(model, epochs=1)
    assert metadata["reduced_tokens_per_pass"] == 64
    for row, expected in zip(scores, expected_scores, strict=True):
        # Softmax ignores a shift of all logits, so that direction follows rounding noise.
        assert [score - row[0] for score in row] == pytest.approx(
            [score - expected[0] for score in expected], abs=1e-2
        )


def test_fit_reports_divergence(bert_path, monkeypatch):
    forward = PackedScorer.compute_logits
    monkeypatch.setattr(PackedScorer, "compute_logits", lambda *args: forward(*args) * torch.nan)
    with pytest.raises(SolverError, match="Lower learning_rate"):
        train_and_score(bert_path)


def test_fit_rejects_empty_training_split(bert_path):
    with pytest.raises(SolverError, match="training split"):
        EncoderSolver(bert_path, EncoderSettings()).fit([], VALIDATION, SolverContext())


def test_fit_rejects_causal_model(tmp_path):
    with pytest.raises(SolverError, match="not an encoder"):
        train_and_score(write_causal(tmp_path))
