"""Selection of the reader for a source file, by its suffix and content."""

import re
from collections.abc import Mapping
from pathlib import PurePath

from django.conf import settings
from django.utils.translation import gettext as _

from riddles.extraction.extractor import Extraction, extract_from_html, extract_from_text
from riddles.extraction.html import MAX_NESTING_DEPTH, exceeds_max_depth
from riddles.imports.readers import delimited
from riddles.imports.readers.excel import read_sheets
from riddles.imports.readers.grid import drop_blank_cells, fill_from_grid, has_header, is_plain_list
from riddles.imports.readers.json import read_json_table
from riddles.imports.sources import Row, SourceFile, Table, TableLayout, decode_page, decode_text
from riddles.text.riddle_types import infer_source_type
from riddlesmith.exceptions import ApplicationError

Layouts = Mapping[str, TableLayout]  # by table name
ALL_TABLES = ""  # the key of the layout for the tables that have none
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_CSV_SUFFIXES = (".csv", ".tsv", ".tab")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_HTML_SUFFIXES = (".html", ".htm", ".shtml", ".xhtml")
_TEXT_SUFFIXES = (".txt", ".text", ".md", "")
SUFFIXES = (*_WORKBOOK_SUFFIXES, *_CSV_SUFFIXES, *_JSON_SUFFIXES, *_HTML_SUFFIXES, *_TEXT_SUFFIXES)
_HTML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|table|meta)", re.IGNORECASE)
# Matches neither the power operator nor the blanks of 千**万**.
_MARKDOWN_BOLD = re.compile(r"(?<![\w*])\*\*(?=\S)([^*\n]{1,500})(?<=\S)\*\*(?![\d*])")


def read_tables(source: SourceFile, layouts: Layouts | None = None) -> list[Table]:
    """Parse an import file into tables: one per sheet of a workbook, otherwise a single one.

    The message of any ApplicationError includes the file name.
    """
    layouts = layouts or {}
    try:
        if len(source.content) > settings.MAX_UPLOAD_BYTES:
            message = _("The file is larger than %(limit)d MB.")
            raise ApplicationError(message % {"limit": settings.MAX_UPLOAD_BYTES >> 20})
        tables = _read_file(source, layouts)
        if not any(table.rows or table.error for table in tables):
            raise ApplicationError(_("The file contains no riddles."))
    except ApplicationError as error:
        raise ApplicationError(f"{source.name}: {error}") from error
    for table in tables:
        file_stem = PurePath(table.file).stem
        table.type = infer_source_type(table.sheet) or infer_source_type(file_stem) or table.type
        table.first_label = _get_layout(layouts, table).first_label
    return tables


def _get_layout(layouts: Layouts, table: Table) -> TableLayout:
    """Return the user's column and header overrides for a table, or else the default ones."""
    return layouts.get(table.name) or layouts.get(ALL_TABLES) or TableLayout()


def fill_from_extraction(table: Table, extraction: Extraction) -> Table:
    """Set the rows of `table` to the riddles parsed from free text, and return `table`.

    Each line that could not be parsed becomes a row with an error message.
    """
    rows = [Row(entry.line_number, dict(entry.cells)) for entry in extraction.entries]
    for row in rows:
        if any("\ufffd" in text for text in row.cells.values()):
            row.error = _("The row has bytes that are invalid in the page's encoding.")
    error = _("No question with an answer could be read from this line.")
    rows += [Row(line.number, {"question": line.text}, error) for line in extraction.unparsed_lines]
    table.rows, table.type = sorted(rows, key=lambda row: row.number), extraction.riddle_type
    return table


def _read_file(source: SourceFile, layouts: Layouts) -> list[Table]:
    """Parse a file into tables, choosing the reader by its suffix and content."""
    suffix, table = PurePath(source.name).suffix.lower(), Table(source.name, [])
    # Many sites' "Excel export" is an HTML page with a workbook's suffix.
    if suffix in _HTML_SUFFIXES or _HTML_START.match(source.content[:200]):
        if exceeds_max_depth(page := decode_page(source.content)):
            message = _("The page nests more than %(limit)d tags.")
            raise ApplicationError(message % {"limit": MAX_NESTING_DEPTH})
        return [fill_from_extraction(table, extract_from_html(page))]
    if suffix in _WORKBOOK_SUFFIXES:
        return _read_workbook(source, layouts)
    if suffix not in SUFFIXES:
        message = _("This kind of file cannot be read. Use xlsx, xls, CSV, JSON, HTML or text.")
        raise ApplicationError(message)
    text, layout = decode_text(source.content), _get_layout(layouts, table)
    if suffix in _JSON_SUFFIXES or re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        return [read_json_table(table, text, layout)]
    text = _MARKDOWN_BOLD.sub(r"\1", text) if suffix in _TEXT_SUFFIXES else text
    delimiter = _detect_delimiter(text, is_table=suffix in _CSV_SUFFIXES or bool(layout.columns))
    grid = delimited.read_delimited_text(text, delimiter) if delimiter else []
    if not grid or (is_plain_list(grid) and not layout.columns):
        return [_read_plain_text(table, text)]
    return [fill_from_grid(table, grid, layout)]


def _detect_delimiter(text: str, is_table: bool) -> str | None:
    """Return the cell delimiter, or None for a plain-text list. `is_table` favours a delimiter."""
    delimiter = delimited.find_header_delimiter(text)
    if delimiter := delimiter or delimited.find_consistent_delimiter(text, "\t"):
        return delimiter
    if not (delimiter := delimited.find_consistent_delimiter(text)) or is_table:
        return delimiter
    extraction = extract_from_text(text[:20000])
    # CSV that is parsed as a list has the delimiter between the question and the answer.
    has_cells = any(
        entry.cells["answer"].startswith((delimiter, '"'))
        or entry.cells["question"].endswith(delimiter)
        for entry in extraction.entries
    )
    is_list = not has_cells and len(extraction.entries) > len(extraction.unparsed_lines)
    return None if is_list else delimiter


def _read_plain_text(table: Table, text: str) -> Table:
    """Fill a table with the riddles extracted from free text; raise if the text has none."""
    extraction = extract_from_text(text)
    if text.strip() and not extraction.entries:
        raise ApplicationError(
            _(
                "No riddle was found. Write one per line, such as 谜面——谜底, "
                "or use a header row (question, answer)."
            )
        )
    for row in fill_from_extraction(table, extraction).rows:
        if "answer" in row.cells:  # A U+FFFD is in the file itself, so it is flagged, not rejected.
            row.error = ""
    return table


def _read_workbook(source: SourceFile, layouts: Layouts) -> list[Table]:
    """Parse each non-empty sheet of a workbook into a table of riddle rows."""
    sheets = read_sheets(source.content)
    strict = any(map(has_header, sheets.values()))
    tables = []
    for name, grid in sheets.items():
        table = Table(source.name, [], name if len(sheets) > 1 else "")
        if is_plain_list(grid):
            last_cells = (drop_blank_cells(cells)[-1:] for _number, cells in grid)
            lines = (" ".join(str(*cell).split()) for cell in last_cells)
            if (extraction := extract_from_text("\n".join(lines))).entries:
                tables.append(fill_from_extraction(table, extraction))
                continue
        tables.append(fill_from_grid(table, grid, _get_layout(layouts, table), strict=strict))
    for table in tables if any(table.rows for table in tables) else ():
        if table.error and not any(table.columns):  # Possibly a sheet of notes.
            error = _("This sheet has no header row, so none of it was read.")
            table.rows, table.error = [Row(1, error=error)], ""
    return tables
