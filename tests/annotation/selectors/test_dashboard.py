import pytest

from annotation.models import Verdict
from annotation.selectors.dashboard import WorkStatistics
from riddles.models import Collection
from tests.support.actions import get_riddle, import_rows, post_distractors
from tests.support.samples import FISH, FISH_OPTIONS, HORSE, HORSE_OPTIONS, generate_rows


def test_statistics_report_throughput_approval_and_remaining_hours(
    lead_client, annotator, annotator_client
):
    import_rows([FISH, HORSE, *generate_rows(90, "teaser")])
    for options, seconds in ((FISH_OPTIONS, 30), (HORSE_OPTIONS, 50)):
        post_distractors(annotator_client, options, seconds=seconds)
    lead_client.post("/review/sets/approve/", {"ticked": [annotator.submissions.first().pk]})
    statistics = WorkStatistics(Collection.objects.get())
    (teasers,) = statistics.estimate_type_progress()
    assert (teasers.complete_count, teasers.remaining_count, teasers.remaining_hours) == (2, 90, 1)
    (member,) = [row for row in statistics.summarize_members() if row.member == annotator]
    assert (member.median_submission_seconds, member.approved_percent) == (40, 100)


def test_agreement_excludes_attention_checks(annotator, other_annotator):
    import_rows([FISH])
    pairs = [(True, True), (True, False), (False, True), (False, False), (False, False)]
    for index, pair in enumerate([*pairs, (True, False)]):
        for checker, is_marked in zip((annotator, other_annotator), pair, strict=True):
            Verdict.objects.create(
                riddle=get_riddle(FISH),
                checker=checker,
                fingerprint=str(index),
                marked=["鲤鱼"] if is_marked else [],
                planted="鲤鱼" if index == len(pairs) else "",
                seconds=1,
            )
    assert WorkStatistics(Collection.objects.get()).compute_agreement() == (pytest.approx(0.25), 5)
