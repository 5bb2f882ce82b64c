"""Assembly of a release's report, which is cached until a score changes."""

from dataclasses import dataclass, field
from functools import lru_cache, partial
from threading import Lock
from typing import NamedTuple

from django.utils.translation import get_language
from django.utils.translation import gettext as _

from evaluation.reports.audit import build_audit_table
from evaluation.reports.charts import Chart, render_charts
from evaluation.reports.dataset_statistics import DatasetStatistics
from evaluation.reports.experiments import Design, collect_results
from evaluation.reports.leaderboard import build_leaderboard_tables
from evaluation.reports.paper_comparison import build_comparison_table, build_coverage_table
from evaluation.reports.tables import Table
from evaluation.selectors.entries import get_visible_panels, list_model_entries, list_person_entries
from evaluation.selectors.runs import get_release_runs
from evaluation.services.audits import get_current_audit, get_or_refresh_audit
from riddles.models import Release
from riddlesmith.accounts.models import User
from riddlesmith.runtime.process_pool import run_in_subprocess

_chart_lock = Lock()  # A page requests all its charts concurrently; they are rendered once.
_render_cached_charts = lru_cache(maxsize=8)(partial(run_in_subprocess, render_charts))


class Section(NamedTuple):
    name: str
    title: str
    tables: list[Table]


class Report(NamedTuple):
    sections: list[Section]
    charts: dict[str, Chart]  # by the name of the table that they show

    @property
    def tables(self) -> dict[str, Table]:
        """The tables of all report sections, by table name."""
        return {table.name: table for section in self.sections for table in section.tables}

    def render_charts(self) -> dict[str, str]:
        """Return the report's charts as SVG by name, rendered in a subprocess and cached."""
        with _chart_lock:
            return _render_cached_charts(tuple(self.charts.values()))


@dataclass(frozen=True)
class _CacheKey:
    state: tuple[object, ...]  # changes whenever the report's content does
    release: Release = field(compare=False)
    user: User | None = field(compare=False)


def get_report(release: Release, user: User | None) -> Report:
    """Return a frozen release's cached report, without human studies hidden from `user`."""
    release.require_frozen()
    runs = get_release_runs(release).filter(counted=True).exclude(picks="")
    state = (
        release.pk,
        release.frozen_at,
        get_language(),
        tuple(runs.order_by("id").values_list("id", flat=True)),
        tuple(get_visible_panels(release, user).values_list("id", "is_closed")),
        get_current_audit(release) is not None,
    )
    return _build_report(_CacheKey(state, release, user))


@lru_cache(maxsize=8)
def _build_report(key: _CacheKey) -> Report:
    """Build and cache a release's report: leaderboards, experiments, statistics and charts."""
    release = key.release
    statistics, audit = DatasetStatistics(release), get_or_refresh_audit(release)
    models, people = list_model_entries(release), list_person_entries(release, key.user)
    results = {design: result for design in Design if (result := collect_results(release, design))}
    leaderboards = build_leaderboard_tables(release, models, people, audit)
    comparison = build_comparison_table(statistics, results, people)
    sections = [
        Section("leaderboard", _("Leaderboard"), leaderboards),
        Section("experiments", _("Experiments"), [r.build_table() for r in results.values()]),
        Section("statistics", _("Statistics"), statistics.build_tables()),
        *([Section("audit", _("Audit"), [build_audit_table(audit)])] if audit else []),
        Section("paper", _("The paper"), [comparison, build_coverage_table(results)]),
    ]
    charts = [*(r.build_chart() for r in results.values()), statistics.build_types_chart()]
    return Report(sections, {chart.name: chart for chart in charts if chart})
