"""SVG charts: those of the report, rendered by Matplotlib, and a run's loss curve."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

_STYLE = {
    "svg.fonttype": "none",  # Keep text as text, so that the viewer's Chinese fonts apply.
    "svg.hashsalt": "riddlesmith",
    "text.parse_math": False,
    "font.sans-serif": ["DejaVu Sans", "PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC"],
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_ACCENT_COLOR = "#a93622"
_MAX_LABEL_LENGTH = 44
_WIDTH, _HEIGHT = 560, 160  # of the loss curve, as in loss_curve.html


class Chart(NamedTuple):
    name: str  # the stem of its file name, and the name of its table
    title: str
    kind: Literal["bar", "heatmap", "line"]
    columns: tuple[str, ...]
    rows: tuple[tuple[str, tuple[float | None, ...]], ...]  # a label, and each column's fraction
    x_label: str = ""
    baseline: tuple[str, tuple[float, ...]] | None = None


def _truncate_label(text: str) -> str:
    """Shorten a chart label to `_MAX_LABEL_LENGTH` characters, ending with "…" if truncated."""
    return text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…"


def _to_percentages(fractions: tuple[float | None, ...]) -> list[float]:
    """Multiply each fraction by 100, converting None to NaN."""
    return [float("nan") if fraction is None else 100 * fraction for fraction in fractions]


def _plot_bars(axes: Any, chart: Chart) -> None:
    """Draw the chart's first row on `axes` as horizontal bars labelled with percentages."""
    bars = axes.barh(chart.columns, _to_percentages(chart.rows[0][1]), color=_ACCENT_COLOR)
    axes.bar_label(bars, fmt="{:.1f}%", padding=3)
    axes.set(xlim=(0, 110), xticks=range(0, 101, 20), xlabel="%")
    axes.invert_yaxis()


def _plot_heatmap(axes: Any, chart: Chart) -> None:
    """Draw the chart's values on `axes` as a heatmap, with each cell's percentage as a label."""
    grid = [_to_percentages(values) for _label, values in chart.rows]
    mesh = axes.pcolormesh(grid, cmap="YlOrRd", vmin=0, vmax=100, edgecolors="white")
    axes.figure.colorbar(mesh, label="%").solids.set_rasterized(False)
    for y, row in enumerate(grid):
        for x, value in enumerate(row):
            text, color = f"{value:.1f}".replace("nan", "–"), "white" if value > 60 else "black"
            axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", color=color)
    labels = [_truncate_label(label) for label, _values in chart.rows]
    axes.set_xticks([x + 0.5 for x in range(len(chart.columns))], chart.columns)
    axes.set_yticks([y + 0.5 for y in range(len(grid))], labels)
    axes.set_xlabel(chart.x_label)
    axes.invert_yaxis()


def _plot_lines(axes: Any, chart: Chart) -> None:
    """Plot one line of percentages per chart row, plus any baseline as a dashed line."""
    labels = [_truncate_label(label) for label, _values in chart.rows]
    for index, (_label, values) in enumerate(chart.rows):
        axes.plot(chart.columns, _to_percentages(values), marker="osD^vP"[index % 6])
    if chart.baseline:
        labels.append(chart.baseline[0])
        axes.plot(chart.columns, _to_percentages(chart.baseline[1]), "--", color="grey")
    axes.set(ylim=(0, 100), xlabel=chart.x_label, ylabel="%")
    axes.figure.legend(axes.lines, labels, frameon=False, loc="outside right upper")


def render_charts(charts: tuple[Chart, ...]) -> dict[str, str]:
    """Return each chart's SVG document, by chart name."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    documents = {}
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for chart in charts:
            plot, size_inches = {
                "bar": (_plot_bars, (5.5, 1 + 0.45 * len(chart.columns))),
                "heatmap": (_plot_heatmap, (9, 1.3 + 0.45 * len(chart.rows))),
                "line": (_plot_lines, (9, 3.8)),
            }[chart.kind]
            figure = Figure(size_inches, layout="constrained")
            plot(figure.subplots(), chart)
            metadata = {"Title": chart.title, "Date": None}
            figure.savefig(stream := io.StringIO(), format="svg", metadata=metadata)
            documents[chart.name] = stream.getvalue()
    return documents


def build_loss_plot(curve: Sequence[Mapping[str, float]]) -> dict[str, Any] | None:
    """Return the SVG coordinates and labels of a loss curve, or None if it has under two points."""
    losses = [(point["step"], point["loss"]) for point in curve if {"step", "loss"} <= point.keys()]
    if len(losses) < 2:
        return None
    max_step, max_loss = (max(axis) or 1 for axis in zip(*losses, strict=True))
    points = ((_WIDTH * step / max_step, _HEIGHT * (1 - loss / max_loss)) for step, loss in losses)
    return {
        "points": " ".join(f"{x:.1f},{y:.1f}" for x, y in points),
        "max_step": int(max_step),
        "max_loss": f"{max_loss:.2f}",
        "last_loss": f"{losses[-1][1]:.3f}",
        "epochs": [point for point in curve if {"epoch", "accuracy"} <= point.keys()],
    }
