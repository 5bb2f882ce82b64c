"""Conversion of a table's rows to unsaved riddles, with a note for each repair."""

import datetime
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from django.utils.translation import gettext as _

from riddles import validators
from riddles.checks import find_option_errors
from riddles.extraction.patterns import strip_item_numbers, strip_label
from riddles.imports import cells
from riddles.imports.cells import parse_list, parse_text
from riddles.imports.sources import Row, Table
from riddles.models import Distractor, Riddle
from riddles.models.riddles import ORIGIN_ANSWER, ORIGIN_GLOBAL, ORIGIN_IMPORTED, ORIGIN_LOCAL
from riddles.selectors.riddles import format_finding
from riddles.text import riddle_types
from riddles.text.answers import ParsedAnswer, is_plain_answer, parse_answer
from riddles.text.hints import split_hint
from riddles.text.normalization import clean_text, get_answer_key
from riddles.text.repair import detect_encoding_repair, strip_markup
from riddles.validators import MAX_ACCEPTED_ANSWERS, MAX_EXPLANATION_LENGTH, MAX_QUESTION_LENGTH
from riddlesmith.db.bulk import drain_list
from riddlesmith.exceptions import ApplicationError
from riddlesmith.progress import ProgressCallback, track_progress

_TOPIC = re.compile("[物品具器果菜名]|成语|自然|animal|plant|object|idiom", re.IGNORECASE)
_MARKUP_OR_LABEL_CHARACTER = re.compile(r"[<&:：\]】]")
_SHOW_ANSWER_LINK = re.compile(r"(?<=.)[\[【](?:[查看显示]{0,2})(?:答案|谜底)[\]】]$")


@dataclass(frozen=True)
class RowDefaults:
    """The values that apply to the rows of a table that do not set their own."""

    type: str = ""
    split: str = ""
    first_label: int = 0


@dataclass(slots=True)
class NormalizedRow:
    file: str
    row_number: int
    riddle: Riddle
    notes: list[str] = field(default_factory=list)  # a message for each repair
    dates: list[str] = field(default_factory=list)  # the texts of date cells
    is_type_inferred: bool = False
    is_type_uncertain: bool = False


def normalize_table(
    table: Table, riddle_type: str, split: str, progress: ProgressCallback
) -> tuple[list[NormalizedRow], list[dict[str, Any]]]:
    """Return the table's normalized rows, and a report entry for each rejected row.

    It empties `table.rows`, so that a large file is not in memory twice. `riddle_type` and `split`
    apply to the rows that have none.
    """
    if table.error:
        raise ApplicationError(f"{table.name}: {table.error}")
    rows, rejections = [], []
    defaults = RowDefaults(riddle_type, split, cells.infer_first_label(table))
    stage = _("Cleaning %(file)s") % {"file": table.name}
    questions = track_progress(_strip_question_numbers(table), stage, progress)
    for row, question in zip(drain_list(table.rows), questions, strict=True):
        try:
            rows.append(normalize_row(table, row, defaults, question))
        except ApplicationError as error:
            texts = {k: cells.format_cell(v, MAX_EXPLANATION_LENGTH) for k, v in row.cells.items()}
            entry = {"file": table.name, "row": row.number, "reason": str(error), "cells": texts}
            rejections.append(entry)
    infer_type_from_majority(rows)
    return rows, rejections


def _strip_question_numbers(table: Table) -> list[str | None]:
    """Return each row's question without its list number, or None if it has no number."""
    values = (row.cells.get("question") for row in table.rows)
    questions = [strip_markup(value).strip() if isinstance(value, str) else "" for value in values]
    pairs = zip(questions, strip_item_numbers(questions), strict=True)
    return [None if stripped == question else stripped for question, stripped in pairs]


def _repair_row(row: Row, question: str | None, notes: list[str]) -> Row:
    """Return `row` with its encoding repaired and without HTML markup and field labels."""
    values = row.cells | ({} if question is None else {"question": question})
    texts = [cell for cell in values.values() if isinstance(cell, str)]
    if repair := detect_encoding_repair(texts):
        notes.append(_("Text that had been read in the wrong encoding was restored."))
    elif not _MARKUP_OR_LABEL_CHARACTER.search("\n".join(texts)):
        return Row(row.number, values)

    def repair_cell(name: str, cell: Any) -> Any:
        if isinstance(cell, list):
            return [repair_cell(name, part) if isinstance(part, str) else part for part in cell]
        if not isinstance(cell, str) or name in ("source", "id"):
            return cell
        text = strip_label(strip_markup(repair(cell) if repair else cell).strip(), name)
        return _SHOW_ANSWER_LINK.sub("", text) if name == "question" else text

    return Row(row.number, {name: repair_cell(name, cell) for name, cell in values.items()})


def normalize_row(
    table: Table, row: Row, defaults: RowDefaults, unnumbered_question: str | None = None
) -> NormalizedRow:
    """Convert a row to an unsaved riddle. Raise ApplicationError if the row is invalid."""
    if row.error:
        raise ApplicationError(row.error)
    received = {name: _serialize_cell(cell) for name, cell in row.cells.items()}
    # This application's exports are already normalized, so their brackets are intentional.
    verbatim, notes = "origins" in row.cells or "distractor_origins" in row.cells, list[str]()
    row = row if verbatim else _repair_row(row, unnumbered_question, notes)
    get_cell = row.cells.get

    question, hint = _parse_question(row, verbatim)
    given, options = _parse_options(row, defaults)
    answer = _parse_row_answer(row, given, [text for text, _origin in options], verbatim)
    explanation = clean_text(parse_text(get_cell("explanation"), MAX_EXPLANATION_LENGTH))
    if answer.gloss not in explanation:
        explanation = f"{answer.gloss}\n{explanation}".strip()
    accepted = [*map(clean_text, parse_list(get_cell("accepted"), MAX_ACCEPTED_ANSWERS))]
    accepted = [*answer.accepted, *accepted]

    riddle_type = _parse_type(get_cell("type")) or defaults.type or (table.type if given else "")
    is_inferred, is_uncertain = not (riddle_type or table.type), False
    if not riddle_type:
        riddle_type, is_uncertain = riddle_types.infer_riddle_type(
            question, hint, answer.text, table.type, bool(answer.gloss)
        )
        if riddle_type == riddle_types.CHARACTER and any(map(str.isdecimal, accepted)):
            riddle_type = riddle_types.NUMBER

    riddle = Riddle(
        uid=parse_text(get_cell("id"), 100).strip(),
        type=riddle_type,
        question=question,
        hint=hint,
        answer=answer.text,
        accepted=[text for text in dict.fromkeys(accepted) if text and text != answer.text],
        explanation=explanation,
        distractors=[_build_distractor(t, o, verbatim) for t, o in options if o != ORIGIN_LOCAL],
        stated_split=cells.parse_split(get_cell("split")) or defaults.split,
        source=parse_text(get_cell("source"), MAX_QUESTION_LENGTH).strip()
        or f"{table.name}:{row.number}",
        given=given,
        machine_made=parse_list(
            get_cell("machine_made"), MAX_ACCEPTED_ANSWERS, MAX_EXPLANATION_LENGTH
        ),
        received=received,
    )
    if answer.gloss or answer.accepted:
        note = _("A gloss or alternative answer was separated from the answer “%(answer)s”.")
        notes.append(note % {"answer": answer.text})
    _drop_invalid_distractors(riddle, notes)
    riddle.update_derived_fields()
    riddle.imported_identity = riddle.identity
    dates = [parse_text(cell) for cell in row.cells.values() if isinstance(cell, datetime.date)]
    return NormalizedRow(table.name, row.number, riddle, notes, dates, is_inferred, is_uncertain)


def infer_type_from_majority(rows: list[NormalizedRow]) -> None:
    """Change auto-detected riddle types from "other" to "number" in a table of number riddles.

    This applies if at least 20, and at least 80%, of the auto-detected types are "number".
    """
    inferred_rows = [row for row in rows if row.is_type_inferred]
    number_count = sum(row.riddle.type == riddle_types.NUMBER for row in inferred_rows)
    if number_count >= max(20, 0.8 * len(inferred_rows)):
        for row in inferred_rows:
            if row.riddle.type == riddle_types.OTHER:
                row.riddle.type, row.is_type_uncertain = riddle_types.NUMBER, True


def _parse_question(row: Row, verbatim: bool) -> tuple[str, str]:
    """Return the question and the hint, which combines the hint cell with an inline hint."""
    question = clean_text(parse_text(row.cells.get("question"), MAX_QUESTION_LENGTH))
    hint = clean_text(parse_text(row.cells.get("hint"), validators.MAX_HINT_LENGTH))
    if not question:
        raise ApplicationError(_("The row has no question."))
    if verbatim:
        return question, hint
    (question, inline_hint), hint = split_hint(question), hint.strip("()（）")
    if inline_hint in hint or hint in inline_hint:
        return question, max(hint, inline_hint, key=len)
    return question, f"{inline_hint}，{hint}"[: validators.MAX_HINT_LENGTH]


@lru_cache(maxsize=1 << 15)
def _build_distractor(text: str, origin: str, verbatim: bool) -> Distractor:
    """Return a distractor, stripped of notes and alternative answers unless `verbatim` is set.

    It is cached so that equal options share one object, saving a fifth of an import's memory.
    """
    is_plain = verbatim or is_plain_answer(text)
    return Distractor(text=text if is_plain else parse_answer(text).text, origin=origin)


def _parse_type(cell: Any) -> str:
    """Return the riddle type that a cell names, or "" if it names none.

    A topic such as 动物 gives "other", and a difficulty level such as 简单 gives "".
    """
    if not (name := parse_text(cell).strip()):
        return ""
    riddle_type = riddle_types.parse_riddle_type(name) or riddle_types.infer_source_type(name)
    return riddle_type or (riddle_types.OTHER if _TOPIC.search(name) else "")


def _parse_origins(cell: Any, option_count: int) -> list[str]:
    """Parse a cell into each option's origin: hand-written, sampled or (by default) imported."""
    origins = parse_list(cell, validators.MAX_CHOICES) if cell else []
    if len(origins) != option_count:
        return [ORIGIN_IMPORTED] * option_count
    return [name if name in (ORIGIN_GLOBAL, ORIGIN_LOCAL) else ORIGIN_IMPORTED for name in origins]


def _parse_options(row: Row, defaults: RowDefaults) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    """Parse a row's options into a `Riddle.given` dict and (distractor, origin) pairs.

    The dict has the verbatim `choices`, the answer's index `label` and `origins` (such as
    hand-written or sampled). It is empty if the row lists only distractors.
    """
    if choices := cells.parse_choices(row):
        answer = parse_text(row.cells.get("answer"))
        label = cells.parse_label(row, choices, answer, defaults.first_label)
        origins = _parse_origins(row.cells.get("origins"), len(choices))
        origins[label] = ORIGIN_ANSWER
        pairs = zip(choices, origins, strict=True)
        options = [(clean_text(text), origin) for text, origin in pairs if origin != ORIGIN_ANSWER]
        return {"choices": choices, "label": label, "origins": origins}, options
    texts = [clean_text(text) for text in cells.parse_distractors(row)]
    origins = _parse_origins(row.cells.get("distractor_origins"), len(texts))
    return {}, list(zip(texts, origins, strict=True))


def _parse_row_answer(
    row: Row, given: dict[str, Any], distractors: list[str], verbatim: bool
) -> ParsedAnswer:
    """Return a row's answer from its correct choice or its answer cell; raise on a mismatch."""
    cell_text = clean_text(parse_text(row.cells.get("answer")))
    text = clean_text(given["choices"][given["label"]]) if given else cell_text
    if not get_answer_key(text):
        raise ApplicationError(_("The row has no answer."))
    answer = parse_answer(text, distractors)
    if not given or not cell_text:
        return ParsedAnswer(text) if verbatim else answer
    # In a row with choices, the answer cell may contain the choice's text or only its letter.
    if get_answer_key(cell_text) in (get_answer_key(text), get_answer_key(answer.text)):
        return ParsedAnswer(cell_text) if verbatim else answer
    if cell_text.upper() != "ABCDEFGHIJ"[given["label"]]:
        message = _("The answer is “%(answer)s”, but the label points to “%(choice)s”.")
        raise ApplicationError(message % {"answer": cell_text, "choice": text})
    return answer


def _drop_invalid_distractors(riddle: Riddle, notes: list[str]) -> None:
    """Remove a riddle's distractors that fail a check, and add a report note for each."""
    texts = tuple(distractor["text"] for distractor in riddle.distractors)
    keys = [get_answer_key(text) for text in (riddle.answer, *riddle.accepted, *texts)]
    if all(keys) and len(set(keys)) == len(keys):  # The common case, in which no check can fail.
        return
    findings = find_option_errors(riddle.to_subject(distractors=texts))
    errors = {finding.match.option_index: finding for finding in findings}
    riddle.distractors = [d for index, d in enumerate(riddle.distractors) if index not in errors]
    note = _("An option was removed. %(reason)s")
    notes += [note % {"reason": format_finding(finding)} for finding in errors.values()]


def _serialize_cell(cell: Any) -> Any:
    """Convert a raw cell to JSON-compatible text, for storage in `Riddle.received`."""
    if isinstance(cell, list):
        return [_serialize_cell(entry) for entry in cell]
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    return parse_text(cell, MAX_EXPLANATION_LENGTH)
