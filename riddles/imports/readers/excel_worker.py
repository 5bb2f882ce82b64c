"""A script that reads a workbook from standard input and writes its rows as pickles.

A workbook of a few kilobytes can require gigabytes, and calamine then aborts its process. So it
runs in this subprocess, under a memory limit. The script imports no Django, to start quickly.

Usage: excel_worker.py MAX_CELLS
"""

import io
import pickle
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import batched
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

MAX_MEMORY_BYTES = 2**30
EXIT_TOO_LARGE = 3


def _iter_row_batches(content: bytes, max_cells: int) -> Iterator[tuple[str, list[list[Any]]]]:
    """Yield (sheet name, rows) batches of a workbook; raise MemoryError above the cell limit."""
    workbook, cell_count = CalamineWorkbook.from_filelike(io.BytesIO(content)), 0
    for name in workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if not (sheet.start and sheet.end):
            continue
        height, width = sheet.end[0] + 1, sheet.end[1] + 1
        if (cell_count := cell_count + height * width) > max_cells:
            raise MemoryError
        # iter_rows includes the empty rows above a table, but not the empty columns to its left.
        for rows in batched(sheet.iter_rows(), 1000):
            yield name, [[""] * (width - len(row)) + row for row in rows]


if __name__ == "__main__":
    with suppress(ValueError):  # macOS does not support RLIMIT_AS.
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        for batch in _iter_row_batches(sys.stdin.buffer.read(), int(sys.argv[1])):
            pickle.dump(batch, sys.stdout.buffer)
    except MemoryError:
        sys.exit(EXIT_TOO_LARGE)
    except CalamineError as error:
        sys.exit(str(error))
