"""Surface overlap between questions and options, and detection of options that may be correct."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from riddles.text.components import get_option_components, get_text_components, load_decompositions

Matrix = NDArray[np.float32]  # (question, option)
_BATCH_SIZE = 250  # rows, for steps that need several times the memory of their result
# Depth, whether all decompositions are used, and metrics. The rules are diverse, so that options
# that are matched on all of them are also matched on rules that are not listed.
_COMPONENT_RULES = (
    (1, False, ("weight", "share")),
    (1, True, ("count", "weight", "share")),
    (2, False, ("weight", "share")),
    (2, True, ("count", "share")),
    (4, True, ("count", "weight", "share")),
)


class _Vocabulary:
    """Column indices of units (characters or components), for multi-hot encoding."""

    def __init__(self, unit_sets: Sequence[Iterable[str]]) -> None:
        self.columns = {unit: i for i, unit in enumerate(sorted(set[str]().union(*unit_sets)))}

    def encode_sets(self, unit_sets: Iterable[Iterable[str]]) -> sparse.csr_array:
        """Encode sets of characters or character parts (日 in 明) as sparse multi-hot rows."""
        get_column, is_known = self.columns.__getitem__, self.columns.__contains__
        rows = [sorted(map(get_column, filter(is_known, units))) for units in unit_sets]
        offsets = np.cumsum([0, *map(len, rows)])
        columns = np.fromiter(chain.from_iterable(rows), np.int32)
        values = np.ones(len(columns), np.float32)
        return sparse.csr_array((values, columns, offsets), (len(rows), len(self.columns)))


def _iter_metrics(
    metrics: Sequence[str], question_units: list[frozenset[str]], option_units: list[frozenset[str]]
) -> Iterator[Matrix]:
    """Yield a question-by-option matrix per metric of shared characters or parts (日 in 明).

    The metrics are the `count`, the IDF `weight`, and its `share` of the option's total weight.
    """
    vocabulary = _Vocabulary(option_units)
    questions, options = map(vocabulary.encode_sets, (question_units, option_units))
    option_counts = np.maximum(options.sum(0), 1)
    # Rounded, since sums of integers are exact on every platform.
    idf = np.round(8 * np.log1p(len(option_units) / option_counts)).astype(np.float32)
    transposed = options.T.toarray(order="C")
    if "count" in metrics:
        yield questions @ transposed
    transposed *= idf[:, None]
    weights = questions @ transposed
    del transposed
    if "weight" in metrics:
        yield weights
    yield weights / np.maximum(options @ idf, 1)


def iter_overlap_scores(
    questions: Sequence[str], options: Sequence[str], by_components: bool
) -> Iterator[Matrix]:
    """Yield a question-by-option matrix for each measure of the text that they share.

    Compare characters or, if `by_components`, their graphical parts (日 in 明).
    """
    if not by_components:
        units = list(map(frozenset, questions)), list(map(get_option_components, options))
        yield from _iter_metrics(("count", "weight", "share"), *units)
        return
    for depth, use_all, metrics in _COMPONENT_RULES:
        sides = ([get_text_components(t, depth, use_all) for t in s] for s in (questions, options))
        yield from _iter_metrics(metrics, *sides)


def count_shared_units(options: Sequence[str]) -> NDArray[np.uint8]:
    """Count the characters or character parts (日 in 明) that each pair of `options` shares."""
    encoded = _Vocabulary(units := list(map(get_option_components, options))).encode_sets(units)
    counts, transposed = np.empty((len(options), len(options)), np.uint8), encoded.T.tocsr()
    for start in range(0, len(options), _BATCH_SIZE):
        rows = slice(start, start + _BATCH_SIZE)
        counts[rows] = (encoded[rows] @ transposed).toarray().clip(0, 255)
    return counts


class ComponentAssociations:
    """Co-occurrence counts of question characters and answer components."""

    def __init__(self, questions: Sequence[str], answers: Sequence[str]) -> None:
        components = [get_text_components(answer, 1) for answer in answers]
        self.vocabulary = _Vocabulary(components)
        self.questions = _Vocabulary(questions).encode_sets(map(set, questions))
        self.answers = self.vocabulary.encode_sets(components)
        self.cooccurrences = self.questions.T @ self.answers

    def score_plausibility(self, rows: Sequence[int], options: Sequence[str]) -> Matrix:
        """Score how well each question at `rows` predicts each option's parts (日, 月 in 明).

        Use each option's best-scoring decomposition into parts. The co-occurrence counts
        exclude the riddles at `rows`.
        """
        questions, answers = self.questions[list(rows)], self.answers[list(rows)]
        cooccurrences = (self.cooccurrences - questions.T @ answers).tocsr()
        counts = np.asarray(self.questions.sum(0) - questions.sum(0))
        strengths = questions @ (sparse.diags_array(1 / (counts + 4)) @ cooccurrences).power(2)
        priors = (self.answers.sum(0) + 2) / self.answers.shape[0]
        decompositions = [
            (index, set(parts))
            for index, text in enumerate(options)
            for parts in [text, *filter(None, load_decompositions().get(text, []))]
        ]
        option_ids, part_sets = zip(*decompositions, strict=True)
        encoded, sizes = self.vocabulary.encode_sets(part_sets), np.array(list(map(len, part_sets)))
        columns, unknown_counts = np.unique(encoded.indices), sizes - encoded.sum(1)
        encoded, priors = encoded[:, columns], priors[columns]
        starts, blocks = np.searchsorted(option_ids, np.arange(len(options))), []
        for start in range(0, len(rows), _BATCH_SIZE):
            batch = strengths[start : start + _BATCH_SIZE].toarray()[:, columns]
            evidence = np.log((np.sqrt(batch) + 0.2 * priors) / np.sqrt(priors))
            scores = encoded @ evidence.T.astype(np.float32) - 5 * unknown_counts[:, None]
            scores = (scores / np.sqrt(sizes)[:, None]).astype(np.float32)
            blocks.append(np.maximum.reduceat(scores, starts).T.round(2))
        return np.concatenate(blocks)


def find_derivable_options(
    questions: Sequence[str], answers: Sequence[str], options: Sequence[str]
) -> NDArray[np.bool_]:
    """Mark options whose character parts (日 and 月 in 明) all occur in a riddle or its answer."""
    decompositions = [
        (index, set(parts))
        for index, text in enumerate(options)
        for parts in load_decompositions().get(text, [])
        if len(parts) > 1
    ]
    is_derivable = np.zeros((len(questions), len(options)), bool)
    if decompositions:
        option_ids, part_sets = zip(*decompositions, strict=True)
        vocabulary = _Vocabulary(part_sets)
        required = vocabulary.encode_sets(part_sets)
        available = vocabulary.encode_sets(
            get_text_components(question, 1) | get_text_components(answer, 2)
            for question, answer in zip(questions, answers, strict=True)
        )
        matches = (available @ required.T).tocoo()
        is_complete = matches.data == required.sum(1)[matches.col]
        is_derivable[matches.row[is_complete], np.take(option_ids, matches.col[is_complete])] = True
    return is_derivable


def find_plausible_options(scores: Matrix, shared_counts: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Mark the options that fit a question so well that they may be a second correct answer.

    They are in the question's top 0.3% of `scores`, and share a character or a character
    part (日 in 明) with its answer.
    """
    thresholds = np.quantile(scores, 0.997, axis=1, keepdims=True)
    return np.asarray((scores >= thresholds) & (shared_counts > 0))
