"""A reader for MDRiddle's workbooks that is independent of the importer being measured."""

from dataclasses import dataclass
from pathlib import Path

from python_calamine import CalamineWorkbook

from benchmarks import ROOT, BenchmarkError

DATA_DIRECTORY = ROOT.parent / "shared" / "data"


@dataclass(frozen=True, slots=True)
class Row:
    question: str  # including the hint
    answer: str
    distractors: tuple[str, ...]


def find_workbooks(directory: Path) -> list[Path]:
    if not (paths := sorted(directory.resolve().glob("*.xlsx"))):
        raise BenchmarkError(f"No MDRiddle .xlsx files in {directory}; check --data.")
    return paths


def read_rows(*paths: Path) -> list[Row]:
    rows = []
    for path in paths:
        sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
        header, *records = sheet.to_python()
        for record in records:
            if any(texts := list(map(_format_cell, record))):
                cells = dict(zip(header, texts, strict=True))
                choices = [cells[f"choice{index}"] for index in range(5)]
                answer = choices.pop(int(cells["label"]))
                rows.append(Row(cells["riddle"], answer, tuple(choices)))
    return rows


def _format_cell(value: object) -> str:
    # A spreadsheet stores 588 as 588.0.
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
