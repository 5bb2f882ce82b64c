"""The reader of xlsx, xls and ods workbooks."""

import io
import pickle
import signal
import subprocess
import sys
import zipfile

from django.utils.translation import gettext as _

from riddles.imports.readers import excel_worker
from riddles.imports.readers.grid import Grid
from riddles.imports.sources import MAX_CELLS
from riddlesmith.exceptions import ApplicationError

MAX_UNPACKED_BYTES = 500 * 2**20


def _build_open_error(cause: object) -> ApplicationError:
    """Return the error for a workbook that cannot be opened."""
    return ApplicationError(_("The workbook cannot be opened: %(error)s") % {"error": cause})


def read_sheets(content: bytes) -> dict[str, Grid]:
    """Parse a workbook in a subprocess, and return the rows of each non-empty sheet by its name."""
    try:
        stream = io.BytesIO(content)
        members = zipfile.ZipFile(stream).infolist() if zipfile.is_zipfile(stream) else []
    except zipfile.BadZipFile as error:
        raise _build_open_error(error) from error
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        message = _("The workbook unpacks to more than %(limit)d MB.")
        raise ApplicationError(message % {"limit": MAX_UNPACKED_BYTES >> 20})
    # -P keeps this package's json.py off the script's import path.
    command = [sys.executable, "-P", excel_worker.__file__, str(MAX_CELLS)]
    result = subprocess.run(command, input=content, capture_output=True)
    stderr = result.stderr.decode(errors="replace").strip()
    is_too_large = result.returncode in (excel_worker.EXIT_TOO_LARGE, -signal.SIGABRT)
    if is_too_large or "Cell limit" in stderr:
        raise ApplicationError(
            _(
                "The workbook spans more than %(cells)d million cells, or needs more than "
                "%(memory)d GB to open. Delete stray cells far from the table, or save it as CSV."
            )
            % {"cells": MAX_CELLS // 10**6, "memory": excel_worker.MAX_MEMORY_BYTES >> 30}
        )
    if result.returncode:
        raise _build_open_error(stderr.rpartition("\n")[2])
    sheets: dict[str, Grid] = {}
    stream = io.BytesIO(result.stdout)
    while stream.tell() < len(result.stdout):
        name, rows = pickle.load(stream)
        grid = sheets.setdefault(name, [])
        grid += enumerate(rows, len(grid) + 1)
    return sheets
