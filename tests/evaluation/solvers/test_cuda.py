"""The encoder and the likelihood solver on a CUDA device. Skipped without one."""

from dataclasses import replace

import pytest
import torch

from evaluation.solvers.base import SolverContext, SolverError
from evaluation.solvers.devices import Hardware
from evaluation.solvers.encoder import checkpoints
from evaluation.solvers.encoder.model import PackedScorer
from evaluation.solvers.language.likelihood import LikelihoodSolver
from evaluation.solvers.language.settings import LikelihoodSettings
from riddlesmith.jobs.gpu_memory import release_gpu_memory
from tests.support import encoder_runs, tiny_models
from tests.support.encoder_runs import (
    TEST,
    TRAIN,
    Interrupted,
    InterruptingContext,
    compute_test_accuracy,
    load_encoder,
    score_problems,
)
from tests.support.tiny_models import NO_DROPOUT

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="No CUDA device.")

CPU = Hardware(torch.device("cpu"))
CUDA = Hardware(torch.device("cuda"))
CUDA_BFLOAT16 = replace(CUDA, dtype=torch.bfloat16)


def train_and_score(model, hardware, context=None, epochs=6, **settings):
    return encoder_runs.train_and_score(
        model, context, hardware=hardware, epochs=epochs, **settings
    )


def build_trainer(model, hardware, **settings):
    return load_encoder(model, hardware, **settings).build_trainer(TRAIN, [], SolverContext())


@pytest.fixture
def limit_memory():
    """Return a function that caps this process's allocator at a number of bytes."""
    release_gpu_memory()
    _, total = torch.cuda.mem_get_info()
    yield lambda size: torch.cuda.set_per_process_memory_fraction(size / total)
    torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize("write_model", [tiny_models.write_bert, tiny_models.write_albert])
@pytest.mark.parametrize("form", ["joint", "pair"])
@pytest.mark.parametrize(
    ("hardware", "tokens_per_pass", "tolerance"),
    [(CUDA, 4096, 1e-3), (CUDA, 64, 1e-3), (CUDA_BFLOAT16, 4096, 0.1), (CUDA_BFLOAT16, 64, 0.1)],
)
def test_replayed_gradients_match_cpu(
    tmp_path, write_model, form, hardware, tokens_per_pass, tolerance
):
    model = write_model(tmp_path, classifier_dropout_prob=0, **NO_DROPOUT)
    reference = build_trainer(model, CPU, form=form)
    trainer = build_trainer(model, hardware, form=form, tokens_per_pass=tokens_per_pass)
    for start in [0, 8, 16] * 3:
        batch = range(start, start + 9)
        losses = [side.runner.run_step(batch, 0.0).item() for side in (trainer, reference)]
        actual, expected = (side.scorer.parameters.gradients.cpu() for side in (trainer, reference))
        assert losses[0] == pytest.approx(losses[1], rel=tolerance)
        assert (actual - expected).norm() < tolerance * expected.norm()
    assert len(trainer.runner.graphs) > 0


def test_replay_draws_new_dropout_and_never_synchronizes(bert_path):
    runner = build_trainer(bert_path, CUDA_BFLOAT16).runner
    losses = [runner.run_step(range(8), 0.0) for _ in range(2)]
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses += [runner.run_step(range(8), 0.0) for _ in range(3)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(set(torch.stack(losses).tolist())) == 5


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("form", ["joint", "pair"])
def test_encoder_learns(bert_path, dtype, form):
    scores, metadata = train_and_score(bert_path, replace(CUDA, dtype=dtype), form=form, epochs=10)
    assert compute_test_accuracy(scores) == 1
    assert metadata["cuda_graphs"] > 0


def test_unpacked_architecture_matches_cpu_without_graphs(tmp_path):
    model = tiny_models.write_encoder(
        tmp_path, "electra", embedding_size=16, summary_last_dropout=0, **NO_DROPOUT
    )
    trainers = [build_trainer(model, hardware) for hardware in (CUDA_BFLOAT16, CPU)]
    for trainer in trainers:
        trainer.runner.run_step(range(8), 0.0)
        assert trainer.runner.graphs is None
    actual, expected = (trainer.scorer.parameters.gradients.cpu() for trainer in trainers)
    assert (actual - expected).norm() < 0.1 * expected.norm()


def test_resumed_run_equals_uninterrupted_run(bert_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_MIN_TRAIN_TO_SAVE_RATIO", 0)
    expected_scores, _ = train_and_score(bert_path, CUDA_BFLOAT16)
    interrupted = InterruptingContext(interrupt_at=("train", 10))
    with pytest.raises(Interrupted):
        train_and_score(bert_path, CUDA_BFLOAT16, interrupted)
    scores, metadata = train_and_score(
        bert_path, CUDA_BFLOAT16, SolverContext(saved_data=dict(interrupted.saved_data))
    )
    assert (scores, metadata["resumed_at_step"]) == (expected_scores, 8)
    _, cpu_metadata = train_and_score(
        bert_path, CPU, SolverContext(saved_data=interrupted.saved_data)
    )
    assert cpu_metadata["resumed_at_step"] == 8


def test_out_of_memory_reduces_pass_size(tmp_path, limit_memory):
    # One pass over all 32 riddles needs over 1 GB of activations.
    model = tiny_models.write_bert(tmp_path, intermediate_size=65536, initializer_range=0.02)
    limit_memory(700e6)
    scores, metadata = train_and_score(model, CUDA, form="pair", batch_size=32, epochs=3)
    assert metadata["reduced_tokens_per_pass"] < 4096
    assert (metadata["steps"], len(scores)) == (3, len(TEST))


def test_out_of_memory_during_capture_falls_back_to_eager(bert_path, monkeypatch):
    compute_logits = PackedScorer.compute_logits

    def exhaust_memory(gradient):
        if torch.cuda.is_current_stream_capturing():
            torch.empty(1 << 50, dtype=torch.uint8, device="cuda")

    def add_failing_hook(scorer, *args):
        logits = compute_logits(scorer, *args)
        if logits.requires_grad:  # The end of the backward pass, with both streams in use.
            scorer.gradient_writer._lookups[0][2].register_hook(exhaust_memory)
        return logits

    monkeypatch.setattr(PackedScorer, "compute_logits", add_failing_hook)
    scores, metadata = train_and_score(bert_path, CUDA_BFLOAT16, epochs=10)
    assert (compute_test_accuracy(scores), metadata["reduced_tokens_per_pass"]) == (1, 2048)
    monkeypatch.undo()
    assert train_and_score(bert_path, CUDA_BFLOAT16)[1]["cuda_graphs"] > 0


def test_memory_is_released_after_success_and_failure(bert_path, limit_memory):
    reserved = torch.cuda.memory_reserved()
    train_and_score(bert_path, CUDA_BFLOAT16)
    release_gpu_memory()
    assert torch.cuda.memory_reserved() <= reserved + 2**21
    limit_memory(reserved + 3e6)
    with pytest.raises(SolverError, match="ran out of memory"):
        train_and_score(bert_path, CUDA_BFLOAT16)
    release_gpu_memory()
    assert torch.cuda.memory_reserved() <= reserved + 2**21


@pytest.mark.parametrize("options", [{"shots": 2}, {"target": "letter"}, {"reasoning": True}])
def test_likelihood_scores_match_cpu(tmp_path, options):
    model = tiny_models.write_causal(tmp_path)

    def score_on_device(device, mixed_precision):
        settings = LikelihoodSettings(
            device=device, mixed_precision=mixed_precision, max_tokens=4, **options
        )
        solver = LikelihoodSolver(model, settings)
        solver.fit(TRAIN, [], SolverContext())
        rows = score_problems(solver, [example.problem for example in TEST[:4]])
        assert solver.get_metadata()["device"] == device
        return [score for row in rows for score in row]

    expected = score_on_device("cpu", False)
    assert score_on_device("cuda", False) == pytest.approx(expected, abs=1e-3)
    if "reasoning" not in options:  # Rounding can change a generated token.
        assert score_on_device("cuda", True) == pytest.approx(expected, rel=0.05)
