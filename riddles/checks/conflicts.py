"""An index of answers that the option checks would flag as distractors of one another."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from riddles.checks.warnings import PARTICLES, contains_answer, strip_filler_words
from riddles.text.lexicon import get_synonyms
from riddles.text.normalization import get_answer_key, is_han


class ConflictIndex:
    """An index of the answers that contain, are contained in or are synonyms of each answer."""

    def __init__(self, answers: Iterable[str]) -> None:
        self._keys = set(map(get_answer_key, answers))
        self._keys_by_content: dict[str, list[str]] = defaultdict(list)
        self._overlapping_keys: dict[str, list[str]] = defaultdict(list)
        keys_by_stem: dict[str, list[str]] = defaultdict(list)
        stem_lengths: dict[str, set[int]] = defaultdict(set)  # By first character.
        for key in self._keys:
            self._keys_by_content[strip_filler_words(key)].append(key)
            if stem := key.rstrip(PARTICLES):
                keys_by_stem[stem].append(key)
                stem_lengths[stem[0]].add(len(stem))
        for whole in self._keys:
            substrings = {
                whole[start : start + length]
                for start, character in enumerate(whole)
                for length in stem_lengths.get(character, ())
            }
            for stem in substrings & keys_by_stem.keys():
                for part in keys_by_stem[stem]:
                    # Stricter than the check, since no person reviews a sampled option.
                    if (len(stem) > 1 and is_han(stem)) or contains_answer(whole, part):
                        self._overlapping_keys[whole].append(part)
                        self._overlapping_keys[part].append(whole)

    def iter_conflicting_keys(self, answer: str) -> Iterator[str]:
        """Yield the normalized answers that contain, are part of or are synonyms of `answer`.

        `answer` must be in the index.
        """
        key = get_answer_key(answer)
        yield from self._keys_by_content[strip_filler_words(key)]
        yield from self._overlapping_keys.get(key, ())
        yield from self._keys.intersection(map(get_answer_key, get_synonyms(answer)))
