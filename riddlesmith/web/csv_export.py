import csv
import io
import re
from collections.abc import Iterable

_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?", re.ASCII)


def _escape_formula(cell: object) -> object:
    """Prefix an apostrophe to a CSV value that a spreadsheet would evaluate as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula and not _NUMBER.fullmatch(str(cell)) else cell


def format_csv(rows: Iterable[Iterable[object]]) -> str:
    """Format `rows` as CSV for spreadsheets, escaping cells that would be read as formulas."""
    csv.writer(stream := io.StringIO()).writerows(map(_escape_formula, row) for row in rows)
    return "\ufeff" + stream.getvalue()  # Without a byte order mark, Excel misreads UTF-8.
