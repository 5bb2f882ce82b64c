"""The input of an import: source files, their decoding, and the tables read from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import chardet
from django.conf import settings
from django.utils.translation import gettext as _

from riddlesmith.exceptions import ApplicationError

# Once it is parsed, a tiny row or cell occupies about a hundred times its size in the file.
MAX_LINES, MAX_CELLS = 3_000_000, 20_000_000
DELIMITERS = ",\t;|，"
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "big5"]


@dataclass(frozen=True)
class SourceFile:
    name: str
    content: bytes

    @classmethod
    def from_path(cls, path: Path) -> SourceFile:
        """Read a file, up to one byte past the size limit, which is enough to reject it."""
        with path.open("rb") as file:
            content = file.read(settings.MAX_UPLOAD_BYTES + 1)
        return cls(path.name.encode(errors="replace").decode(), content)


@dataclass(frozen=True)
class TableLayout:
    """A user's overrides of a table's inferred layout. `Import.asked` stores the fields by name."""

    columns: Sequence[str] = ()  # the canonical name of each column, or "" to skip it
    header: bool | None = None  # whether the first row is a header
    first_label: int | None = None  # the label of the first choice: 0 or 1


@dataclass
class Row:
    number: int  # one-based
    cells: dict[str, Any] = field(default_factory=dict)  # by canonical column name
    error: str = ""  # why the row is rejected


@dataclass
class Table:
    file: str
    rows: list[Row]
    sheet: str = ""  # set only if the workbook has several sheets
    type: str = ""  # the riddle type that its name, title or site section implies
    first_label: int | None = None
    error: str = ""  # why the table cannot be read without a TableLayout
    # For the preview of a table with columns: its header, the canonical names and its first rows.
    headings: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    sample: list[Sequence[Any]] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The file name, followed by the sheet name in brackets if there is one."""
        return f"{self.file} [{self.sheet}]" if self.sheet else self.file


def _detect_encoding(content: bytes) -> str:
    """Guess the text encoding of `content` among the supported ones, defaulting to UTF-8."""
    result = chardet.detect(content, include_encodings=_ENCODINGS, no_match_encoding="utf-8")
    return result["encoding"] or "utf-8"


def decode_text(content: bytes) -> str:
    """Decode a text file. Raise ApplicationError for invalid bytes or too many lines or cells."""
    try:
        text = content.decode(_detect_encoding(content))
    except UnicodeDecodeError as error:
        message = _("Line %(line)d is not text in UTF-8, UTF-16, GBK or Big5.")
        line_number = content.count(b"\n", 0, error.start) + 1
        raise ApplicationError(message % {"line": line_number}) from error
    row_count = max(text.count("\n"), text.count("\r"), text.count("{") + text.count("["))
    if row_count > MAX_LINES or max(map(text.count, DELIMITERS)) > MAX_CELLS:
        message = _(
            "The file has more than %(lines)d million lines or records, or "
            "%(cells)d million cells. Split it."
        )
        raise ApplicationError(message % {"lines": MAX_LINES // 10**6, "cells": MAX_CELLS // 10**6})
    return text


def detect_page_encoding(content: bytes) -> str:
    """Detect an HTML page's encoding from its body: the head may be wrong or split a character."""
    return _detect_encoding(content[max(content.lower().find(b"<body"), 0) :])


def decode_page(content: bytes) -> str:
    """Decode an HTML page, replacing invalid bytes with U+FFFD."""
    return content.decode(detect_page_encoding(content), "replace")
