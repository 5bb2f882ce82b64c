"""Non-blocking checks, whose findings an annotator or reviewer may dismiss."""

import re
from collections.abc import Iterator
from functools import lru_cache

from riddles.checks.errors import match_options
from riddles.checks.registry import CheckMatch, CheckSubject, register_check
from riddles.text.hints import CHARACTER_CLASS, IDIOM_CLASS, NUMBER_CLASS, get_hint_class
from riddles.text.normalization import HAN_RANGES, filter_alphanumerics, get_answer_key, is_han
from riddles.text.riddle_types import CHARACTER, OTHER

PARTICLES = "的了呀啊吧嘛啦"
_MIN_DISTRACTOR_COUNT = 4  # For the checks that compare the answer with all distractors.
_MIN_SERIES_SIZE = 3

_FILLER = re.compile(rf"^(?:因为)?(?:[他她它那这]们?)?(?:就?是)?(?=.)|(?<=.)[{PARTICLES}]+$")
_NEGATION = re.compile("[不没无非未别]")
_ASCII_PAIR = re.compile("[!-~]{2}")
_NUMBER_KEY = re.compile(r"-?\d+(?:[./]\d+)?")
_LENGTH_CLASS = re.compile(r"([2-9])字.*")
_BRACKET = re.compile(r"[(（【\[][^()（）【】\[\]]+[)）】\]]")
# Syllables are counted, not letters, so that Latin words and numbers do not count as long.
_SYLLABLE = re.compile(rf"[{HAN_RANGES}]|[^\W_{HAN_RANGES}]{{1,3}}")
_STOP_WORD = re.compile(
    "[的了是在有不没一个为什么因他她它你我们这那就都也会能要和]|时候|东西|地方|应该|比较|可以|知道"
)


@lru_cache(maxsize=4096)
def strip_filler_words(key: str) -> str:
    """Strip filler words, such as 因为 ("because"), from both ends of a normalized answer."""
    return _FILLER.sub("", key)


def contains_answer(whole: str, part: str) -> bool:
    """Return whether answer text `whole` contains answer text `part` and no negation around it.

    Both must be normalized. A match inside a number or an English word does not count.
    """
    if strip_filler_words(whole) == strip_filler_words(part):
        return True
    whole, part = whole.rstrip(PARTICLES), part.rstrip(PARTICLES)
    if not part or part not in whole:
        return False
    before, _, after = whole.rpartition(part)
    # A word ends in its head, so one character counts only there: 鸡蛋 is a 蛋, 火车 is not a 火.
    if after and len(part) == 1:
        return False
    if _ASCII_PAIR.fullmatch(before[-1:] + part[0]) or _ASCII_PAIR.fullmatch(part[-1] + after[:1]):
        return False  # Part of a token: 5 in 15, mile in smile.
    if part[0].isdigit() and any(map(str.isdigit, before + after)):  # An operand of a calculation.
        return False
    return not _NEGATION.search(before + after)


@register_check("contains-answer", "overlap", severity=55)
def check_contains_answer(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Report each distractor that contains the answer, except in character riddles."""
    if subject.type != CHARACTER and (answer_key := get_answer_key(subject.answer)):
        for index, _, key in subject.iter_options():
            if len(key) > len(answer_key) and contains_answer(key, answer_key):
                yield CheckMatch(index, {"text": subject.answer})


@register_check("inside-answer", "overlap", severity=50)
def check_inside_answer(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Warn of distractors contained in the answer, except in guess-a-character riddles."""
    if subject.type != CHARACTER and (answer_key := get_answer_key(subject.answer)):
        for index, _, key in subject.iter_options():
            if len(key) < len(answer_key) and contains_answer(answer_key, key):
                yield CheckMatch(index, {"text": subject.answer})


@register_check("synonym", "overlap", severity=60)
def check_synonym(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Warn of distractors that are synonyms of the answer, except in guess-a-character riddles."""
    # A character riddle describes a glyph, so a synonym of its answer is a valid distractor.
    if subject.synonyms and subject.type != CHARACTER:
        for match in match_options(subject, subject.synonyms):
            yield CheckMatch(match.option_index, {"text": subject.answer})


@register_check("near-answer", "second_answer", severity=65)
def check_near_answer(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Report each distractor that is the answer of a riddle with a near-duplicate question."""
    # Many answers to similar questions indicate a series (X城是哪个城市), not one reworded riddle.
    other_keys = set(map(get_answer_key, subject.near_answers)) - subject.answer_keys
    if 0 < len(other_keys) < _MIN_SERIES_SIZE:
        yield from match_options(subject, subject.near_answers)


def matches_hint_form(text: str, hint: str) -> bool:
    """Return whether `text` has the length and script that `hint` requires, ignoring meaning."""
    hint_class, text = get_hint_class(hint), _BRACKET.sub("", text)
    letters = filter_alphanumerics(text)
    if hint_class == CHARACTER_CLASS:
        return len(letters) == 1 and is_han(letters)
    if hint_class == IDIOM_CLASS:
        return len(letters) >= 4 and is_han(letters)
    if hint_class == NUMBER_CLASS:
        return _NUMBER_KEY.fullmatch(get_answer_key(text)) is not None
    match = _LENGTH_CLASS.fullmatch(get_answer_key(hint_class[:1]) + hint_class[1:])
    return not match or len(letters) == int(match[1])


@register_check("off-hint", "unsuitable", severity=45)
def check_hint_form(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Yield a warning for each distractor whose length or characters violate the hint.

    For example, the hint "guess an idiom" requires at least four Chinese characters.
    """
    # If the answer itself violates the form, the hint is not meant literally.
    if subject.hint and matches_hint_form(subject.answer, subject.hint):
        for index, text, _ in subject.iter_options():
            if not matches_hint_form(text, subject.hint):
                yield CheckMatch(index, {"hint": subject.hint})


def _get_complete_distractors(subject: CheckSubject) -> list[str]:
    """Return the non-blank distractors, or [] if they are too few to compare with the answer."""
    texts = [text for _, text, _ in subject.iter_options()]
    return texts if len(texts) >= _MIN_DISTRACTOR_COUNT else []


@register_check("stands-out-length", "unsuitable", severity=30)
def check_length_outlier(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Report an answer that is much longer or shorter than all of its distractors."""
    if lengths := [len(_SYLLABLE.findall(text)) for text in _get_complete_distractors(subject)]:
        length = len(_SYLLABLE.findall(subject.answer))
        shortest, longest = min(lengths), max(lengths)
        if length >= max(longest + 3, longest * 1.5) or shortest >= max(length + 3, length * 2):
            others = str(longest) if shortest == longest else f"{shortest}–{longest}"
            yield CheckMatch(values={"answer": str(length), "others": others})


@register_check("stands-out-bracket", "unsuitable", severity=40)
def check_bracket_outlier(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Report an answer that is the only option with bracketed text."""
    if bracket := _BRACKET.search(subject.answer):
        distractors = _get_complete_distractors(subject)
        if distractors and not any(map(_BRACKET.search, distractors)):
            yield CheckMatch(values={"text": bracket[0]})


def _find_shared_bigrams(text: str, question: str) -> list[str]:
    """Return the Chinese bigrams of `text` that occur in `question` and contain no stop word."""
    bigrams = (text[start : start + 2] for start in range(len(text) - 1))
    return [b for b in bigrams if b in question and is_han(b) and not _STOP_WORD.search(b)]


@register_check("stands-out-echo", "unsuitable", severity=25)
def check_question_overlap(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Report an answer that is the only option to repeat a bigram of the question."""
    bigrams = _find_shared_bigrams(subject.answer, subject.question)
    texts = _get_complete_distractors(subject) if bigrams else []
    if texts and not any(_find_shared_bigrams(text, subject.question) for text in texts):
        # A bigram is inconspicuous if a distractor shares a character: 右手 among 左手 and 右脚.
        characters = set("".join(texts))
        if bigram := next(filter(characters.isdisjoint, bigrams), None):
            yield CheckMatch(values={"text": bigram})


@register_check("long-character", "wrong_type", severity=48, applies_to_options=False)
def check_long_character_answer(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Warn if a guess-the-character riddle has a multi-character answer and no hint."""
    if subject.type == CHARACTER and len(subject.answer) > 1 and not subject.hint:
        yield CheckMatch(values={"text": subject.answer})


@register_check("unfiled-character", "wrong_type", severity=42, applies_to_options=False)
def check_character_hint_type(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Report a riddle of type Other whose hint asks for a single character."""
    # A teaser or a number riddle may have a character as its answer.
    if subject.type == OTHER and get_hint_class(subject.hint) == CHARACTER_CLASS:
        yield CheckMatch(values={"text": subject.hint})
