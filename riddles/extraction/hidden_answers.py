"""Detection of answers that a web page hides until a control (a link or button) is clicked."""

import re
from collections import Counter

from selectolax.lexbor import LexborNode

from riddles.extraction import patterns
from riddles.extraction.patterns import LABEL, REVEAL_CAPTION, collapse_whitespace, is_question_like

_HIDDEN_STYLE = re.compile(
    r"display:\s*none|visibility:\s*hidden|(?<![-\w])color:\s*(?:#f{3,6}\b|white)", re.I
)
_ANSWER_IDENTIFIER = re.compile(r"answer|daan|midi|(?<![a-z])(?:ans|da)(?![a-z])", re.I)
_SCRIPT_STRING = re.compile(
    r"""(?:alert\(|(?:innerHTML|innerText|value)\s*=)\s*(['"])(.+?)\1|(['"])([^'"]*[^\x00-\x7f][^'"]*)\3"""
)
_CONTAINER_SELECTOR = "div div, p, li, table, span span"


def get_text(node: LexborNode) -> str:
    """Return the text of an HTML node, with whitespace collapsed."""
    return collapse_whitespace(node.text())


def is_hidden(node: LexborNode) -> bool:
    """Return whether an element's attributes, class or inline style make it invisible."""
    attributes = node.attributes
    has_class = not {"hide", "hidden"}.isdisjoint((attributes.get("class") or "").split())
    style = f"{attributes.get('style')};color:{attributes.get('color')}"
    return "hidden" in attributes or has_class or bool(_HIDDEN_STYLE.search(style))


def get_caption(node: LexborNode) -> str:
    """Return the text of a clickable element, or "" if it is a container of other content."""
    if node.tag == "input":
        return collapse_whitespace(node.attributes.get("value") or "")
    is_control = node.tag in ("a", "button", "summary") or not node.css_first(_CONTAINER_SELECTOR)
    return get_text(node) if is_control else ""


def extract_attribute_answer(control: LexborNode) -> str:
    """Return the riddle answer embedded in a "show answer" button's HTML attributes, or "".

    It is in a data-* attribute of the element `control`, or a string in its inline JavaScript.
    """
    for name, value in control.attributes.items():
        value = value or ""
        if name.startswith("data-") and _ANSWER_IDENTIFIER.search(name) and not value.isascii():
            return collapse_whitespace(value)
        is_script = name.startswith("on") or value.startswith("javascript:")
        if is_script and (match := _SCRIPT_STRING.search(value)):
            text = collapse_whitespace(match[2] or match[4])
            return text if text in ("答案", "谜底") or not REVEAL_CAPTION.fullmatch(text) else ""
    return ""


def _find_next_node(control: LexborNode) -> LexborNode | None:
    """Return the HTML node that follows `control`, a "show answer" element, or None.

    Blank nodes are skipped. If none follows, ancestors with no other text are tried.
    """
    node, caption = control, get_text(control)
    for _ in range(3):
        sibling = node.next
        while sibling and (
            sibling.tag in ("br", "-comment") or (sibling.is_text_node and not get_text(sibling))
        ):
            sibling = sibling.next
        if sibling or not node.parent or get_text(node.parent) != caption:
            return sibling
        node = node.parent
    return None


def can_be_answer(node: LexborNode) -> bool:
    """Return whether an HTML node may be an answer: short text with no link or button.

    Text with a label other than an answer label, such as 谜面： (question), does not qualify.
    """
    text = get_text(node)
    if not 0 < len(text) <= 600 or (len(text) > 2 and REVEAL_CAPTION.fullmatch(text)):
        return False
    if (label := LABEL.match(text)) and not label["answer"]:
        return False
    return node.is_text_node or not (node.tag == "a" or node.css_first("a[href], button, input"))


def find_revealed_ids(controls: list[LexborNode]) -> set[int]:
    """Return the `mem_id` of each HTML node that a "show answer" link or button reveals.

    Style sheets are not evaluated, so a node that is not marked as hidden or as an answer counts
    only if nodes with its tag and class follow most of the controls.
    """

    def get_signature(node: LexborNode) -> tuple[str | None, str | None]:
        return node.tag, None if node.is_text_node else node.attributes.get("class")

    def is_revealed(control: LexborNode, node: LexborNode) -> bool:
        signature = get_signature(node)
        is_marked = not node.is_text_node and (
            is_hidden(node) or bool(_ANSWER_IDENTIFIER.search(f"{node.id} {signature[1]}"))
        )
        is_frequent = counts[signature] > max(1, len(controls) / 2)
        is_numbered = patterns.split_item_number(get_text(node))[0] is not None
        return control.tag == "summary" or is_marked or (is_frequent and not is_numbered)

    pairs = [(c, node) for c in controls if (node := _find_next_node(c)) and can_be_answer(node)]
    counts = Counter(get_signature(node) for _, node in pairs if not is_question_like(node.text()))
    return {node.mem_id for control, node in pairs if is_revealed(control, node)}
