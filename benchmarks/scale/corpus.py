"""Synthetic riddles that resemble real ones in type, length, wording and data errors."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from random import Random
from typing import Any

from benchmarks import BenchmarkError
from benchmarks.mdriddle import read_rows
from riddles.text.hints import CHARACTER_CLASS, get_hint_class, split_hint
from riddles.text.normalization import clean_text, get_answer_key, get_loose_key, is_han
from riddles.text.riddle_types import CHARACTER, NUMBER, OTHER, RIDDLE_TYPES, TEASER
from tests.support.samples import encode_jsonl

_WORKBOOK_TYPES = {"BT": TEASER, "number": NUMBER, "character": CHARACTER}
_CRAWLED_FILE_TYPES = {"brain_teaser.txt": TEASER, "riddle.txt": OTHER}
_CRAWLED_RIDDLE_PATTERN = re.compile(r"问题：(.+)\n答案:(.+)(?:\n注释:(.+))?")
# Approximately MDRiddle's rates of questions with a second answer, and of reworded riddles.
_SECOND_ANSWER_RATE, _REWORDING_RATE = 0.015, 0.01
_MAX_ROWS_PER_FILE = 250_000  # An imported file is limited to 100 MB.


@dataclass(frozen=True)
class _Riddle:
    type: str
    question: str
    hint: str
    answer: str
    distractors: tuple[str, ...] = ()
    explanation: str = ""


def _read_real_riddles(data_directory: Path) -> Iterator[_Riddle]:
    for name, file_type in _WORKBOOK_TYPES.items():
        for row in read_rows(data_directory / "mdriddle" / f"{name}_riddle.xlsx"):
            question, hint = split_hint(clean_text(row.question))
            yield _Riddle(file_type, question, hint, row.answer, row.distractors)
    for name, file_type in _CRAWLED_FILE_TYPES.items():
        text = (data_directory / "crawled" / name).read_text(encoding="utf-8", errors="replace")
        for raw_question, answer, note in dict.fromkeys(_CRAWLED_RIDDLE_PATTERN.findall(text)):
            question, hint = split_hint(clean_text(raw_question))
            riddle_type = CHARACTER if get_hint_class(hint) == CHARACTER_CLASS else file_type
            yield _Riddle(riddle_type, question, hint, clean_text(answer), explanation=note)


class _MarkovGenerator:
    """A first-order Markov chain over the characters of one riddle type's questions."""

    def __init__(self, riddles: Sequence[_Riddle], rng: Random) -> None:
        self.rng = rng
        self.successors: dict[str, list[str]] = defaultdict(list)
        for riddle in riddles:
            for character, successor in pairwise(["", *riddle.question]):
                self.successors[character].append(successor)
        self.answer_characters = list(filter(is_han, "".join(riddle.answer for riddle in riddles)))

    def _generate_question(self, template: str) -> str:
        characters = [""]
        for _ in range(max(len(template) - 1, 2)):
            successors = self.successors.get(characters[-1]) or self.successors[""]
            characters.append(self.rng.choice(successors))
        return "".join(characters) + template[-1]

    def generate_riddle(self, template: _Riddle) -> _Riddle:
        """Replace the question; in an answer of 3 or more characters, also replace one of them."""
        substitution = {}
        if len(template.answer) > 2 and is_han(character := self.rng.choice(template.answer)):
            substitution = {ord(character): self.rng.choice(self.answer_characters)}
        return replace(
            template,
            question=self._generate_question(template.question),
            answer=template.answer.translate(substitution),
            distractors=tuple(text.translate(substitution) for text in template.distractors),
        )


def _generate_riddles(data_directory: Path) -> Iterator[_Riddle]:
    """Yield an infinite, fixed sequence, so that a small corpus is a prefix of a large one."""
    rng = Random("scale")
    templates = [
        riddle
        for riddle in _read_real_riddles(data_directory)
        if riddle.question and get_answer_key(riddle.answer)
    ]
    generators = {
        name: _MarkovGenerator([riddle for riddle in templates if riddle.type == name], rng)
        for name in RIDDLE_TYPES
    }
    seen_keys: set[tuple[str, str]] = set()
    previous_by_type: dict[str, _Riddle] = {}
    while True:
        template, uniform = rng.choice(templates), rng.random()
        riddle = generators[template.type].generate_riddle(template)
        if (previous := previous_by_type.get(template.type)) and uniform < _SECOND_ANSWER_RATE:
            riddle = replace(riddle, question=previous.question, hint=previous.hint)
        elif previous and uniform < _SECOND_ANSWER_RATE + _REWORDING_RATE:
            riddle = replace(previous, question=riddle.question[0] + previous.question)
        key = get_loose_key(riddle.question), get_answer_key(riddle.answer)
        if key not in seen_keys:
            seen_keys.add(key)
            previous_by_type[riddle.type] = riddle
            yield riddle


def _serialize_riddle(riddle: _Riddle) -> dict[str, Any]:
    row = dict(vars(riddle))
    if distractors := row.pop("distractors"):  # Use MDRiddle's form: choices and a label.
        label = len(riddle.question) % len(distractors)
        choices = [*distractors[:label], row.pop("answer"), *distractors[label:]]
        row |= {"choices": choices, "label": label}
    return row


def write_corpus(size: int, data_directory: Path, output_directory: Path) -> list[Path]:
    """Write `size` distinct riddles as JSON Lines unless the files exist, and return the paths."""
    if not all((data_directory / name).is_dir() for name in ("mdriddle", "crawled")):
        raise BenchmarkError(f"--data {data_directory} must contain mdriddle/ and crawled/.")
    file_count = len(range(0, size, _MAX_ROWS_PER_FILE))
    paths = [output_directory / f"riddles-{size}-{index}.jsonl" for index in range(file_count)]
    if not all(path.exists() for path in paths):
        rows = map(_serialize_riddle, islice(_generate_riddles(data_directory), size))
        for path in paths:
            path.write_bytes(encode_jsonl(islice(rows, _MAX_ROWS_PER_FILE)))
    return paths
