"""Parsing of answers that include a gloss or alternatives: 黄色（秦始皇）, 射线或直线, 9（九）."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from riddles.text.normalization import get_answer_key

_PARENTHETICAL = re.compile(r"\s*[(（]([^()（）]*)[)）]")
_FORMULA = re.compile(r"[ -~×÷√²³]+")
_WITH_REASON = re.compile(r"(?P<head>[^“\"「]+?)(?:。|[，,](?=因为))\s*\w.+", re.DOTALL)
_WITH_RESTATEMENT = re.compile(r"(?P<head>\w{1,4})[，,].*(?P=head).+")
_ALTERNATIVES = re.compile(r"(\w{1,8}?)\s*或者?\s*(\w{1,8})")
_CLAUSE_BREAK = re.compile(r"[，,。]\s*\w")


@dataclass(frozen=True)
class ParsedAnswer:
    text: str
    accepted: tuple[str, ...] = ()
    gloss: str = ""


def is_plain_answer(raw: str) -> bool:
    """Return whether `raw` is alphanumeric and lacks 或 ("or"), so that it needs no parsing."""
    return raw.isalnum() and "或" not in raw


def parse_answer(raw: str, other_choices: Sequence[str] = ()) -> ParsedAnswer:
    """Split `raw` into the answer, its accepted alternatives and its gloss (explanatory note).

    A trailing clause counts as a gloss only if none of `other_choices` has several clauses.
    """
    if is_plain_answer(raw):
        return ParsedAnswer(raw)
    text, notes = _extract_parentheticals(raw)
    accepted = [note for note in notes if get_answer_key(note) == get_answer_key(text)]
    accepted += [note.removeprefix("或").lstrip("者") for note in notes if note[:1] == "或"]
    has_gloss = len(accepted) < len(notes)
    # An inner gloss (鲨（傻）鱼) needs its context; a trailing gloss does not.
    is_trailing = raw.startswith(text) and len(notes) == 1
    gloss = "" if not has_gloss else notes[0] if is_trailing else raw

    clause = _WITH_REASON.fullmatch(text) or _WITH_RESTATEMENT.fullmatch(raw)
    if clause and not any(map(_CLAUSE_BREAK.search, other_choices)):
        text, gloss = clause["head"], raw
    if has_gloss:
        text = text.rstrip("。") or text
    if (match := _ALTERNATIVES.fullmatch(text)) and (len(match[1]) > 1) == (len(match[2]) > 1):
        text = match[1]
        accepted.append(match[2])
    return ParsedAnswer(text, tuple(other for other in accepted if other and other != text), gloss)


def _extract_parentheticals(raw: str) -> tuple[str, list[str]]:
    """Return `raw` without its parenthesized notes, and the notes; a formula is unchanged."""
    if _FORMULA.fullmatch(raw):  # Such as f(x) and (1+2)×3.
        return raw, []
    text, notes = raw, []
    while matches := _PARENTHETICAL.findall(text):
        text = _PARENTHETICAL.sub("", text).strip()
        notes += [note.strip() for note in matches if note.strip()]
    return (text, notes) if re.search(r"\w", text) else (raw, [])
