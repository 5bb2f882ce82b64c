"""An audit's table of probes, and the best probes as baselines that a model should exceed."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from evaluation.models import Audit
from evaluation.reports.probe_descriptions import PROBE_TITLES
from evaluation.reports.tables import Cell, Table, format_count, format_estimate, format_percent
from evaluation.statistics.intervals import Estimate
from riddles.selectors.riddles import get_type_label


def build_audit_table(audit: Audit) -> Table:
    """Tabulate each answer-guessing heuristic's accuracy and whether it beats chance."""
    rows = [
        [
            Cell(get_type_label(probe["type"])),
            Cell(str(PROBE_TITLES[probe["name"]])),
            Cell(_("No") if probe["blind"] else _("Yes")),
            format_estimate(Estimate(probe["accuracy"], *probe["interval"])),
            format_percent(probe["chance"]),
            format_count(probe["items"]),
            Cell(_("Leak") if probe["leak"] else ""),
            format_percent(probe["train_accuracy"]),
        ]
        for probe in audit.findings["probes"]
    ]
    header = [_("Type"), _("Probe"), _("Reads the question"), _("Accuracy"), _("Chance")]
    header += [_("Items"), _("Verdict"), _("Accuracy in training")]
    note = _(
        "Each probe in its best direction, on validation and test together; a type with neither "
        "is judged on training. Intervals and verdicts are corrected for the number of probes: at "
        "most one fair release in a thousand shows a leak."
    )
    return Table("audit", _("Audit"), header, rows, note)


class Baseline(NamedTuple):
    label: str
    probes_by_type: dict[str, dict[str, Any]]  # entries of `Audit.findings["probes"]`, with a title


def select_baselines(audit: Audit | None, riddle_types: Collection[str]) -> list[Baseline]:
    """List the best heuristics per riddle type that guess answers without solving the riddle.

    One baseline has those that see only the options, the other those that read the question.
    """
    probes = sorted(audit.findings["probes"] if audit else (), key=lambda probe: probe["accuracy"])
    labels = {True: _("Best blind probe"), False: _("Best heuristic that reads the question")}
    baselines = []
    for is_blind, label in labels.items():
        best_probes = {
            probe["type"]: probe | {"title": str(PROBE_TITLES[probe["name"]])}
            for probe in probes
            if probe["blind"] == is_blind and probe["type"] in riddle_types
        }
        if best_probes:
            baselines.append(Baseline(label, dict(sorted(best_probes.items()))))
    return baselines


def build_baseline_rows(
    audit: Audit | None,
    type_weights: Mapping[str, float],
    columns_by_type: Mapping[str, NDArray[np.intp]] | None = None,
) -> list[list[Cell]]:
    """Build leaderboard rows for the best heuristics that guess without solving the riddle.

    Each has a label, the weighted mean accuracy and the accuracy per riddle type. If given,
    `columns_by_type` restricts scoring to those indices of the test split.
    """
    rows = []
    for label, probes in select_baselines(audit, type_weights):
        if audit and audit.test_credits and columns_by_type:
            credits = np.frombuffer(audit.test_credits, "<f4").reshape(2, -1)
            for name, probe in probes.items():
                probe["accuracy"] = float(
                    credits[int(probe["blind"]), columns_by_type[name]].mean()
                )
        overall = None
        if probes.keys() == type_weights.keys():
            total = sum(probes[name]["accuracy"] * weight for name, weight in type_weights.items())
            overall = total / sum(type_weights.values())
        cells = (_format_probe(probes.get(name)) for name in type_weights)
        rows.append([Cell(label), format_percent(overall), *cells])
    return rows


def _format_probe(probe: Mapping[str, Any] | None) -> Cell:
    """Format an answer-guessing heuristic's accuracy and title as a cell; None gives a dash."""
    if probe is None:
        return format_percent(None)
    accuracy = probe["accuracy"]
    return Cell(f"{accuracy:.1%}", probe["title"], {"": accuracy}, wrap_detail=True)
