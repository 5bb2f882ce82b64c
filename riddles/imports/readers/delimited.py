"""The reader of CSV and other delimited text."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice

from django.utils.translation import gettext as _

from riddles.extraction.columns import is_header
from riddles.imports.readers.grid import HEADER_SEARCH_ROWS, Grid
from riddles.imports.sources import DELIMITERS
from riddlesmith.exceptions import ApplicationError

_ESCAPED_FORMULA_PREFIXES = ("'=", "'+", "'-", "'@")  # as in this application's CSV exports


def _parse_first_rows(text: str, delimiter: str) -> list[list[str]]:
    """Split the first non-blank lines at a delimiter, skipping those that are invalid CSV."""
    lines = (line[:10000] for line in io.StringIO(text, newline=None) if line.strip())
    rows = []
    for line in islice(lines, HEADER_SEARCH_ROWS):
        with suppress(csv.Error):
            rows.append(next(csv.reader([line], delimiter=delimiter), []))
    return rows


def find_header_delimiter(text: str) -> str | None:
    """Return the first delimiter with which one of the first lines parses as a header."""
    return next((d for d in DELIMITERS if any(map(is_header, _parse_first_rows(text, d)))), None)


def find_consistent_delimiter(text: str, candidates: str = "\t,;|") -> str | None:
    """Return the first candidate that splits most of the first lines into equally many cells."""
    for delimiter in candidates:
        widths = [len(cells) for cells in _parse_first_rows(text, delimiter)]
        width_counts = Counter(width for width in widths if width > 1)
        if width_counts and max(width_counts.values()) >= 0.6 * len(widths):
            return delimiter
    return None


def _escape_literal_quotes(text: str, delimiter: str) -> str:
    """Quote each cell that starts with a literal quotation mark, such as `"一"字多一笔`."""
    char = f"[^{delimiter}\\r\\n]"
    quoted, literal = rf'"(?:[^"]|"")*+"(?!{char})', rf'"(?:(?!"){char})++"(?!"){char}+'
    return re.sub(
        rf"(?<!{char})(?:{quoted}|({literal}))",
        lambda match: '"' + match[1].replace('"', '""') + '"' if match[1] else match[0],
        text,
    )


def read_delimited_text(text: str, delimiter: str) -> Grid:
    """Parse `text` into numbered rows. Raise ApplicationError for an unclosed quotation mark."""
    lines = io.StringIO(_escape_literal_quotes(text, delimiter) if '"' in text else text, None)
    grid: Grid = []
    try:
        for cells in csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True):
            values = [cell[1:] if cell[:2] in _ESCAPED_FORMULA_PREFIXES else cell for cell in cells]
            grid.append((len(grid) + 1, values))
    except csv.Error as error:
        message = _("Row %(row)d has a quotation mark that is not closed properly (%(error)s).")
        raise ApplicationError(message % {"row": len(grid) + 1, "error": error}) from error
    return grid
