"""Conversion of a web page to lines, tables and links. Hidden answers are given a label."""

import re
from collections import Counter
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser, LexborNode

from riddles.extraction import hidden_answers, patterns
from riddles.extraction.hidden_answers import find_revealed_ids, get_text, is_hidden
from riddles.extraction.labelled import Line
from riddles.extraction.patterns import collapse_whitespace, is_question_like, split_item_number

MAX_NESTING_DEPTH = 20_000  # Some pages leave one tag unclosed for each riddle.

_TAG = re.compile(r"<(/?)([a-zA-Z][^\s/<>]*)")
_TABLE_TAGS = ("table", "tr", "td", "th")
# Void elements, and elements that the next of their kind closes implicitly.
_NON_NESTING_TAGS = frozenset(
    "a area br col dd dt hr img input li link meta option p source td th tr wbr".split()  # noqa: SIM905
)
_IGNORED_TAGS = ["script", "style", "noscript", "template", "select", "svg", "iframe", "rt"]
_NAVIGATION_TAGS = frozenset(["nav", "footer", "aside"])  # Only their links are extracted.
_HEADING_TAGS = frozenset(["h1", "h2", "h3", "h4", "h5", "h6"])
_BLOCK_TAGS = _HEADING_TAGS | _NAVIGATION_TAGS | {
    "p", "div", "li", "ul", "ol", "dl", "dt", "dd", "table", "tr", "td", "th", "caption", "section",
    "article", "header", "main", "blockquote", "pre", "hr", "center", "form", "details", "summary",
}  # fmt: skip
_PAGINATION_PREFIX = re.compile(r"\W{0,2}[上下]一[篇条條页頁则則个個题題]\w{0,2}\s?[:：]")


@dataclass(frozen=True)
class Link:
    href: str
    text: str
    question: str = ""  # The question whose answer the link leads to.


@dataclass
class ParsedPage:
    title: str
    base_url: str
    lines: list[Line] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    # The innermost tables, as rows of cells. A cell is a range of indices into `lines`.
    tables: list[list[list[range]]] = field(default_factory=list)


def exceeds_max_depth(html: str) -> bool:
    """Estimate whether `html` is too deeply nested to parse; parsing is quadratic in the depth."""
    if html.count("<") <= MAX_NESTING_DEPTH:
        return False
    depth, open_tags = 0, [Counter[str]()]  # Outside any table, then inside each open table.
    for tag in _TAG.finditer(html):
        name, step = tag[2].lower(), -1 if tag[1] else 1
        if (name, step) == ("table", 1):
            depth += 1
            open_tags.append(Counter())
        elif name in _TABLE_TAGS and len(open_tags) > 1:
            depth -= open_tags.pop().total()  # A cell closes the tags that are open in it.
            if name == "table":
                depth -= 1
            else:
                open_tags.append(Counter())
        elif name not in _NON_NESTING_TAGS and open_tags[-1][name] + step >= 0:
            open_tags[-1][name] += step
            depth += step
        if depth > MAX_NESTING_DEPTH:
            return True
    return False


def parse_html(html: str) -> LexborHTMLParser:
    """Parse `html` and remove the elements that have no visible text, such as scripts."""
    tree = LexborHTMLParser(html)
    tree.strip_tags(_IGNORED_TAGS)
    return tree


def flatten_page(tree: LexborHTMLParser) -> ParsedPage:
    """Convert `tree` to its title, text lines, links and tables."""
    visitor = _PageVisitor(tree)
    stack = [(tree.body, True)] if tree.body else []  # Unclosed tags nest too deeply for recursion.
    while stack:
        node, is_entering = stack.pop()
        if not node.is_comment_node:
            (visitor.handle_start if is_entering else visitor.handle_end)(node)
        if is_entering and not node.is_text_node:
            stack.append((node, False))
            stack += [(child, True) for child in reversed(list(node.iter(include_text=True)))]
    visitor.flush_line()
    return visitor.page


def _get_href(node: LexborNode) -> str:
    """Return a link's URL, or "" for other elements and for fragment or JavaScript links."""
    href = (node.attributes.get("href") or "").strip() if node.tag == "a" else ""
    return "" if href.lower().startswith(("#", "javascript:")) else href


class _PageVisitor:
    """A builder of a `ParsedPage` from start and end events. Node ids are `mem_id` values."""

    def __init__(self, tree: LexborHTMLParser) -> None:
        title, base = tree.css_first("title"), tree.css_first("base[href]")
        base_url = (base.attributes.get("href") or "") if base else ""
        self.page = ParsedPage(get_text(title) if title else "", base_url)
        self.lines = self.page.lines
        self.control_ids, self.muted_ids, controls = set[int](), set[int](), []
        for node in tree.css("a, button, input, summary, [onclick]"):
            text = hidden_answers.get_caption(node)
            if patterns.REVEAL_CAPTION.fullmatch(text) or patterns.DETAILS_CAPTION.fullmatch(text):
                self.control_ids.add(node.mem_id)
                self.muted_ids.add(node.mem_id)
                controls.append(node)
            elif patterns.ACTION_CAPTION.fullmatch(text) or node.tag == "button":
                self.muted_ids.add(node.mem_id)
        self.revealed_ids = find_revealed_ids([node for node in controls if not _get_href(node)])
        self.depths: Counter[str] = Counter()  # Open elements by tag, and by "link" and "muted".
        # The state of the current line.
        self.fragments, self.link_fragments = list[str](), list[str]()
        self.has_unlinked_text, self.item_prefix, self.block = False, "", 0
        self.answer_id: int | None = None
        # The state of the open <ol> elements and of the current table.
        self.item_numbers: list[int] = []
        self.rows: list[list[range]] | None = None
        self.row_spans: dict[int, tuple[int, range]] = {}  # By column: remaining rows and the cell.
        self.cell_start = 0

    def flush_line(self, *, ends_block: bool = False) -> None:
        """Move the text buffered from the HTML into `lines`, as one line of plain text.

        A revealed answer gets an answer label, and a pagination line is discarded.
        """
        text = collapse_whitespace("".join(self.fragments)).strip("\u3000 ")
        link_text = "".join(self.link_fragments).strip()
        # A previous or next line, and a link with an answer label, describe another page.
        if text and not (_PAGINATION_PREFIX.match(text) or re.search("答案|[谜謎]底", link_text)):
            if self.answer_id and not patterns.LABEL.match(text):
                text = f"答案：{text}"
            elif split_item_number(text)[0] is None:
                text = self.item_prefix + text
            number, has_link = len(self.lines) + 1, bool(link_text)
            is_link = has_link and not self.has_unlinked_text
            is_heading = any(self.depths[tag] for tag in _HEADING_TAGS)
            self.lines.append(Line(number, text, self.block, is_link, has_link, is_heading))
            self.answer_id, self.item_prefix = None, ""
        self.fragments, self.link_fragments, self.has_unlinked_text = [], [], False
        self.block += ends_block and bool(self.lines) and self.lines[-1].block == self.block

    def append_text(self, text: str) -> None:
        """Buffer `text` for the current line, unless it is in a button or navigation element."""
        if self.depths["muted"] or any(self.depths[tag] for tag in _NAVIGATION_TAGS):
            return
        for index, fragment in enumerate(text.split("\n") if self.depths["pre"] else [text]):
            if index:
                self.flush_line()
            self.fragments.append(fragment)
            if self.depths["link"]:
                self.link_fragments.append(fragment)
            else:  # Numbers, dates and bullets next to a link do not count as text.
                self.has_unlinked_text |= bool(re.search(r"[^\W\d_]", fragment))

    def get_pending_text(self) -> str:
        """Return the text of the last 40 fragments buffered for the current line."""
        return collapse_whitespace("".join(self.fragments[-40:]))

    def find_last_question(self) -> str:
        """Return the latest question-like recent line, or else the latest non-empty one."""
        texts = [self.get_pending_text(), *(line.text for line in self.lines[:-4:-1])]
        texts = [re.sub(r"(?:答案?|[谜謎]底)[:：]$", "", text).strip() for text in texts]
        return next(filter(is_question_like, texts), next(filter(None, texts), ""))

    def is_answer(self, node: LexborNode) -> bool:
        """Return whether `node` is a riddle's answer: hidden, revealed on click, or a <dd>."""
        if node.mem_id in self.revealed_ids:
            return True
        if node.is_text_node or not (node.tag == "dd" or is_hidden(node)):
            return False
        if self.lines and self.lines[-1].has_link and not is_hidden(node):
            return False  # A visible <dd> after a link is the summary of a list entry.
        text = self.get_pending_text()
        previous_text = text or (self.lines[-1].text if self.lines else "")
        has_question = is_question_like(previous_text) or split_item_number(text)[0] is not None
        return has_question and hidden_answers.can_be_answer(node)

    def handle_start(self, node: LexborNode) -> None:
        """Process entry into an HTML node: record its text, link, answer or list/table state."""
        if node.tag in _BLOCK_TAGS or node.tag == "br":
            self.flush_line(ends_block=node.tag != "br")
        if self.is_answer(node):
            self.flush_line()
            self.answer_id = node.mem_id
        if node.is_text_node:
            self.append_text(node.text())
            return
        is_control = node.mem_id in self.control_ids
        if (href := _get_href(node)) and "nofollow" not in (node.attributes.get("rel") or ""):
            text = get_text(node)
            link_question = text if is_question_like(text) else ""
            question = self.find_last_question() if is_control else link_question
            self.page.links.append(Link(href, text, question))
        if is_control and (answer := hidden_answers.extract_attribute_answer(node)):
            self.flush_line()
            self.answer_id, self.fragments, self.has_unlinked_text = node.mem_id, [answer], True
        if node.mem_id in self.muted_ids and not is_control:
            self.flush_line()
        if node.tag == "ol":
            start = node.attributes.get("start") or ""
            self.item_numbers.append(int(start) - 1 if start.isdecimal() and len(start) < 6 else 0)
        elif node.tag == "li" and self.item_numbers and node.parent and node.parent.tag == "ol":
            self.item_numbers[-1] += 1
            self.item_prefix = f"{self.item_numbers[-1]}、"
        elif node.tag == "table":
            self.rows, self.row_spans = [], {}
        elif node.tag == "tr" and self.rows is not None:
            self.rows.append([])
        elif node.tag in ("td", "th"):
            self.cell_start = len(self.lines)
        self.update_depths(node, 1)

    def handle_end(self, node: LexborNode) -> None:
        """Process exit from an HTML node: finish the line, list, cell or table that it ends."""
        if node.tag in _BLOCK_TAGS:
            is_block_closed = bool(self.lines) and self.lines[-1].block < self.block
            is_wrapper = is_block_closed and not self.get_pending_text()
            self.flush_line(ends_block=True)
            self.block += is_wrapper  # The end of a wrapper increases the distance between lines.
        elif node.mem_id == self.answer_id:
            self.flush_line()
        self.update_depths(node, -1)
        if node.tag == "ol":
            self.item_numbers, self.item_prefix = self.item_numbers[:-1], ""
        elif node.tag in ("td", "th") and self.rows:
            self.add_cell(self.rows[-1], node)
        elif node.tag == "table" and self.rows is not None:
            self.page.tables.append(self.rows)
            self.rows = None  # An enclosing table is a layout table.

    def add_cell(self, row: list[range], node: LexborNode) -> None:
        """Append the cell `node` to `row`, after any cells that span from the rows above."""
        while (span := self.row_spans.pop(len(row), None)) and span[0]:
            self.row_spans[len(row)] = span[0] - 1, span[1]
            row.append(span[1])
        spans = (node.attributes.get(name) or "" for name in ("rowspan", "colspan"))
        height, width = (max(int(n), 1) if n.isdecimal() and len(n) < 4 else 1 for n in spans)
        cell = range(self.cell_start, len(self.lines))
        self.row_spans[len(row)] = height - 1, cell
        row += [cell, *[range(0)] * (width - 1)]

    def update_depths(self, node: LexborNode, step: int) -> None:
        """Update the nesting counters on entering (`step` 1) or leaving (-1) an HTML element.

        There is a counter per tag name, one for hyperlinks, and one for buttons and similar
        controls whose text is omitted.
        """
        self.depths[node.tag or ""] += step
        self.depths["link"] += step * bool(_get_href(node))
        self.depths["muted"] += step * (node.mem_id in self.muted_ids)
