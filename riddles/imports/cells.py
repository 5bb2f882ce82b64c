"""Parsers of cells: text, lists, splits and labels. Invalid cells raise ApplicationError."""

import ast
import datetime
import json
import math
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import Any

from django.utils.translation import gettext as _

from riddles import validators
from riddles.imports.sources import Row, Table
from riddles.splits import TEST, TRAIN, VALIDATION
from riddles.text.normalization import get_answer_key, get_search_key
from riddles.validators import MAX_CHOICES, MAX_EXPLANATION_LENGTH, MAX_OPTION_LENGTH
from riddlesmith.exceptions import ApplicationError

_MAX_LABELS_WITHOUT_ZERO = 30  # More zero-based labels would almost certainly include a 0.
_SPLITS_BY_ALIAS = {
    **dict.fromkeys(("train", "training", "训练", "训练集"), TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev", "验证", "验证集"), VALIDATION),
    **dict.fromkeys(("test", "testing", "测试", "测试集"), TEST),
}


def parse_text(cell: Any, max_length: int = MAX_OPTION_LENGTH) -> str:
    """Return a scalar cell as validated text, formatting numbers and dates like a spreadsheet."""
    if cell is None:
        return ""
    if isinstance(cell, str) and len(cell) <= max_length and cell.isprintable():
        return cell
    if isinstance(cell, list | dict):
        raise ApplicationError(_("Expected text, but found a list or object."))
    if isinstance(cell, float):  # A spreadsheet shows 15 digits, and 588 for 588.0.
        return "" if math.isnan(cell) else f"{cell:.15g}"
    if isinstance(cell, datetime.date):
        return f"{cell.month}月{cell.day}日"  # The spreadsheet added the year.
    return validators.validate_text(str(cell), max_length)


def format_cell(cell: Any, max_length: int) -> str:
    """Return any cell, even an invalid one, as storable text truncated to `max_length`."""
    if isinstance(cell, list | dict):
        try:
            text = json.dumps(cell, ensure_ascii=False, default=str)
        except RecursionError:
            text = "…"
    else:
        text = parse_text(cell) if isinstance(cell, float | None) else str(cell)
    return validators.INVALID_CHARACTER_PATTERN.sub("\ufffd", text[:max_length])


def parse_list(cell: Any, max_entries: int, max_length: int = MAX_OPTION_LENGTH) -> list[str]:
    """Parse a list, a JSON or Python list literal, or text separated by `|` or line breaks."""
    if cell is None:
        return []
    if isinstance(cell, str) and cell.startswith("['") and len(cell) <= MAX_EXPLANATION_LENGTH:
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
            cell = ast.literal_eval(cell)  # pandas writes lists as Python literals.
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        try:
            cell = json.loads(cell)
        except (ValueError, RecursionError) as error:
            message = _("This is not valid JSON: %(error)s") % {"error": error}
            raise ApplicationError(message) from error
    if not isinstance(cell, list):
        cell = re.findall(r"[^|\n]+", parse_text(cell, MAX_EXPLANATION_LENGTH))
    if len(cell) > max_entries:
        message = _("A list has %(length)d entries; the limit is %(limit)d.")
        raise ApplicationError(message % {"length": len(cell), "limit": max_entries})
    return [parse_text(entry, max_length) for entry in cell]


def parse_split(cell: Any) -> str:
    """Return the canonical name of the split in `cell`, or "" for an empty cell."""
    alias = "" if cell is None else get_search_key(parse_text(cell))
    if alias and alias not in _SPLITS_BY_ALIAS:
        message = _("Invalid split “%(name)s”; expected one of: train, validation, test.")
        raise ApplicationError(message % {"name": alias})
    return _SPLITS_BY_ALIAS.get(alias, "")


@lru_cache(maxsize=64)
def _select_numbered_columns(names: tuple[str, ...], prefix: str) -> list[str]:
    """Return, in order, the `names` that are `prefix` followed by a number or a letter."""
    matches = [name for name in names if re.fullmatch(rf"{prefix}(?:\d+|[a-j])", name)]
    return sorted(matches, key=lambda name: (len(name), name))


def parse_distractors(row: Row) -> list[str]:
    """Return the row's distractors, from `distractors` or from numbered columns."""
    cells = [row.cells[name] for name in _select_numbered_columns(tuple(row.cells), "distractor")]
    return parse_list(row.cells.get("distractors") or [c for c in cells if c != ""], MAX_CHOICES)


def parse_choices(row: Row) -> list[str]:
    """Return a row's choices from its `choices` or numbered columns, or [] if all are blank."""
    cells = [row.cells[name] for name in _select_numbered_columns(tuple(row.cells), "choice")]
    choices = parse_list(row.cells.get("choices") or cells, MAX_CHOICES)
    return choices if any(choice.strip() for choice in choices) else []


def _parse_integer(text: str) -> int | None:
    """Parse an integer, also in a spreadsheet form such as "2.0", or return None."""
    match = re.fullmatch(r"([-+]?[0-9]{1,9})(?:[.,]0+)?(?:[Ee]\+?0+)?", text)
    return int(match[1]) if match else None


def _get_label_text(row: Row) -> str:
    """Return the normalized text of a row's label cell, which identifies the correct choice."""
    return unicodedata.normalize("NFKC", parse_text(row.cells.get("label"))).strip()


def infer_first_label(table: Table) -> int:
    """Return whether a table numbers its choices from 0 or from 1; raise if it is ambiguous."""
    if table.first_label is not None:
        return table.first_label
    label_count, overflow_count, has_one_based_columns = 0, 0, False
    for row in table.rows:
        try:
            if (label := _parse_integer(_get_label_text(row))) == 0:
                return 0
            choice_count = len(parse_choices(row))
        except ApplicationError:
            continue  # Normalization rejects the row later.
        if label is not None and choice_count:
            label_count += 1
            overflow_count += label == choice_count
            choice_columns = _select_numbered_columns(tuple(row.cells), "choice")
            has_one_based_columns |= choice_columns[:1] == ["choice1"]
    if has_one_based_columns and overflow_count:
        return 1
    # One out-of-range label may be a typo; several, with no 0, suggest one-based labels.
    if has_one_based_columns or overflow_count > 1 or label_count > _MAX_LABELS_WITHOUT_ZERO:
        message = _(
            "%(file)s: it is unclear whether the labels count from 0 or from 1. "
            "Say which in the preview or with --first-label, or use the letters A, B…"
        )
        raise ApplicationError(message % {"file": table.name})
    return 0


def parse_label(row: Row, choices: list[str], answer: str, first_label: int) -> int:
    """Return the correct choice's index, from a label (number, letter or text) or from `answer`."""
    label_text = _get_label_text(row)
    if not (label := label_text or answer.strip()):
        raise ApplicationError(_("The row has choices but no label."))
    index = _parse_integer(label_text)
    keys = [get_answer_key(choice) for choice in choices] if index is None else []
    if index is not None:
        index -= first_label
    elif get_answer_key(label) in keys and not re.fullmatch("[A-J]", label_text):
        index = keys.index(get_answer_key(label))
    elif re.fullmatch("[A-Ja-j]", label):
        index = ord(label.upper()) - ord("A")
    if index is None or not 0 <= index < len(choices):
        message = _("The label “%(label)s” matches none of the %(count)d choices.")
        raise ApplicationError(message % {"label": label, "count": len(choices)})
    return index
