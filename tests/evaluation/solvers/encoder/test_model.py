"""The packed forward pass against the library's, and the invariances of its scores."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.solvers.base import Problem
from evaluation.solvers.encoder.graphs import upload_arrays
from evaluation.solvers.encoder.layout import Layout, pack_riddles
from evaluation.solvers.encoder.model import Batch
from evaluation.solvers.encoder.tokenization import format_question
from tests.support import tiny_models
from tests.support.encoder_runs import load_encoder, score_problems

CPU = torch.device("cpu")
PROBLEMS = [
    Problem("1", "teaser", "什么鱼不是鱼？", "", ("木鱼", "金鱼", "大马")),
    Problem("2", "character", "日月", "打一字", ("明", "林", "好")),
    Problem("3", "teaser", "春夏秋冬东西南北，什么花没有水？", "", ("火花", "一二三四五", "abc")),
]
texts = st.text(tiny_models.CHARACTERS + "鑫淼 A[]", max_size=12)
problems = st.builds(
    Problem,
    st.just("id"),
    st.just("teaser"),
    texts,
    st.sampled_from(["", "打一字"]),
    st.lists(texts, min_size=2, max_size=10).map(tuple),
)


@pytest.fixture(scope="module", params=["joint", "pair"])
def solver(request, bert_path):
    return load_encoder(bert_path, form=request.param)


@pytest.mark.parametrize(
    ("architecture", "config"),
    [
        ("bert", {}),
        ("albert", {"embedding_size": 16, "num_hidden_layers": 4, "num_hidden_groups": 2}),
        ("albert", {"embedding_size": 16, "inner_group_num": 2}),
        ("roberta", {}),
        ("electra", {"embedding_size": 16}),
        ("distilbert", {"hidden_dim": 64}),
    ],
)
def test_pair_form_matches_padded_logits_and_gradients(tmp_path, architecture, config):
    tiny_models.write_encoder(tmp_path, architecture, **config)
    solver = load_encoder(tmp_path, form="pair", unknown="keep")
    model = solver.scorer.model
    padded = solver.tokenizer.backend(
        [format_question(problem) for problem in PROBLEMS for _ in problem.choices],
        [choice for problem in PROBLEMS for choice in problem.choices],
        padding="max_length",
        max_length=128,
        return_tensors="pt",
    )
    expected_logits = model(**{name: rows.view(3, 3, 128) for name, rows in padded.items()}).logits
    assert expected_logits.std() > 1e-2
    expected_gradients = torch.autograd.grad(
        expected_logits.square().sum(), list(model.parameters()), materialize_grads=True
    )

    scorer = solver.scorer
    table = solver.build_table(PROBLEMS)
    scorer.parameters.gradients.fill_(1)  # The first pass must overwrite this.
    for pass_index, indices in enumerate([[0, 2], [1]]):
        grid = upload_arrays(pack_riddles(table, indices, scorer.layout), CPU)
        option_ids = torch.tensor(table.option_ids)[indices]
        logits = scorer.compute_logits(table, Batch(*grid, option_ids), torch.float32)
        torch.testing.assert_close(logits, expected_logits[indices], atol=1e-5, rtol=0)
        scorer.gradient_writer.backward(logits.square().sum(), accumulate=pass_index > 0)
    gradients = tuple(map(scorer.parameters.get_gradient, model.parameters()))
    torch.testing.assert_close(gradients, expected_gradients, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("write_model", [tiny_models.write_bert, tiny_models.write_albert])
def test_joint_form_matches_model_with_option_masked_from_question(tmp_path, write_model):
    solver = load_encoder(write_model(tmp_path), form="joint")
    model = solver.scorer.model
    riddles = solver.tokenizer.encode_problems(PROBLEMS)
    for pairs, row in zip(riddles, score_problems(solver, PROBLEMS), strict=True):
        for (ids, types, option_start), score in zip(pairs, row, strict=True):
            mask = torch.zeros(1, 1, len(ids), len(ids))
            mask[..., :option_start, option_start:] = torch.finfo().min
            hidden = model.base_model(
                torch.tensor([ids]), attention_mask=mask, token_type_ids=torch.tensor([types])
            ).last_hidden_state
            expected = model.classifier(hidden[0, option_start:].mean(0)).item()
            assert score == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("form", "token_count"), [("joint", 9 + 3 * 3), ("pair", 3 * (9 + 3))])
def test_only_pair_form_repeats_question(bert_path, form, token_count):
    assert load_encoder(bert_path, form=form).build_table(PROBLEMS[:1]).token_counts == [
        token_count
    ]


@settings(max_examples=15)
@given(batch=st.lists(problems, min_size=1, max_size=12))
def test_logits_are_independent_of_layout(solver, batch):
    table = solver.build_table(batch)
    option_ids = torch.tensor([option for options in table.option_ids for option in options])
    expected = torch.tensor([score for row in score_problems(solver, batch) for score in row])
    for layout in Layout:
        grid = upload_arrays(pack_riddles(table, range(len(batch)), layout), CPU)
        assert sorted(grid[0][grid[0] > 0].tolist()) == list(range(1, sum(table.token_counts) + 1))
        with torch.no_grad():
            logits = solver.scorer.compute_logits(table, Batch(*grid, option_ids), torch.float32)
        torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)


@settings(max_examples=25)
@given(batch=st.lists(problems, min_size=1, max_size=5))
def test_scores_are_independent_of_batch_and_option_order(solver, batch):
    for problem, batched_scores in zip(batch, score_problems(solver, batch), strict=True):
        reordered = replace(problem, id="x", type="number", choices=problem.choices[::-1])
        assert score_problems(solver, [reordered])[0][::-1] == pytest.approx(
            batched_scores, abs=1e-4
        )


def test_scores_depend_on_hint(solver):
    with_hint, without_hint = score_problems(solver, [PROBLEMS[1], replace(PROBLEMS[1], hint="")])
    assert with_hint != pytest.approx(without_hint, abs=1e-3)


@pytest.mark.parametrize("form", ["joint", "pair"])
def test_unknown_options_tie_exactly_without_spelling(bert_path, form):
    problem = Problem("1", "character", "三金", "打一字", ("鑫", "淼", "明", "森", "𠮷"))
    solver = load_encoder(bert_path, form=form, unknown="keep")
    first, second, known, third, fourth = score_problems(solver, [*PROBLEMS, problem])[-1]
    assert first == second == third == fourth != known
