"""Report tables, and their rendering as CSV, Markdown and LaTeX."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from django.http import Http404, HttpResponse
from django.utils.http import content_disposition_header

from evaluation.statistics.intervals import Estimate
from riddlesmith.web.csv_export import format_csv


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # secondary text, such as an interval
    values: Mapping[str, float] = field(default_factory=dict)  # for CSV, by column name suffix
    run_id: int | None = None  # links the cell to this run's errors
    item_id: int | None = None  # links the cell to this item in the error browser
    wrap_detail: bool = False  # whether pages render `detail` below `text`, with line wrapping

    def __str__(self) -> str:
        return f"{self.text} ({self.detail})" if self.detail else self.text


EMPTY_CELL = Cell("–")


def format_count(number: int) -> Cell:
    """Format an integer as a table cell with thousands separators."""
    return Cell(f"{number:,}", values={"": number})


def format_decimal(number: float, digits: int = 1) -> Cell:
    """Format `number` as a table cell with `digits` decimal places; NaN gives a dash."""
    return EMPTY_CELL if math.isnan(number) else Cell(f"{number:.{digits}f}", values={"": number})


def format_percent(fraction: float | None, digits: int = 1) -> Cell:
    """Return a table cell that shows `fraction` as a percentage; empty for None or NaN."""
    if fraction is None or math.isnan(fraction):
        return EMPTY_CELL
    return Cell(f"{fraction:.{digits}%}", values={"": fraction})


def format_estimate(estimate: Estimate | None) -> Cell:
    """Format an accuracy and its confidence interval as a table cell; None gives a dash."""
    if estimate is None:
        return EMPTY_CELL
    value, low, high = estimate
    interval = f"{low * 100:.1f}–{high * 100:.1f}"
    return Cell(f"{value:.1%}", interval, {"": value, "low": low, "high": high})


@dataclass(frozen=True)
class Table:
    name: str  # the stem of its file names
    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""
    max_page_rows: int | None = None  # Downloads contain all rows.

    @cached_property
    def numeric_columns(self) -> list[bool]:
        """For each column, whether any of its cells holds a numeric value."""
        return [any(row[index].values for row in self.rows) for index in range(len(self.header))]

    @property
    def page_rows(self) -> list[list[Cell]]:
        """The rows shown on a web page: the first `max_page_rows`, or all if that is None."""
        return self.rows[: self.max_page_rows]


def _get_csv_value(cell: Cell, suffix: str) -> str | float:
    """Return a cell's number named `suffix`, such as "deviation", rounded to 6 decimals for CSV.

    An empty `suffix` selects the main number, or else a non-empty cell's text. Return "" if the
    cell has no such value.
    """
    if suffix in cell.values:
        return round(cell.values[suffix], 6)
    return "" if suffix or cell == EMPTY_CELL else str(cell)


def render_csv(table: Table) -> str:
    """Render a table as CSV, with percentages as fractions and interval bounds as columns."""
    columns = [
        (index, suffix)
        for index in range(len(table.header))
        for suffix in dict.fromkeys(["", *(key for row in table.rows for key in row[index].values)])
    ]
    header = [f"{table.header[index]} {suffix}".strip() for index, suffix in columns]
    rows = ([_get_csv_value(row[index], suffix) for index, suffix in columns] for row in table.rows)
    return format_csv([header, *rows])


def _render_grid(table: Table, table_format: str, escape: Callable[[object], str]) -> str:
    """Render a table's escaped cells with `tabulate`, right-aligning numeric columns."""
    from tabulate import tabulate  # Only downloads need it.

    alignments = ["right" if is_numeric else "left" for is_numeric in table.numeric_columns]
    header, rows = list(map(escape, table.header)), [list(map(escape, row)) for row in table.rows]
    colalign = alignments if rows else None
    return tabulate(rows, header, table_format, disable_numparse=True, colalign=colalign)


def escape_markdown(text: object) -> str:
    """Backslash-escape Markdown's special characters in `text`, and collapse its whitespace."""
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(str(text).split()))


def render_markdown(table: Table) -> str:
    """Render a table as Markdown, with its title in bold above it and its note below."""
    parts = f"**{escape_markdown(table.title)}**", _render_grid(table, "pipe", escape_markdown)
    return "\n\n".join(filter(None, (*parts, escape_markdown(table.note)))) + "\n"


# At the start of a row, LaTeX would parse "[" and "*" as arguments of the preceding line break.
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
)
_LATEX_PACKAGES = "\\usepackage{ctex,booktabs,adjustbox,longtable}"
_MAX_FLOAT_ROWS = 40


def _escape_latex(text: object) -> str:
    """Convert `text` to a string with collapsed whitespace and escaped LaTeX special characters."""
    return " ".join(str(text).split()).translate(_LATEX_ESCAPES)


def render_latex(table: Table) -> str:
    """Render a table as a captioned LaTeX float, or as a longtable if it has many rows."""
    begin, *rows, end = _render_grid(table, "latex_raw", _escape_latex).splitlines()
    header, *body = (row for row in rows if row != r"\hline")
    grid = [r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
    caption = f"\\caption{{{_escape_latex(f'{table.title}. {table.note}')}}}"
    if len(body) > _MAX_FLOAT_ROWS:
        lines = [begin.replace("tabular", "longtable"), caption + r"\\", *grid, r"\end{longtable}"]
    else:
        box = [r"\begin{adjustbox}{max width=\linewidth}", begin, *grid, end]
        lines = [r"\begin{table}[htbp]\centering", caption, *box, r"\end{adjustbox}\end{table}"]
    return "\n".join([f"% For XeLaTeX, with {_LATEX_PACKAGES}", *lines, ""])


def render_latex_document(tables: list[Table]) -> str:
    """Render a LaTeX document that includes each table's .tex file on a page of its own."""
    inputs = [f"\\input{{{table.name}}}\\clearpage" for table in tables]
    preamble = [r"\documentclass{article}", _LATEX_PACKAGES, r"\begin{document}"]
    return "\n".join([*preamble, *inputs, r"\end{document}", ""])


# The renderer and content type for each file extension.
TABLE_FORMATS: dict[str, tuple[Callable[[Table], str], str]] = {
    "csv": (render_csv, "text/csv"),
    "md": (render_markdown, "text/markdown"),
    "tex": (render_latex, "application/x-tex"),
}


def build_table_response(table: Table, prefix: str, extension: str) -> HttpResponse:
    """Return `table` as the download `PREFIX-NAME.EXTENSION`; an unknown extension is a 404."""
    if extension not in TABLE_FORMATS:
        raise Http404
    render_table, content_type = TABLE_FORMATS[extension]
    disposition = content_disposition_header(True, f"{prefix}-{table.name}.{extension}")
    headers = {"Content-Disposition": disposition}
    return HttpResponse(render_table(table), f"{content_type}; charset=utf-8", headers=headers)
