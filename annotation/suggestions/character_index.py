"""Search for visually similar characters by their shared components."""

from collections import defaultdict
from collections.abc import Iterable
from math import log

from riddles.text.components import load_decompositions
from riddles.text.lexicon import estimate_familiarity

_MAX_POSTINGS = 40  # For a frequent component such as 口, only the most familiar characters.
_MAX_RESULTS = 24


def _get_components(character: str) -> set[str]:
    """Return a Chinese character and its direct graphical parts, so that 青 and 清 match."""
    return {character}.union(*load_decompositions().get(character, ()))


class CharacterIndex:
    """An index of familiar characters, including the collection's `answers`, by component."""

    def __init__(self, answers: Iterable[str]) -> None:
        answers = set(answers)
        self._priors = {
            character: prior
            for character in load_decompositions()
            if (prior := estimate_familiarity(character) + 2 * (character in answers)) > 1
        }
        self._components = {character: _get_components(character) for character in self._priors}
        ranked = sorted(self._priors, key=lambda character: (-self._priors[character], character))
        postings: dict[str, list[str]] = defaultdict(list)
        for character in ranked:
            for component in self._components[character]:
                postings[component].append(character)
        self._idf = {key: log(len(ranked) / len(values)) for key, values in postings.items()}
        self._postings = {key: values[:_MAX_POSTINGS] for key, values in postings.items()}
        self._cache: dict[str, dict[str, float]] = {}
        self.fallbacks = ranked[:_MAX_RESULTS]  # For a character with no similar one.

    def find_similar(self, character: str, question: str = "") -> list[str]:
        """Return Chinese characters that share graphical parts with `character`, best first.

        A character ranks higher if `question` contains one of its other parts.
        """
        if character not in self._cache:
            self._cache[character] = self._score_candidates(character)
        scores, mentioned = self._cache[character], set(question) - _get_components(character)
        return sorted(scores, key=lambda c: -scores[c] - 2 * bool(mentioned & self._components[c]))

    def _score_candidates(self, character: str) -> dict[str, float]:
        """Score the Chinese characters most similar to `character` by shared graphical parts."""
        scores: dict[str, float] = defaultdict(float)
        # Decompositions are alternatives (水 青, 氵 青), so the maximum counts, not the sum.
        for decomposition in ([character], *load_decompositions().get(character, ())):
            parts = [part for part in dict.fromkeys(decomposition) if part in self._postings]
            for other in {other for part in parts for other in self._postings[part]} - {character}:
                overlap = sum(self._idf[part] for part in parts if part in self._components[other])
                scores[other] = max(scores[other], overlap + min(self._priors[other], 8) / 4)
        best = sorted(scores, key=lambda other: (-scores[other], other))[:_MAX_RESULTS]
        return {other: scores[other] for other in best}
