"""Mapping of a table's columns to field names, by their headings or else by their contents."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from statistics import fmean
from typing import Any

from riddles.extraction.patterns import DATE, is_question_like
from riddles.text.hints import is_hint
from riddles.text.normalization import filter_alphanumerics, get_search_key
from riddles.text.riddle_types import parse_riddle_type

_ALIASES = {
    "question": "question questions riddle riddles stem puzzle q "
    "谜面 问题 题目 谜语 谜题 题干 问 脑筋急转弯",
    "hint": "hint clue 谜目 提示",
    "answer": "answer answers solution a 谜底 答案 正确答案 参考答案 答",
    "accepted": "accepted 其他答案",
    "explanation": "explanation note notes 解释 解析 注释 备注 说明 小贴士",
    "type": "type category 类型 类别 分类",
    "split": "split 划分",
    "label": "label answerkey answerindex 标签 正确选项",
    "choices": "choices options 选项",
    "distractors": "distractors 干扰项",
    "id": "id",
    "source": "source url 来源",
    "origins": "origins",
    "machine_made": "machinemade",
    "distractor_origins": "distractororigins",
}
_NAMES_BY_ALIAS = {alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()}
_INDEXED_NAME = re.compile(r"(?:(choice|option|选项)|distractor|干扰项)(\d{1,2}|[a-j])")
_ROW_NUMBER = re.compile(r"[(（]?(\d{1,6})([.、．)）]?)")
_SAMPLE_ROW_COUNT = 200
COLUMN_NAMES = [*_ALIASES, *(f"choice{index}" for index in range(10))]

type Cells = Sequence[Any]


@lru_cache(maxsize=1024)
def parse_column_name(heading: str) -> str:
    """Return the field name for `heading`, or "". A heading may be bilingual: 谜面 (question)."""
    key = get_search_key(heading[:100].encode(errors="ignore").decode())
    letters = filter_alphanumerics(key)
    if match := _INDEXED_NAME.fullmatch(letters):
        return f"{'choice' if match[1] else 'distractor'}{match[2]}"
    first, *others = (_NAMES_BY_ALIAS.get(part.strip(), "") for part in re.split("[/()]", key))
    has_remark = "(" in key and not any(others)  # 谜目（打一…）
    return _NAMES_BY_ALIAS.get(letters) or (first if first in others or has_remark else "")


def parse_header(headings: Cells) -> list[str]:
    """Map each column heading of an imported table to a field name, such as "question".

    The headings A to J denote choices if both A and B are present.
    """
    texts = [str(heading).strip() for heading in headings]
    has_letters = {"A", "B"} <= {text.upper() for text in texts}
    return [
        f"choice{text.lower()}"
        if has_letters and re.fullmatch("[A-Ja-j]", text)
        else parse_column_name(text)
        for text in texts
    ]


def has_required_columns(names: Sequence[str]) -> bool:
    """Return whether the column `names` include "question", and "answer" or "label"."""
    return "question" in names and ("answer" in names or "label" in names)


def is_header(cells: Cells) -> bool:
    """Return whether a row names a question column and an answer or correct-label column."""
    return has_required_columns(parse_header(cells))


def _format_cell(cell: Any) -> str:
    """Convert a table cell's value to stripped text, with 15 significant digits for a float."""
    text = f"{cell:.15g}" if isinstance(cell, float) else str(cell)
    return text.encode(errors="ignore").decode().strip()


def _match_most(predicate: Callable[[str], object], texts: list[str], share: float = 0.9) -> bool:
    """Return whether at least `share` of the non-empty `texts` satisfy `predicate`."""
    matches = [bool(predicate(text)) for text in texts if text]
    return bool(matches) and sum(matches) >= share * len(matches)


def is_row_number_column(cells: Cells) -> bool:
    """Return whether a table column only numbers the rows, as in 1, 2, 3 or "1.", "5.".

    At least 90% of its non-empty cells must be numbers, either consecutive or all punctuated.
    """
    texts = list(filter(None, map(_format_cell, cells)))
    matches = list(filter(None, map(_ROW_NUMBER.fullmatch, texts)))
    is_consecutive = {int(right[1]) - int(left[1]) for left, right in pairwise(matches)} == {1}
    is_sequence = (len(matches) > 2 and is_consecutive) or all(match[2] for match in matches)
    return is_sequence and len(matches) >= max(1, 0.9 * len(texts))


def is_unknown_header(rows: Sequence[Cells]) -> bool:
    """Return whether the first row looks like a header or title with unrecognised names."""
    texts = list(filter(None, map(_format_cell, rows[0])))
    if not texts:
        return False
    if any(parse_column_name(text) for text in texts if len(text) > 1) and len(texts[0]) < 12:
        return not is_question_like(texts[0])
    has_question = [any(is_question_like(_format_cell(cell)) for cell in row) for row in rows[:4]]
    if len(rows) > 2 and "谜" in texts[0] and not has_question[0] and all(has_question[1:]):
        return True  # A title row, such as 元宵灯谜, 2024年.
    is_chinese = not all(_format_cell(cell).isascii() for row in rows[1:20] for cell in row)
    return is_chinese and all(re.fullmatch(r"[A-Za-z][A-Za-z_ ]+\d?", text) for text in texts)


def infer_columns(rows: Sequence[Cells], *, strict: bool = False) -> list[str] | None:
    """Infer each column's field name from its contents, or return None if that is ambiguous.

    `strict` is for tables that may contain no riddles: it requires question-like text or hints.
    """
    rows = rows[:_SAMPLE_ROW_COUNT]
    columns = [
        [_format_cell(row[index]) if index < len(row) else "" for row in rows]
        for index in range(max(map(len, rows), default=0))
    ]
    names = [""] * len(columns)
    unassigned = [index for index, column in enumerate(columns) if any(column)]
    first = columns[unassigned[0]] if unassigned else []
    if is_row_number_column(first) or (len(unassigned) > 2 and _match_most(str.isdecimal, first)):
        unassigned.pop(0)
    for name, predicate in (
        ("hint", is_hint),
        ("type", parse_riddle_type),
        ("split", re.compile("train|test|dev|valid(?:ation)?").fullmatch),
        ("", DATE.fullmatch),
    ):
        if (index := next((i for i in unassigned if _match_most(predicate, columns[i])), -1)) >= 0:
            names[index] = name
            unassigned.remove(index)
    inferred = _infer_text_columns([columns[i] for i in unassigned], "hint" in names, strict)
    for index, name in zip(unassigned, inferred, strict=False):
        names[index] = name
    return names if inferred else None


def _infer_text_columns(columns: list[list[str]], has_hint: bool, strict: bool) -> list[str]:
    """Guess the field name of each column of a headerless table; return [] if ambiguous.

    The names are question, answer, explanation, choice0, choice1, ... and label.
    """
    if len(columns) > 3 and _match_most(re.compile("[0-9A-Ja-j]").fullmatch, columns[-1]):
        choices = (f"choice{index}" for index in range(len(columns) - 2))
        return [] if strict or len(columns) > 12 else ["question", *choices, "label"]
    if len(columns) not in (2, 3):
        return []
    is_question = [has_hint or _match_most(is_question_like, texts, 0.5) for texts in columns[:2]]
    lengths = [fmean(len(text) for text in texts if text) for texts in columns]
    is_question_first = lengths[0] >= lengths[1] or is_question == [True, False]
    question, answer = (0, 1) if is_question_first else (1, 0)
    if not is_question[question] and (strict or lengths[question] < max(3, 2 * lengths[answer])):
        return []
    # A third column is an explanation only if it is too long to be the answer.
    if len(columns) == 3 and lengths[2] < 1.5 * lengths[answer]:
        return []
    names = ["question", "answer"] if is_question_first else ["answer", "question"]
    return [*names, "explanation"]
