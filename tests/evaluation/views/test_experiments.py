import re

from evaluation.models import Pace, Run
from evaluation.reports.builder import get_report
from riddles.models import Release
from tests.evaluation.helpers import get_table_texts
from tests.support.actions import import_rows, run_queued_jobs
from tests.support.samples import build_leaky_teasers, generate_rows


def test_experiment_page_starts_cancels_and_retries(release, reviewer, make_client):
    client = make_client(reviewer)
    form = {"key": "k", "release": release.pk, "design": "baselines", "seeds": "1，2"}
    url = client.post("/evaluate/experiments/", form | {"solvers": ["random"]}).url
    assert client.post(f"{url}cancel/", follow=True).context["state"] == "cancelled"
    client.post(f"{url}retry/")
    run_queued_jobs()
    assert client.get(url).context["state"] == "done" and Run.objects.count() == 8


def test_reproduction_runs_all_designs_and_marks_skipped_baselines(lead, make_client):
    import_rows(build_leaky_teasers(60) + generate_rows(40, "number"))
    client = make_client(lead)
    Pace.objects.create(seconds={"loading": 3, "step": 0.2, "trained": 7e-4, "scored": 7e-4})
    page = client.get("/evaluate/reproduce/")
    quick, full = re.findall(r">(about [^<]+)<", page.text)
    assert "minute" in quick and re.search(r"\d\d minutes|hours", full)
    Pace.objects.create(problem="No model.")
    form = {"key": "k", "collection": page.context["collection"].pk, "quick": "on"}
    assert len({client.post("/evaluate/reproduce/", form).url for _ in range(2)}) == 1
    run_queued_jobs()
    release = Release.query_listed().get(name="paper-1", mode="keep", state="frozen")
    assert {"baselines", "transfer", "distractors"} <= get_report(release, None).tables.keys()
    assert ["Best transfer", "34.21%", "–", "Not run"] in get_table_texts(release, "published")
    assert {cell for row in get_table_texts(release, "coverage") for cell in row[1:]} == {"Not run"}
