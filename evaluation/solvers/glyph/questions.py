"""Normalized questions, concatenated into arrays of code points."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from evaluation.solvers.glyph.decomposition import CharacterStructure
from evaluation.solvers.glyph.tables import Array, encode_text, pack_keys

MAX_QUESTION_LENGTH = 96  # bounds the cost of one question
SEPARATOR = "，"
_DIGITS = str.maketrans("0123456789", "〇一二三四五六七八九")


def normalize_text(text: str) -> str:
    """Normalize a riddle's question for the solver, to at most `MAX_QUESTION_LENGTH`.

    Digits become Chinese numerals, and each run of punctuation or spaces becomes `SEPARATOR`.
    """
    text = unicodedata.normalize("NFKC", text[: 4 * MAX_QUESTION_LENGTH]).translate(_DIGITS)
    text = "".join(char if unicodedata.category(char)[0] in "LNS" else " " for char in text)
    return SEPARATOR.join(text.split())[:MAX_QUESTION_LENGTH]


@dataclass(frozen=True)
class Questions:
    """Concatenated questions. Every array but `lengths` has one entry for each position."""

    lengths: Array
    question_ids: Array
    offsets: Array  # from the start of the position's question
    original: Array
    simplified: Array

    @classmethod
    def from_texts(cls, texts: Sequence[str], structure: CharacterStructure) -> Self:
        """Concatenate question texts into arrays of original and simplified code points."""
        lengths = np.array([len(text) for text in texts], np.int64)
        question_ids = np.repeat(np.arange(len(texts)), lengths)
        codes = encode_text("".join(texts))
        offsets = np.arange(len(codes)) - np.searchsorted(question_ids, question_ids)
        return cls(lengths, question_ids, offsets, codes, structure.to_simplified(codes))

    def get_neighbours(self, shift: int) -> Array:
        """Return the code point `shift` away from each position, or `SEPARATOR` if out of range."""
        offsets = self.offsets + shift
        is_inside = (offsets >= 0) & (offsets < self.lengths[self.question_ids])
        return np.where(is_inside, np.roll(self.simplified, -shift), ord(SEPARATOR))

    def get_ngrams(self, size: int, shift: int = 0) -> Array:
        """Return an integer key per position for the `size`-gram `shift` characters later."""
        keys = self.get_neighbours(shift)
        for offset in range(1, size):
            keys = pack_keys(keys, self.get_neighbours(shift + offset))
        return keys
