"""The reader of JSON: one object per line, an array of objects, or an object of such arrays."""

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.utils.translation import gettext as _

from riddles.extraction.columns import is_header, parse_column_name, parse_header
from riddles.imports.readers.grid import SAMPLE_ROWS, fill_from_grid
from riddles.imports.sources import Row, Table, TableLayout
from riddlesmith.exceptions import ApplicationError

MAX_RECORD_DEPTH = 32
_MAX_KEYS = 200
_PARSE_ERRORS = (ValueError, RecursionError)


def _describe_invalid_record(value: Any) -> str:
    """Return the error message for a record that is unparsable or is not a JSON object."""
    if isinstance(value, RecursionError):
        return _("The JSON is nested too deeply.")
    if isinstance(value, Exception):
        return _("This is not valid JSON: %(error)s") % {"error": value}
    return _("This is not a JSON object.")


def _is_too_deep(value: Any, max_depth: int = MAX_RECORD_DEPTH) -> bool:
    """Return whether a JSON value's nesting exceeds the maximum depth."""
    if not isinstance(value, dict | list):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return not max_depth or any(_is_too_deep(p, max_depth - 1) for p in parts if type(p) is not str)


def _list_records(document: Any) -> list[Any]:
    """Return the riddle records of a parsed JSON document as a flat list.

    In `{"train": [...], "test": [...]}`, each key sets the split of its records.
    """
    if not isinstance(document, dict) or is_header(list(document)):
        return document if isinstance(document, list) else [document]
    records = []
    for key, value in document.items():
        defaults = {"split": key} if key in ("train", "dev", "valid", "validation", "test") else {}
        entries = value if isinstance(value, list) else [value]
        records += [defaults | entry for entry in entries if isinstance(entry, dict)]
    return records or [document]


def _iter_records(text: str) -> Iterator[tuple[int, Any]]:
    """Yield each JSON (Lines) record or parse error with its one-based index or line number."""
    try:
        yield from enumerate(_list_records(json.loads(text)), 1)
        return
    except _PARSE_ERRORS as error:
        # An incomplete value on the first line means an invalid document, not JSON Lines.
        first_line = text.lstrip().partition("\n")[0].strip()
        if first_line == "{" or (first_line.startswith("[") and "Extra data" not in str(error)):
            raise ApplicationError(_describe_invalid_record(error)) from error
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            if line.strip():
                yield number, json.loads(line)
        except _PARSE_ERRORS as error:
            yield number, error


def _flatten_record(record: dict[str, Any]) -> dict[str, Any]:
    """Flatten a record in the RiddleSense data set's format to question, choices and label.

    The lettered choices may be a list of objects or, as on Hugging Face, parallel lists.
    """
    if isinstance(nested := record.get("question"), dict):
        record = {key: value for key, value in record.items() if key != "question"} | nested
    choices = record.get("choices")
    with suppress(KeyError, TypeError, ValueError):
        if isinstance(choices, dict):
            if "text" in choices:
                choices = dict(zip(choices["label"], choices["text"], strict=True))
        elif choices and isinstance(choices, list) and isinstance(choices[0], dict):
            choices = {choice["label"]: choice["text"] for choice in choices}
        else:
            return record
        record = record | {"choices": list(choices.values())}
        for key in record:
            if parse_column_name(key) == "label" and record[key] in choices:
                record[key] = list(choices).index(record[key])
    return record


def read_json_table(table: Table, text: str, layout: TableLayout) -> Table:
    """Set the columns and rows of `table` from JSON or JSON Lines text."""
    records: list[tuple[int, Any]] = []
    for number, record in _iter_records(text):
        if _is_too_deep(record):
            record = RecursionError()
        records.append((number, _flatten_record(record) if isinstance(record, dict) else record))
    if records and all(isinstance(record, list) for _number, record in records):
        return fill_from_grid(table, records, layout)
    objects = [record for _number, record in records if isinstance(record, dict)]
    table.headings = keys = list(dict.fromkeys(key for obj in objects for key in obj))[:_MAX_KEYS]
    table.sample = [[obj.get(key, "") for key in keys] for obj in objects[:SAMPLE_ROWS]]
    # Records may use different aliases of one column, so a canonical name may be repeated.
    table.columns = [*(layout.columns or parse_header(keys)), *[""] * _MAX_KEYS][: len(keys)]
    names = dict(zip(keys, table.columns, strict=True))
    for number, record in records:
        if isinstance(record, dict):
            table.rows.append(Row(number, {names[k]: v for k, v in record.items() if names.get(k)}))
        else:
            table.rows.append(Row(number, error=_describe_invalid_record(record)))
    return table
