"""The entry points that extract riddles from plain text and from HTML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from selectolax.lexbor import LexborHTMLParser

from riddles.extraction.blocks import parse_answer_blocks
from riddles.extraction.columns import infer_columns, is_header, parse_header
from riddles.extraction.hidden_answers import get_text
from riddles.extraction.html import Link, ParsedPage, flatten_page, parse_html
from riddles.extraction.labelled import Entry, Line, ParseResult, join_lines, parse_labelled_entries
from riddles.extraction.patterns import LABEL, is_question_like, strip_decorations, strip_label
from riddles.extraction.unlabelled import parse_paired_lines, parse_single_lines
from riddles.text.riddle_types import infer_source_type

_HORIZONTAL_RULE = re.compile(r"([-=_*~—#·])(?:\s?\1){2,}|-{2}")
_OPTION_MARKER = re.compile(
    r"(?:^|(?<=[\s、，,？?。—：:]))[(（]?([A-J])[)）.．、:：]\s*|[(（]([A-J])[)）]"
)
_ANSWER_START = re.compile(r"[【\[]?(?:答|[谜謎]底)")
_MAX_TITLE_LINES = 5


@dataclass
class Extraction:
    entries: list[Entry]
    unparsed_lines: list[Line]  # Lines that appear to belong to a riddle but are in no entry.
    links: list[Link] = field(default_factory=list)
    riddle_type: str = ""  # The type that the title mentions.
    base_url: str = ""  # From the <base> element.


def extract_from_text(text: str) -> Extraction:
    """Extract the riddles of a plain-text list, in the order of their line numbers."""
    lines, block = [], 0
    for number, raw in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        content = raw.strip().strip("\ufeff")
        if content and not _HORIZONTAL_RULE.fullmatch(content):
            lines.append(Line(number, content, block))
        elif lines:
            block = lines[-1].block + 1
    result = _parse_lines(lines, is_plain_text=True)
    first_number = result.entries[0].line_number if result.entries else 0
    title_lines = [
        line
        for line in result.remaining_lines[:_MAX_TITLE_LINES]
        if line.number < first_number and not (line.role or line.may_be_question)
    ]
    unparsed = [line for line in result.remaining_lines if line.text and line not in title_lines]
    riddle_type = infer_source_type(" ".join(line.text for line in title_lines))
    return Extraction(result.entries, unparsed, riddle_type=riddle_type or "")


def extract_from_html(html: str, link_question: str = "") -> Extraction:
    """Extract the riddles and links of a web page.

    `link_question` is the question whose link led to the page, which may show only the answer.
    """
    tree = parse_html(html)
    page = flatten_page(tree)
    entries, unparsed_lines = _parse_cmiyu_page(tree), list[Line]()
    if not entries:
        table_indices: set[int] = set()
        rows = list(_iter_table_rows(page, table_indices))
        entries = list(filter(_has_answer, rows))
        lines = [line for index, line in enumerate(page.lines) if index not in table_indices]
        result = _parse_lines(lines, is_plain_text=False)
        if link_question and not entries and len(result.entries) < 2:
            result = _parse_answer_page(link_question, lines, result)
        entries = sorted(entries + result.entries, key=lambda entry: entry.line_number)
        if len(entries) > 1:
            unanswered = (row for row in rows if not _has_answer(row))
            unparsed_lines = [Line(row.line_number, row.cells["question"]) for row in unanswered]
            unparsed_lines += [
                line
                for line in result.remaining_lines
                if line.starts_question and is_question_like(line.text) and not line.is_link
            ]
    riddle_type = infer_source_type(page.title) or ""
    return Extraction(entries, unparsed_lines, page.links, riddle_type, page.base_url)


def _parse_lines(lines: list[Line], is_plain_text: bool) -> ParseResult:
    """Extract riddles from `lines` by running the parser of each supported text format in turn."""
    lines = [
        line if (text := strip_decorations(line.text)) == line.text else replace(line, text=text)
        for line in lines
    ]
    result = parse_labelled_entries(lines)
    parse_answer_blocks(result, is_plain_text)
    parse_single_lines(result, is_plain_text)
    if is_plain_text and not result.entries:
        parse_paired_lines(result)
    result.entries = sorted(map(_split_choices, result.entries), key=lambda e: e.line_number)
    return result


def _split_choices(entry: Entry) -> Entry:
    """Split options (A. …, B. …) out of an entry's question if its answer is a letter."""
    question = entry.cells["question"]
    if not (label := re.fullmatch(r"([A-J])(?:[。.．、\s].*)?", entry.cells["answer"])):
        return entry
    markers = list(_OPTION_MARKER.finditer(question))
    if len(markers) < 2 or not "ABCDEFGHIJ".startswith("".join(m[1] or m[2] for m in markers)):
        return entry
    stem = question[: markers[0].start()].rstrip(" —")
    cells = {"question": stem, "answer": "", "label": label[1]}
    ends = [marker.start() for marker in markers[1:]] + [len(question)]
    for index, (marker, end) in enumerate(zip(markers, ends, strict=True)):
        cells[f"choice{index}"] = question[marker.end() : end].strip(" \u3000、，,；;")
    return Entry(entry.line_number, entry.cells | cells)


def _parse_cmiyu_page(tree: LexborHTMLParser) -> list[Entry]:
    """Extract the riddle of a cmiyu.com page as a one-entry list, or [] if it has none.

    The question and answer are two headings in div.md; an optional explanation is in div.zy.
    """
    texts = list(map(get_text, tree.css("div.md h3")))
    if len(texts) != 2 or not all(map(LABEL.match, texts)):
        return []
    cells = {"question": texts[0], "answer": texts[1]}
    if note := "\n".join(map(get_text, tree.css("div.zy > p"))):
        cells["explanation"] = note
    return [Entry(1, {role: strip_label(text, role) for role, text in cells.items()})]


def _has_answer(entry: Entry) -> bool:
    """Return whether an extracted riddle has an answer text or a correct choice's label."""
    return bool(entry.cells["answer"] or entry.cells.get("label"))


def _split_column_groups(names: list[str]) -> list[range]:
    """Return the column range of each repetition in a header such as 谜面, 谜底, 谜面, 谜底."""
    first_name = next(filter(None, names), None)
    starts = [index for index, name in enumerate(names) if name == first_name]
    return [range(start, end) for start, end in pairwise([*starts, len(names)])]


def _iter_table_rows(page: ParsedPage, table_indices: set[int]) -> Iterator[Entry]:
    """Yield the rows of all riddle tables, and add their line indices to `table_indices`."""
    for table in page.tables:
        rows = [row for row in table if len(row) > 1 and any(row)]
        grid = [[join_lines([page.lines[index] for index in cell]) for cell in row] for row in rows]
        has_labels = any(LABEL.match(f"{texts[0]}：") for texts in grid)
        has_link = [any(page.lines[cell[0]].has_link for cell in row if cell) for row in rows]
        header_index = next((index for index, texts in enumerate(grid) if is_header(texts)), -1)
        if header_index >= 0:
            names = parse_header(grid[header_index])
        elif len(rows) < 2 or has_labels or 2 * sum(has_link) > len(rows):
            continue
        else:
            names = infer_columns(grid, strict=True) or []
        for row, texts in zip(rows[header_index + 1 :], grid[header_index + 1 :], strict=True):
            for group in _split_column_groups(names) if not is_header(texts) else ():
                cells = {names[i]: texts[i] for i in group if names[i] and i < len(texts)}
                cells["answer"] = strip_label(cells.get("answer", ""), "answer")
                entry = Entry(max(cell.start for cell in row) + 1, cells)
                if _has_answer(entry) or is_question_like(cells.get("question", "")):
                    yield entry
        if names:
            table_indices.update(index for row in table for cell in row for index in cell)


def _parse_answer_page(link_question: str, lines: list[Line], result: ParseResult) -> ParseResult:
    """Pair a page's first answer with the question that linked to it, if the page has none.

    The page's wording takes precedence because link texts are often truncated.
    """
    prefix = link_question.rstrip(".…")[:10]
    page_question = result.entries[0].cells["question"] if result.entries else ""
    has_label = any((label := LABEL.match(line.text)) and label["question"] for line in lines)
    if has_label or prefix in page_question or is_question_like(page_question):
        return result
    texts = (line.text for line in lines if line.text.startswith(prefix) and not line.is_link)
    question = f"谜面：{next(texts, link_question)}"
    for index, line in enumerate(lines):
        if not line.is_link and _ANSWER_START.match(line.text):
            return parse_labelled_entries([replace(line, text=question, block=-1), *lines[index:]])
    return ParseResult()
