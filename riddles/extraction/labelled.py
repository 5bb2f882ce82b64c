"""Parsing of riddles whose answer has a label, such as 谜底：, 答： or 【答案】."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from riddles.extraction import patterns
from riddles.extraction.patterns import LABEL, get_label_role, is_question_like, split_item_number
from riddles.text.hints import is_hint, split_hint

_MAX_LOOKBACK_LINES = 12  # From an answer to its question.
_DASHES = " \t\u3000—―－-–→"
_CLAUSE_ENDINGS = tuple("，,、；;：:")
_OPTION_LETTER = re.compile(r"[(（]?[A-J][)）.．、]")
_CLOSING_BRACKETS = {"（": "）", "(": ")", "【": "】", "[": "]"}
_RIDDLE_BOUNDARY = re.compile(
    r"(?<=[^\d：:])(?=\d{1,5}[、．]\D)|(?<=[\s。])(?=\d{1,5}\.\D|[谜謎]面[:：]|[问問][题題]?[:：])"
)


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    block: int = 0  # The index of the paragraph.
    is_link: bool = False  # Whether all of the text is inside links.
    has_link: bool = False
    is_heading: bool = False
    role: str = ""  # From the label: "question", "answer", "hint" or "explanation".

    @property
    def item_number(self) -> int | None:
        """The list number at the start of the line, or None."""
        return split_item_number(self.text)[0]

    @property
    def starts_question(self) -> bool:
        """Whether the line begins with a question label or a list number."""
        return self.role == "question" or self.item_number is not None

    @property
    def may_be_question(self) -> bool:
        """Whether the line has a question label or a list number, or ends like a question."""
        return self.starts_question or is_question_like(self.text)


@dataclass
class Entry:
    """An extracted riddle, as cell values by column name."""

    line_number: int
    cells: dict[str, str]


@dataclass
class ParseResult:
    entries: list[Entry] = field(default_factory=list)
    remaining_lines: list[Line] = field(default_factory=list)  # Lines that belong to no entry.

    def add_entry(self, line: Line, question: str, answer: str) -> None:
        """Append an extracted riddle with `question` and `answer`, located at `line`."""
        cells = {"question": question.strip(), "answer": answer.strip()}
        self.entries.append(Entry(line.number, cells))


def _split_at_labels(line: Line, is_answer_next: bool) -> Iterator[Line]:
    """Split `line` at labels such as 谜底： (answer), and yield each segment with its role.

    An item number stays with the first segment.
    """
    text, role, prefix = line.text, "", ""
    body = split_item_number(text)[1]
    if label := LABEL.match(body):
        prefix, role, text = text[: -len(body)], get_label_role(label), body[label.end() :]
    elif len(text) > 1 and not line.is_link and (label := patterns.BARE_LABEL.fullmatch(text)):
        role, text = get_label_role(label), ""
    start = 0
    for match in patterns.INLINE_LABEL.finditer(text) if role != "explanation" else ():
        label = LABEL.match(text, match.start())
        if not label or match.start() < start or (next_role := get_label_role(label)) == role:
            continue
        if next_role == "answer" and is_answer_next and label.end() < len(text):
            continue
        segment = text[start : match.start()].rstrip(_DASHES)
        if bracket := _CLOSING_BRACKETS.get(segment[-1:]):
            segment, text = segment[:-1].rstrip(_DASHES), text.removesuffix(bracket)
        if segment or role:
            yield replace(line, text=prefix + segment, role=role)
        role, start, prefix = next_role, label.end(), ""
    if (segment := prefix + text[start:]) or not (role == "answer" and is_answer_next):
        yield replace(line, text=segment, role=role)


def _iter_segments(lines: Sequence[Line]) -> Iterator[Line]:
    """Split `lines` between riddles and at labels such as 谜底： (answer); yield the parts."""
    for line, next_line in zip(lines, [*lines[1:], None], strict=False):
        next_label = next_line and LABEL.match(next_line.text)
        is_answer_next = bool(next_label and next_label["answer"])
        has_several = len(re.findall("(?:答案?|[谜謎]底)[:：]", line.text)) > 1
        for text in filter(None, _RIDDLE_BOUNDARY.split(line.text)) if has_several else [line.text]:
            yield from _split_at_labels(replace(line, text=text.strip()), is_answer_next)


def _move_questions_first(lines: list[Line]) -> None:
    """Swap answer and question lines in place if every answer precedes its question."""
    indices = [index for index, line in enumerate(lines) if line.role in ("question", "answer")]
    if [lines[index].role for index in indices] == ["answer", "question"] * (len(indices) // 2):
        for above, below in zip(indices[::2], indices[1::2], strict=True):
            lines[above], lines[below] = lines[below], lines[above]


def _merge_empty_labels(lines: list[Line]) -> Iterator[Line]:
    """Merge each line that is only a label, such as 谜底： (answer), with the next line."""
    index, has_question_labels = 0, any(line.role == "question" for line in lines)
    while index < len(lines):
        line, *following = lines[index : index + 3]
        index += 1
        if line.role and not line.text and following and not (value := following[0]).role:
            # The label of a missing answer must not capture the next question or a page footer.
            is_unrelated = value.is_link or value.is_heading or value.block > line.block + 1
            is_unrelated |= following[-1].role == "answer"
            is_unrelated |= bool(patterns.SECTION_HEADING.fullmatch(value.text))
            is_unrelated |= not has_question_labels and value.may_be_question
            if line.role != "answer" or not is_unrelated:
                line, index = replace(value, role=line.role), index + 1
        yield line


def _count_syllables(line: Line) -> int:
    """Count the word characters of `line`, excluding its list number and hint."""
    return len(re.findall(r"\w", split_hint(split_item_number(line.text)[1][:200])[0]))


def is_continuation(previous: Line, line: Line) -> bool:
    """Return whether `line` is a further line of the same riddle question as line `previous`."""
    if line.starts_question or line.is_link:
        return False
    if previous.is_link or previous.is_heading or not previous.text:
        return False
    is_unfinished = previous.text.endswith(_CLAUSE_ENDINGS)
    if is_unfinished or _OPTION_LETTER.match(line.text) or is_hint(line.text):
        return True
    if previous.block != line.block or is_question_like(previous.text):
        return False
    is_title = re.search("[谜謎]|[转轉][弯彎]", previous.text)
    is_verse = not is_title and _count_syllables(previous) == _count_syllables(line)
    return is_verse or previous.text[-1] in "。！!"


def _find_question_span(lines: list[Line], answer: Line) -> tuple[int, int]:
    """Return the start and end index of the question among the `lines` that precede `answer`."""
    window = range(len(lines))[: -_MAX_LOOKBACK_LINES - 1 : -1]
    last = window[0]
    opening = next((index for index in window if lines[index].starts_question), -1)
    if opening >= 0 and lines[opening].role == "question":
        end = opening + 1
        while end <= last and (
            lines[end].block == lines[opening].block or is_continuation(lines[end - 1], lines[end])
        ):
            end += 1
        return opening, end
    if lines[last].block != answer.block:  # A date or a byline may precede the answer.
        questions = (i for i in window if is_question_like(lines[i].text) and not lines[i].is_link)
        if (question := next(questions, -1)) >= 0:
            last = max(question, opening)
        elif opening != last and re.search(r"\d|[:：]", lines[last].text):
            last = next((index for index in window if lines[index].is_heading), last)
    start = last
    while start > window[-1] and is_continuation(lines[start - 1], lines[start]):
        start -= 1
    if 0 <= opening < start:
        preamble = lines[opening:start]
        is_same_passage = preamble[0].block == lines[last].block or preamble[0].text[-1] in "。！!"
        if is_same_passage and not any(
            is_question_like(line.text) or line.is_link or line.is_heading for line in preamble
        ):
            start = opening
    return start, last + 1


def _is_answer_list(answer: Line, lines: list[Line]) -> bool:
    """Return whether `answer` answers several of the numbered `lines`, not only the last."""
    questions = [line for line in lines if not line.is_link and line.item_number is not None]
    if len(questions) < 2 or questions[-1].number == answer.number:
        return False
    numbers = [line.item_number for line in questions]
    if answers := patterns.parse_answer_list(answer.text):
        return min(answers) in numbers
    is_consecutive = numbers == list(range(1, len(numbers) + 1))
    return is_consecutive and len(patterns.ANSWER_SEPARATOR.split(answer.text)) == len(numbers)


def _is_answer_continuation(previous: Line | None, line: Line, next_line: Line | None) -> bool:
    """Return whether `previous` is an answer that ends in a comma and continues in `line`."""
    if not previous or previous.role != "answer" or previous.block != line.block or line.role:
        return False
    is_question = line.may_be_question or (next_line and next_line.role == "answer")
    return previous.text.endswith("，") and not (is_question or line.has_link)


def parse_labelled_entries(lines: Sequence[Line]) -> ParseResult:
    """Extract the riddles whose answer has a label (谜底：), with any hint and explanation."""
    result, pending, explanation, in_block = ParseResult(), list[Line](), None, False
    pending_cells: dict[str, str] = {}  # A hint or an explanation that precedes the answer.

    def flush_lines(unmatched_lines: list[Line]) -> None:
        """Append lines to the last explanation if they continue it, else to `remaining_lines`."""
        for line in unmatched_lines:
            is_same_block = explanation and line.block == explanation.block
            if is_same_block and not (line.role or line.starts_question):
                result.entries[-1].cells["explanation"] += f"\n{line.text}"
            else:
                result.remaining_lines.append(line)

    lines = list(_merge_empty_labels(list(_iter_segments(lines))))
    _move_questions_first(lines)
    for previous, line, next_line in zip([None, *lines], lines, [*lines[1:], None], strict=False):
        if line.role == "answer":
            in_block = line.starts_question if in_block else _is_answer_list(line, pending)
        if line.role in ("hint", "explanation"):
            has_question = any(other.may_be_question for other in pending[-_MAX_LOOKBACK_LINES:])
            if has_question or (pending and line.role == "hint"):
                pending_cells[line.role] = line.text
            elif result.entries:
                result.entries[-1].cells.setdefault(line.role, line.text)
                explanation = line if line.role == "explanation" else None
        elif result.entries and not pending and _is_answer_continuation(previous, line, next_line):
            result.entries[-1].cells["answer"] += line.text
        elif line.role != "answer" or in_block or not line.text:
            pending_cells = {} if line.starts_question else pending_cells
            pending.append(line)
        elif not pending:
            result.remaining_lines.append(line)
        else:
            start, end = _find_question_span(pending, line)
            flush_lines(pending[:start])
            cells = {"question": join_lines(pending[start:end]), "answer": line.text}
            result.entries.append(Entry(pending[start].number, cells | pending_cells))
            result.remaining_lines += pending[end:]
            pending, pending_cells, explanation = [], {}, None
    flush_lines(pending)
    return result


def join_lines(lines: Sequence[Line]) -> str:
    """Concatenate the non-answer `lines`, with a space where no punctuation separates them."""
    joined = ""
    for text in (line.text for line in lines if line.role != "answer" and line.text):
        joined += f" {text}" if joined[-1:].isalnum() or _OPTION_LETTER.match(text) else text
    return joined.strip()
