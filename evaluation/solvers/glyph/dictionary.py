"""Lookup tables of related words and pronunciations, built from CC-CEDICT."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np

from evaluation.solvers.glyph.rules import WORD_COMPONENTS
from evaluation.solvers.glyph.tables import (
    Array,
    Table,
    encode_text,
    encode_word,
    is_single_character,
    pack_keys,
    select_top_rows,
    unpack_keys,
)
from riddles.text.lexicon import read_cedict_entries

MAX_WORD_LENGTH = 3
STRENGTH_SCALE = 100  # Link strengths from 0 to 1 are stored as integers.
_ENGLISH_TERM = re.compile(r"[a-z]{2,}")
_PARENTHETICAL = re.compile(r"\[[^\]]*\]|\([^()]*\)")
_NON_GLOSS = re.compile(r"CL:|surname |variant of|see |used in|abbr\.|pr\. |radical")
_MAX_CHARACTERS_PER_TERM = 90  # An English term that glosses more is uninformative.


@dataclass(frozen=True)
class Dictionary:
    """Tables keyed by word. The first three are links: rows of `(character, strength)`."""

    rules: Table  # the components that the word conventionally denotes
    synonyms: Table
    collocations: Table  # the characters that the character forms two-character words with
    readings: Table  # the id of the character's syllable, ignoring the tone
    headword_counts: Table  # the number of headwords that contain the character


def _build_links(keys: Array, characters: Array, strengths: Array) -> Table:
    """Build a lookup table from encoded words to related Chinese characters, with weights.

    The arguments are parallel arrays. Each weight is stored as the integer
    `strength * STRENGTH_SCALE`.
    """
    rows = np.column_stack([characters, strengths * STRENGTH_SCALE])
    return Table.from_rows(keys, rows.astype(np.int32))


def _find_synonyms(glosses: dict[str, dict[str, float]], headword_counts: Table) -> Table:
    """Build a table from each Chinese word to the single characters closest in meaning.

    Closeness is the TF-IDF cosine similarity of their English dictionary definitions, `glosses`.
    """
    term_ids: dict[str, int] = {}
    keys = np.array(list(map(encode_word, glosses)))
    words = np.repeat(np.arange(len(keys)), list(map(len, glosses.values())))
    terms = np.array([term_ids.setdefault(t, len(term_ids)) for g in glosses.values() for t in g])
    weights = np.array([weight for gloss in glosses.values() for weight in gloss.values()])
    weights *= np.log(len(keys) / np.bincount(terms))[terms]
    weights /= np.sqrt(np.bincount(words, weights**2))[words]

    targets = np.flatnonzero(is_single_character(keys)[words])
    targets = targets[np.bincount(terms[targets])[terms[targets]] <= _MAX_CHARACTERS_PER_TERM]
    left, right = Table.from_rows(terms[targets], targets).find_rows(terms)
    pairs, pair_ids = np.unique(pack_keys(words[left], keys[words[right]]), return_inverse=True)
    cosines = np.bincount(pair_ids, weights[left] * weights[right])
    word_ids, characters = unpack_keys(pairs)
    scores = cosines * np.log(3 + headword_counts.get(characters))
    rows = np.flatnonzero((cosines > 0.15) & (keys[word_ids] != characters))
    max_counts = np.where(is_single_character(keys[word_ids[rows]]), 8, 5)
    rows = rows[select_top_rows(word_ids[rows], scores[rows], max_counts)]
    return _build_links(keys[word_ids[rows]], characters[rows], cosines[rows])


def _find_collocations(words: list[str], headword_counts: Table) -> Table:
    """Map each character to up to 40 common characters that it forms two-character words with."""
    left, right = unpack_keys(np.array([encode_word(word) for word in words if len(word) == 2]))
    sources, targets = unpack_keys(np.unique(np.r_[pack_keys(left, right), pack_keys(right, left)]))
    # 蝴 strongly implies 蝶, whereas 大 implies none of its many collocates.
    strengths = 1 / np.sqrt(np.bincount(sources)[sources])
    rows = select_top_rows(sources, -headword_counts.get(targets), 40)
    return _build_links(sources[rows], targets[rows], strengths[rows])


@cache
def load_dictionary() -> Dictionary:
    """Build and cache tables of Chinese synonyms, collocations, pronunciations and wordplay.

    The wordplay table maps words to the character parts that they conventionally denote.

    This takes seconds, so a stored solver embeds the tables instead.
    """
    glosses: dict[str, dict[str, float]] = defaultdict(dict)
    readings: dict[str, str] = {}
    for entry in read_cedict_entries():
        word, reading = entry["simplified"], entry["pinyin"]
        is_proper_noun = len(word) > 1 and reading < "a"
        if len(word) > MAX_WORD_LENGTH or min(word) < "⺀" or is_proper_noun:
            continue
        if len(word) == 1:
            readings.setdefault(word, reading.lower().rstrip("12345"))
        term_weights = glosses[word]
        senses = (sense for sense in entry["definitions"] if not _NON_GLOSS.search(sense))
        for rank, sense in enumerate(senses, 1):
            for term in _ENGLISH_TERM.findall(_PARENTHETICAL.sub("", sense).lower()):
                term_weights.setdefault(term, rank**-0.3)

    headword_counts = Table.count_keys(encode_text("".join(glosses)))
    syllable_ids = np.unique(list(readings.values()), return_inverse=True)[1] + 1
    rules = np.array([(encode_word(w), ord(p)) for w, parts in WORD_COMPONENTS for p in parts])
    return Dictionary(
        rules=_build_links(rules[:, 0], rules[:, 1], np.ones(len(rules))),
        synonyms=_find_synonyms(glosses, headword_counts),
        collocations=_find_collocations(list(glosses), headword_counts),
        readings=Table.from_rows(list(map(ord, readings)), syllable_ids.astype(np.int32)),
        headword_counts=headword_counts,
    )
