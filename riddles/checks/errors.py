"""Blocking checks: an option with an error is rejected, and a riddle with one is not released."""

import re
from collections.abc import Iterator

from riddles.checks.registry import CheckMatch, CheckSubject, register_check
from riddles.text.normalization import get_answer_key
from riddles.text.repair import is_garbled
from riddles.text.riddle_types import CHARACTER

_DATE_SERIALS = range(36526, 51136)  # Spreadsheet serial numbers of the years 2000 to 2039.


def match_options(subject: CheckSubject, texts: tuple[str, ...]) -> Iterator[CheckMatch]:
    """Yield (index, text) for each distractor that equals one of `texts` once normalized."""
    if texts:
        texts_by_key = {get_answer_key(text): text for text in texts}
        for index, _, key in subject.iter_options():
            if key in texts_by_key:
                yield CheckMatch(index, {"text": texts_by_key[key]})


@register_check("empty", "garbled", severity=90, blocking=True)
def check_empty(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Report each distractor that is blank."""
    return (CheckMatch(i) for i, text in enumerate(subject.distractors) if not get_answer_key(text))


@register_check("is-answer", "second_answer", severity=90, blocking=True)
def check_equals_answer(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Report each distractor that equals the answer or an accepted alternative."""
    return match_options(subject, (*subject.accepted, subject.answer))


@register_check("repeated", "overlap", severity=90, blocking=True)
def check_repeated(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Report each distractor that duplicates an earlier one after normalization."""
    first_texts: dict[str, str] = {}
    for index, text, key in subject.iter_options():
        if key in first_texts:
            yield CheckMatch(index, {"text": first_texts[key]})
        first_texts.setdefault(key, text)


@register_check("rival-answer", "wrong_answer", severity=80, blocking=True)
def check_rival_answer(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Report each distractor that is the answer of another riddle with the same question."""
    return match_options(subject, subject.rival_answers)


@register_check("rejected", "overlap", severity=80, blocking=True)
def check_rejected(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Report each distractor that a reviewer has rejected for this riddle."""
    return match_options(subject, subject.rejected)


@register_check("garbled", "garbled", severity=95, blocking=True, applies_to_options=False)
def check_garbled(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Report a question, hint or answer that appears to be decoded with the wrong encoding."""
    if text := next(filter(is_garbled, (subject.question, subject.hint, subject.answer)), None):
        yield CheckMatch(values={"text": text})


@register_check("date-serial", "garbled", severity=95, blocking=True, applies_to_options=False)
def check_date_serial(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Report a question without a hint that is only a spreadsheet date serial number."""
    question = subject.question
    if re.fullmatch("[0-9]{5}", question) and int(question) in _DATE_SERIALS and not subject.hint:
        yield CheckMatch(values={"text": question})


@register_check("no-character", "garbled", severity=95, blocking=True, applies_to_options=False)
def check_missing_character(subject: CheckSubject) -> Iterator[CheckMatch]:
    """Report a character riddle whose answer contains no character, digit or radical."""
    if subject.type == CHARACTER and not re.search(r"[^\W_]|[⺀-⻳]", subject.answer):
        yield CheckMatch(values={"text": subject.answer})
