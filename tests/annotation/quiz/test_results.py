import csv
from statistics import fmean

import pytest

from evaluation.models import Prediction
from evaluation.reports.builder import get_report
from riddles.models import Release
from tests.annotation.quiz.helpers import (
    Participant,
    get_human_report_row,
    post_session_action,
    post_study,
)
from tests.support.actions import import_rows, run_command
from tests.support.samples import generate_rows


def get_mean_accuracy(client, study):
    return client.get(study.get_absolute_url()).context["summary"].rows[0][2].text


def test_fast_and_unfinished_sessions_count_only_if_lead_includes_them(lead_client, create_study):
    study = create_study(mix="custom", character=10)
    regular, too_fast, unfinished = (Participant(study, number) for number in (1, 2, 3))
    regular.submit_answers(error_count=2)
    too_fast.submit_answers(error_count=8, seconds=0)
    unfinished.submit_answers(step_count=7)
    page = lead_client.get(study.get_absolute_url()).text
    assert page.count("Implausibly fast") == page.count("Unfinished") == 1
    assert get_human_report_row(study) == ["People (mean of 1)", "80.0%"]
    post_session_action(lead_client, too_fast, "count")
    post_session_action(lead_client, unfinished, "count")
    assert get_human_report_row(study) == ["People (mean of 3)", "66.7%"]
    post_session_action(lead_client, regular, "leave-out")
    assert get_human_report_row(study) == ["People (mean of 2)", "60.0%"]
    assert get_mean_accuracy(lead_client, study) == "60.0%"


def test_report_scores_people_and_solvers_on_study_items_weighted_by_type(
    lead_client, release, create_study
):
    study = create_study(mix="equal", size=9)
    for number in (1, 2):
        Participant(study, number).submit_answers(error_count=3 * number)
    run_command("evaluate", "v1", "--solver", "random")
    weights = {"character": 200 / 290, "teaser": 60 / 290, "number": 30 / 290}
    table = get_report(release, None).tables[f"study-{study.pk}"]
    accuracies = {row[0].text: row[1] for row in table.rows}
    for name, solver, answers_per_type in (("People", "person", 6), ("random", "random", 3)):
        correct = Prediction.objects.filter(run__solver=solver, item__in=study.items, correct=True)
        expected = sum(weights[prediction.item.type] / answers_per_type for prediction in correct)
        assert accuracies[name].values[""] == pytest.approx(expected)
    assert get_mean_accuracy(lead_client, study) == "50.0%"
    for name, row_count in {"results": 5, "people": 3, "answers": 18, "links": 3}.items():
        lines = lead_client.get(f"/studies/{study.pk}/{name}.csv").text.splitlines()
        assert len(lines) == 1 + row_count


def test_participants_with_an_account_are_marked_and_excluded_by_default(
    lead_client, annotator, annotator_client, create_study
):
    study = create_study(mix="custom", character=4, people=4, members=[annotator.pk])
    member, late_sign_in, guest = (Participant(study, number) for number in (1, 2, 3))
    assert (
        "browser is signed in"
        in annotator_client.get(study.sittings.get(number=4).get_absolute_url()).text
    )
    signed_in = Participant(study, 4, annotator_client)
    late_sign_in.client = annotator_client
    lead_client.get(guest.url)  # A lead who only opens a link does not mark its session.
    for participant in (member, late_sign_in, signed_in):
        participant.submit_answers()
    guest.submit_answers(error_count=2)
    assert lead_client.get(study.get_absolute_url()).text.count("Can look up answers") == 3
    assert get_human_report_row(study) == ["People (mean of 1)", "50.0%"]
    post_session_action(lead_client, member, "count")
    assert get_human_report_row(study) == ["People (mean of 2)", "75.0%"]


def test_answers_csv_has_question_and_inclusion(lead_client, release, create_study):
    study = create_study(size=2)
    Participant(study, 1).submit_answers()
    Participant(study, 2).submit_answers(step_count=3)
    text = lead_client.get(f"/studies/{study.pk}/answers.csv").content.decode("utf-8-sig")
    rows = list(csv.DictReader(text.splitlines()))
    assert [row["participant"] + row["counts"] for row in rows] == ["P11", "P11", "P20"]
    assert all(row["question"] == release.items.get(uid=row["id"]).question for row in rows)


def test_report_scores_probes_on_study_items(lead_client):
    rows = generate_rows(60, "teaser", split="test", distractors=["甲", "乙", "丙", "丁"])
    for row in rows[40:]:  # The answer is the longest option in all other rows.
        row |= {"answer": "甲", "distractors": [row["answer"], "乙", "丙", "丁"]}
    import_rows(rows)
    run_command("release", "v1", "--distractors", "keep")
    release = Release.objects.get()
    run_command("audit", "v1")
    for size in (60, 7):
        study = post_study(lead_client, release, size=size)
        Participant(study).submit_answers()
        items = release.items.filter(pk__in=study.items)
        expected = fmean(item.answer == max(item.choices, key=len) for item in items)
        table = get_report(release, None).tables[f"study-{study.pk}"]
        (row,) = (row for row in table.rows if row[0].text == "Best blind probe")
        assert [cell.text for cell in row[1:]] == [f"{expected:.1%}"] * 2


def test_paper_comparison_uses_newest_closed_study(lead_client, release, create_study):
    def get_comparison():
        return [cell.text for cell in get_report(release, None).tables["published"].rows[-1][2:]]

    studies = [create_study(name=name, size=4) for name in ("pilot", "main", "open")]
    for error_count, study in enumerate(studies):
        Participant(study).submit_answers(error_count)
    assert get_comparison() == ["–", "No study is closed yet"]
    for study, accuracy in zip(studies, ("100.00%", "75.00%"), strict=False):
        lead_client.post(f"/studies/{study.pk}/close/")
        assert get_comparison() == [accuracy, f"{study.name}, mean of 1"]


def test_agreement_compares_options_not_displayed_positions(lead_client, create_study):
    study = create_study()
    Participant(study, 1).submit_answers()
    Participant(study, 2).submit_answers(error_count=2)
    response = lead_client.get(f"/studies/{study.pk}/agreement/")
    assert response.context["pairwise_agreement"] == 0.8
    assert "80.0%" in response.text
    assert 0.6 < response.context["alpha"] < 0.8
