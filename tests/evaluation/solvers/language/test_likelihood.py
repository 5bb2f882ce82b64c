import json

import pytest
import torch
from tokenizers import normalizers

from evaluation.solvers.base import Example, Problem, SolverContext, SolverError
from evaluation.solvers.language.causal_model import CausalModel
from evaluation.solvers.language.likelihood import LikelihoodSolver
from evaluation.solvers.language.settings import LikelihoodSettings
from tests.support import tiny_models

PROBLEMS = [
    Problem("1", "teaser", "什么鱼不是鱼？", "", ("木鱼", "鱼", "100")),
    Problem("2", "character", "日月", "打一字", ("明", "林")),
    Problem("3", "teaser", "什么书买不到？", "", tuple("0123456789")),
]
TRAIN = [
    Example(Problem(f"t{index}", "teaser", f"例{index}", "", ("甲", "乙")), index % 2)
    for index in range(9)
]


@pytest.fixture(scope="module")
def llama_path(tmp_path_factory):
    return tiny_models.write_causal(tmp_path_factory.mktemp("llama"))


def fit_solver(model, **overrides):
    settings = LikelihoodSettings(device="cpu", mixed_precision=False, **overrides)
    solver = LikelihoodSolver(model, settings)
    solver.fit(TRAIN, [], SolverContext())
    return solver


def score_problems(solver, problems=PROBLEMS):
    return [output.scores for output in solver.score(problems, SolverContext())]


def compute_reference_score(solver, prompt, suffix):
    prompt_ids, ids = (solver.model.tokenizer.encode(text) for text in (prompt, prompt + suffix))
    labels = [-100] * len(prompt_ids) + ids[len(prompt_ids) :]
    loss = solver.model.network(torch.tensor([ids]), labels=torch.tensor([labels])).loss
    return -loss.item() * (len(ids) - len(prompt_ids))


@pytest.mark.parametrize(
    ("architecture", "config", "target"),
    [
        ("llama", {}, "text"),
        ("llama", {}, "letter"),
        ("gpt2", {}, "text"),
        ("mistral", {"sliding_window": 16}, "text"),
    ],
)
def test_scores_match_library_loss(tmp_path, architecture, config, target):
    model = tiny_models.write_causal(tmp_path, architecture, **config)
    solver = fit_solver(model, normalisation="none", shots=2, target=target)
    for problem, scores in zip(PROBLEMS, score_problems(solver), strict=True):
        messages = solver.prompts.build_messages(problem, solver.prompts.select_shots(problem))
        prompt = "".join(map("<{role}>{content}\n".format_map, messages)) + "<assistant>答案："
        suffixes = problem.choices if target == "text" else "ABCDEFGHIJ"[: len(problem.choices)]
        expected = [compute_reference_score(solver, prompt, suffix) for suffix in suffixes]
        assert scores == pytest.approx(expected, abs=1e-3)


def test_recurrent_model_scores_without_cache(tmp_path):
    model = tiny_models.write_causal(tmp_path, "xlstm", hidden_size=128, num_heads=2)
    assert [len(row) for row in score_problems(fit_solver(model), PROBLEMS[:2])] == [3, 2]


def test_cache_reuses_shots_across_problems(llama_path):
    solver = fit_solver(llama_path, shots=4)
    widths = []
    embeddings = solver.model.network.get_input_embeddings()
    embeddings.register_forward_hook(lambda module, ids, out: widths.append(ids[0].shape[1]))
    batched_scores = score_problems(solver, PROBLEMS[::2])
    assert widths[2] < widths[0] / 4
    assert batched_scores[1] == pytest.approx(
        score_problems(fit_solver(llama_path, shots=4), PROBLEMS[2:])[0], abs=1e-4
    )


@pytest.mark.parametrize(
    ("normalisation", "expected"),
    [("none", (-3, -4.5)), ("character", (-3, -1.5)), ("byte", (-1, -1.5)), ("token", (-1, -1.5))],
)
def test_length_normalisation_is_applied_and_recorded(
    llama_path, monkeypatch, normalisation, expected
):
    monkeypatch.setattr(CausalModel, "compute_log_likelihoods", lambda *args: [-3.0, -4.5])
    solver = fit_solver(llama_path, normalisation=normalisation)
    assert score_problems(solver, [Problem("1", "teaser", "谜", "", ("鱼", "100"))]) == [expected]
    assert json.loads(json.dumps(solver.get_metadata()))["length_normalisation"] == normalisation


def test_options_with_identical_tokens_tie_exactly(llama_path):
    solver = fit_solver(llama_path, normalisation="byte")
    solver.model.tokenizer.backend_tokenizer.normalizer = normalizers.NFKC()
    ((wide, other, narrow, empty),) = score_problems(
        solver, [Problem("1", "", "", "", (*"３鱼3", ""))]
    )
    assert wide == narrow != other
    assert empty < 0


def test_reasoning_is_saved_reused_and_affects_scores(llama_path, monkeypatch):
    context = SolverContext()
    outputs = list(fit_solver(llama_path, reasoning=True, max_tokens=8).score(PROBLEMS, context))
    assert all(output.reasoning for output in outputs)

    monkeypatch.delattr(CausalModel, "generate_text")
    assert (
        list(fit_solver(llama_path, reasoning=True, max_tokens=8).score(PROBLEMS, context))
        == outputs
    )
    context.saved_data = dict.fromkeys(context.saved_data, "另一种想法".encode())
    other = next(fit_solver(llama_path, reasoning=True, max_tokens=8).score(PROBLEMS, context))
    assert other.scores != pytest.approx(outputs[0].scores, abs=1e-3)


def test_prompt_is_plain_text_without_chat_template(llama_path, tmp_path):
    plain_solver = fit_solver(tiny_models.write_causal(tmp_path, chat_template=None))
    assert (
        score_problems(plain_solver)
        == score_problems(fit_solver(llama_path, chat_template=False))
        != score_problems(fit_solver(llama_path))
    )
    assert plain_solver.get_metadata()["chat_template"] is False


def test_long_prompt_drops_shots_then_truncates(tmp_path):
    model = tiny_models.write_causal(tmp_path, "gpt2", max_position_embeddings=256)
    solver = fit_solver(model, shots=8, reasoning=True, max_tokens=4)
    long_problem = Problem("4", "teaser", "山" * 200, "", ("水", "火" * 200))
    assert [len(row) for row in score_problems(solver, [PROBLEMS[0], long_problem])] == [3, 2]
    assert (
        solver.get_metadata()["prompts_with_fewer_shots"],
        solver.get_metadata()["prompts_cut"],
    ) == (2, 1)
    with pytest.raises(SolverError, match="Lower max_tokens to 128"):
        score_problems(fit_solver(model, reasoning=True))


def test_fit_rejects_encoder(tmp_path):
    with pytest.raises(SolverError, match="not a causal"):
        score_problems(fit_solver(tiny_models.write_bert(tmp_path)))


def test_failing_chat_template_names_setting(tmp_path):
    model = tiny_models.write_causal(tmp_path, chat_template="{{ raise_exception('no') }}")
    with pytest.raises(SolverError, match="chat_template=false"):
        score_problems(fit_solver(model))


def test_out_of_memory_names_setting_to_lower(llama_path, monkeypatch):
    monkeypatch.setattr(CausalModel, "compute_log_likelihoods", lambda *args: torch.empty(1 << 58))
    with pytest.raises(SolverError, match="Lower shots"):
        score_problems(fit_solver(llama_path))
