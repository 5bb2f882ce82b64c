"""Search for related words: by word family, shared affix (鲨鱼 and 金鱼) or English gloss."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib.resources import files
from math import exp, log1p
from typing import NamedTuple

from annotation.suggestions.records import get_rank_strength
from riddles.text.lexicon import estimate_familiarity, load_lexicon

MAX_WORD_LENGTH = 4
_MAX_POSTINGS = 120
_MAX_RESULTS = 12
_ENGLISH_TERM = re.compile("[a-z]{4,}")

type _Matches = list[tuple[str, float]]  # Words with their proposal strength, best first.


class WordFamilies(NamedTuple):
    siblings: dict[str, dict[str, float]]  # Word -> sibling -> strength, at most 1 for each family.
    members_by_keyword: dict[str, list[str]]  # 颜色 -> 红色, 黑色, ...


@cache
def load_families() -> WordFamilies:
    """Read families.txt, each line of which lists common words that can replace each other."""
    siblings: dict[str, dict[str, float]] = defaultdict(dict)
    members_by_keyword: dict[str, list[str]] = {}
    for line in (files("annotation.suggestions") / "families.txt").read_text("utf-8").splitlines():
        keywords, _, members = map(str.split, line.partition("#")[0].rpartition(":"))
        for keyword in keywords:
            members_by_keyword.setdefault(keyword, members)
        for word in members:
            for rank, other in enumerate(member for member in members if member != word):
                siblings[word][other] = siblings[word].get(other, 0) + get_rank_strength(rank)
    return WordFamilies(dict(siblings), members_by_keyword)


@lru_cache(maxsize=4096)
def tag_words(text: str) -> tuple[tuple[str, str], ...]:
    """Segment `text` into words, each with the first letter of its part-of-speech tag."""
    import rjieba  # Imported lazily because the import loads a dictionary.

    return tuple((word, tag[:1]) for word, tag in rjieba.tag(text))


def split_words(text: str) -> list[str]:
    """Segment Chinese `text` into words."""
    return [word for word, _ in tag_words(text)]


def _get_gloss_terms(word: str) -> frozenset[str]:
    """Return the English words of four or more letters in a word's first three definitions."""
    return frozenset(_ENGLISH_TERM.findall(" ".join(load_lexicon().glosses.get(word, ())[:3])))


@cache
def _describe_word(word: str) -> tuple[str, frozenset[str]]:
    """Return a word's part-of-speech tag ("" if unknown) and its English definition terms."""
    import rjieba

    tokens = rjieba.tag(word, False)
    return tokens[0][1] if len(tokens) == 1 else "", _get_gloss_terms(word)


def _select_best(scores: Iterable[tuple[str, float]]) -> _Matches:
    """Return the top `_MAX_RESULTS` words, best first, with weights exponential in their scores."""
    best = sorted(scores, key=lambda item: -item[1])[:_MAX_RESULTS]
    return [(word, exp((min(score, 7) - 5) / 2)) for word, score in best]


class WordIndex:
    """An index of dictionary words by first character, last character and English gloss term."""

    def __init__(self, word_counts: Counter[str]) -> None:
        """Build the index. `word_counts`, from the collection, is the only frequency data."""
        self._priors = {
            word: min(estimate_familiarity(word), 5) / 2 + log1p(word_counts[word])
            for word in load_lexicon().glosses
            if 1 < len(word) <= MAX_WORD_LENGTH
        }
        self._words_by_affix: dict[str, list[str]] = defaultdict(list)
        for word in sorted(self._priors, key=lambda word: -self._priors[word]):
            for affix in (f"-{word[-1]}", f"{word[0]}-"):
                self._words_by_affix[affix].append(word)
        self._words_by_term: dict[str, list[str]] = defaultdict(list)
        for word in sorted(self.iter_common_words(), key=lambda word: -self._priors[word]):
            for term in _get_gloss_terms(word):
                self._words_by_term[term].append(word)
        self._cache: dict[tuple[str, str], _Matches] = {}

    def iter_common_words(self) -> Iterator[str]:
        """Yield the dictionary's common Chinese words, and idioms that the word segmenter knows."""
        for word, prior in self._priors.items():
            if prior >= 1 or (word in load_lexicon().idioms and _describe_word(word)[0]):
                yield word

    def find_by_affix(self, word: str, *, is_suffix: bool) -> _Matches:
        """Return similar words that have the last (`is_suffix`) or first character of `word`."""
        affix = f"-{word[-1]}" if is_suffix else f"{word[0]}-"
        if (word, affix) not in self._cache:
            others = self._words_by_affix.get(affix, [])[:_MAX_POSTINGS]
            scores = ((other, self._score_pair(word, other)) for other in others if other != word)
            self._cache[word, affix] = _select_best(scores)
        return self._cache[word, affix]

    def find_by_gloss(self, word: str) -> _Matches:
        """Return Chinese words whose English definitions share rare terms with `word`'s."""
        overlaps: dict[str, float] = defaultdict(float)
        for term in sorted(_get_gloss_terms(word)):
            others = self._words_by_term.get(term, [])
            for other in others if len(others) <= _MAX_POSTINGS else ():
                overlaps[other] += 1 / log1p(len(others))
        overlaps.pop(word, None)
        return _select_best((w, self._score_pair(word, w) + 2 * overlaps[w] - 2) for w in overlaps)

    def _score_pair(self, word: str, other: str) -> float:
        """Score `other` as a substitute for `word`: frequency, spelling, grammar and meaning."""
        lexicon = load_lexicon()
        tag, terms = _describe_word(word) if word in lexicon.glosses else ("n", frozenset())
        other_tag, other_terms = _describe_word(other)
        return (
            self._priors[other]
            + (len(word) == len(other))
            + (len(word) > 2 and word[-2:] == other[-2:]) * 2
            + (tag == other_tag)
            + (other_tag == "n") / 2
            + bool(terms & other_terms)
            + (lexicon.classifiers.get(word, "?") == lexicon.classifiers.get(other))
            - (not other_tag)
        )
