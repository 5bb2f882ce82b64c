"""Proposals that edit the answer by replacing, adding or removing a word."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from annotation.suggestions.corpus_index import CorpusIndex
from annotation.suggestions.records import Proposal, get_rank_strength
from annotation.suggestions.word_index import (
    MAX_WORD_LENGTH,
    WordIndex,
    load_families,
    split_words,
    tag_words,
)
from riddles.text.lexicon import load_lexicon
from riddles.text.normalization import get_answer_key

NUMBER = re.compile(
    r"\d{1,12}(?:\.\d{1,6})?|[零一二两三四五六七八九十][零一二三四五六七八九十百千]{0,8}"
)
_ROUND_NUMBER = re.compile(r"[1-9]\d*?(0+)")
_NEGATION = re.compile("没有|不|没")
_NEGATABLE_VERB = re.compile("(?<![不没])[是会能在有想要用]")
_CONTENT_TAGS = "nvastfl"  # Nouns, verbs, adjectives, places, times, directions and set phrases.
_NON_CLASSIFIERS = "月号楼年级点十"


class _Span(NamedTuple):
    """A replaceable substring of the answer."""

    before: str
    text: str
    after: str
    extent: str  # "whole" answer, "word", "part" of a word, or "cut-short" to drop `after`.
    tag: str
    features: tuple[str, ...]
    word_context: tuple[str, str]  # For a part, the rest of its word on either side.

    def is_word_with(self, replacement: str) -> bool:
        """Return whether substituting `replacement` for this span yields a dictionary word."""
        return replacement.join(self.word_context) in load_lexicon().glosses

    def replace_text(self, replacement: str, source: str, strength: float) -> Proposal:
        """Propose as a distractor the answer with this span replaced by `replacement`."""
        method = "number" if source == "number" else "sibling" if self.extent == "whole" else "swap"
        length_feature = "same-length" if len(replacement) == len(self.text) else "other-length"
        features = (f"{source}:{self.extent}", length_feature, *self.features)
        if self.extent == "part":
            features += (f"{source}:makes-{'a' if self.is_word_with(replacement) else 'no'}-word",)
        text = self.before + replacement + self.after
        return Proposal(text, method, features, strength, self.text)


def _iter_spans(answer: str, question: str) -> Iterator[_Span]:
    """Yield `answer`'s replaceable words, numbers and short substrings, with ranking features."""
    tags: dict[tuple[int, int], str] = {}
    start = 0
    for word, tag in tag_words(answer):
        tags[start, start + len(word)] = tag
        start += len(word)
    content_end = max((end for (_, end), tag in tags.items() if tag in _CONTENT_TAGS), default=0)
    bounds = {*tags, *(match.span() for match in NUMBER.finditer(answer))}
    for length in range(1, MAX_WORD_LENGTH + 1):
        bounds.update((start, start + length) for start in range(len(answer) - length + 1))
    for start, end in sorted(bounds):
        text, tag = answer[start:end], tags.get((start, end), "")
        extent = "whole" if text == answer else "word" if (start, end) in tags else "part"
        features = [f"answer-words:{min(len(tags), 4)}", f"span-length:{min(len(text), 2)}"]
        if extent == "word":
            features.append(f"tag:{tag if tag in 'nvarfm' else 'other'}")
        if extent != "whole":
            features += ["span-in-question"] * (text in question)
            features += ["span-last"] * (end == content_end) + ["span-first"] * (start == 0)
        word_start = max((index for index, _ in tags if index <= start), default=start)
        word_end = min((index for _, index in tags if index >= end), default=end)
        context = answer[word_start:start], answer[end:word_end]
        yield _Span(answer[:start], text, answer[end:], extent, tag, tuple(features), context)


def generate_near_numbers(number: str, has_classifier: bool = False) -> list[str]:
    """Return numbers near `number`, nearest first. Before a measure word, 2 is written 两."""
    key = get_answer_key(number)
    if not re.fullmatch(r"[0-9]+(?:\.[0-9]+)?", key):
        return []
    value, round_match = Decimal(key), _ROUND_NUMBER.fullmatch(key)
    step = Decimal(10) ** (len(round_match[1]) if round_match else -len(key.partition(".")[2]))
    values = [value + step * offset for offset in (1, -1, 2, -2, 3, -3, 4, -4)]
    values.insert(4, value * 2)
    if round_match:
        values[3:3] = [value / 2, value - 1, value + 1]
    texts = [f"{other:f}" for other in dict.fromkeys(values) if other > 0]
    if number[0].isdigit():
        return texts

    import cn2an  # Imported lazily because the import is slow.

    return ["两" if text == "二" and has_classifier else text for text in map(cn2an.an2cn, texts)]


def propose_replacements(
    answer: str, question: str, corpus: CorpusIndex, words: WordIndex
) -> Iterator[Proposal]:
    """Propose distractors that replace a number in `answer` with a close one, or a word.

    Related words come from per-category word lists, the dictionary and other riddles' options.
    """
    number_bounds = {match.span() for match in NUMBER.finditer(answer)}
    siblings = load_families().siblings
    for span in _iter_spans(answer, question):
        for word, strength in siblings.get(span.text, {}).items():
            yield span.replace_text(word, "family", strength)
            if len(word) > 1 and word in question:
                yield span.replace_text(word, "family-in-question", 1)
            if span.extent == "word" and len(word) > 1:
                if span.before and span.after:
                    truncated = span._replace(after="", extent="cut-short")
                    yield truncated.replace_text(word, "family", strength)
                yield Proposal(word, "sibling", ("family-alone", *span.features), strength)
            if span.extent == "part" and not span.after and span.before in siblings:
                # 右手 is a kind of 手, so a sibling of 手 can replace the whole word.
                yield Proposal(word, "sibling", ("family-of-head",), strength, f"-{span.text}")
        counts = corpus.substitutions.get(span.text, [])
        for word, count in counts:
            # A substitution inside a word seldom generalises: 谎话 to 脏话 does not justify 偷脏.
            if span.extent != "part" or count > 1 or span.is_word_with(word):
                yield span.replace_text(word, "learnt", count / (counts[0][1] + len(counts)) ** 0.5)
        if (len(span.before), len(answer) - len(span.after)) in number_bounds:
            has_classifier = bool(span.after) and span.after[0] not in _NON_CLASSIFIERS
            for rank, number in enumerate(generate_near_numbers(span.text, has_classifier)):
                yield span.replace_text(number, "number", get_rank_strength(rank))
        elif span.extent == "whole" or (span.tag and span.tag in _CONTENT_TAGS):
            yield from _propose_dictionary_words(span, question, words)


def _propose_dictionary_words(span: _Span, question: str, words: WordIndex) -> Iterator[Proposal]:
    """Propose distractors that replace `span`, for words that the fixed word lists cannot cover.

    The replacement is a dictionary word with the same first or last character or a related
    meaning, or a word of the question.
    """
    for source, character in (("same-end", span.text[-1]), ("same-start", span.text[0])):
        for word, strength in words.find_by_affix(span.text, is_suffix=source == "same-end"):
            yield span.replace_text(word, source + "-asked" * (character in question), strength)
    for word, strength in words.find_by_gloss(span.text):
        yield span.replace_text(word, "same-topic", strength)
    for word, tag in dict.fromkeys(tag_words(question)):
        if tag == span.tag and span.extent == "word" and word not in span.before + span.after:
            yield span.replace_text(word, "question-word", 1)


def propose_structural_edits(answer: str) -> Iterator[Proposal]:
    """Propose distractors that toggle a negation, remove a word or swap two nouns of `answer`."""
    for match in _NEGATION.finditer(answer):
        text = answer[: match.start()] + answer[match.start() + 1 :]  # 没有 becomes 有.
        yield Proposal(text, "drop", ("drop-negation",))
    if not _NEGATION.search(answer):
        for match in _NEGATABLE_VERB.finditer(answer):
            negation = "没" if match[0] == "有" else "不"
            text = answer[: match.start()] + negation + answer[match.start() :]
            yield Proposal(text, "add", ("add-negation",))
    words, tags = split_words(answer), [tag for _, tag in tag_words(answer)]
    for index, tag in enumerate(tags):
        if len(words) > 1 and tag in "nad":
            yield Proposal("".join(words[:index] + words[index + 1 :]), "drop", ("drop-word",))
    if tags.count("n") == 2:  # 猫追老鼠 becomes 老鼠追猫.
        first, second = (index for index, tag in enumerate(tags) if tag == "n")
        words[first], words[second] = words[second], words[first]
        yield Proposal("".join(words), "swap", ("exchange-nouns",))
