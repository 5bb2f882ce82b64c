"""Header detection and column naming for the rows of a sheet or of delimited text."""

import re
from collections.abc import Sequence
from typing import Any

from django.utils.translation import gettext as _

from riddles.extraction import columns
from riddles.imports.sources import Row, Table, TableLayout

HEADER_SEARCH_ROWS, SAMPLE_ROWS = 30, 5
_RULE_OR_TOTAL = re.compile(r":?-{2,}:?|[合总小][计計][:：]?")
Grid = list[tuple[int, Sequence[Any]]]  # (row number, cells)


def _is_blank(cell: Any) -> bool:
    """Return whether `cell` is a string that is empty or only whitespace."""
    return isinstance(cell, str) and not cell.strip()


def drop_blank_cells(cells: Sequence[Any]) -> list[Any]:
    """Return `cells` without the strings that are empty or only whitespace."""
    return [cell for cell in cells if not _is_blank(cell)]


def is_plain_list(grid: Grid) -> bool:
    """Return whether the grid has one column of text, with at most a column of row numbers."""
    rows = [drop_blank_cells(cells) for _number, cells in grid]
    if any(len(cells) > 2 for cells in rows):
        return False
    first_cells = [cells[0] for cells in rows if len(cells) > 1]
    return not first_cells or columns.is_row_number_column(first_cells)


def _is_filler_row(cells: Sequence[Any]) -> bool:
    """Return whether a row has no data: it is blank, a Markdown separator or a totals row."""
    first_cell = next((cell for cell in cells if not _is_blank(cell)), None)
    if isinstance(first_cell, str) and _RULE_OR_TOTAL.fullmatch(first_cell.strip()):
        texts = (cell.strip() for cell in drop_blank_cells(cells) if isinstance(cell, str))
        return all(_RULE_OR_TOTAL.fullmatch(text) or text.isdecimal() for text in texts)
    return first_cell is None and all(map(_is_blank, cells))


def has_header(grid: Grid) -> bool:
    """Return whether one of the first rows consists of known column names."""
    return any(columns.is_header(cells) for _number, cells in grid[:HEADER_SEARCH_ROWS])


def _split_header(grid: Grid, layout: TableLayout) -> tuple[Sequence[Any], Grid]:
    """Return the header's cells, which are empty if there is none, and the data rows."""
    for index, (_number, cells) in enumerate(grid[:HEADER_SEARCH_ROWS]):
        if columns.is_header(cells):
            return cells, grid[index + 1 :]
    # Skip titles, which are the only cell of their row.
    widths = (len(drop_blank_cells(cells)) for _number, cells in grid)
    grid = grid[next((index for index, width in enumerate(widths) if width > 1), 0) :]
    starts_with_header = layout.header
    if grid and starts_with_header is None:
        starts_with_header = columns.is_unknown_header([cells for _number, cells in grid[:20]])
    return (grid[0][1], grid[1:]) if grid and starts_with_header else ([], grid)


def _set_columns(table: Table, names: Sequence[str], layout: TableLayout) -> None:
    """Set a table's column names, or its error if they are duplicated or incomplete."""
    width = max(len(table.headings), *map(len, table.sample), 0)
    table.columns = [*(layout.columns or names), *[""] * width][: max(width, len(layout.columns))]
    if duplicate := next((n for n in table.columns if n and table.columns.count(n) > 1), None):
        table.error = _("Two columns both mean “%(name)s”. Remove one.") % {"name": duplicate}
    elif not columns.has_required_columns(table.columns):
        table.error = _(
            "It is unclear which columns hold the question and the answer. Give them a header row "
            "(question, answer; or 谜面, 谜底), or name them in the preview or with --columns."
        )


def fill_from_grid(table: Table, grid: Grid, layout: TableLayout, *, strict: bool = False) -> Table:
    """Detect the header of a grid of cells, and set a table's columns and rows or its error.

    `strict` is passed to `infer_columns`.
    """
    header, body = _split_header([row for row in grid if not _is_filler_row(row[1])], layout)
    table.headings = [str(cell) for cell in header]
    table.sample = [cells for _number, cells in body[:SAMPLE_ROWS]]
    names = columns.parse_header(header)
    if not columns.has_required_columns(names):
        inferred = columns.infer_columns([cells for _number, cells in body], strict=strict)
        if inferred and all(a in ("", b) for a, b in zip(names, inferred, strict=False)):
            names = inferred
    _set_columns(table, names, layout)
    for number, cells in body if not table.error else ():
        if cells != header:
            row = Row(number, {n: cell for n, cell in zip(table.columns, cells, strict=False) if n})
            if drop_blank_cells(cells[len(header or table.columns) :]):
                row.error = _("The row has more cells than the header. Is a comma left unquoted?")
            table.rows.append(row)
    return table
