"""Queries for runs: their items, jobs and predictions, and their results in an experiment."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, stdev
from typing import Any

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from evaluation.models import Experiment, Run
from evaluation.solvers.base import Example, Problem
from riddles.models import Item, Release
from riddles.releases.export import format_json_line
from riddles.splits import SPLITS, TEST, TRAIN
from riddles.text.normalization import compute_digest
from riddlesmith.db.bulk import stream_instances
from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.models import Job

ALL_TYPES = "all"  # the name of the column that covers every riddle type


def get_frozen_releases() -> QuerySet[Release]:
    """Return the finalized releases, newest first, except experiments' internal ones."""
    releases = Release.query_listed().filter(state=Release.State.FROZEN)
    return releases.defer("left_out").order_by("-id")


def get_unambiguous_release(name: str, collection: str | None) -> Release:
    """Return the frozen release `name`. Require `collection` if several collections have one."""
    releases = list(get_frozen_releases().filter(name=name).select_related("collection"))
    if collection or not releases:
        return Release.get_frozen_by_name(name, collection)
    if len(releases) > 1:
        names = ", ".join(sorted(release.collection.name for release in releases))
        message = _("The release %(name)s is ambiguous. Set collection to one of: %(names)s")
        raise ApplicationError(message % {"name": name, "names": names})
    return releases[0]


def get_release_runs(release: Release) -> QuerySet[Run]:
    """Return the evaluation runs on `release` or on its experiments' resampled copies of it."""
    return Run.objects.filter(Q(release=release) | Q(experiment__in=release.experiments.all()))


def list_split_items(release: Release, split: str, types: Sequence[str]) -> list[Item]:
    """Return a split's items of the given riddle types, in export order."""
    items = release.items.filter(split=split, type__in=types)
    deferred = ("avoid", "origins", "explanation", "machine_made", "swapped", "pool", "fingerprint")
    return sorted(stream_instances(items, *deferred), key=lambda item: item.uid)


def get_max_examples(run: Run, split: str) -> int:
    """Return the maximum number of items that `run` may use from `split`.

    It is `run.train_limit` for training, a fifth of that for validation, and `sys.maxsize` for
    the test split or a run without a limit.
    """
    if run.train_limit is None or split == TEST:
        return sys.maxsize
    return run.train_limit if split == TRAIN else run.train_limit // 5


def build_problem(item: Item) -> Problem:
    """Convert a release item into a solver's input: question, hint and choices, no label."""
    return Problem(item.uid, item.type, item.question, item.hint, tuple(item.choices))


def load_examples(run: Run, split: str) -> list[Example]:
    """Load a split's labelled items of the riddle types in `run.train_types`.

    If the run limits the item count for `split`, return a deterministic sample of that size.
    """
    items = list_split_items(run.release, split, run.train_types)
    if len(items) > (limit := get_max_examples(run, split)):
        items = sorted(items, key=lambda item: compute_digest("limited", item.uid))[:limit]
    return [Example(build_problem(item), item.label) for item in items]


def iter_prediction_lines(run: Run) -> Iterator[str]:
    """Yield the run's predictions as JSONL lines."""
    for prediction in run.predictions.select_related("item").order_by("id").iterator():
        item = prediction.item
        record: dict[str, object] = {"id": item.uid, "question": item.question}
        record |= {"choice": prediction.text} | ({"ranked": prediction.ranked} if run.open else {})
        record |= {"correct": prediction.correct, "reasoning": prediction.reasoning}
        yield format_json_line(record)


def get_release_jobs(release: Release) -> QuerySet[Job]:
    """Return the jobs of the release's runs and experiments."""
    run_jobs = get_release_runs(release).values("job")
    condition = Q(pk__in=run_jobs) | Q(pk__in=release.experiments.values("job"))
    return Job.objects.filter(condition).order_by("id")


def build_results_table(experiment: Experiment) -> dict[str, Any]:
    """Return an experiment's accuracies in `rows` (solvers) and `columns` (data variants)."""
    runs = experiment.runs.select_related("job", "release").order_by("id")
    runs_by_cell: dict[tuple[int, str], list[Run]] = defaultdict(list)
    columns = {}
    for run in runs.defer("curve", "picks", "release__left_out"):
        row_index, name = run.cell
        runs_by_cell[row_index, name].append(run)
        sizes = {split: _count_examples(run, split) for split in SPLITS}
        columns[name] = {"name": name, "release_hash": run.release.hash} | sizes
    rows = [
        {
            "solver": config["solver"],
            "model": config["model"],
            "cells": [_summarize_seeds(runs_by_cell[row_index, name]) for name in columns],
        }
        for row_index, config in enumerate(experiment.request["solvers"])
    ]
    return {"columns": list(columns.values()), "rows": rows}


def _summarize_seeds(runs: Sequence[Run]) -> dict[str, Any]:
    """Summarize runs that differ only in seed: ids, job counts, mean and stdev of accuracy."""
    accuracies = [run.metrics["accuracy"] for run in runs if run.metrics]
    return {
        "jobs": [run.pk for run in runs],  # The API calls a run a job.
        "finished": len(accuracies),
        "failed": sum(bool(run.job and run.job.can_retry) for run in runs),
        "accuracy": fmean(accuracies) if accuracies else None,
        "deviation": stdev(accuracies) if len(accuracies) > 1 else None,
    }


def _count_examples(run: Run, split: str) -> int:
    """Count the items of `split` that a run uses, given its riddle types and size limit."""
    types = run.types if split == TEST else run.train_types
    item_count: int = sum(run.release.counts.get(name, {}).get(split, 0) for name in types)
    return min(get_max_examples(run, split), item_count)
