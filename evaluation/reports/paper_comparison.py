"""A release's metrics beside those that Li, Chen, Jia and Chang published for MDRiddle."""

from collections.abc import Mapping

from django.utils.translation import gettext as _

from evaluation.reports.dataset_statistics import DatasetStatistics
from evaluation.reports.experiments import Design, DesignResults
from evaluation.reports.tables import EMPTY_CELL, Cell, Table, format_count, format_percent
from evaluation.selectors.entries import Entries
from evaluation.selectors.runs import ALL_TYPES
from evaluation.solvers.encoder.settings import PRESETS
from riddles.selectors.riddles import get_type_label
from riddles.text.riddle_types import CHARACTER, NUMBER, TEASER

_COLLECTED_COUNT, _RELEASED_COUNT, _FOREIGN_TEASER_COUNT = 20_989, 18_066, 9
_TYPE_SIZES = {TEASER: 1000, NUMBER: 300, CHARACTER: 16_766}
_BEST_ACCURACIES = {ALL_TYPES: 0.3756, TEASER: 0.7127, NUMBER: 0.5172, CHARACTER: 0.3950}
_TRANSFER_ACCURACY, _HUMAN_ACCURACY = 0.3421, 0.7733


def _format_best_baseline(results: DesignResults | None, name: str | None = None) -> list[Cell]:
    """Return two cells: the best accuracy among the paper's five baselines, and its solver.

    If `name` is given, consider only that column of `results`.
    """
    scores = results and [
        (accuracy, row)
        for row in results.rows
        for column, accuracy in zip(results.columns, row.accuracies, strict=True)
        if row.solver in PRESETS and accuracy is not None and name in (None, column["name"])
    ]
    if not scores:
        return [EMPTY_CELL, Cell(_("Not run"))]
    accuracy, row = max(scores, key=lambda score: score[0])
    remark = "" if row.has_paper_settings else _("not the paper's settings")
    return [format_percent(accuracy, 2), Cell(row.solver, remark)]


def _format_human_accuracy(people: Entries) -> list[Cell]:
    """Format the unweighted mean accuracy of the newest closed study's participants."""
    panels = [panel for person in people if (panel := person.run.panel) and panel.is_closed]
    if not panels:
        return [format_percent(None), Cell(_("No study is closed yet") if people else _("Not run"))]
    panel = max(panels, key=lambda panel: panel.pk)
    scores = [person.compute_accuracy()[0] for person in people if person.run.panel == panel]
    remark = _("%(study)s, mean of %(count)d") % {"study": panel.name, "count": len(scores)}
    return [format_percent(sum(scores) / len(scores), 2), Cell(remark)]


def build_comparison_table(
    statistics: DatasetStatistics, results: Mapping[Design, DesignResults], people: Entries
) -> Table:
    """Tabulate a release's sizes and accuracies beside those that the paper published."""
    sizes = statistics.type_sizes
    foreign_count = statistics.counts["foreign"].get(TEASER, [0])[0]
    counts = [
        (_("Rows collected"), _COLLECTED_COUNT, statistics.collected_count),
        (_("Released"), _RELEASED_COUNT, statistics.item_count),
        *((get_type_label(name), size, sizes.get(name, 0)) for name, size in _TYPE_SIZES.items()),
        (_("Teasers with foreign words"), _FOREIGN_TEASER_COUNT, foreign_count),
    ]
    rows = [[Cell(label), *map(format_count, values), Cell("")] for label, *values in counts]
    for name, accuracy in _BEST_ACCURACIES.items():
        best = _format_best_baseline(results.get(Design.BASELINES), name)
        label = Cell(_("Best baseline"), get_type_label(name))
        rows.append([label, format_percent(accuracy, 2), *best])
    transfer = _format_best_baseline(results.get(Design.TRANSFER))
    rows.append([Cell(_("Best transfer")), format_percent(_TRANSFER_ACCURACY, 2), *transfer])
    human = _format_human_accuracy(people)
    rows.append([Cell(_("People")), format_percent(_HUMAN_ACCURACY, 2), *human])
    note = _(
        "Published by Li, Chen, Jia and Chang for MDRiddle with its own choices, which a release "
        "in keep mode has too. The paper's split is not public, so the test riddles differ."
    )
    header = [_("Metric"), _("Published"), _("Ours"), _("Remark")]
    return Table("published", _("Comparison with the paper"), header, rows, note)


def _format_coverage(solver: str, results: DesignResults | None) -> Cell:
    """Return a cell that says how fully the paper's runs of `solver` were reproduced."""
    if not (rows := results and [row for row in results.rows if row.solver == solver]):
        return Cell(_("Not run"))
    if any(row.has_paper_settings and None not in row.accuracies for row in rows):
        return Cell(_("Run as in the paper"))
    return Cell(_("Run in part, or with other settings"))


def build_coverage_table(results: Mapping[Design, DesignResults]) -> Table:
    """Tabulate which of the original paper's baselines were run in each of its experiments."""
    rows = [
        [Cell(solver), *(_format_coverage(solver, results.get(design)) for design in Design)]
        for solver in PRESETS
    ]
    header = [_("Solver"), *(str(design.label) for design in Design)]
    return Table("coverage", _("Which of the paper's baselines were run"), header, rows)
