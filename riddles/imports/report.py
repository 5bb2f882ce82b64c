"""The report of an import: row counts, and an entry for each rejected or annotated row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from django.db.models import Max

from riddles.imports.normalization import NormalizedRow
from riddles.models import Import, Remark
from riddlesmith.web.csv_export import format_csv

_COUNT_FIELDS = ("read", "added", "duplicates", "rejected", "flagged", "number")
_MAX_PRINTED_ERRORS = 20
get_row_position = itemgetter("file", "row")


@dataclass
class ImportReport:
    """The result of an import. Its field names are the keys of `import_riddles --json`."""

    read: int = 0
    added: int = 0
    duplicates: int = 0
    rejected: int = 0
    flagged: int = 0
    number: int | None = None  # the id of the Import; None for a dry run
    problems: list[dict[str, Any]] = field(default_factory=list)  # rejected rows
    notes: list[dict[str, Any]] = field(default_factory=list)  # merged, repaired or flagged rows

    def add_note(self, row: NormalizedRow, outcome: str, reason: str) -> None:
        """Add a report entry that says why a row was merged, repaired or flagged."""
        entry = {"file": row.file, "row": row.row_number, "outcome": outcome, "reason": reason}
        self.notes.append(entry)

    @property
    def counts(self) -> dict[str, Any]:
        """A dict of the import's id and its counts: read, added, duplicates, rejected, flagged."""
        return {name: getattr(self, name) for name in _COUNT_FIELDS}

    def iter_remarks(self) -> Iterator[Remark]:
        """Yield an unsaved `Remark` per row message: rejected rows, flagged rows, then the rest."""
        entries = self.problems + sorted(self.notes, key=lambda note: note["outcome"] != "flagged")
        return (Remark(place=index, entry=entry) for index, entry in enumerate(entries))

    @classmethod
    def from_import(cls, batch: Import) -> ImportReport:
        """Load the report of a completed import."""
        counts = {name: (batch.report or {})[name] for name in _COUNT_FIELDS}
        entries = list_entries(batch, 0, count_entries(batch))
        problems, notes = entries[: counts["rejected"]], entries[counts["rejected"] :]
        return cls(**counts, problems=problems, notes=sorted(notes, key=get_row_position))


def count_entries(batch: Import) -> int:
    """Return the number of entries in the import's stored report."""
    return int(batch.remarks.aggregate(max_index=Max("place", default=-1))["max_index"] + 1)


def list_entries(batch: Import, start: int, stop: int) -> list[dict[str, Any]]:
    """Return a slice of an import's report, which has a dict per rejected or flagged row."""
    remarks = batch.remarks.filter(place__gte=start, place__lt=stop).order_by("place")
    return list(remarks.values_list("entry", flat=True))


def format_rejected_rows(entries: Sequence[Mapping[str, Any]]) -> str:
    """Return rejected rows as CSV that a user can correct and import again."""
    names = list(dict.fromkeys(["question", "answer", *(n for e in entries for n in e["cells"])]))
    rows = (
        [*(entry["cells"].get(n, "") for n in names), *get_row_position(entry), entry["reason"]]
        for entry in entries
    )
    return format_csv([[*names, "file", "row", "reason"], *rows])


def format_report_summary(report: ImportReport) -> str:
    """Return the report as a command prints it: the first rejected rows, then the counts."""
    errors = report.problems[:_MAX_PRINTED_ERRORS]
    lines = ["{file}, row {row}: {reason}".format(**error) for error in errors]
    if report.rejected > len(errors):
        lines.append(f"… and {report.rejected - len(errors):,} more; --json lists them all.")
    lines.append(
        f"Read {report.read:,} rows: {report.added:,} added, {report.duplicates:,} duplicates, "
        f"{report.rejected:,} rejected. Raised {report.flagged:,} flags for review."
    )
    if not report.number:
        lines.append("This was a dry run: nothing was stored.")
    elif report.added or report.duplicates:
        lines.append(f"To undo it: undo_import {report.number}")
    return "\n".join(lines)
