"""Export with MDRiddle's columns: a workbook for each type, as published, and a CSV per split."""

import io
from typing import Any

from pydantic_core import from_json

from riddles.models import Release
from riddles.releases.export import export_release_files
from riddles.splits import SPLITS
from riddles.text.riddle_types import TEASER
from riddlesmith.web.csv_export import format_csv

_FIELD_NAMES = ("type", "question", "hint", "choices", "label")


def _parse_records(content: bytes) -> list[dict[str, Any]]:
    """Parse a split's JSONL, keeping each item's type, question, hint, choices and label."""
    records = map(from_json, io.BytesIO(content))
    return [{name: record[name] for name in _FIELD_NAMES} for record in records]


def _build_rows(records: list[dict[str, Any]], choice_count: int) -> list[list[Any]]:
    """Build a header and one spreadsheet row per item: riddle, padded choices and label."""
    rows: list[list[Any]] = [["riddle", *(f"choice{i}" for i in range(choice_count)), "label"]]
    for record in records:
        hint = f"（{record['hint']}）" if record["hint"] else ""
        padding = [""] * (choice_count - len(record["choices"]))
        rows.append([record["question"] + hint, *record["choices"], *padding, record["label"]])
    return rows


def _build_workbook(rows: list[list[Any]]) -> bytes:
    """Return the bytes of a one-sheet XLSX file of `rows`, with no text read as a formula."""
    from xlsxwriter import Workbook

    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with Workbook(stream := io.BytesIO(), options) as workbook:
        sheet = workbook.add_worksheet()
        # Despite the options, "{=1}" would become an array formula.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
    return stream.getvalue()


def export_mdriddle_files(release: Release) -> dict[str, bytes]:
    """Export a release in the column layout of MDRiddle, the original paper's dataset.

    Return the manifest, a CSV file per split and a workbook per riddle type, by file name.
    """
    jsonl_files = export_release_files(release)
    files = {"manifest.json": jsonl_files["manifest.json"]}
    by_split = {split: _parse_records(jsonl_files.pop(f"{split}.jsonl")) for split in SPLITS}
    records = [record for split in SPLITS for record in by_split[split]]
    choice_count = max(len(record["choices"]) for record in records)
    for split in SPLITS:
        files[f"{split}.csv"] = format_csv(_build_rows(by_split[split], choice_count)).encode()
    for name in release.counts:
        rows = _build_rows([record for record in records if record["type"] == name], choice_count)
        files[f"{'BT' if name == TEASER else name}_riddle.xlsx"] = _build_workbook(rows)
    return files
