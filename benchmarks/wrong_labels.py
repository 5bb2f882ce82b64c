"""Corrupt labels of a release's character riddles, and count how many `cross_check` detects."""

import argparse
import json
from pathlib import Path
from random import Random

from benchmarks.commands import create_temporary_runner
from benchmarks.glyph import read_splits
from benchmarks.output import exit_on_error, print_json

CORRUPTED_COUNT = 100
REVIEWED_COUNT = 200


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="directory of a release exported as JSON Lines")
    parser.add_argument("--bare", action="store_true", help="import the answers without options")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    examples = [example for split in read_splits(arguments.release).values() for example in split]
    rng = Random(arguments.seed)
    corrupted_indices = set(rng.sample(range(len(examples)), CORRUPTED_COUNT))
    rows, wrong_pairs = [], set()
    for index, example in enumerate(examples):
        question, choices, label = example.problem.question, example.problem.choices, example.label
        if index in corrupted_indices:
            label = (label + rng.randrange(1, len(choices))) % len(choices)
            wrong_pairs.add((question, choices[label]))
        row = {"answer": choices[label]} if arguments.bare else {"choices": choices, "label": label}
        rows.append({"type": "character", "question": question} | row)
    with create_temporary_runner() as runner:
        (path := runner.home / "corrupted.jsonl").write_text("\n".join(map(json.dumps, rows)))
        runner.import_files(path)
        result = runner.run_command("cross_check", "--json")
    suspects = json.loads(result.stdout)[:REVIEWED_COUNT]
    print_json(
        {
            "riddles": len(rows),
            "planted": CORRUPTED_COUNT,
            "shown": len(suspects),
            "found": sum((row["question"], row["answer"]) in wrong_pairs for row in suspects),
            "seconds": result.seconds,
            "megabytes": result.peak_megabytes,
        }
    )


if __name__ == "__main__":
    main()
