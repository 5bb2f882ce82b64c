"""Find offensive terms in text, on word boundaries and regardless of script, width and case."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.resources import files

from riddles.text.normalization import ZERO_WIDTH_CHARACTERS, get_search_key

_ZERO_WIDTH = re.compile(f"[{ZERO_WIDTH_CHARACTERS}]")
_MIN_COMPOUND_PART_LENGTH = 2


def get_term_key(text: str) -> str:
    """Normalize script, width, case and zero-width characters for offensive term matching."""
    return get_search_key(_ZERO_WIDTH.sub("", text))


@cache
def read_builtin_entries() -> tuple[str, ...]:
    """Read the bundled offensive terms, and the harmless phrases, which are prefixed with "!"."""
    lines = (files("riddles.text") / "offensive_terms.txt").read_text("utf-8").splitlines()
    return tuple(entry for line in lines if not line.startswith("#") for entry in line.split())


def get_builtin_terms() -> list[str]:
    """Return the built-in offensive terms, without the exempt phrases."""
    return [entry for entry in read_builtin_entries() if entry[0] != "!"]


class TermMatcher:
    """A matcher for built-in terms and `custom_terms`. Exceptions apply to built-in terms only."""

    def __init__(self, custom_terms: Iterable[str] = ()) -> None:
        self._custom_terms = {get_term_key(term) for term in custom_terms}
        self._terms = sorted(self._custom_terms.union(get_builtin_terms()))
        self._exceptions = [entry[1:] for entry in read_builtin_entries() if entry[0] == "!"]
        self._any_term = re.compile("|".join(map(re.escape, self._terms)))

    def may_match(self, text: str) -> bool:
        """Return whether a term is a substring of `text`, which is necessary for a match."""
        return self._any_term.search(get_term_key(text)) is not None

    def find_terms(self, text: str) -> list[str]:
        """Return the distinct terms in `text`, in order, omitting those inside a longer match."""
        text = get_term_key(text)
        if not self._any_term.search(text):
            return []
        exempt = [span for phrase in self._exceptions for span in _find_spans(phrase, text)]
        matches = sorted(
            (start, -end, term)
            for term in self._terms
            for start, end in _find_spans(term, text)
            if (term in self._custom_terms or not any(a <= start and end <= b for a, b in exempt))
            and _is_word_boundary(start, text)
            and _is_word_boundary(end, text)
        )
        terms, last_end = [], 0
        for start, _negated_end, term in matches:
            if start + len(term) > last_end:
                terms.append(term)
                last_end = start + len(term)
        return list(dict.fromkeys(terms))


def _find_spans(term: str, text: str) -> list[tuple[int, int]]:
    """Return the start and end index of each occurrence of `term` in `text`."""
    starts = range(len(text)) if term in text else ()
    return [(start, start + len(term)) for start in starts if text.startswith(term, start)]


def _is_word_boundary(index: int, text: str) -> bool:
    """Return whether a Chinese or English word of `text` starts or ends at `index`."""
    neighbours = text[index - 1 : index + 1]
    if index in (0, len(text)) or not neighbours.isalnum():
        return True
    if any(map(str.isascii, neighbours)):
        return not neighbours.isascii()
    return index in _find_chinese_word_boundaries(text)


@lru_cache(maxsize=1)
def _find_chinese_word_boundaries(text: str) -> set[int]:
    """Return the indices between words, and between the two parts of a compound (美国黑人)."""
    import rjieba  # Its dictionary is loaded on import, and most texts contain no term.

    boundaries = set()
    # Without the HMM, which would join a term and its neighbour into a word that does not exist.
    for _word, start, end in rjieba.tokenize(text, hmm=False):
        boundaries.add(start)
        for index in range(start + _MIN_COMPOUND_PART_LENGTH, end - _MIN_COMPOUND_PART_LENGTH + 1):
            if rjieba.has_word(text[start:index]) and rjieba.has_word(text[index:end]):
                boundaries.add(index)
    return boundaries
