"""MDRiddle's splits, and stratified samples of their batches."""

import random
from collections.abc import Callable, Sequence
from itertools import batched
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from python_calamine import CalamineWorkbook

from benchmarks import BenchmarkError
from evaluation.solvers.base import Example, Problem
from riddles.text.hints import split_hint

_FILENAMES = {
    "teaser": "BT_riddle.xlsx",
    "number": "number_riddle.xlsx",
    "character": "character_riddle.xlsx",
}
_CHOICE_COUNT = 5


class Splits(NamedTuple):
    train: list[Example]
    validation: list[Example]
    test: list[Example]


def read_mdriddle(directory: Path, seed: int) -> Splits:
    """Return splits of 8:1:1. Types are mixed at random, as in an export."""
    examples = []
    for riddle_type, filename in _FILENAMES.items():
        if not (path := directory / filename).is_file():
            raise BenchmarkError(f"{path} is missing. Set --data to MDRiddle's directory.")
        workbook = CalamineWorkbook.from_path(path)
        rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
        for index, row in enumerate(rows[1:]):
            riddle, *choices, label = map(_format_cell, row[: _CHOICE_COUNT + 2])
            if riddle and all(choices):
                problem_id = f"{riddle_type}{index}"
                problem = Problem(problem_id, riddle_type, *split_hint(riddle), tuple(choices))
                examples.append(Example(problem, int(label)))
    random.Random(seed).shuffle(examples)
    train_end, test_start = len(examples) * 8 // 10, len(examples) * 9 // 10
    return Splits(examples[:train_end], examples[train_end:test_start], examples[test_start:])


def _format_cell(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def split_into_full_batches[T](items: Sequence[T], size: int) -> list[tuple[T, ...]]:
    return [batch for batch in batched(items, size) if len(batch) == size]


def sample_batches[T](
    batches: Sequence[T],
    count: int,
    get_width: Callable[[T], float],
    get_length: Callable[[T], float],
) -> list[T]:
    """Return from each of `count` strata by padded width the batch nearest to its mean.

    The distance covers both padded width and mean sequence length. A batch with a long teaser
    costs several times as much as one without, so a small random sample could favour either side.
    """
    batches = sorted(batches, key=get_width)
    count = min(count, len(batches))
    sample = []
    for index in range(count):
        stratum = batches[index * len(batches) // count : (index + 1) * len(batches) // count]
        width, length = mean(map(get_width, stratum)), mean(map(get_length, stratum))
        distances = [
            abs(get_width(batch) / width - 1) + abs(get_length(batch) / length - 1)
            for batch in stratum
        ]
        sample.append(stratum[distances.index(min(distances))])
    return sample
