"""The parts of the `glyph` model: normalization, tables, evidence and analytic gradients."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.solvers.base import Example, Problem, SolverContext
from evaluation.solvers.glyph import network
from evaluation.solvers.glyph.decomposition import Candidates, load_character_structure
from evaluation.solvers.glyph.evidence import DICTIONARY, LITERAL, RULE, STRUCTURE
from evaluation.solvers.glyph.questions import MAX_QUESTION_LENGTH, SEPARATOR, normalize_text
from evaluation.solvers.glyph.settings import GlyphSettings
from evaluation.solvers.glyph.tables import Table, encode_text
from evaluation.solvers.glyph.trainer import Trainer

RIDDLES = {"日月同行": "明", "十八子": "李", "人靠着树": "休", "江边半个村": "沐"}  # model-written


@pytest.mark.parametrize(
    ("question", "expected"),
    [(" 日月。。。同行！", "日月，同行"), ("１8子", "一八子"), ("⼀⼈", "一人"), ("？！", "")],
)
def test_normalize_text_converts_punctuation_digits_and_radicals(question, expected):
    assert normalize_text(question) == expected


@settings(derandomize=True)
@given(st.text(max_size=500))
def test_normalize_text_bounds_length_and_collapses_separators(question):
    text = normalize_text(question)
    assert len(text) <= MAX_QUESTION_LENGTH
    assert text.isprintable()
    assert SEPARATOR * 2 not in text
    assert not text.startswith(SEPARATOR)


@settings(derandomize=True)
@given(st.lists(st.integers(0, 9)), st.lists(st.integers(0, 12)))
def test_table_lookups_match_linear_scan(keys, queries):
    table, query_array = Table.from_rows(keys, np.arange(len(keys)) + 1), np.array(queries, int)
    matches = [[row for row, key in enumerate(keys, 1) if key == query] for query in queries]
    expected_pairs = [(index, row) for index, rows in enumerate(matches) for row in rows]
    assert list(zip(*table.find_rows(query_array), strict=True)) == expected_pairs
    assert table.get(query_array).tolist() == [rows[0] if rows else 0 for rows in matches]


@pytest.mark.parametrize(
    ("character", "expected_parts"),
    [("明", "日月"), ("河", "水可"), ("湖", "水古月"), ("春", "三人日"), ("們", "人门")],
)
def test_character_structure_has_conventional_decompositions(character, expected_parts):
    rows = load_character_structure().decompositions.find_rows(encode_text(character))[1]
    assert expected_parts in {"".join(map(chr, row[row > 0])) for row in rows}


@pytest.fixture
def model():
    examples = [Example(Problem(q, "character", q, "", (a,)), 0) for q, a in RIDDLES.items()]
    return Trainer(examples, GlyphSettings(width=6), SolverContext()).model


@pytest.mark.parametrize(
    ("question", "component", "expected_origin"),
    [
        ("門", "门", LITERAL),
        ("枫", "风", STRUCTURE),
        ("春", "木", RULE),
        ("黄昏", "夕", RULE),
        ("蝴", "蝶", DICTIONARY),
    ],
)
def test_untrained_model_collects_evidence(model, question, component, expected_origin):
    evidence = model.build_batch([question]).evidence
    assert expected_origin in evidence.origins[evidence.components == ord(component)]


def assert_gradients_match(weights, compute_loss, compute_gradients):
    """Compare with finite differences, along a random direction in each weight array."""
    rng = np.random.default_rng(0)
    for name, value in weights.items():
        weights[name] = value + rng.normal(0, 0.1, value.shape)
    gradients = compute_gradients()
    assert gradients.keys() == weights.keys()
    for name, value in list(weights.items()):
        step, losses = rng.normal(0, 1e-6, value.shape), []
        for sign in (1, -1, 0):
            weights[name] = value + sign * step
            losses.append(compute_loss())
        expected = (losses[0] - losses[1]) / 2
        assert (gradients[name] * step).sum() == pytest.approx(expected, rel=1e-3), name


def test_network_gradients_match_finite_differences(model, monkeypatch):
    monkeypatch.setattr(network, "_MIN_GRADIENT", 0)
    batch, rng = model.build_batch(list(RIDDLES)), np.random.default_rng(1)
    candidates = Candidates.from_characters(np.sort(encode_text("明李休沐林")), model.structure)
    errors, mask = rng.normal(size=(5, batch.size)), rng.random((*batch.word_rows.shape, 1))
    assert_gradients_match(
        model.network.weights,
        lambda: (errors * np.log(model.network.forward(batch, candidates, mask).odds)).sum(),
        lambda: model.network.backward(
            model.network.forward(batch, candidates, mask), errors, mask
        ),
    )


def test_reranker_gradients_match_finite_differences(model):
    candidates = Candidates.from_characters(np.sort(encode_text("明李休沐")), model.structure)
    output = model.network.forward(model.build_batch(list(RIDDLES)), candidates)
    features = model.rerank_pairs(output, np.divmod(np.arange(16), 4)).features
    reranker, errors = model.reranker, np.random.default_rng(1).normal(size=16)
    assert_gradients_match(
        reranker.weights,
        lambda: errors @ np.log(reranker.forward(features).pair_factors),
        lambda: reranker.backward(reranker.forward(features), errors),
    )
