"""Measures each item's contribution to each probe's surplus over chance."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import lsqr

from riddles.probes import ProbeCase
from riddles.probes.classifier import (
    assign_folds,
    compute_dense_features,
    index_ngrams,
    predict_out_of_fold,
)
from riddles.probes.option_features import (
    OPTION_FEATURES,
    STRING_FEATURES,
    Indices,
    Scores,
    compute_credits,
)
from riddles.probes.question_features import QuestionFeatureExtractor
from riddles.probes.runner import (
    HIGHEST,
    LEARNED_FEATURES,
    NOT_LOWEST,
    Trial,
    apply_selection_rules,
    build_trials,
    group_by_choice_count,
)

_NGRAM_SCORES = ("n-gram sum", "n-gram mean", "n-gram rarity", "weak ridge", "strong ridge")
_BLIND_FEATURES = {
    **OPTION_FEATURES,
    **dict.fromkeys(STRING_FEATURES, "most_alike"),
    **LEARNED_FEATURES,
    **dict.fromkeys(_NGRAM_SCORES, "classifier"),
}
# Sums of small integers are exact, so the selection is the same on every platform.
MOMENT_SCALE = 64
_MIN_VARIANCE = 1e-3
_RIDGE_DAMPINGS = (1.0, 3.0)
_RIDGE_ITERATIONS = 30
_FOLD_COUNT = 10
_MAX_TRAINING_OPTIONS = 25_000


class SurplusTable:
    """Probe results for the items of one type whose options are fixed.

    Attributes:
        row_by_id: The row of each case, by `ProbeCase.id`.
        trials: The blind features under each selection rule, out of fold where they are learned.
        moments: Standardized statistics with shape `(case_count, moment_count)`. Each has mean 0
            if the answer cannot be told from its distractors.
        penalties: The cost of holding each case out, in squared units of `moments`. An item whose
            distractor looks far more like an answer than its answer does lowers a probe the most,
            but is also the most likely to have a wrong label.
    """

    def __init__(self, cases: Sequence[ProbeCase]) -> None:
        parts = [(group, _compute_blind_scores(group)) for group in group_by_choice_count(cases)]
        self.trials = list(filter(_is_exploitable, build_trials(_BLIND_FEATURES, parts)))
        self.row_by_id = {case.id: row for row, case in enumerate(self.trials[0].cases)}
        extractor, max_width = QuestionFeatureExtractor(cases), max(len(c.choices) for c in cases)
        moments = np.concatenate([_compute_moments(*part, extractor, max_width) for part in parts])
        moments *= MOMENT_SCALE / np.sqrt(np.maximum((moments**2).mean(0), _MIN_VARIANCE))
        self.moments: NDArray[np.int16] = moments.round().astype(np.int16)
        log_odds = np.concatenate([_compute_distractor_log_odds(*part) for part in parts])
        self.penalties: Scores = (log_odds * MOMENT_SCALE**2).round()

    def list_rows(self, case_ids: Iterable[str]) -> list[int]:
        """Convert multiple-choice item ids to row indices of this table's per-item arrays."""
        return [self.row_by_id[case_id] for case_id in case_ids]

    def select_trials(self, rows: list[int]) -> list[Trial]:
        """Return each options-only guessing heuristic's results for the items at indices `rows`."""
        cases = [self.trials[0].cases[row] for row in rows]
        names = ("credits", "selected_counts", "choice_counts")
        return [
            replace(trial, cases=cases, **{name: getattr(trial, name)[rows] for name in names})
            for trial in self.trials
        ]


def _is_exploitable(trial: Trial) -> bool:
    """Return whether a real solver could apply the guessing heuristic tested in `trial`.

    Preferring a low cross-validated score does not qualify: where options repeat across items,
    leaving a label out biases its score down, which no solver could use.
    """
    return trial.probe not in LEARNED_FEATURES.values() or trial.rule in (HIGHEST, NOT_LOWEST)


def _compute_blind_scores(cases: Sequence[ProbeCase]) -> Scores:
    """Score items' options without the question, to find answers that can be guessed.

    Stack features such as length with the scores of models trained on the other items. The
    result has shape `(score_count, item_count, option_count)`.
    """
    features = compute_dense_features(cases)
    return np.r_[features, predict_out_of_fold(cases, features), _compute_ngram_scores(cases)]


def _compute_distractor_log_odds(cases: Sequence[ProbeCase], blind_scores: Scores) -> Scores:
    """Return each item's highest logit minus its answer's, from an options-only classifier."""
    logits = blind_scores[list(_BLIND_FEATURES).index("classifier")]
    log_odds: Scores = logits.max(1) - logits[np.arange(len(cases)), [case.label for case in cases]]
    return log_odds


def _compute_moments(
    cases: Sequence[ProbeCase],
    blind_scores: Scores,
    extractor: QuestionFeatureExtractor,
    max_width: int,
) -> Scores:
    """Return a matrix, one row per item, of how far guessing heuristics deviate from chance.

    They are each heuristic's accuracy and the answer's rank and margin, minus their expectations.
    """
    labels, width = np.array([case.label for case in cases]), blind_scores.shape[-1]
    scores = np.concatenate([blind_scores, extractor.compute_scores(cases)])
    credits = compute_credits(apply_selection_rules(scores), labels) - 1 / width

    answer_scores = blind_scores[:, np.arange(len(cases)), labels]
    first_rank = (blind_scores > answer_scores[..., None]).sum(-1)
    tie_count = (blind_scores == answer_scores[..., None]).sum(-1)
    rank_shares = [
        ((first_rank <= rank) & (rank < first_rank + tie_count)) / tie_count
        - (rank < width) / width
        for rank in range(1, max_width - 1)  # `credits` covers the first and the last rank.
    ]
    margins = (answer_scores - blind_scores.mean(-1)) / (blind_scores.std(-1) + 1e-3)
    return np.concatenate([credits.reshape(-1, len(cases)), *rank_shares, margins]).T


def _compute_ngram_scores(cases: Sequence[ProbeCase]) -> Scores:
    """Estimate from character n-grams alone how likely each option is to be the answer.

    The result holds the `_NGRAM_SCORES`, from cross-validated linear models and inverse document
    frequency, with shape `(score, item, option)`.
    """
    width = len(cases[0].choices)
    rows, columns, _hashes = index_ngrams(cases)
    ngram_counts = np.bincount(rows)
    targets = np.eye(width)[[case.label for case in cases]].ravel() - 1 / width

    sums = np.bincount(rows, _compute_leave_one_out_weights(rows, columns, targets, width))
    idf = 1 + np.log(len(targets) / np.bincount(columns))[columns]
    tf_idf = sparse.csr_array((idf / np.sqrt(np.bincount(rows, idf**2))[rows], (rows, columns)))
    folds = np.repeat(assign_folds(cases, _FOLD_COUNT), width)
    scores = [
        sums,
        sums / ngram_counts,
        np.bincount(rows, idf) / ngram_counts,
        *(_predict_ridge(tf_idf, targets, folds, damping) for damping in _RIDGE_DAMPINGS),
    ]
    # Rounded, so that platform-dependent rounding errors cannot break ties.
    return np.stack(scores).reshape(len(scores), -1, width).round(4)


def _compute_leave_one_out_weights(
    rows: Indices, columns: Indices, targets: Scores, width: int
) -> Scores:
    """Estimate how strongly each n-gram occurrence in an option indicates the correct answer.

    Each weight is one Newton step of softmax regression on all items except its own.
    """
    column_count = columns.max() + 1
    # One entry for each distinct pair of a case and an n-gram.
    pairs, pair_indices = np.unique(rows // width * column_count + columns, return_inverse=True)
    pair_columns, shares = pairs % column_count, np.bincount(pair_indices) / width
    gradients, curvatures = np.bincount(pair_indices, targets[rows]), shares * (1 - shares)
    other_gradients = np.bincount(pair_columns, gradients)[pair_columns] - gradients
    other_curvatures = np.bincount(pair_columns, curvatures)[pair_columns] - curvatures
    return np.asarray(other_gradients / (other_curvatures + 1))[pair_indices]


def _predict_ridge(
    features: sparse.csr_array, targets: Scores, folds: Indices, damping: float
) -> Scores:
    """Predict `targets` in each fold by a ridge regression that is fitted on the other folds."""
    predictions = np.zeros(len(targets))
    for fold in np.unique(folds):
        if len(train := np.flatnonzero(folds != fold)[:_MAX_TRAINING_OPTIONS]):
            weights = lsqr(features[train], targets[train], damping, iter_lim=_RIDGE_ITERATIONS)[0]
            predictions[folds == fold] = features[folds == fold] @ weights
    return predictions
