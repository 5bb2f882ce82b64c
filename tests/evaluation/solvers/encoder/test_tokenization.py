import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.solvers.base import Problem
from tests.support.encoder_runs import load_encoder, score_problems
from tests.support.tiny_models import write_encoder

similar_texts = st.text("呆杏杳杲⺮⻌😀𠮷aA1α 女⼥", max_size=3)


@pytest.fixture(scope="module")
def tokenizer(bert_path):
    return load_encoder(bert_path).tokenizer


def encode_riddle(tokenizer, question, choices):
    return tokenizer.encode_problems([Problem("1", "character", question, "", tuple(choices))])[0]


def test_tokenizer_spells_unknown_characters(tokenizer):
    pairs = encode_riddle(tokenizer, "三金", ["鑫", "⼥", "a⺮b"])
    option_ids = [pair.token_ids[pair.option_start : -1] for pair in pairs]
    assert list(map(tokenizer.backend.convert_ids_to_tokens, option_ids)) == [
        ["[UNK]", "金", "金", "金"],
        ["女"],
        ["a", "[UNK]", "b"],
    ]


@settings(max_examples=60)
@given(st.lists(similar_texts, min_size=2, max_size=10, unique=True))
def test_tokenizer_distinguishes_all_options(tokenizer, choices):
    assert len(set(encode_riddle(tokenizer, "木口", choices))) == len(choices)


def test_tokenizer_treats_special_tokens_as_text(tokenizer):
    pairs = encode_riddle(tokenizer, "一[SEP]二", ["[SEP]", ""])
    assert [pair.token_ids.count(tokenizer.backend.sep_token_id) for pair in pairs] == [2, 2]
    assert pairs[0].question_ids == pairs[1].question_ids


@pytest.mark.parametrize(("architecture", "length"), [("bert", 16), ("roberta", 15)])
def test_tokenizer_truncates_to_position_count(tmp_path, architecture, length):
    solver = load_encoder(write_encoder(tmp_path, architecture, max_position_embeddings=16))
    problem = Problem("1", "teaser", "山" * 300, "", ("水", "火" * 300))
    (pairs,) = solver.tokenizer.encode_problems([problem])
    assert [len(pair.token_ids) for pair in pairs] == [length, length]
    assert len(set(score_problems(solver, [problem])[0])) == 2
