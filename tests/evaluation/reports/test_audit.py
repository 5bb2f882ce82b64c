from evaluation.models import Audit, Run
from evaluation.reports.audit import build_baseline_rows
from tests.support.actions import import_rows, make_release, run_command
from tests.support.samples import generate_rows


def build_audit(*probes):
    keys = ("name", "type", "accuracy", "blind")
    return Audit(findings={"probes": [dict(zip(keys, probe, strict=True)) for probe in probes]})


def format_rows(audit, type_weights):
    return [list(map(str, row)) for row in build_baseline_rows(audit, type_weights)]


def test_baseline_rows_show_best_probes_and_weighted_mean():
    audit = build_audit(
        ("length", "teaser", 0.3, True),
        ("position", "teaser", 0.2, True),
        ("position", "character", 0.22, True),
        ("hint_fit", "teaser", 0.2, False),
        ("shared_components", "character", 0.66, False),
        ("hint_fit", "character", 0.25, False),
    )
    assert format_rows(audit, {"character": 3, "teaser": 1}) == [
        ["Best blind probe", "24.0%", "22.0% (Position)", "30.0% (Length)"],
        [
            "Best heuristic that reads the question",
            "54.5%",
            "66.0% (Components shared with the question)",
            "20.0% (Fit to the hint)",
        ],
    ]


def test_type_without_probes_has_blank_cells():
    audit = build_audit(("length", "teaser", 0.3, True))
    assert format_rows(audit, {"number": 1, "teaser": 1}) == [
        ["Best blind probe", "–", "–", "30.0% (Length)"]
    ]
    assert format_rows(None, {"teaser": 1}) == []


def test_run_page_report_and_static_export_show_both_baselines(lead, make_client, tmp_path):
    import_rows(generate_rows(100))
    release_id = make_release().pk
    run_command("audit", "v1")
    run_command("evaluate", "v1", "--solver", "random")
    run_command("report", "v1", "--out", tmp_path)
    urls = (Run.objects.get().get_absolute_url(), f"/reports/{release_id}/")
    pages = [make_client(lead).get(url).text for url in urls]
    for page in [*pages, (tmp_path / "index.html").read_text()]:
        assert "Best blind probe" in page and "Best heuristic that reads the question" in page
