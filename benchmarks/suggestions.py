"""Measure the recall of authors' distractors among the first ten suggestions, and the speed."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from annotation.suggestions import CorpusRiddle, Suggester
from annotation.suggestions.embeddings import DEFAULT_MODEL, find_nearest_neighbours
from annotation.suggestions.records import Proposal
from annotation.suggestions.weights import fit_weights, save_weights
from benchmarks.teasers import FILE_NAMES, REPORT, TUNE, Row, create_parser, load_rows
from riddles.text.normalization import get_answer_key
from riddles.text.riddle_types import TEASER

FOLD_COUNT = 5

type Neighbours = Mapping[int, Sequence[str]]  # By row number.
type Fold = tuple[Suggester, list[Row]]


def to_corpus_riddle(row: Row) -> CorpusRiddle:
    riddle = row.subject
    # Only teasers have written distractors; those of the other types were sampled.
    distractors = riddle.distractors if riddle.type == TEASER else ()
    return CorpusRiddle(riddle.type, riddle.question, riddle.hint, riddle.answer, distractors)


def build_folds(queries: list[Row], corpus: list[Row]) -> Iterator[Fold]:
    """Partition `queries`, and index `corpus` without each fold's near-duplicate clusters."""
    clusters = sorted({row.cluster for row in queries})
    for held_out in (set(clusters[index::FOLD_COUNT]) for index in range(FOLD_COUNT)):
        suggester = Suggester(to_corpus_riddle(r) for r in corpus if r.cluster not in held_out)
        yield suggester, [row for row in queries if row.cluster in held_out]


def find_neighbours(folds: list[Fold], model: str) -> Neighbours:
    """Embed all texts once, then restrict each fold's neighbours to its own vocabulary."""
    vocabularies = [set(suggester.get_vocabulary()) for suggester, _ in folds]
    answers = [row.subject.answer for _, rows in folds for row in rows]
    nearest = find_nearest_neighbours(answers, sorted(set().union(*vocabularies)), model, 60)
    return {
        row.number: [text for text in nearest[row.subject.answer] if text in vocabulary][:10]
        for (_, rows), vocabulary in zip(folds, vocabularies, strict=True)
        for row in rows
    }


def get_distractor_keys(row: Row) -> set[str]:
    return set(map(get_answer_key, row.subject.distractors)) - row.subject.answer_keys - {""}


def compute_recall(texts_by_row: Mapping[Row, Sequence[str]]) -> dict[str, float]:
    expected = {row: get_distractor_keys(row) for row in texts_by_row}
    counts = [len(expected[r] & set(map(get_answer_key, texts_by_row[r]))) for r in expected]
    distractor_count = sum(map(len, expected.values()))
    return {
        "riddles": len(counts),
        "distractors": distractor_count,
        "per_riddle": round(sum(map(bool, counts)) / len(counts), 3),
        "per_distractor": round(sum(counts) / distractor_count, 3),
    }


def evaluate_folds(folds: list[Fold], neighbours: Neighbours) -> dict[str, Any]:
    texts_by_row, methods = {}, Counter[str]()
    for suggester, rows in folds:
        for row in rows:
            subject, keys = replace(row.subject, distractors=()), get_distractor_keys(row)
            suggestions = suggester.suggest_distractors(subject, 10, neighbours.get(row.number, ()))
            texts_by_row[row] = [item.text for item in suggestions]
            methods.update(item.method for item in suggestions if get_answer_key(item.text) in keys)
    return {**compute_recall(texts_by_row), "matches_by_method": dict(methods.most_common())}


def iter_examples(folds: list[Fold], model: str) -> Iterator[tuple[list[Proposal], set[str]]]:
    neighbours = find_neighbours(folds, model) if model else {}
    for suggester, rows in folds:
        for row in rows:
            proposals = list(suggester.iter_proposals(row.subject, neighbours.get(row.number, ())))
            keys = get_distractor_keys(row)
            yield proposals, {item.text for item in proposals if get_answer_key(item.text) in keys}


def measure_speed(data_directory: Path) -> dict[str, Any]:
    """Time the indexing of all sheets and the suggestions for each of their riddles."""
    sheets = {riddle_type: load_rows(data_directory, riddle_type) for riddle_type in FILE_NAMES}
    start_time = time.process_time()
    suggester = Suggester(to_corpus_riddle(row) for rows in sheets.values() for row in rows)
    index_seconds = time.process_time() - start_time
    seconds, counts = {}, list[int]()
    for riddle_type, rows in sheets.items():
        start_time = time.process_time()
        subjects = (replace(row.subject, distractors=()) for row in rows)
        counts += (len(suggester.suggest_distractors(subject)) for subject in subjects)
        seconds[riddle_type] = time.process_time() - start_time
    return {
        "riddles": len(counts),
        "with_fewer_than_ten": sum(count < 10 for count in counts),
        "index_cpu_seconds": round(index_seconds, 1),
        "cpu_ms_per_riddle": round(1000 * sum(seconds.values()) / len(counts), 2),
        "by_type": {name: round(1000 * seconds[name] / len(sheets[name]), 2) for name in sheets},
    }


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="embedding model; '' for none")
    parser.add_argument("--fit", action="store_true", help="first refit weights.tsv")
    options = parser.parse_args()
    rows = load_rows(options.data)
    tuning_rows = [row for row in rows if row.half == TUNE]
    if options.fit:
        folds = list(build_folds(tuning_rows, tuning_rows))
        save_weights(fit_weights(iter_examples(folds, options.model)))

    queries = [row for row in rows if row.half == options.half]
    folds = list(build_folds(queries, rows if options.half == REPORT else tuning_rows))
    report = {
        "half": options.half,
        "empty_index": evaluate_folds([(Suggester(()), queries)], {}),
        "without_embeddings": evaluate_folds(folds, {}),
    }
    if model := options.model:
        try:
            neighbours = find_neighbours(folds, model)
        except (ImportError, OSError) as error:
            report["with_embeddings"] = {"skipped": str(error)}
        else:
            report["with_embeddings"] = {"model": model, **evaluate_folds(folds, neighbours)}
            # The baseline is BiRdQA's method.
            report["embeddings_alone"] = compute_recall({r: neighbours[r.number] for r in queries})
    report["speed"] = measure_speed(options.data)
    print(json.dumps(report, ensure_ascii=False, indent=2))


if __name__ == "__main__":
    main()
