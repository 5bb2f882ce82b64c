"""Compare `hard` and `balanced` releases: cost, leaks, glyph accuracy and option filters."""

import argparse
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.commands import CommandRunner, create_temporary_runner
from benchmarks.glyph import measure_accuracy, read_splits, train_solver
from benchmarks.output import Metrics, exit_on_error, print_json
from evaluation.solvers.base import Example
from riddles.sampling.overlap import (
    ComponentAssociations,
    count_shared_units,
    find_derivable_options,
    find_plausible_options,
)
from riddles.text.components import get_text_components, load_decompositions

# A component's weight, from the number of dictionary characters that contain it.
WEIGHT_FUNCTIONS: dict[str, Callable[[int], float]] = {
    "dictionary idf": lambda frequency: math.log(len(load_decompositions()) / (1 + frequency)),
    "inverse": lambda frequency: 1 / (1 + frequency),
    "count": lambda frequency: 1,
}


def measure_overlap_rules(examples: Sequence[Example]) -> dict[str, list[float]]:
    """Score component-overlap rules with weights or depths that the sampler does not balance.

    Returns:
        By rule, the accuracies of choosing the option with the highest and the lowest overlap.
    """
    accuracies = {}
    for depth, all_decompositions in ((1, True), (2, False), (3, True)):
        decompose = partial(get_text_components, depth=depth, all_decompositions=all_decompositions)
        counts = Counter(part for text in load_decompositions() for part in decompose(text))
        hits = {name: [0.0, 0.0] for name in WEIGHT_FUNCTIONS}
        for example in examples:
            question_components = decompose(example.problem.question)
            overlaps = [decompose(text) & question_components for text in example.problem.choices]
            for name, weigh in WEIGHT_FUNCTIONS.items():
                scores = [math.fsum(weigh(counts[part]) for part in parts) for parts in overlaps]
                for index, score in enumerate((max(scores), min(scores))):
                    hits[name][index] += (scores[example.label] == score) / scores.count(score)
        for name, totals in hits.items():
            accuracies[f"{name}, depth {depth}"] = [round(hit / len(examples), 3) for hit in totals]
    return accuracies


def measure_option_filters(examples: Sequence[Example]) -> Metrics:
    """Return the share of second correct answers, and of all options, that each filter excludes.

    It uses the questions with several answers, and tells the filters only one answer at a time.
    """
    questions = [example.problem.question for example in examples]
    answers = [example.answer for example in examples]
    answer_sets = defaultdict(set)
    for question, answer in zip(questions, answers, strict=True):
        answer_sets[question].add(answer)
    indices = [index for index, question in enumerate(questions) if len(answer_sets[question]) > 1]
    options = sorted(set(answers))
    columns = {option: column for column, option in enumerate(options)}
    is_derivable = find_derivable_options(
        [questions[index] for index in indices], [answers[index] for index in indices], options
    )
    is_plausible = find_plausible_options(
        ComponentAssociations(questions, answers).score_plausibility(indices, options),
        count_shared_units(options)[[columns[answers[index]] for index in indices]],
    )
    second_answer_cells = [
        (row, columns[answer])
        for row, index in enumerate(indices)
        for answer in answer_sets[questions[index]] - {answers[index]}
    ]
    pair_count = len(second_answer_cells)
    masks = {"barred": is_derivable, "barred_or_doubted": is_derivable | is_plausible}
    return {"questions": len({questions[index] for index in indices}), "pairs": pair_count} | {
        name: {
            "second_answers": round(fmean(mask[cell] for cell in second_answer_cells), 3),
            "all_options": round(float(mask.mean()), 4),
        }
        for name, mask in masks.items()
    }


def measure_release(runner: CommandRunner, mode: str) -> Metrics:
    result = runner.run_command("release", mode, "--distractors", mode)
    leaks = [probe for probe in runner.run_json_command("audit", mode)["probes"] if probe["leak"]]
    splits = read_splits(runner.export_release(mode))
    examples = [example for split in splits.values() for example in split]
    solver, _metadata = train_solver(splits["train"], splits["validation"], seed=0)
    return {
        "seconds": result.seconds,
        "megabytes": result.peak_megabytes,
        "leaks": {f"{leak['type']} {leak['name']}": round(leak["accuracy"], 3) for leak in leaks},
        "blind_leaks": sum(leak["blind"] for leak in leaks),
        "other_rules": measure_overlap_rules(examples),
        "glyph": measure_accuracy(solver, splits["test"], seed=0),
    } | ({"screen": measure_option_filters(examples)} if mode == "hard" else {})


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="MDRiddle's workbooks")
    with create_temporary_runner() as runner:
        runner.import_files(*parser.parse_args().files)
        print_json({mode: measure_release(runner, mode) for mode in ("balanced", "hard")})


if __name__ == "__main__":
    main()
