"""Tokenization of a problem into one sequence for each option."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from evaluation.solvers.base import Problem
from riddles.text.components import load_decompositions

_MAX_DECOMPOSITION_DEPTH = 3


class TokenPair(NamedTuple):
    """A question and one option, as the tokenizer joins them."""

    token_ids: tuple[int, ...]
    token_types: tuple[int, ...]
    option_start: int

    @property
    def question_ids(self) -> tuple[int, ...]:
        """The ids of the tokens before the option: the question and its special tokens."""
        return self.token_ids[: self.option_start]


def format_question(problem: Problem) -> str:
    """Join a problem's question and hint with a space."""
    return f"{problem.question} {problem.hint}".strip()


class RiddleTokenizer:
    """A model's tokenizer. `spell_unknown` appends its components to each [UNK] character."""

    def __init__(self, tokenizer: Any, max_length: int, spell_unknown: bool) -> None:
        self.backend, self.max_length, self.spell_unknown = tokenizer, max_length, spell_unknown
        self._spellings: dict[str, str] = {}
        self._ids_by_text: dict[str, tuple[int, ...]] = {}

    def encode_problems(self, problems: Sequence[Problem]) -> list[list[TokenPair]]:
        """Tokenize each problem into one (question, choice) sequence for each of its choices."""
        if not problems:
            return []
        if self.spell_unknown:  # One batched call is many times faster than a call for each text.
            choices = {choice for problem in problems for choice in problem.choices}
            self._cache_ids(set("".join([*map(format_question, problems), *choices])))
            self._cache_ids(set(map(self._spell_text, choices)))
        questions: list[str] = []
        options: list[str] = []
        for problem in problems:
            questions += [self._spell_text(format_question(problem))] * len(problem.choices)
            options += self._spell_options(problem.choices)
        encoded = self.backend(
            questions,
            [option or " " for option in options],  # "" would omit the second segment
            truncation=True,
            max_length=self.max_length,
            split_special_tokens=True,  # "[SEP]" in a riddle is plain text
            return_special_tokens_mask=True,
            return_attention_mask=False,
        )
        token_ids = encoded["input_ids"]
        token_types = encoded.get("token_type_ids") or [[0] * len(row) for row in token_ids]
        pairs = map(_make_pair, token_ids, token_types, encoded["special_tokens_mask"], strict=True)
        return [[next(pairs) for _ in problem.choices] for problem in problems]

    def _spell_options(self, choices: Sequence[str]) -> Sequence[str]:
        """Rewrite `choices` so that the tokenizer can tell rare characters apart.

        Only with `spell_unknown`, each out-of-vocabulary character is followed by its parts
        (日 and 月 for 明), and choices whose tokens are still identical by their code points.
        """
        if not self.spell_unknown:
            return choices
        texts = {choice: self._spell_text(choice) for choice in choices}
        choices_by_ids = defaultdict(list)
        for choice, text in texts.items():
            choices_by_ids[self._get_ids(text)].append(choice)
        for group in choices_by_ids.values():
            if len(group) > 1:  # Characters can have the same components, or none.
                for choice in group:
                    digits = "".join(str(ord(character)) for character in choice)
                    texts[choice] += " " + " ".join(digits)
        return [texts[choice] for choice in choices]

    def _spell_text(self, text: str) -> str:
        """Normalize each out-of-vocabulary character, or append its parts (日 and 月 for 明).

        Return `text` unchanged unless `spell_unknown` is set.
        """
        if not self.spell_unknown:
            return text
        for character in set(text).difference(self._spellings):
            self._spellings[character] = self._spell_character(character, _MAX_DECOMPOSITION_DEPTH)
        return "".join(self._spellings[character] for character in text)

    def _spell_character(self, character: str, depth: int) -> str:
        """Return an in-vocabulary equivalent (⼥ as 女), or the character and its parts.

        The equivalent is NFKC-normalized and lowercase. Parts are split up to `depth` levels.
        """
        for form in (character, unicodedata.normalize("NFKC", character).lower()):
            if self.backend.unk_token_id not in self._get_ids(form):
                return form
        decompositions = load_decompositions().get(form) if depth else None
        components = decompositions[0] if decompositions else ()
        spelling = "".join(self._spell_character(component, depth - 1) for component in components)
        return f" {character} {spelling} "  # The spaces keep adjacent text out of the same [UNK].

    def _get_ids(self, text: str) -> tuple[int, ...]:
        """Return the token ids of `text` without special tokens, using the cache."""
        if text not in self._ids_by_text:
            self._cache_ids({text})
        return self._ids_by_text[text]

    def _cache_ids(self, texts: set[str]) -> None:
        """Tokenize the uncached `texts` in one batch, and cache their token ids."""
        if missing := [text for text in texts if text not in self._ids_by_text]:
            encoded = self.backend(missing, add_special_tokens=False, split_special_tokens=True)
            self._ids_by_text.update(zip(missing, map(tuple, encoded["input_ids"]), strict=True))


def _make_pair(token_ids: list[int], token_types: list[int], is_special: list[int]) -> TokenPair:
    """Build a tokenized (question, option) pair, locating the option's first token."""
    option_start = len(token_ids) - 1
    while option_start and not is_special[option_start - 1]:
        option_start -= 1
    return TokenPair(tuple(token_ids), tuple(token_types), option_start)
