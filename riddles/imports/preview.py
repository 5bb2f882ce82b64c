"""Previews, in which a user checks and corrects how tables are read before they are imported."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from riddles.imports.cells import format_cell, infer_first_label
from riddles.imports.normalization import normalize_table
from riddles.imports.sources import Table
from riddlesmith.exceptions import ApplicationError
from riddlesmith.progress import ignore_progress

PREVIEW_ROW_COUNT = 8
_MAX_NORMALIZED_ROWS, _MAX_COLUMNS, _MAX_CELL_LENGTH = 1000, 40, 60


def _format_cells(cells: Sequence[Any]) -> list[str]:
    """Convert a row's first cells to truncated text for the import preview."""
    return [format_cell(cell, _MAX_CELL_LENGTH) for cell in cells[:_MAX_COLUMNS]]


def build_preview(table: Table, riddle_type: str = "") -> dict[str, Any]:
    """Normalize a table's first rows, and return its preview in the form that is stored as JSON."""
    error_message, first_rows = "", table.rows[:_MAX_NORMALIZED_ROWS]
    try:
        excerpt = replace(table, rows=first_rows, first_label=infer_first_label(table))
        rows, rejections = normalize_table(excerpt, riddle_type, "", ignore_progress)
    except ApplicationError as error:
        rows, rejections, error_message = [], [], str(error)
    return {
        "name": table.name,
        "problem": error_message,
        "headings": _format_cells(table.headings),
        "columns": table.columns[:_MAX_COLUMNS],
        "sample": [_format_cells(cells) for cells in table.sample],
        "first_label": table.first_label,
        "read": len(table.rows),
        "cleaned": len(rows) + len(rejections),
        "rejected": len(rejections),
        "problems": rejections[:PREVIEW_ROW_COUNT],
        "riddles": [
            {name: getattr(row.riddle, name) for name in ("type", "question", "hint", "answer")}
            | {"distractors": [distractor["text"] for distractor in row.riddle.distractors]}
            for row in rows[:PREVIEW_ROW_COUNT]
        ],
    }
