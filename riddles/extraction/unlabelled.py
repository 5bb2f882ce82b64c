"""Parsing of riddles whose answer has no label and is identified by a separator or the layout."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise

from riddles.extraction.blocks import is_answer_heading
from riddles.extraction.labelled import Line, ParseResult
from riddles.extraction.patterns import DATE, REVEAL_CAPTION, is_question_like, split_item_number
from riddles.text.hints import is_hint, split_hint

_LONG_DASH = r"[—―－–]{1,9}|-{2,30}|→|=>"
_DASH = re.compile(rf"\s?(?:({_LONG_DASH})| - |\t|\|)\s?")
_RIDDLE_SEPARATOR = re.compile(r"\s{2,}|\u3000|\t")
_ANSWER_AFTER_QUESTION = re.compile(
    r"(.*(?:[?？]|[(（【][打猜][^()（）]{1,24}[)）】]|\s[打猜]一\S{1,6}(?=\s)))\s*[(（]?([^?？()（）]{1,60})[)）]?"
)
_ANSWER_IN_BRACKETS = re.compile(r"(.{4,})[(（]([^()（）]{1,30})[)）]。?")
_ANSWER_AFTER_SPACE = re.compile(r"((?:\d{1,5}[、.．]?\s)?\S{2,})\s+(\S{1,20})")
_ANSWER_PREFIX = re.compile(
    r"^(?:[\s…：:=—―]|-(?!\d))*(?:(?:答案|[谜謎]底)[是为為]?[\s:：；;]*(?=.))?"
)
# A date, the caption of a control, or a counter such as 人气：7.
_PAGE_METADATA = re.compile(rf"{DATE.pattern}|{REVEAL_CAPTION.pattern}|\w{{2,4}}[:：]\s?\d(?s:.*)")

type _Pair = tuple[str, str] | None  # A question and its answer.


def _split_at_dash(text: str, is_plain_text: bool) -> _Pair:
    """Split `text` into a question and an answer at a dash, or return None.

    Use the first dash that follows a complete question, or else the last dash.
    """
    dashes = [dash for dash in _DASH.finditer(text) if dash.start() > 0 and dash.end() < len(text)]
    preferred = (d for d in dashes if is_question_like(text[max(d.start() - 80, 0) : d.start()]))
    # On a web page, short dashes separate menu items.
    fallbacks = (dash for dash in reversed(dashes) if is_plain_text or dash[1])
    dash = next(preferred, None) or next(fallbacks, None)
    if not dash or is_hint(text[dash.end() :]):
        return None
    return text[: dash.start()], text[dash.end() :]


def _split_by_pattern(pattern: re.Pattern[str], text: str) -> _Pair:
    """Split `text` into a question and an answer by the groups of `pattern`, or return None."""
    match = len(text) < 3000 and not split_hint(text[-80:])[1] and pattern.fullmatch(text)
    # The question must be more than an item number.
    return (match[1], match[2]) if match and split_item_number(f"{match[1]}谜")[1] != "谜" else None


def _clean_pair(pair: _Pair, is_plain_text: bool) -> _Pair:
    """Strip the answer prefix of a (question, answer) pair; return None if no answer remains.

    On a web page, metadata such as a date or a view count is not an answer.
    """
    if not pair or not (answer := _ANSWER_PREFIX.sub("", pair[1])):
        return None
    return (pair[0], answer) if is_plain_text or not _PAGE_METADATA.fullmatch(answer) else None


def _iter_logical_lines(lines: list[Line]) -> Iterator[tuple[Line, list[Line]]]:
    """Join or split `lines` into one line per riddle; yield each with its original lines."""
    sources: list[Line] = []
    for line, next_line in pairwise([*lines, Line(0, "")]):
        sources.append(line)
        is_wrapped = line.text.endswith(("，", ",")) and not _DASH.search(line.text)
        if is_wrapped and next_line.number == line.number + 1 and not next_line.starts_question:
            continue
        text = "".join(source.text for source in sources)
        parts = _RIDDLE_SEPARATOR.split(text)
        are_riddles = all(re.search(rf"\S\s?(?:{_LONG_DASH})\s?\S", part) for part in parts)
        for part in parts if are_riddles else [text]:
            yield replace(sources[0], text=part), sources
        sources = []


def parse_single_lines(result: ParseResult, is_plain_text: bool) -> None:
    """Extract riddles from the unparsed lines that contain both a question and an answer.

    A separator is accepted if most lines use it. A web page, which has much unrelated text, must
    also use it in adjacent lines. A dash after a question is always accepted.
    """
    lines = [line for line in result.remaining_lines if not (line.has_link or line.is_heading)]
    items = list(_iter_logical_lines([line for line in lines if line.role != "answer"]))
    numbered_count = sum(line.starts_question for line, _ in items)
    if 2 * numbered_count > len(items) or (numbered_count > 2 and not is_plain_text):
        items = [
            (line, sources)
            for line, sources in items
            if line.starts_question or is_question_like(_DASH.split(line.text)[0])
        ]
    patterns = [_ANSWER_AFTER_QUESTION]
    patterns += [_ANSWER_IN_BRACKETS] * (is_plain_text or numbered_count > 2)
    patterns += [_ANSWER_AFTER_SPACE] * is_plain_text
    split_at_dash = partial(_split_at_dash, is_plain_text=is_plain_text)
    used_ids = set[int]()
    for split in (split_at_dash, *(partial(_split_by_pattern, pattern) for pattern in patterns)):
        is_dash = split is split_at_dash
        pairs = [(item, _clean_pair(split(item[0].text), is_plain_text)) for item in items]
        is_majority = 2 * sum(pair is not None for _, pair in pairs) > len(pairs)
        items = []
        for run in (list(group) for _, group in groupby(pairs, lambda item: item[1] is None)):
            is_list = is_majority if is_plain_text else len(run) > 2 and (is_majority or is_dash)
            is_list &= is_dash or len(pairs) >= len(result.entries) / 10
            for (line, sources), pair in run:
                if pair and (is_list or (is_dash and is_question_like(pair[0]))):
                    result.add_entry(line, *pair)
                    used_ids.update(map(id, sources))
                else:
                    items.append((line, sources))
    result.remaining_lines = [line for line in result.remaining_lines if id(line) not in used_ids]


def parse_paired_lines(result: ParseResult) -> None:
    """Parse text in which questions and answers alternate, or all answers follow one heading."""
    lines = result.remaining_lines
    start = next((i for i, line in enumerate(lines) if is_question_like(line.text)), len(lines))
    title_lines, lines = lines[:start], lines[start:]
    middle = len(lines) // 2
    if len(lines) % 2 and is_answer_heading(lines[middle]):
        questions, answers = lines[:middle], lines[middle + 1 :]
    else:
        questions, answers = lines[::2], lines[1::2]
    if (
        len(questions) == len(answers)
        and all(is_question_like(line.text) for line in questions)
        and not any(line.starts_question or line.role for line in answers)
        and 5 * sum(is_question_like(line.text) for line in answers) <= len(answers)
    ):
        for question, answer in zip(questions, answers, strict=True):
            result.add_entry(question, question.text, answer.text)
        result.remaining_lines = title_lines
