"""Co-occurrence counts of question words and answer components in the training riddles.

A component of an answer is *implicit* if the characters of the question do not contain it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from evaluation.solvers.glyph.decomposition import DEPTH, PART, CharacterStructure
from evaluation.solvers.glyph.questions import Questions
from evaluation.solvers.glyph.tables import (
    Array,
    Table,
    is_single_character,
    pack_keys,
    select_top_rows,
    unpack_keys,
)

ASSOCIATION_FEATURE_COUNT = 8
_ANY_WORD = 0  # a pseudo-word in every question, whose counts are the base rates


@dataclass(frozen=True)
class Associations:
    words: Table  # word -> riddle count
    cooccurrences: Table  # (word, component) -> riddle count, implicit count, aligned count
    top_components: Table  # word -> its most strongly associated implicit components

    def compute_features(self, words: Array, components: Array) -> Array:
        """Measure how often question words co-occur with answer parts (日 in 明) in training.

        `words` and `components` (the parts) are parallel arrays. The result has shape
        `(ASSOCIATION_FEATURE_COUNT, pair_count)`.
        """
        counts = self.cooccurrences.get(pack_keys(words, components)).T.astype(np.float32)
        totals = self.words.get(words).astype(np.float32)
        lifts = np.log((counts[:2] + 0.5) / (totals * self.get_base_rates(components) + 0.5))
        shares = np.sqrt(counts / (totals + 2))
        return np.vstack([lifts / 2, shares * 3, *np.log1p(counts[1:]) / 2, np.log1p(totals) / 4])

    def get_base_rates(self, components: Array) -> Array:
        """Return the fraction of training answers that contain each given character part.

        The shape is `(2, len(components))`. Row 0 counts all such answers; row 1 only those
        whose question lacks the part.
        """
        distinct, indices = np.unique(components, return_inverse=True)
        total = self.words.get(np.array([_ANY_WORD]))[0]
        rates = (self.cooccurrences.get(distinct).T[:2].astype(np.float32) + 0.5) / (total + 20)
        return np.asarray(np.take(rates.astype(np.float32), indices, axis=1))


def _list_answer_components(
    questions: Questions, answers: Array, structure: CharacterStructure
) -> tuple[Array, Array, Array]:
    """List the written parts of each riddle's answer character.

    Return each part's riddle index, its code point, and whether the question lacks it.
    """

    def find_components(riddle_ids: Array, characters: Array, max_depth: int) -> Array:
        """Return (riddle, component) keys for `characters` and their parts up to `max_depth`."""
        indices, rows = structure.parts.find_rows(characters)
        parts = pack_keys(riddle_ids[indices], rows[:, PART])[rows[:, DEPTH] <= max_depth]
        return np.append(parts, pack_keys(riddle_ids, structure.normalize_variants(characters)))

    keys = np.unique(find_components(np.arange(len(answers)), answers, 2))
    explicit_keys = find_components(questions.question_ids, questions.simplified, 1)
    riddle_ids, components = unpack_keys(keys)
    # The parts of an explicit component are explicit too.
    explicit = np.flatnonzero(np.isin(keys, explicit_keys))
    indices, rows = structure.parts.find_rows(components[explicit])
    explicit_keys = np.r_[explicit_keys, pack_keys(riddle_ids[explicit[indices]], rows[:, PART])]
    return riddle_ids, components, ~np.isin(keys, explicit_keys)


def _find_top_components(associations: Associations) -> Table:
    """Map each question word to the answer parts (日 in 明) that co-occur with it most."""
    words, components = unpack_keys(associations.cooccurrences.keys)
    counts, aligned_counts = associations.cooccurrences.values.T[1:].astype(np.float32)
    expected = associations.words.get(words) * associations.get_base_rates(components)[1]
    deviances = counts * np.log((counts + 1e-9) / expected) - counts + expected
    rows = np.flatnonzero((counts > expected) & (deviances > 3) & (words != _ANY_WORD))
    scores = deviances * np.sqrt(aligned_counts)
    max_counts = np.where(is_single_character(words[rows]), 14, 5)
    rows = rows[select_top_rows(words[rows], scores[rows], max_counts)]
    return Table.from_rows(words[rows], components[rows].astype(np.int32))


def _estimate_aligned_counts(pair_ids: Array, target_ids: Array, word_counts: Array) -> Array:
    """Estimate how often each question word denotes each answer part (日 in 明).

    Only parts that the question's characters lack are aligned, by expectation-maximization. It
    is leave-one-out, since otherwise a word that occurs once would explain everything.
    """
    shares = 1 / np.bincount(target_ids)[target_ids]
    for _ in range(3):
        other_counts = np.bincount(pair_ids, shares, len(word_counts))[pair_ids] - shares
        rates = (other_counts + 0.002) / (word_counts[pair_ids] + 5)
        shares = rates / np.bincount(target_ids, rates)[target_ids]
    return np.bincount(pair_ids, shares, len(word_counts))


def count_associations(
    questions: Questions, answers: Array, structure: CharacterStructure, masks: list[Array]
) -> Iterator[Associations]:
    """Yield question word and answer part (日 in 明) co-occurrence counts per riddle mask."""
    ngrams = np.r_[np.full(len(answers), _ANY_WORD), *map(questions.get_ngrams, (1, 2))]
    riddle_ids = np.r_[np.arange(len(answers)), questions.question_ids, questions.question_ids]
    words, riddle_ids = unpack_keys(np.unique(pack_keys(ngrams, riddle_ids)))
    answer_ids, components, is_implicit = _list_answer_components(questions, answers, structure)
    sources, targets = Table(answer_ids, np.arange(len(answer_ids))).find_rows(riddle_ids)
    pairs, pair_ids = np.unique(pack_keys(words[sources], components[targets]), return_inverse=True)
    for mask in masks:
        word_counts = Table.count_keys(words[mask[riddle_ids]])
        included = mask[riddle_ids[sources]]
        implicit = included & is_implicit[targets]
        counts = [np.bincount(pair_ids[m], minlength=len(pairs)) for m in (included, implicit)]
        totals = word_counts.get(unpack_keys(pairs)[0])
        counts.append(_estimate_aligned_counts(pair_ids[implicit], targets[implicit], totals))
        values = np.column_stack(counts)[counts[0] > 0].clip(max=6e4).astype(np.float16)
        associations = Associations(word_counts, Table(pairs[counts[0] > 0], values), word_counts)
        yield replace(associations, top_components=_find_top_components(associations))
