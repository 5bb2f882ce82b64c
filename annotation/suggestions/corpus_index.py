"""An index of a collection's options, and of the substitutions between options of one riddle."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations
from math import log

from annotation.suggestions.records import CorpusRiddle
from annotation.suggestions.word_index import MAX_WORD_LENGTH, split_words
from riddles.text.distractor_kinds import strip_common_affixes
from riddles.text.hints import get_hint_class
from riddles.text.normalization import get_answer_key, get_loose_key

_MAX_POSTINGS = 60  # Bounds each lookup, so that a full run is linear in the collection size.
_MAX_RESULTS = 6


class NgramIndex:
    """A cosine similarity index over IDF-weighted character unigrams and bigrams."""

    def __init__(self, texts: Sequence[str]) -> None:
        postings: dict[str, list[int]] = defaultdict(list)
        for index, text in enumerate(texts):
            for ngram in _get_ngrams(text):
                postings[ngram].append(index)
        self._unseen_weight = log(1 + len(texts)) ** 2
        self._weights = {key: log(1 + len(texts) / len(ids)) ** 2 for key, ids in postings.items()}
        self._postings = {key: ids for key, ids in postings.items() if len(ids) <= _MAX_POSTINGS}
        self._norms = list(map(self._compute_norm, texts))

    def _compute_norm(self, text: str) -> float:
        """Return the Euclidean norm of the IDF-weighted n-gram vector of `text`."""
        weights = (self._weights.get(ngram, self._unseen_weight) for ngram in _get_ngrams(text))
        return float(sum(weights) ** 0.5)

    def find_similar(self, text: str) -> list[tuple[int, float]]:
        """Return the index and cosine of the texts most similar to `text`, best first."""
        products: dict[int, float] = defaultdict(float)
        for ngram in _get_ngrams(text):
            for index in self._postings.get(ngram, ()):
                products[index] += self._weights[ngram]
        norm = self._compute_norm(text)
        cosines = [(index, value / norm / self._norms[index]) for index, value in products.items()]
        return sorted(cosines, key=lambda item: -item[1])[:_MAX_RESULTS]


class CorpusIndex:
    """The options of a collection by answer, question and hint class, with word statistics."""

    def __init__(self, corpus: Iterable[CorpusRiddle]) -> None:
        riddles = [riddle for riddle in corpus if riddle.answer]
        self.answers = NgramIndex([get_answer_key(riddle.answer) for riddle in riddles])
        self.questions = NgramIndex([get_loose_key(riddle.question) for riddle in riddles])
        self.option_lists: list[tuple[str, ...]] = []  # For each riddle; the answer is first.
        self.word_counts: Counter[str] = Counter()  # The number of riddles that contain each word.
        substitutions: dict[str, Counter[str]] = defaultdict(Counter)
        classes: dict[str, Counter[str]] = defaultdict(Counter)
        for riddle in riddles:
            options = tuple(dict.fromkeys(filter(None, (riddle.answer, *riddle.distractors))))
            self.option_lists.append(options)
            self.word_counts.update(set().union(*map(split_words, (riddle.question, *options))))
            for old, new in dict.fromkeys(_iter_substitutions(options)):
                substitutions[old][new] += 1
            if hint_class := get_hint_class(riddle.hint):
                classes[hint_class].update(options)
        self.substitutions = {old: counts.most_common(12) for old, counts in substitutions.items()}
        self.options_by_class = {name: counts.most_common(20) for name, counts in classes.items()}


def _get_ngrams(text: str) -> list[str]:
    """Return the distinct character unigrams and bigrams of `text`, with an end marker."""
    padded = f"{text}$"  # The last character is the head of a phrase, so it counts twice.
    return list(dict.fromkeys([*text, *(padded[index : index + 2] for index in range(len(text)))]))


def _iter_substitutions(options: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield (old, new) substrings whose replacement turns one of `options` into another.

    For example, the options 他是医生 and 他是律师 give (医生, 律师).
    """
    for left, right in permutations(options[:8], 2):
        word_difference = strip_common_affixes(split_words(left), split_words(right))
        for old, new in ((left, right), strip_common_affixes(left, right), word_difference):
            if 0 < len(old) <= MAX_WORD_LENGTH and 0 < len(new) <= MAX_WORD_LENGTH + 1:
                yield old, new
