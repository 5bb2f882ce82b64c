"""Measure the frequency and precision of each option warning on MDRiddle's teasers."""

import csv
import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.teasers import Row, create_parser, load_rows
from riddles.checks import CHECKS, CheckSubject, check_options
from riddles.text.lexicon import get_synonyms

LABELS_PATH = Path(__file__).with_name("advice_labels.tsv")
REPEAT_COUNT = 20

type WarningKey = tuple[int, str, str]  # The row number, check id, and option index or "-".


def build_subject(row: Row, rows: list[Row]) -> CheckSubject:
    """Add the context that the editor supplies: synonyms and the answers of similar riddles."""
    cluster = (other for other in rows if other.cluster == row.cluster)
    others = [other for other in cluster if other.subject.answer != row.subject.answer]
    return replace(
        row.subject,
        rival_answers=tuple(o.subject.answer for o in others if o.loose_key == row.loose_key),
        near_answers=tuple(o.subject.answer for o in others if o.loose_key != row.loose_key),
        synonyms=get_synonyms(row.subject.answer),
    )


def find_warnings(row: Row, subject: CheckSubject) -> set[WarningKey]:
    # The importer removes brackets from answers, so that check is given the published answer.
    published = check_options(replace(subject, answer=row.published_answer))
    bracket_findings = [item for item in published if item.check.id == "stands-out-bracket"]
    return {
        (row.number, f.check.id, "-" if f.match.option_index is None else str(f.match.option_index))
        for f in check_options(subject) + bracket_findings
    }


def read_labels() -> dict[WarningKey, bool]:
    with LABELS_PATH.open(encoding="utf-8", newline="") as file:
        return {
            (int(line["row"]), line["check"], line["option"]): line["verdict"] == "right"
            for line in csv.DictReader(file, delimiter="\t")
        }


def summarize_warnings(warnings: list[WarningKey], riddle_count: int) -> dict[str, Any]:
    verdicts = [is_correct for key, is_correct in read_labels().items() if key in warnings]
    return {
        "warnings": len(warnings),
        "share_of_riddles": round(len({number for number, _, _ in warnings}) / riddle_count, 3),
        "model_labelled": len(verdicts),
        "right": sum(verdicts),
        "precision": round(sum(verdicts) / len(verdicts), 2) if verdicts else None,
    }


def main() -> None:
    options = create_parser(__doc__).parse_args()
    rows = load_rows(options.data)
    subjects = {row: build_subject(row, rows) for row in rows if row.half == options.half}
    warnings = [key for row, subject in subjects.items() for key in find_warnings(row, subject)]
    calls = list(subjects.values()) * REPEAT_COUNT
    start_time = time.process_time()
    for subject in calls:
        check_options(subject)
    report = {
        "half": options.half,
        "riddles": len(subjects),
        "cpu_ms_per_call": round(1000 * (time.process_time() - start_time) / len(calls), 3),
        "checks": {
            check.id: summarize_warnings([w for w in warnings if w[1] == check.id], len(subjects))
            for check in CHECKS.values()
            if check.applies_to_options and not check.blocking
        },
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
