"""The paper's tables 3 to 5, collected from a release's experiments."""

import json
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from evaluation.models import Experiment
from evaluation.reports.charts import Chart
from evaluation.reports.tables import Cell, Table, format_count, format_percent
from evaluation.selectors.entries import format_solver_name, list_overrides
from evaluation.selectors.runs import build_results_table
from riddles.models import Release, Split
from riddles.selectors.riddles import get_type_label

Design = Experiment.Design
_MAX_EXPERIMENTS_PER_DESIGN = 12


class SolverRow(NamedTuple):
    solver: str
    name: str
    has_paper_settings: bool  # default settings and sizes
    cells: list[dict[str, Any]]

    @property
    def accuracies(self) -> tuple[float | None, ...]:
        """The solver's mean accuracy per riddle type or other table column; None if unscored."""
        return tuple(cell["accuracy"] for cell in self.cells)


class DesignResults(NamedTuple):
    design: Design
    columns: list[dict[str, Any]]
    rows: list[SolverRow]

    def build_table(self) -> Table:
        """Tabulate each solver's accuracy per tested riddle type or distractor count.

        The last rows give the numbers of training, validation and test items.
        """
        design, columns = self.design, self.columns
        rows = [[Cell(row.name), *map(_format_cell, row.cells)] for row in self.rows]
        for split in Split:
            counts = (format_count(column[split]) for column in columns)
            rows.append([Cell(str(split.label), _("Items")), *counts])
        header = [_("Solver"), *(get_type_label(column["name"]) for column in columns)]
        return Table(design.value, str(design.label), header, rows, str(Experiment.NOTES[design]))

    def build_chart(self) -> Chart | None:
        """Return a heatmap for type transfer, a line chart for distractor counts, or else None."""
        name, title = self.design.value, str(self.design.label)
        columns = tuple(column["name"] for column in self.columns)
        rows = tuple((row.name, row.accuracies) for row in self.rows)
        if self.design == Design.TRANSFER:
            labels = tuple(map(get_type_label, columns))
            return Chart(name, title, "heatmap", labels, rows, _("Tested on"))
        if self.design == Design.DISTRACTORS:
            chance = _("Chance"), tuple(1 / (int(count) + 1) for count in columns)
            return Chart(name, title, "line", columns, rows, _("Distractors"), chance)
        return None


def collect_results(release: Release, design: Design) -> DesignResults | None:
    """Return each solver's accuracies in a release's experiments of the kind `design`.

    Merge the newest scored experiment with earlier ones that used identical items. Return None
    if none has a finished run.
    """
    columns, rows = None, dict[str, SolverRow]()
    scored = release.experiments.filter(design=design, runs__metrics__isnull=False)
    ids = scored.values_list("id", flat=True).distinct().order_by("-id")
    for pk in ids[:_MAX_EXPERIMENTS_PER_DESIGN]:
        experiment = Experiment.objects.get(pk=pk)
        table, request = build_results_table(experiment), experiment.request
        columns = columns or table["columns"]
        if table["columns"] != columns:
            continue
        for config, results in zip(request["solvers"], table["rows"], strict=True):
            solver, name = config["solver"], format_solver_name(**config)
            is_default = not (list_overrides(solver, config["settings"]) or request["size"])
            row = SolverRow(solver, name, is_default, results["cells"])
            if any(accuracy is not None for accuracy in row.accuracies):
                rows.setdefault(json.dumps(config, sort_keys=True), row)
    return DesignResults(design, columns, list(rows.values())) if columns else None


def _format_cell(cell: dict[str, Any]) -> Cell:
    """Format a solver's accuracy over random seeds as a table cell: mean ± standard deviation."""
    mean = format_percent(cell["accuracy"])
    if (deviation := cell["deviation"]) is None:
        return mean
    return Cell(mean.text, f"± {deviation * 100:.1f}", {**mean.values, "deviation": deviation})
