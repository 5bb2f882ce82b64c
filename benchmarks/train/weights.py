"""A model with the shape of bert-base-chinese and random weights."""

from pathlib import Path

from transformers import BertConfig, BertModel

from evaluation.solvers.base import Problem
from evaluation.solvers.encoder.tokenization import format_question

_VOCABULARY_SIZE = 21128


def write_random_bert(directory: Path, problems: list[Problem]) -> str:
    """Write the model with one token for each character. Speed does not depend on the weights."""
    text = "".join(format_question(problem) + "".join(problem.choices) for problem in problems)
    characters = sorted(set("".join(text.lower().split())))
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
    vocabulary += [f"##{character}" for character in characters if character.isascii()]
    config = BertConfig(vocab_size=max(_VOCABULARY_SIZE, len(vocabulary)))
    BertModel(config).save_pretrained(directory)
    (directory / "vocab.txt").write_text("\n".join(vocabulary) + "\n", encoding="utf-8")
    return str(directory)
