"""Cluster riddles that have the same answer and reworded questions.

The steps are those of record linkage: blocking keys give candidate pairs, character overlap
scores them, and the connected components of the accepted pairs are the clusters. Every block has
a bounded size, so time and memory are linear in the number of riddles.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, product, starmap

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from riddles.text.normalization import get_answer_key, get_loose_key, is_han
from riddles.text.similarity import get_bigrams

type _Indices = NDArray[np.intp]
type _AnswerKeys = Sequence[frozenset[str]]  # For each riddle.

MAX_CLUSTER_SIZE = 30


@dataclass(frozen=True)
class _SimilarityRule:
    """Thresholds on the character multisets of two questions. Reaching either one is a match."""

    min_dice: float
    min_containment: float  # The share of the shorter question that the longer one contains.
    min_contained_count: int  # The number of shared characters that `min_containment` requires.

    def match_pairs(self, shared_counts: _Indices, lengths: _Indices) -> NDArray[np.bool_]:
        """Return a boolean mask of question pairs that share enough characters to be similar.

        Either their Dice coefficient or the shared fraction of the shorter one must suffice.
        `lengths` has shape `(2, pair_count)`.
        """
        # One shared character suffices for 妻 and 妻子, but not for 九天 and 九号.
        is_overlapping = (shared_counts > 1) | (lengths.sum(axis=0) <= 3)
        has_min_dice = _compute_dice(shared_counts, lengths) >= self.min_dice
        is_contained = shared_counts >= np.maximum(
            self.min_containment * lengths.min(axis=0), self.min_contained_count
        )
        return np.asarray((is_overlapping & has_min_dice) | is_contained)


_DEFAULT_RULE = _SimilarityRule(min_dice=0.5, min_containment=0.75, min_contained_count=2)
# Independent riddles for one character or number name the same components, so the lower
# thresholds apply only to an equal answer that is a word or sentence.
_WORD_ANSWER_RULE = _SimilarityRule(min_dice=0.35, min_containment=0.5, min_contained_count=4)

_MIN_ANSWER_RATIO = 50
_MIN_SENTENCE_LENGTH = 5
_MIN_TEMPLATE_SIZE = 6
_MAX_ANSWER_BLOCK_SIZE = 64
_MAX_NGRAM_BLOCK_SIZE = 16
_BATCH_SIZE = 4096
_SPLIT_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0, np.inf)

_DIGITS = re.compile(r"[0-9]+")
_NUMERALS = re.compile("[零一二三四五六七八九十百千万]+")
_NUMERAL_SPELLINGS = str.maketrans("0123456789〇两", "零一二三四五六七八九零二")
_ANSWER_AFFIXES = re.compile(
    "^(?:因为|由于|当然|答案?|[他她它]们?|[这那就是用在叫]|1[个只种条张把])+(?=.)"
    "|(?<=.)[的了啊呀啦吧嘛呗]+$"
)


def find_rewording_clusters(
    questions: Sequence[str], answers: Sequence[Sequence[str]]
) -> list[int]:
    """Cluster rewordings of a riddle; return for each riddle the smallest index in its cluster.

    `questions` have no hints; each of `answers` is an answer and its accepted alternatives.
    Clusters do not depend on the input order, and none exceeds `MAX_CLUSTER_SIZE`.
    """
    if len(questions) != len(answers):
        raise ValueError(f"questions has {len(questions)} entries and answers has {len(answers)}.")
    if not questions:
        return []
    texts = [_normalize_question(question) for question in questions]
    answer_keys = [frozenset(filter(None, map(_normalize_answer, row))) for row in answers]
    pairs, similarities = _find_links(texts, answer_keys)
    labels = _compute_bounded_labels(len(texts), pairs, similarities)
    return [int(index) for index in np.unique(labels, return_index=True)[1][labels]]


def _normalize_question(question: str) -> str:
    """Return the letters of `question`, with all numbers in Chinese numerals."""
    key = _DIGITS.sub(lambda match: _to_chinese_numeral(match[0]), get_loose_key(question))
    return key.translate(_NUMERAL_SPELLINGS)


@lru_cache(maxsize=1024)
def _to_chinese_numeral(digits: str) -> str:
    """Return 十二 for 12. Longer numbers, such as years, are read digit by digit."""
    if not 2 <= len(digits) <= 3 or digits.startswith("0"):
        return digits
    import cn2an  # Imported lazily because the import is slow.

    return str(cn2an.an2cn(digits))


@lru_cache(maxsize=1 << 16)
def _normalize_answer(answer: str) -> str:
    """Normalize an answer, stripping leading conjunctions and pronouns and trailing particles."""
    return _ANSWER_AFFIXES.sub("", get_answer_key(answer))


def _detect_templates(texts: Sequence[str], answer_keys: _AnswerKeys) -> NDArray[np.bool_]:
    """Return a mask of the questions that many riddles share, apart from their numbers."""
    patterns = {text: _NUMERALS.sub("#", text) for text in texts}
    sizes = Counter(patterns[text] for text, _ in set(zip(texts, answer_keys, strict=True)))
    return np.array([sizes[patterns[text]] >= _MIN_TEMPLATE_SIZE for text in texts])


def _group_indices(
    keys_by_index: Iterable[tuple[int, Iterable[str]]], max_size: float = np.inf
) -> list[list[int]]:
    """Return the indices that share each key, for the keys with 2 to `max_size` occurrences."""
    groups: dict[str, list[int]] = defaultdict(list)
    for index, keys in keys_by_index:
        for key in keys:
            groups[key].append(index)
    return [group for group in groups.values() if 2 <= len(group) <= max_size]


def _iter_blocks(texts: Sequence[str], answer_keys: _AnswerKeys) -> Iterator[list[int]]:
    """Yield lists of indices of riddles that share an answer or a rare question bigram.

    List sizes are bounded, so that the caller can check all pairs in each for rewordings.
    """
    for group in _group_indices(enumerate(answer_keys)):
        if len(group) <= _MAX_ANSWER_BLOCK_SIZE:
            yield group
            continue
        ngrams = ((index, get_bigrams(texts[index]).union(texts[index])) for index in group)
        yield from _group_indices(ngrams, _MAX_NGRAM_BLOCK_SIZE)
        yield from _group_indices(((index, [texts[index]]) for index in group), MAX_CLUSTER_SIZE)
    # Riddles with nearly equal answers are found through a rare bigram of their questions.
    bigrams = (
        (index, get_bigrams(texts[index]))
        for index, keys in enumerate(answer_keys)
        if any(len(key) > 1 or not is_han(key) for key in keys)
    )
    yield from _group_indices(bigrams, _MAX_NGRAM_BLOCK_SIZE)


def _build_count_matrix(row_lengths: Sequence[int], columns: NDArray[np.integer]) -> csr_array:
    """Build a sparse matrix that counts how often each column index occurs in each row.

    `columns` concatenates the column indices of all rows, whose sizes are `row_lengths`.
    """
    rows = np.repeat(np.arange(len(row_lengths)), np.array(row_lengths, dtype=np.intp))
    shape = (len(row_lengths), int(columns.max(initial=0)) + 1)
    return coo_array((np.ones(len(rows), dtype=np.int32), (rows, columns)), shape=shape).tocsr()


def _iter_candidate_pairs(blocks: Sequence[Sequence[int]]) -> Iterator[_Indices]:
    """Yield `(2, pair_count)` batches of the distinct riddle index pairs that share a block."""
    members = _build_count_matrix(
        [len(block) for block in blocks], np.fromiter(chain.from_iterable(blocks), dtype=np.intp)
    )
    memberships = members.T.tocsr()
    for start in range(0, memberships.shape[0], _BATCH_SIZE):
        rows, columns = (memberships[start : start + _BATCH_SIZE] @ members).nonzero()
        pairs = np.array([rows + start, columns], dtype=np.intp)
        yield pairs[:, pairs[0] < pairs[1]]


def _find_links(
    texts: Sequence[str], answer_keys: _AnswerKeys
) -> tuple[_Indices, NDArray[np.float64]]:
    """Return the `(2, link_count)` index pairs of rewordings, and their question similarities."""
    code_points = np.frombuffer("".join(texts).encode("utf-32-le"), dtype=np.uint32)
    character_counts = _build_count_matrix([len(text) for text in texts], code_points)
    lengths = character_counts.sum(axis=1)
    is_template = _detect_templates(texts, answer_keys)
    text_array = np.array(texts, dtype=object)

    def is_link(left: int, right: int, matches_default_rule: bool) -> bool:
        left_keys, right_keys = answer_keys[left], answer_keys[right]
        equal_keys = left_keys & right_keys
        if is_template[left] and is_template[right]:
            return bool(equal_keys)
        if matches_default_rule:
            return any(equal_keys or starmap(_are_near_answers, product(left_keys, right_keys)))
        return any(len(key) > 1 and not key.isdigit() for key in equal_keys)

    links, similarities = [], []
    for pairs in _iter_candidate_pairs(list(_iter_blocks(texts, answer_keys))):
        is_equal = text_array[pairs[0]] == text_array[pairs[1]]
        pairs = pairs[:, is_equal | ~is_template[pairs].all(axis=0)]
        shared_counts = character_counts[pairs[0]].minimum(character_counts[pairs[1]]).sum(axis=1)
        pair_lengths = lengths[pairs]
        default_matches = _DEFAULT_RULE.match_pairs(shared_counts, pair_lengths)
        is_selected = default_matches | _WORD_ANSWER_RULE.match_pairs(shared_counts, pair_lengths)
        arguments = *pairs[:, is_selected].tolist(), default_matches[is_selected].tolist()
        is_selected[is_selected] = list(map(is_link, *arguments, strict=True))
        links.append(pairs[:, is_selected])
        similarities.append(_compute_dice(shared_counts, pair_lengths)[is_selected])
    return np.concatenate(links, axis=1), np.concatenate(similarities)


def _compute_dice(shared_counts: _Indices, lengths: _Indices) -> NDArray[np.float64]:
    """Return the Dice coefficient of each question pair, from its shared character count."""
    return np.asarray(2 * shared_counts / np.maximum(lengths.sum(axis=0), 1))


def _are_near_answers(left: str, right: str) -> bool:
    """Return whether one answer contains the other, or they are similar sentences."""
    left_numbers, right_numbers = set(_DIGITS.findall(left)), set(_DIGITS.findall(right))
    if not (left_numbers <= right_numbers or right_numbers <= left_numbers):
        return False
    if left in right or right in left:
        return True
    is_sentence = max(len(left), len(right)) >= _MIN_SENTENCE_LENGTH
    return is_sentence and fuzz.ratio(left, right) >= _MIN_ANSWER_RATIO


def _compute_bounded_labels(
    riddle_count: int, pairs: _Indices, similarities: NDArray[np.float64]
) -> _Indices:
    """Return a cluster id per riddle, such that the riddles in each of `pairs` share a cluster.

    A cluster larger than MAX_CLUSTER_SIZE is split by discarding its least similar pairs.
    """
    thresholds = iter(_SPLIT_THRESHOLDS)
    while True:
        graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(riddle_count,) * 2)
        labels = np.asarray(connected_components(graph, directed=False)[1], dtype=np.intp)
        is_oversized = np.bincount(labels)[labels[pairs[0]]] > MAX_CLUSTER_SIZE
        if not is_oversized.any():
            return labels
        is_retained = ~is_oversized | (similarities >= next(thresholds))
        pairs, similarities = pairs[:, is_retained], similarities[is_retained]
