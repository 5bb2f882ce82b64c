"""Loading of MDRiddle's sheets for the benchmarks of checks and suggestions."""

import argparse
import hashlib
from dataclasses import dataclass
from pathlib import Path

from python_calamine import CalamineWorkbook

from riddles.checks import CheckSubject
from riddles.text.answers import parse_answer
from riddles.text.hints import split_hint
from riddles.text.normalization import clean_text, get_loose_key
from riddles.text.riddle_types import CHARACTER, NUMBER, TEASER
from riddles.text.similarity import find_near_duplicates, get_cluster_representatives

FILE_NAMES = {TEASER: "BT_riddle", NUMBER: "number_riddle", CHARACTER: "character_riddle"}
TUNE, REPORT = HALVES = ("tune", "report")


@dataclass(frozen=True)
class Row:
    number: int  # The row number in the sheet.
    subject: CheckSubject
    published_answer: str  # Including any gloss, which the importer removes.
    loose_key: str
    cluster: str  # Equal for near-duplicate questions.

    @property
    def half(self) -> str:
        """The half of the row's cluster, so that no rewording occurs in both halves."""
        return HALVES[hashlib.sha256(self.cluster.encode()).digest()[0] % 2]


def create_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=Path("../shared/data/mdriddle"))
    parser.add_argument("--half", choices=HALVES, default=REPORT)
    return parser


def _format_cell(cell: object) -> str:
    return clean_text(str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell))


def load_rows(data_directory: Path, riddle_type: str = TEASER) -> list[Row]:
    path = data_directory / f"{FILE_NAMES[riddle_type]}.xlsx"
    if not path.is_file():
        raise SystemExit(f"{path} does not exist; --data must be the directory of MDRiddle.")
    sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
    rows = []
    for number, cells in enumerate(sheet.to_python()[1:], 2):
        text, *choices, label = map(_format_cell, cells[:7])
        if label:
            published = choices.pop(int(label))
            answer = parse_answer(published, choices)
            fields = *split_hint(text), answer.text, answer.accepted, tuple(choices)
            subject = CheckSubject(riddle_type, *fields)
            rows.append((number, subject, published, get_loose_key(subject.question)))
    clusters = get_cluster_representatives(find_near_duplicates(key for *_, key in rows))
    return [Row(*row, clusters.get(row[-1], row[-1])) for row in rows]
