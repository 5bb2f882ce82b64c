"""Tables of item difficulty, discrimination and option counts."""

from collections.abc import Sequence

from django.utils.translation import gettext as _

from evaluation.reports.tables import Cell, Table, format_count, format_decimal, format_percent
from evaluation.selectors.item_analysis import ItemAnalysis
from riddles.selectors.riddles import get_type_label


def build_items_table(analysis: ItemAnalysis, columns: Sequence[int]) -> Table:
    """Tabulate how people and models did on each test item whose index is in `columns`.

    Show the response count, the error rate, and the correlation between answering the item
    correctly and accuracy on the other items.
    """
    header = [_("Question"), _("Type")]
    for label in (_("People"), _("Models")):
        header += [f"{label}: {name}" for name in (_("answers"), _("wrong"), _("discrimination"))]
    rows = []
    for column, item in analysis.iter_items(columns):
        row = [Cell(item.question, item_id=item.pk), Cell(get_type_label(item.type))]
        for group in (analysis.people, analysis.models):
            row.append(format_count(int(group.answer_counts[column])))
            row.append(format_percent(group.difficulty[column]))
            row.append(format_decimal(group.discrimination[column], 2))
        rows.append(row)
    note = _(
        "Discrimination is the correlation between being right on this riddle and accuracy "
        "on the rest. Below zero, the better solvers get it wrong."
    )
    return Table("items", _("Item analysis"), header, rows, note)


def build_analysis_tables(analysis: ItemAnalysis) -> dict[str, Table]:
    """Build the tables of per-item difficulty ("items") and choice counts ("options")."""
    columns, groups = analysis.sort_columns(), (analysis.people, analysis.models)
    rows = [
        [Cell(item.uid), Cell(item.question), Cell(text), Cell(origin)]
        + [format_count(int(group.option_counts[column, index])) for group in groups]
        for column, item in analysis.iter_items(columns)
        for index, (text, origin) in enumerate(item.options)
    ]
    header = ["id", _("Question"), _("Option"), _("Origin"), _("People"), _("Models")]
    options = Table("options", _("How often each option was picked"), header, rows)
    return {"items": build_items_table(analysis, columns), "options": options}
