"""Flags that only an import raises: date cells, truncation, uncertain types, near duplicates."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils.translation import gettext_noop
from rapidfuzz import process
from rapidfuzz.distance import Hamming, Levenshtein

from riddles.imports.normalization import NormalizedRow
from riddles.models import Flag, Riddle
from riddles.services.flags import build_automatic_flag
from riddles.text.normalization import get_answer_key, get_loose_key, is_han
from riddles.text.similarity import are_near_duplicates
from riddlesmith.db.bulk import stream_values

NEAR_DUPLICATE_REASON = gettext_noop(
    "“%(question)s” is nearly the same question, with the same answer."
)
_TYPO_REASON = gettext_noop(
    "“%(text)s” differs from this riddle by one character of the same sound. A typo?"
)
_DATE_REASON = gettext_noop("A spreadsheet had made a date of “%(text)s”. Check what was typed.")
_TRUNCATION_REASON = gettext_noop("The answer “%(text)s” seems to be cut off.")
_TYPE_REASON = gettext_noop("Its type was told from slight or conflicting signs. Is it right?")
_BRACKETS = {"“": "”", "「": "」", "《": "》", "（": "）"}
_MIN_FIELD_WIDTH_BYTES = 20
_MAX_COMPARED_RIDDLES = 500  # per answer or question


class _RiddleText(NamedTuple):
    pk: int
    uid: str
    question: str
    answer: str
    question_digest: str


def build_date_flags(riddle: Riddle, dates: Sequence[str]) -> Iterator[Flag]:
    """Yield at most one review flag for text that a spreadsheet converted to a date.

    The flag is blocking if the date is the question or the answer.
    """
    blocking_dates = [text for text in dates if text in (riddle.question, riddle.answer)]
    for text in (blocking_dates or dates)[:1]:
        severity, option = (95, "") if blocking_dates else (40, text)
        rule = ("date-cell", Flag.Kind.GARBLED, _DATE_REASON, {"text": text}, severity)
        yield build_automatic_flag(riddle, *rule, option=option, blocking=bool(blocking_dates))


def _detect_field_width(lengths: Sequence[int]) -> int | None:
    """Return the length at which answers seem truncated by a fixed-width field, or None.

    That is the maximum of `lengths`, if their distribution peaks there.
    """
    counts, width = Counter(lengths), max(lengths, default=0)
    peak_count = counts[width] + counts[width - 1]
    expected_count = sum(counts[width - offset] for offset in range(2, 8)) / 3
    has_peak = max(5, 2 * expected_count) <= peak_count < len(lengths) / 5
    return width if has_peak and width >= _MIN_FIELD_WIDTH_BYTES else None


def build_truncation_flags(rows: Sequence[NormalizedRow]) -> Iterator[Flag]:
    """Yield an unsaved review flag for each imported answer that seems truncated.

    If the answer fills the fixed field width detected in its file, the flag is blocking: it
    keeps the riddle out of releases until it is reviewed.
    """
    raw_answers = [str(row.riddle.received.get("answer", "")) for row in rows]
    byte_counts = [len(text.encode("gb18030")) for text in raw_answers]
    lengths_by_file: dict[str, list[int]] = defaultdict(list)
    for row, byte_count in zip(rows, byte_counts, strict=True):
        lengths_by_file[row.file].append(byte_count)
    widths = {file: _detect_field_width(lengths) for file, lengths in lengths_by_file.items()}
    for row, raw_answer, byte_count in zip(rows, raw_answers, byte_counts, strict=True):
        text, width = row.riddle.answer, widths[row.file]
        if len(text) < 4 or not raw_answer.endswith(text[-2:]):  # At most a gloss is truncated.
            continue
        fills_field = bool(width and byte_count >= width - 1)
        blocking = fills_field and text[-1] not in "。！？.!"
        is_unclosed = any(text.count(a) % 2 and b not in text for a, b in _BRACKETS.items())
        if blocking or is_unclosed or re.search(r"[，,、：:]$|[^.…](?:\.{3}|…)$", text):
            severity = 90 if blocking else 45
            rule = ("cut-off", Flag.Kind.GARBLED, _TRUNCATION_REASON, {"text": text}, severity)
            yield build_automatic_flag(row.riddle, *rule, blocking=blocking)


def build_type_flags(rows: Sequence[NormalizedRow]) -> Iterator[Flag]:
    """Yield an unsaved review flag for each imported row whose guessed riddle type is uncertain."""
    rule = ("doubtful-type", Flag.Kind.WRONG_TYPE, _TYPE_REASON, dict[str, str](), 30)
    return (build_automatic_flag(row.riddle, *rule) for row in rows if row.is_type_uncertain)


@lru_cache(maxsize=8192)
def _get_pronunciations(character: str) -> frozenset[str]:
    """Return all toneless pinyin readings of a Chinese character."""
    from pypinyin import Style, pinyin  # Deferred: it is slow to import, and few files need it.

    return frozenset(pinyin(character, Style.NORMAL, heteronym=True)[0])


def _is_homophone_typo(text: str, other_text: str) -> bool:
    """Return whether the texts differ in exactly one character, with the same pronunciation."""
    if len(text) != len(other_text) or Hamming.distance(text, other_text) != 1:
        return False
    a, b = next((a, b) for a, b in zip(text, other_text, strict=True) if a != b)
    return is_han(a + b) and bool(_get_pronunciations(a) & _get_pronunciations(b))


def _build_pair_flag(riddle: _RiddleText, other: _RiddleText, text: str, is_typo: bool) -> Flag:
    """Build an unsaved problem report: `riddle` nearly duplicates or misspells riddle `other`."""
    kind = Flag.Kind.GARBLED if is_typo else Flag.Kind.DUPLICATE
    reason, severity = (_TYPO_REASON, 55) if is_typo else (NEAR_DUPLICATE_REASON, 50)
    values = {"question": other.question, "answer": other.answer, "text": text}
    rule, target = ("near-duplicate", kind, reason, values, severity), Riddle(pk=riddle.pk)
    return build_automatic_flag(target, *rule, other=Riddle(pk=other.pk, uid=other.uid))


def build_near_duplicate_flags(
    stored_riddles: QuerySet[Riddle], new_riddles: Sequence[Riddle]
) -> Iterator[Flag]:
    """Yield flags for new riddles that nearly equal an earlier one in question or in answer."""
    active_riddles = stored_riddles.filter(state=Riddle.State.ACTIVE).order_by("id")
    old_rows = stream_values(active_riddles, "id", *_RiddleText._fields[1:]) if new_riddles else ()
    new_rows = map(attrgetter(*_RiddleText._fields), new_riddles)
    new_ids = {riddle.pk for riddle in new_riddles}
    by_answer: dict[str, list[_RiddleText]] = defaultdict(list)
    by_question: dict[str, list[_RiddleText]] = defaultdict(list)
    for riddle in map(_RiddleText._make, chain(old_rows, new_rows)):
        by_answer[get_answer_key(riddle.answer)].append(riddle)
        if len(riddle.answer) > 1:  # Single characters are distinct answers even if homophones.
            by_question[riddle.question_digest].append(riddle)
    for group in by_answer.values():
        if len(group) > 1 and group[-1].pk in new_ids:
            yield from _flag_similar_questions(group, new_ids)
    for group in by_question.values():
        for index, riddle in enumerate(group[:_MAX_COMPARED_RIDDLES]):
            for other in group[:index] if riddle.pk in new_ids else ():
                if _is_homophone_typo(get_answer_key(other.answer), get_answer_key(riddle.answer)):
                    yield _build_pair_flag(riddle, other, other.answer, is_typo=True)
                    break


def _flag_similar_questions(group: list[_RiddleText], new_ids: set[int]) -> Iterator[Flag]:
    """Yield flags for new riddles that nearly repeat an earlier question with the same answer."""
    keys = [get_loose_key(riddle.question) for riddle in group]
    for index, (riddle, key) in enumerate(zip(group, keys, strict=True)):
        start = max(0, index - _MAX_COMPARED_RIDDLES)
        match = riddle.pk in new_ids and process.extractOne(
            key, keys[start:index], scorer=Levenshtein.normalized_similarity, score_cutoff=0.75
        )
        if match:
            other_key, other = match[0], group[start + match[2]]
            is_typo = _is_homophone_typo(key, other_key)
            if is_typo or are_near_duplicates(key, other_key):
                yield _build_pair_flag(riddle, other, other.question, is_typo)
