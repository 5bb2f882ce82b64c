"""A page's query count must not depend on the number of rows that it displays."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation.models import Lease
from annotation.quiz.sampling import StudyDesign
from annotation.quiz.studies import create_study
from annotation.services.item_checks import create_check_plan
from evaluation.services.runs import SolverConfig, request_run
from riddles.models import Collection
from riddles.services.flags import raise_flag
from riddlesmith.jobs.models import Job
from riddlesmith.progress import ignore_progress
from tests.support.actions import import_rows, make_release, post_distractors, run_queued_jobs
from tests.support.samples import FISH_OPTIONS, generate_rows

PATHS = """/ /riddles/ /riddles/?q=明 /write/ /check/ /review/ /review/flags/ /review/sets/
/review/sets/next/ /review/drafts/ /dashboard/ /import/ /releases/ /releases/{draft}/
/releases/{frozen}/ /evaluate/ /evaluate/runs/{run}/ /reports/{frozen}/ /reports/{frozen}/items/
/reports/{frozen}/errors/ /studies/ /studies/{study}/ /jobs/ /api/releases/ /api/jobs/
/api/releases/{frozen}/problems/ /api/jobs/{run}/predictions/"""


def count_queries_by_path(name, scale, lead, annotator, make_client):
    """Populate a new collection in proportion to `scale`, and count each page's queries."""
    import_rows(generate_rows(30 * scale) + generate_rows(3 * scale, "teaser"), collection=name)
    annotator_client, lead_client = make_client(annotator), make_client(lead)
    riddles = Collection.get_by_name(name).riddles.order_by("id")
    for index, riddle in enumerate(riddles[: scale + 1]):
        post_distractors(annotator_client, [f"{text}{index}" for text in FISH_OPTIONS])
        raise_flag(riddle.pk, annotator, "unsuitable")
    frozen, draft = make_release(collection=name), make_release("v2", False, name)
    create_check_plan(draft, ignore_progress, ["character"], ["train"], None, 1, 0)
    runs = [request_run(frozen, SolverConfig("longest"), lead, seed=seed) for seed in range(scale)]
    Job.objects.filter(kind="prepare").update(state=Job.State.DONE)  # Slow, and irrelevant here.
    Job.objects.filter(kind="audit").delete()
    run_queued_jobs()
    study = create_study(frozen, name, StudyDesign(), participant_count=scale)
    ids = {"frozen": frozen.pk, "draft": draft.pk, "run": runs[0].pk, "study": study.pk}
    Lease.objects.all().delete()
    query_counts = {}
    for path in PATHS.split():
        lead_client.get(path.format(**ids))  # The first request acquires a lease.
        with CaptureQueriesContext(connection) as queries:
            assert lead_client.get(path.format(**ids)).status_code == 200
        query_counts[path] = len(queries)
    return query_counts


def test_page_query_counts_are_constant(lead, annotator, make_client):
    expected = count_queries_by_path("small", 1, lead, annotator, make_client)
    assert count_queries_by_path("large", 4, lead, annotator, make_client) == expected
    assert max(expected.values()) <= 20
