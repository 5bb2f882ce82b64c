import logging
import re
from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client
from django.utils import timezone

from annotation.models import Answer, Sitting
from riddles.models import Flag, Item
from riddlesmith.log_formatters import RedactingFormatter
from tests.annotation.quiz.helpers import CONSENT_FORM, Participant


def test_quiz_requires_consent(create_study):
    session = create_study().sittings.first()
    incomplete_forms = [CONSENT_FORM | {name: ""} for name in ("consent", "unaided")]
    for form in (*incomplete_forms, {"step": 0, "choice": 1}):
        assert "question" not in Client().post(session.get_absolute_url(), form).context
    assert Sitting.objects.get(pk=session.pk).consented_at is None


def test_participants_get_same_items_in_different_orders(create_study):
    study = create_study()
    first, second = (dict(Participant(study, number).submit_answers()[2:]) for number in (1, 2))
    assert list(first) != list(second)
    assert first != second
    assert first.keys() == second.keys()
    assert all(set(first[question]) == set(second[question]) for question in first)
    assert Answer.objects.count() == 20
    assert all(10 <= answer.seconds < 60 for answer in Answer.objects.all())


def test_pages_do_not_depend_on_answer_key_until_study_is_closed(
    lead_client, release, create_study
):
    study = create_study(size=3)
    participant = Participant(study)

    def get_page():
        page = participant.client.get(participant.url).text
        return re.sub(r'name="csrfmiddlewaretoken" value=".*?"', "", page)

    for _ in range(study.step_count + 1):
        expected = get_page()
        release.items.update(label=(F("label") + 1) % 5)
        assert get_page() == expected
        assert "解释" not in expected
        release.items.update(label=(F("label") + 4) % 5)
        if "question" in participant.get_context():
            participant.submit_answer()
    lead_client.post(f"/studies/{study.pk}/close/")
    assert 'id="score">3 / 3' in get_page()


def test_feedback_omits_items_of_open_studies(lead_client, create_study):
    closed_study, open_study = create_study(size=5), create_study(size=3)
    participant = Participant(closed_study)
    participant.submit_answers()
    lead_client.post(f"/studies/{closed_study.pk}/close/")
    item_ids = {answer.item_id for answer in participant.get_context()["answers"]}
    assert item_ids == {*closed_study.items} - {*open_study.items}
    assert len(item_ids) == 2


def test_quiz_ignores_repeated_invalid_and_late_answers(lead_client, create_study):
    study = create_study()
    participant = Participant(study)
    participant.submit_answers(step_count=3)
    expected_choice = Answer.objects.get().choice
    for step, choice in ((2, 1), (2, 2), (7, 1), (3, 6), (3, "")):
        participant.client.post(participant.url, {"step": step, "choice": choice})
    assert Participant(study).get_context()["answered_count"] == 1  # The same link in a new client.
    lead_client.post(f"/studies/{study.pk}/close/")
    participant.client.post(participant.url, {"step": 3, "choice": 1})
    assert Answer.objects.get().choice == expected_choice


def select_answer_and_distractor(participant):
    """Return the current item, a distractor, and the option numbers of the answer and of it."""
    context = participant.get_context()
    item = Item.objects.get(question=context["question"])
    distractor = item.choices[item.label - 1]
    numbers = [context["options"].index(text) + 1 for text in (item.answer, distractor)]
    return item, distractor, numbers


@pytest.mark.parametrize(
    ("step", "is_blocking"), [(1, False), (2, True)], ids=["practice", "scored"]
)
def test_report_flags_distractor_once(lead_client, create_study, step, is_blocking):
    participant = Participant(create_study())
    participant.submit_answers(step_count=step)
    item, distractor, numbers = select_answer_and_distractor(participant)
    for _ in range(2):
        participant.submit_report(step, numbers)
    flag = Flag.objects.get(check_id__startswith="quiz")
    assert (flag.riddle, flag.kind, flag.option) == (item.riddle, "second_answer", distractor)
    assert flag.riddle.held == is_blocking
    assert distractor in lead_client.get(flag.get_absolute_url()).text


def test_report_of_fewer_than_two_options_is_rejected_and_quiz_continues(create_study):
    participant = Participant(create_study(size=1))
    for step in range(3):
        for numbers in ([], [1], [2, 2]):
            response = participant.submit_report(step, numbers)
            assert response.status_code == 400
            assert "Select at least two options." in response.text
            assert response.text.count(" checked") == len(set(numbers))
        participant.submit_answer()
    assert not Flag.objects.filter(check_id__startswith="quiz").exists()
    assert Sitting.objects.get(pk=participant.session.pk).is_finished


def test_reports_after_answering_or_closing_are_counted_per_participant(lead_client, create_study):
    study, reports = create_study(size=1), []
    for number in (1, 2):
        participant = Participant(study, number)
        participant.submit_answers(step_count=2)
        item, distractor, numbers = select_answer_and_distractor(participant)
        participant.submit_answer()
        reports.append((participant, numbers))
    for participant, numbers in (*reports, reports[0]):
        assert (
            "report is saved"
            in participant.client.get(participant.submit_report(2, numbers).url).text
        )
        lead_client.post(f"/studies/{study.pk}/close/")
    assert Flag.objects.get(check_id="quiz-report").option == distractor
    response = lead_client.get(study.get_absolute_url())
    assert [row[0] for row in response.context["reported_items"]] == [item]
    assert f"{distractor} × 2" in response.text


def test_report_page_shows_no_unreached_step(create_study):
    study = create_study(size=1)
    unstarted_url = study.sittings.get(number=2).get_absolute_url()
    assert Client().get(f"{unstarted_url}report/?step=0").url == unstarted_url
    participant = Participant(study)
    for step in (1, 2, 3):
        assert participant.client.get(f"{participant.url}report/?step={step}").status_code == 302
        assert participant.submit_report(step, [1, 2]).url == participant.url
        participant.submit_answer()
    assert participant.submit_report(3, [1, 2]).url == participant.url
    assert not Flag.objects.filter(check_id__startswith="quiz").exists()


@pytest.mark.parametrize(
    ("page_loads", "expected_seconds"),
    [
        pytest.param([("", 20), ("", 5), ("", 1)], 26, id="reload"),
        pytest.param([("", 4), ("report/?step=1", 60), ("", 3)], 7, id="report of previous step"),
        pytest.param([("", 4), ("report/?step=2", 900), ("", 3), ("", 2)], 9, id="report, reload"),
        pytest.param([("", 4), ("report/?step=2", 9), ("report/?step=2", 9)], 4, id="cached page"),
        pytest.param([("", 3600), ("", 3), ("", 2)], 5, id="interrupted session"),
    ],
)
def test_response_time_spans_reloads_and_excludes_report_page(
    create_study, monkeypatch, page_loads, expected_seconds
):
    participant, clock = Participant(create_study(size=2)), [timezone.now()]
    monkeypatch.setattr(timezone, "now", lambda: clock[0])
    participant.submit_answers(step_count=2)
    for step, loads in ((2, page_loads), (3, [("", 3)])):
        for path, seconds in loads:
            assert participant.client.get(participant.url + path).status_code == 200
            clock[0] += timedelta(seconds=seconds)
        participant.client.post(participant.url, {"step": step, "choice": 1})
    response_times = Answer.objects.order_by("id").values_list("seconds", flat=True)
    assert list(response_times) == [expected_seconds, 3]


def test_log_formatter_redacts_quiz_secret():
    record = logging.makeLogRecord({"msg": "Failed: %s", "args": (Sitting().get_absolute_url(),)})
    assert RedactingFormatter().format(record) == "Failed: /quiz/…/"
