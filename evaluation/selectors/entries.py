"""Leaderboard entries: the models and people that have a score on a release."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath
from statistics import fmean
from typing import Any

from django.db.models import QuerySet

from evaluation.models import Experiment, Panel, Run
from evaluation.selectors.runs import ALL_TYPES
from evaluation.solvers.registry import SOLVERS
from riddles.models import Release
from riddlesmith.accounts.models import User

_HARDWARE_SETTINGS = ("device", "tokens_per_pass", "concurrency")


@cache
def _get_default_settings(solver: str) -> dict[str, Any]:
    """Return the named solver's default settings, or {} if the solver is unknown."""
    spec = SOLVERS.get(solver)
    return spec.settings(**spec.defaults).model_dump() if spec else {}


def list_overrides(solver: str, settings: dict[str, Any]) -> list[str]:
    """Return `name=value` for each non-default setting that can change a score."""
    defaults = _get_default_settings(solver)
    changed = (name for name in sorted(settings) if settings[name] != defaults.get(name))
    return [f"{name}={settings[name]}" for name in changed if name not in _HARDWARE_SETTINGS]


def format_solver_name(solver: str, model: str, settings: dict[str, Any], from_folder: bool) -> str:
    """Return the solver's name, followed by its model and settings where they are not default."""
    if solver in (Run.UPLOADED, Run.PERSON):
        return model
    if solver in SOLVERS and solver != "encoder" and model == SOLVERS[solver].default_model:
        model = ""
    model_name = PurePath(model).name if from_folder else model
    overrides = ", ".join(list_overrides(solver, settings))
    return " ".join(filter(None, (solver, model_name, overrides and f"({overrides})")))


@dataclass
class LeaderboardEntry:
    """A person, or a solver configuration with one run for each seed, lowest seed first."""

    runs: list[Run]

    @property
    def run(self) -> Run:
        """The entry's representative evaluation run: the one with the lowest seed."""
        return self.runs[0]

    @property
    def name(self) -> str:
        """The solver's or person's display name, with any study name or training-size limit."""
        run = self.run
        name = format_solver_name(run.solver, run.model, run.settings, run.from_folder)
        if run.panel:
            return f"{name} · {run.panel.name}"
        return f"{name} [train={run.train_limit}]" if run.train_limit else name

    @property
    def is_heuristic(self) -> bool:
        """Whether the entry's solver is a simple heuristic baseline, such as answer frequency."""
        return self.run.solver in SOLVERS and SOLVERS[self.run.solver].is_heuristic

    def compute_accuracy(self, riddle_type: str | None = None) -> tuple[float, int]:
        """Return the mean accuracy over seeds and the item count, for one type or for all."""
        metrics = [run.metrics for run in self.runs if run.metrics]
        if riddle_type:
            metrics = [overall["by_type"][riddle_type] for overall in metrics]
        return fmean(result["accuracy"] for result in metrics), metrics[0]["items"]


Entries = list[LeaderboardEntry]


def _get_scored_runs(release: Release) -> QuerySet[Run]:
    """Return a release's scored evaluations, except those of excluded quiz participants."""
    runs = release.runs.filter(metrics__isnull=False, counted=True)
    return runs.defer("picks", "curve", "facts").order_by("id")


def list_model_entries(release: Release) -> Entries:
    """Return one leaderboard entry per solver configuration that was scored on a release.

    Entries are grouped by the riddle types tested, best first. A repeated seed counts once.
    """
    experiments = Experiment.objects.filter(release=release, runs__cell__1=ALL_TYPES)
    multi_type_ids = set(experiments.values_list("id", flat=True))
    groups: dict[str, dict[int, Run]] = {}
    for run in _get_scored_runs(release).filter(panel=None):
        if run.experiment_id in multi_type_ids and run.cell[1] != ALL_TYPES:
            continue  # Single-type columns appear only in their experiment's table.
        config = [run.solver, run.model, run.settings, run.types, run.train_types, run.train_limit]
        key = str(run.pk) if run.solver == Run.UPLOADED else json.dumps(config, sort_keys=True)
        groups.setdefault(key, {})[run.seed] = run
    entries = [LeaderboardEntry([runs[seed] for seed in sorted(runs)]) for runs in groups.values()]
    return sorted(entries, key=lambda e: (-len(e.run.types), e.run.types, -e.compute_accuracy()[0]))


def get_visible_panels(release: Release, user: User | None) -> QuerySet[Panel]:
    """Return a queryset of the human quiz studies of a release, newest first.

    Omit studies that still accept answers and in which `user` is a participant.
    """
    panels = release.panels.order_by("-id")
    return panels.exclude(hidden_from=user) if user else panels


def list_person_entries(release: Release, user: User | None) -> Entries:
    """Return a leaderboard entry per non-excluded participant of the studies `user` may see."""
    panels = {panel.pk: panel for panel in get_visible_panels(release, user)}
    runs = list(_get_scored_runs(release).filter(panel__in=panels))
    for run in runs:
        run.panel = panels[run.panel_id or 0]
    return [LeaderboardEntry([run]) for run in runs]
