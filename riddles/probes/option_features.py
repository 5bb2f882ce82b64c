"""Surface features of the options of an item, and the credit for selecting options by them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riddles.text.components import get_option_components
from riddles.text.repair import get_rarity_level

Scores = NDArray[np.float64]  # The last axis is the option, where there is one.
Indices = NDArray[np.intp]
# The probe that each feature belongs to. Both names appear in stored audits.
OPTION_FEATURES = {
    "length": "length",
    "rarity": "rarity",
    "marks": "punctuation",
    "brackets": "punctuation",
    "letters": "punctuation",
    "oddness": "odd_one_out",
    "likeness": "most_alike",
    "shared": "most_alike",
}
_COUNTED_PATTERNS = (r"[\W_]", r"[(（\[【《“\"]", "[0-9A-Za-z]")
STRING_FEATURES = (
    "same prefix",
    "same suffix",
    "contained in others",
    "contains others",
    "same length",
    "edit similarity",
)


@lru_cache(maxsize=1 << 16)
def _compute_form_features(option: str) -> tuple[float, ...]:
    """Return an option's length, mean character rarity, and counts of three character classes.

    The classes are punctuation, opening brackets or quotes, and ASCII letters or digits.
    """
    levels = [get_rarity_level(char) for char in option if char > "\u3400" and char.isalpha()]
    counts = (len(re.findall(pattern, option)) for pattern in _COUNTED_PATTERNS)
    return len(option), sum(levels) / max(len(levels), 1), *counts


def _count_intersections(units: Sequence[Sequence[frozenset[str]]]) -> Scores:
    """Count the elements, such as characters, that each pair of an item's options shares.

    `units` holds a set per item and option. The result has shape `(item, option, option)`.
    """
    width = len(units[0])
    pair_counts = [len(left & right) for row in units for left, right in combinations(row, 2)]
    counts, (rows, columns) = np.empty((len(units), width, width)), np.triu_indices(width, 1)
    counts[:, rows, columns] = counts[:, columns, rows] = np.reshape(pair_counts, (len(units), -1))
    counts[:, range(width), range(width)] = [list(map(len, row)) for row in units]
    return counts


def compute_option_features(option_sets: Sequence[Sequence[str]]) -> Scores:
    """Compute each option's `OPTION_FEATURES`, such as length and rarity, which ignore meaning.

    All items must have equally many options. The result has shape `(feature, item, option)`.
    """
    form = np.array([list(map(_compute_form_features, texts)) for texts in option_sets], float)
    counts = _count_intersections([list(map(get_option_components, t)) for t in option_sets])
    profile = np.concatenate([np.log(np.maximum(form[..., :1], 1)), form[..., 2:] > 0], -1)
    distances = np.abs(profile[:, :, None] - profile[:, None, :]).sum((2, 3))
    features = [*np.moveaxis(form, 2, 0), distances, *compute_similarity_features(counts)]
    return np.stack(features).round(9)


def compute_similarity_features(intersections: NDArray[Any]) -> Scores:
    """Sum each option's Jaccard similarity and intersection size with its item's other options."""
    sizes = intersections.diagonal(axis1=1, axis2=2).astype(float)
    is_other = 1 - np.eye(intersections.shape[1])
    jaccard = intersections / np.maximum(sizes[:, :, None] + sizes[:, None, :] - intersections, 1)
    return np.stack([(jaccard * is_other).sum(2), (intersections * is_other).sum(2)])


def find_extremes(scores: Scores) -> NDArray[np.bool_]:
    """Stack the masks of the highest-scoring and of the lowest-scoring options."""
    return np.stack([scores == extreme(scores, -1, keepdims=True) for extreme in (np.max, np.min)])


def compute_credits(is_selected: NDArray[np.bool_], labels: Indices | None = None) -> Scores:
    """Return each item's expected score for a random pick among its `is_selected` options.

    `labels` holds each answer's index; if it is None, the answer is the first option.
    """
    is_correct = is_selected
    if labels is not None:
        indices = np.broadcast_to(labels[:, None], (*is_selected.shape[:-1], 1))
        is_correct = np.take_along_axis(is_selected, indices, -1)
    return np.asarray(is_correct[..., 0] / is_selected.sum(-1))


def compute_string_features(option_sets: Sequence[Sequence[str]]) -> Scores:
    """Compute each option's `STRING_FEATURES`: its similarities to the item's other options.

    The answer tends to be the most similar, as annotators derive distractors from it. All items
    must have equally many options. The result has shape `(feature, item, option)`.
    """
    # Imported here to keep it out of the web process.
    from rapidfuzz import process
    from rapidfuzz.distance import LCSseq, Levenshtein, Postfix, Prefix

    texts = np.array(option_sets, object)
    set_count, option_count = texts.shape
    rows, columns = np.triu_indices(option_count, 1)
    left, right = texts[:, rows].ravel().tolist(), texts[:, columns].ravel().tolist()
    matrices = np.zeros((4, set_count, option_count, option_count))
    for matrix, metric in zip(matrices, (Prefix, Postfix, LCSseq, Levenshtein), strict=True):
        similarities = process.cpdist(left, right, scorer=metric.similarity)
        matrix[:, rows, columns] = matrix[:, columns, rows] = similarities.reshape(set_count, -1)
    prefix, suffix, subsequence, edit_similarity = matrices
    lengths = np.vectorize(len)(texts)
    row_lengths, column_lengths = lengths[:, :, None], lengths[:, None, :]
    pair_features = (
        prefix > 0,
        suffix > 0,
        subsequence == row_lengths,
        subsequence == column_lengths,
        row_lengths == column_lengths,
        edit_similarity / np.maximum(np.maximum(row_lengths, column_lengths), 1),
    )
    return np.stack([feature.sum(-1) for feature in pair_features]).round(9)
