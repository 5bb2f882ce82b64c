"""Parsing of a block of numbered answers that follows a block of numbered questions."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import fmean

from riddles.extraction import patterns
from riddles.extraction.labelled import Line, ParseResult, is_continuation, join_lines
from riddles.extraction.patterns import SECTION_HEADING, is_question_like, split_item_number

_HEADING = re.compile(r".{0,12}(?:答案|[谜謎]底)(?:如下|揭[晓曉]|公布|[汇彙][总總])?[\W_]{0,3}")
_MAX_SECTION_COUNT = 50


def is_answer_heading(line: Line) -> bool:
    """Return whether `line` introduces answers, as a heading or with a label such as 谜底：."""
    return line.role == "answer" or bool(not line.starts_question and _HEADING.fullmatch(line.text))


@dataclass
class _Block:
    """A sequence of list items with increasing numbers."""

    answer_headings: list[Line]
    items: dict[int, list[Line]] = field(default_factory=dict)  # By item number.
    last_number: int = 0
    last_line: Line | None = None

    @property
    def has_questions(self) -> bool:
        """Whether more than half of the list items look like questions."""
        return fmean(is_question_like(lines[-1].text) for lines in self.items.values()) > 0.5

    @property
    def mean_length(self) -> float:
        """The mean character count of the first line of each list item."""
        return fmean(len(lines[0].text) for lines in self.items.values())

    def can_answer(self, other: _Block, max_length_ratio: float = 1) -> bool:
        """Return whether this numbered list can be the answers to the list `other`.

        Its items must have the same numbers, be shorter on average, and not be questions.
        """
        is_aligned = self.items.keys() == other.items.keys() and not self.has_questions
        return is_aligned and self.mean_length < max_length_ratio * other.mean_length


def _parse_items(line: Line, expects_answers: bool, numbers: Collection[int]) -> dict[int, str]:
    """Return the entries of a numbered question or answer list in `line`, as {number: text}.

    Unnumbered answers are assigned `numbers`, the item numbers of the preceding list.
    """
    if expects_answers and not is_question_like(line.text):
        answers = patterns.parse_answer_list(line.text)
        parts = patterns.ANSWER_SEPARATOR.split(line.text.rstrip("。"))
        if not answers and line.role == "answer" and len(parts) == len(numbers) > 1:
            answers = dict(zip(numbers, parts, strict=True))
        if answers:
            return {number: f"{number}、{text}" for number, text in answers.items() if text}
    return {} if (number := line.item_number) is None else {number: line.text}


def _group_blocks(lines: list[Line]) -> list[_Block]:
    """Group `lines` into numbered lists, split at answer headings and numbering restarts."""
    blocks: list[_Block] = []
    headings: list[Line] = []
    block, in_answers = None, False
    for previous, line in pairwise([Line(0, ""), *lines]):
        if is_answer_heading(line) and block and not (in_answers and line.starts_question):
            headings.append(line)
        expects_answers = in_answers or bool(headings)
        items = _parse_items(line, expects_answers, block.items if block else ())
        for number, text in items.items():
            if not block or headings or number <= block.last_number:
                blocks.append(block := _Block(headings))
                in_answers, headings = expects_answers, []
            block.items[number] = [replace(line, text=text, role="")]
            block.last_number, block.last_line = number, line
        is_adjacent = block and block.last_line is previous
        if block and items:
            in_answers = in_answers and not (len(block.items) < 3 and block.has_questions)
        elif block and is_adjacent and not expects_answers and is_continuation(previous, line):
            block.items[block.last_number].append(line)
            block.last_line = line
    return blocks


def parse_answer_blocks(result: ParseResult, is_plain_text: bool) -> None:
    """Extract riddles from numbered question lists that are followed by as many answer lists.

    Parsed lines move from `result.remaining_lines` to `result.entries`. On a web page, the
    answers need a heading.
    """
    content = [line for line in result.remaining_lines if not SECTION_HEADING.fullmatch(line.text)]
    blocks = _group_blocks([line for line in content if not line.is_link])
    pending: list[_Block] = []
    used_numbers, index = set[int](), 0
    while index < len(blocks):
        block = blocks[index]
        is_answer_block = pending and (
            (block.answer_headings and not block.has_questions)
            or (is_plain_text and len(block.items) > 1 and block.can_answer(pending[-1], 0.7))
        )
        if not is_answer_block:
            pending.append(block)
            index += 1
            continue
        count = 1
        for size in range(2, min(len(pending), len(blocks) - index, _MAX_SECTION_COUNT) + 1):
            pairs = zip(blocks[index : index + size], pending[-size:], strict=True)
            if all(answers.can_answer(questions) for answers, questions in pairs):
                count = size
        for questions, answers in zip(pending[-count:], blocks[index : index + count], strict=True):
            for number in questions.items.keys() & answers.items.keys():
                question, answer = questions.items[number], answers.items[number]
                answer_text = split_item_number(answer[0].text)[1]
                result.add_entry(question[0], join_lines(question), answer_text)
                used_numbers.update(line.number for line in (*question, *answer))
            used_numbers.update(line.number for line in answers.answer_headings)
        pending, index = [], index + count
    if used_numbers:
        result.remaining_lines = [line for line in content if line.number not in used_numbers]
