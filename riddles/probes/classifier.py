"""Blind probes that are trained on the options of other items."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import batched, chain, pairwise
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from riddles.probes import ProbeCase
from riddles.probes.option_features import (
    Indices,
    Scores,
    compute_option_features,
    compute_string_features,
    find_extremes,
)
from riddles.text.normalization import get_answer_key

BATCH_SIZE = 5000  # cases; the intermediate arrays are many times larger than the features
_BUCKET_COUNT = 1 << 18
_STEP_COUNT, _LEARNING_RATE, _L2_PENALTY = 40, 0.3, 3.0
_FOLD_COUNT = 5
_MAX_FOLD_TRAINING_CASES = 5000


@lru_cache(maxsize=1 << 16)
def _hash_ngrams(option: str) -> tuple[int, ...]:
    """Return the sorted hash buckets of an option's whole text, characters and bigrams."""
    text = f"^{option[:60]}$"
    ngrams = {text} if len(option) == 1 else {text, *option[:60], *map("".join, pairwise(text))}
    return tuple(sorted(crc32(ngram.encode()) % _BUCKET_COUNT for ngram in ngrams))


def index_ngrams(cases: Sequence[ProbeCase]) -> tuple[Indices, Indices, NDArray[np.int32]]:
    """Return the coordinates of the sparse option-by-n-gram matrix, and each column's hash."""
    ngrams = [_hash_ngrams(text) for case in cases for text in case.choices]
    hashes, columns = np.unique(np.fromiter(chain(*ngrams), np.int32), return_inverse=True)
    return np.repeat(np.arange(len(ngrams)), list(map(len, ngrams))), columns, hashes


def assign_folds(cases: Sequence[ProbeCase], fold_count: int) -> Indices:
    """Return each multiple-choice item's cross-validation fold index, from a hash of its id."""
    return np.array([crc32(case.id.encode()) % fold_count for case in cases])


def compute_dense_features(cases: Sequence[ProbeCase]) -> Scores:
    """Compute each option's question-independent features, shaped `(feature, item, option)`.

    They include length, and string similarity to the item's other options.
    """
    batches = batched((case.choices for case in cases), BATCH_SIZE)
    blocks = (np.r_[compute_option_features(b), compute_string_features(b)] for b in batches)
    return np.concatenate(list(blocks), 1)


def _encode_extremes(features: Scores) -> Scores:
    """Mark the options of each item that have a feature's highest or lowest value.

    Each of n tied options gets 1/n, and the others 0. The shape is `(item, option, input)`.
    """
    is_extreme = find_extremes(features)
    shares = is_extreme / is_extreme.sum(-1, keepdims=True)
    return np.moveaxis(shares.reshape(-1, *features.shape[1:]), 0, -1)


class OptionClassifier:
    """Answer frequencies, and a softmax regression on an option's n-grams and dense features.

    `features` is the result of `compute_dense_features(cases)`, if the caller already has it.
    """

    def __init__(self, cases: Sequence[ProbeCase], features: Scores | None = None) -> None:
        self.answer_counts = Counter(get_answer_key(case.answer) for case in cases)
        width = Counter(len(case.choices) for case in cases).most_common(1)[0][0]
        cases = [case for case in cases if len(case.choices) == width]
        rows, columns, hashes = index_ngrams(cases)
        inputs = _encode_extremes(compute_dense_features(cases) if features is None else features)
        inputs = inputs.reshape(len(cases) * width, -1)
        targets = np.eye(width)[[case.label for case in cases]]
        weights = np.zeros(len(hashes) + inputs.shape[1])
        squares, dense_weights = np.ones(len(weights)), weights[len(hashes) :]
        for _ in range(_STEP_COUNT):  # AdaGrad. Release hashes depend on the exact result.
            logits = np.bincount(rows, weights[columns]) + np.einsum("ij,j", inputs, dense_weights)
            odds = np.exp(logits.reshape(targets.shape).clip(-30, 30))
            errors = (odds / odds.sum(1, keepdims=True) - targets).ravel()
            gradient = np.r_[np.bincount(columns, errors[rows]), np.einsum("ij,i", inputs, errors)]
            gradient += _L2_PENALTY * weights
            squares += gradient**2
            weights -= _LEARNING_RATE * gradient / np.sqrt(squares)
        weights = weights.round(4)  # Platform-dependent rounding errors must not break ties.
        self.ngram_weights = dict(zip(hashes.tolist(), weights.tolist(), strict=False))
        self.dense_weights = weights[len(hashes) :]

    def _score_text(self, option: str) -> tuple[float, float]:
        """Return `option`'s count among training answers and the sum of its n-gram weights."""
        logit = sum(self.ngram_weights.get(ngram, 0) for ngram in _hash_ngrams(option))
        return self.answer_counts[get_answer_key(option)], logit

    def predict_scores(self, cases: Sequence[ProbeCase], features: Scores | None = None) -> Scores:
        """Score each option by its count among training answers, and by the classifier's logit.

        `cases` are multiple-choice items. The result has shape `(2, item_count, option_count)`.
        """
        by_text = {text: self._score_text(text) for text in {t for c in cases for t in c.choices}}
        scores = np.array([[by_text[text] for text in case.choices] for case in cases])
        inputs = _encode_extremes(compute_dense_features(cases) if features is None else features)
        logits = scores[..., 1] + (inputs * self.dense_weights).sum(-1)
        return np.stack([scores[..., 0], logits.round(9)])


def predict_out_of_fold(cases: Sequence[ProbeCase], features: Scores) -> Scores:
    """Score each item's options with a classifier that was trained only on other items.

    The classifier never reads the question. All items in `cases` have equally many options.
    Return each option's frequency as an answer and its logit, shaped `(2, item, option)`.
    """
    scores, folds = np.zeros((2, *features.shape[1:])), assign_folds(cases, _FOLD_COUNT)
    for fold in range(_FOLD_COUNT):
        if train := np.flatnonzero(folds != fold)[:_MAX_FOLD_TRAINING_CASES].tolist():
            model = OptionClassifier([cases[row] for row in train], features[:, train])
            for rows in batched(np.flatnonzero(folds == fold).tolist(), BATCH_SIZE):
                scores[:, rows] = model.predict_scores([cases[r] for r in rows], features[:, rows])
    return scores
