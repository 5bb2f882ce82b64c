"""Tables that compare models, people and chance on the same items."""

from collections.abc import Iterable

from django.utils.translation import gettext as _

from evaluation.models import Audit, Panel
from evaluation.reports.audit import build_baseline_rows
from evaluation.reports.tables import Cell, Table, format_count, format_estimate, format_percent
from evaluation.selectors.entries import Entries, LeaderboardEntry
from evaluation.selectors.split_arrays import SplitArrays, get_test_arrays, get_type_weights
from evaluation.statistics.intervals import Estimate, estimate_accuracy_by_type, run_mcnemar_test
from evaluation.statistics.metrics import compute_wilson_interval, format_p_value
from riddles.models import Release
from riddles.selectors.riddles import get_type_label

MAX_PAGE_ROWS = 30
_MAX_COMPARED_ENTRIES = 10


def build_leaderboard_tables(
    release: Release, models: Entries, people: Entries, audit: Audit | None
) -> list[Table]:
    """Build a release's accuracy tables: one per human quiz, newest first, and the test split's.

    A last table tests whether the differences between models are statistically significant.
    """
    arrays, panels = get_test_arrays(release), {p.run.panel for p in people if p.run.panel}
    tables = [
        _build_study_table(release, panel, people, models, audit)
        for panel in sorted(panels, key=lambda panel: -panel.pk)
    ]
    if models:
        tables += [_build_test_table(arrays, models, audit), _build_paired_table(arrays, models)]
    return [table for table in tables if table.rows]


def _format_name(entry: LeaderboardEntry) -> Cell:
    """Format a leaderboard entry's name as a cell, with its seed count and a link to its run."""
    seed_count = len(entry.runs)
    detail = _("%(count)d seeds") % {"count": seed_count} if seed_count > 1 else ""
    return Cell(entry.name, detail, run_id=entry.run.pk)


def _build_header(types: Iterable[str]) -> list[str]:
    """Return the leaderboard's column titles: solver, all types, then each riddle type."""
    return [_("Solver"), _("All types"), *map(get_type_label, types)]


def _estimate_accuracy(entry: LeaderboardEntry, riddle_type: str | None = None) -> Estimate:
    """Return a leaderboard entry's accuracy with its 95% Wilson confidence interval."""
    accuracy, item_count = entry.compute_accuracy(riddle_type)
    return Estimate(accuracy, *compute_wilson_interval(accuracy * item_count, item_count))


def _build_test_table(arrays: SplitArrays, models: Entries, audit: Audit | None) -> Table:
    """Build the leaderboard of models, chance and heuristics on the whole test split."""
    types = sorted(set(arrays.types.tolist()))
    chances = [arrays.chance, *(arrays.chance[arrays.types == name] for name in types)]
    rows = [
        [Cell(_("Items")), *(format_count(len(chance)) for chance in chances)],
        [Cell(_("Chance")), *(format_percent(float(chance.mean())) for chance in chances)],
        *build_baseline_rows(audit, dict(zip(types, map(len, chances[1:]), strict=True))),
    ]
    for entry in models:
        estimates = [_estimate_accuracy(entry) if entry.run.types == types else None]
        estimates += [_estimate_accuracy(entry, t) if t in entry.run.types else None for t in types]
        rows.append([_format_name(entry), *map(format_estimate, estimates)])
    note = _("Accuracy with its %(level)s interval. Several seeds are averaged.") % {"level": "95%"}
    title = _("The whole test split")
    return Table("leaderboard", title, _build_header(types), rows, note, MAX_PAGE_ROWS)


def _build_study_table(
    release: Release, panel: Panel, people: Entries, models: Entries, audit: Audit | None
) -> Table:
    """Build the leaderboard that compares people with models on one human study's items."""
    people = [person for person in people if person.run.panel == panel]
    arrays = get_test_arrays(release)
    columns = arrays.get_columns(panel.items)
    types = arrays.types[columns].tolist()
    weights = get_type_weights(release, types)
    scores = arrays.load_scores([person.run for person in people])[:, columns]
    people_label = Cell(_("People"), _("mean of %(count)d") % {"count": len(people)})
    results = [(people_label, estimate_accuracy_by_type(scores, types, weights))]
    for entry in models:
        scores = arrays.load_scores(entry.runs)[:, columns].mean(0, keepdims=True)
        overall, *by_type = estimate_accuracy_by_type(scores, types, weights)
        if overall:
            results.append((_format_name(entry), [overall if all(by_type) else None, *by_type]))
    results.sort(key=lambda row: -row[1][0].value if row[1][0] else 1)
    columns_by_type = {name: columns[arrays.types[columns] == name] for name in weights}
    chances = estimate_accuracy_by_type(arrays.chance[None, columns], types, weights)
    rows = [
        [Cell(_("Items")), *map(format_count, (len(types), *map(types.count, weights)))],
        [Cell(_("Chance")), *(format_percent(c.value if c else None) for c in chances)],
        *build_baseline_rows(audit, weights, columns_by_type),
        *([label, *map(format_estimate, estimates)] for label, estimates in results),
    ]
    note = _(
        "People and models on the study's own riddles. The overall score is weighted to the "
        "release's mix of types. The people's interval allows for both people and riddles."
    )
    title = _("People and models: %(study)s") % {"study": panel.name}
    page_rows = max(MAX_PAGE_ROWS, [row[0] for row in rows].index(people_label) + 1)
    return Table(f"study-{panel.pk}", title, _build_header(weights), rows, note, page_rows)


def _build_paired_table(arrays: SplitArrays, models: Entries) -> Table:
    """Tabulate McNemar's test of each top model against the one ranked just above it.

    If those two were tested on different riddle types, the best model is the reference.
    """
    entries = models[:_MAX_COMPARED_ENTRIES]
    scores = arrays.load_scores([entry.run for entry in entries])
    rows = []
    for second in range(1, len(entries)):
        first = second - 1 if entries[second - 1].run.types == entries[second].run.types else 0
        if (test := run_mcnemar_test(scores[first], scores[second])).shared_count:
            row = [Cell(entries[i].name, run_id=entries[i].run.pk) for i in (first, second)]
            row += map(format_count, (test.shared_count, test.first_wins, test.second_wins))
            row.append(Cell(format_p_value(test.p_value), values={"": test.p_value}))
            rows.append([*row, Cell(_("Yes") if test.is_significant else _("No"))])
    header = ["A", "B", _("Items"), _("Only A right"), _("Only B right"), "p", _("Significant?")]
    note = _(
        "McNemar's exact test on the riddles that both took, each with its lowest seed. "
        "The p-values are not corrected for the number of tests."
    )
    return Table("paired", _("Paired tests"), header, rows, note)
