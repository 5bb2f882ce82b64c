"""Surface features that compare an option with the question and the hint."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np

from riddles.probes import ProbeCase
from riddles.probes.option_features import Scores
from riddles.text.components import get_text_components
from riddles.text.hints import CHARACTER_CLASS, IDIOM_CLASS, NUMBER_CLASS, get_hint_class
from riddles.text.normalization import get_answer_key, get_loose_key, is_han

# The probe that each feature belongs to.
QUESTION_FEATURES = {
    "characters": "shared_characters",
    "share of characters": "shared_characters",
    "components": "shared_components",
    "share of components": "shared_components",
    "hint": "hint_fit",
}
# In a class with fewer answers, membership would merely look up the item's own answer.
_MIN_CLASS_SIZE = 50


class QuestionFeatureExtractor:
    """Computes `QUESTION_FEATURES`, weighting components by their IDF in the options of `cases`."""

    def __init__(self, cases: Sequence[ProbeCase]) -> None:
        options = {text for case in cases for text in case.choices}
        counts = Counter(chain.from_iterable(get_text_components(text, 2) for text in options))
        self.weights = weights = {key: math.log(1 + len(options) / n) for key, n in counts.items()}
        self.keys_by_class: dict[str, set[str]] = defaultdict(set)
        for case in cases:
            self.keys_by_class[get_hint_class(case.hint)].add(get_answer_key(case.answer))

        @lru_cache(maxsize=20_000)
        def analyze_option(option: str) -> tuple[frozenset[str], frozenset[str], float]:
            """Return an option's characters, its components, and their total IDF weight."""
            components = get_text_components(option, 2)
            total_weight = math.fsum(map(weights.__getitem__, components)) or 1
            return frozenset(get_loose_key(option)), components, total_weight

        self._analyze_option = analyze_option

    def _is_in_class(self, option: str, hint_class: str) -> bool:
        """Return whether `option` is the kind of answer that a hint asks for, such as an idiom."""
        if hint_class == CHARACTER_CLASS:
            return len(option) == 1
        if hint_class == IDIOM_CLASS:
            return len(option) == 4 and is_han(option)
        if hint_class == NUMBER_CLASS:
            return get_answer_key(option).replace(".", "").isdecimal()
        keys = self.keys_by_class[hint_class]
        return not hint_class or (len(keys) >= _MIN_CLASS_SIZE and get_answer_key(option) in keys)

    def compute_scores(self, cases: Sequence[ProbeCase]) -> Scores:
        """Score each option by the text it shares with its question and by its fit to the hint.

        The result holds the `QUESTION_FEATURES`, with shape `(feature, item, option)`.
        """
        return np.moveaxis(np.array([list(self._iter_features(c)) for c in cases]), 2, 0).round(9)

    def _iter_features(self, case: ProbeCase) -> Iterator[tuple[float, ...]]:
        """Yield each option's overlap with the question, and whether it fits the riddle's hint.

        Overlap is measured in characters and in character parts, such as 日 in 明.
        """
        question_characters = set(get_loose_key(case.question))
        question_components = get_text_components(case.question, 2)
        hint_class = get_hint_class(case.hint)
        for option in case.choices:
            characters, components, total_weight = self._analyze_option(option)
            count = len(characters & question_characters)
            weight = math.fsum(map(self.weights.__getitem__, components & question_components))
            hint_fit = float(self._is_in_class(option, hint_class))
            yield count, count / max(len(characters), 1), weight, weight / total_weight, hint_fit
