import re
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from annotation.models import Answer, Sitting, Study
from evaluation.models import Prediction, Run
from riddles.models import Collection
from tests.annotation.quiz.helpers import (
    Participant,
    build_study_form,
    get_human_report_row,
    post_session_action,
)


def test_add_links_is_idempotent_per_form_key(lead_client, create_study):
    study = create_study()
    for key in ("first", "first", "second"):
        lead_client.post(f"/studies/{study.pk}/links/", {"key": key, "count": 5})
    assert study.sittings.count() == 3 + 5 + 5


@pytest.mark.parametrize(
    ("fields", "name"),
    [({"teaser": -1}, "teaser"), ({"mix": "custom", "teaser": 1, "size": 0}, "size")],
)
def test_study_form_shows_error_of_hidden_field(lead_client, release, fields, name):
    form = build_study_form(release, **fields)
    page = lead_client.post("/studies/", form).text
    assert re.search(rf'<input[^>]* name="{name}"[^>]* aria-invalid="true"', page)
    assert "greater than or equal to" in lead_client.get("/studies/plan/", form).text
    assert not Study.objects.exists()


@pytest.mark.parametrize("huge_id", ["9" * 25, str(2**63)])
def test_huge_ids_give_client_errors(lead_client, release, create_study, huge_id):
    for suffix in ("", "agreement/", "answers.csv"):
        assert lead_client.get(f"/studies/{huge_id}/{suffix}").status_code == 404
    for path in (f"{huge_id}/close/", f"{huge_id}/links/", f"sittings/{huge_id}/"):
        assert lead_client.post(f"/studies/{path}").status_code == 404
    form = build_study_form(release, members=huge_id) | {"release": huge_id}
    assert lead_client.post("/studies/", form).context["form"].errors.keys() == {
        "release",
        "members",
    }


def test_study_pages_act_on_owning_collection(lead_client, release, create_study):
    study, other = create_study(), Collection.objects.create(name="other")
    other_path = f"/studies/?collection={other.pk}"
    assert not lead_client.get(other_path).context["studies"]
    assert lead_client.get(study.get_absolute_url()).context["collection"] == release.collection
    page = lead_client.get("/studies/").text
    assert f'action="?collection={release.collection_id}"' in page
    lead_client.get(other_path)
    response = lead_client.post(f"/studies/{study.pk}/delete/", follow=True)
    assert response.context["collection"] == release.collection


def test_results_are_hidden_from_participating_member_until_close(
    lead, lead_client, release, create_study
):
    study = create_study(members=[lead.pk])
    (participant := Participant(study)).submit_answers(error_count=3)
    post_session_action(lead_client, participant, "count")
    run = Run.objects.get()
    assert "70.0%" not in lead_client.get(study.get_absolute_url()).text
    assert get_human_report_row(study, lead) is None
    assert lead_client.get(f"/studies/{study.pk}/answers.csv").status_code == 403
    errors_path = f"/reports/{release.pk}/errors/?a={run.pk}"
    assert "cases" not in lead_client.get(errors_path).context
    for path in (f"/evaluate/runs/{run.pk}/", f"/api/jobs/{run.pk}/predictions/"):
        assert lead_client.get(path).status_code == 404
    lead_client.post(f"/studies/{study.pk}/close/")
    assert "70.0%" in lead_client.get(study.get_absolute_url()).text
    assert get_human_report_row(study, lead)
    assert "cases" in lead_client.get(errors_path).context


def test_revoke_retains_answers_and_delete_removes_them(lead_client, create_study):
    study = create_study()
    first, second = Participant(study, 1), Participant(study, 2)
    first.submit_answers()
    second.submit_answers()
    qr_code_path = f"/studies/sittings/{first.session.pk}/code.svg"
    assert lead_client.get(qr_code_path)["Content-Type"] == "image/svg+xml"
    for action, qr_code_status in (("revoke", 404), ("renew", 200)):
        post_session_action(lead_client, first, action)
        assert first.client.get(first.url).status_code == 404
        assert lead_client.get(qr_code_path).status_code == qr_code_status
        assert Answer.objects.count() == 20
    post_session_action(lead_client, first, "delete")
    assert get_human_report_row(study)[0] == "People (mean of 1)"
    second.client.post(f"{second.url}withdraw/")
    assert [model.objects.count() for model in (Sitting, Answer, Run, Prediction)] == [1, 0, 0, 0]
    assert get_human_report_row(study) is None


def test_delete_study_removes_sessions_and_runs(lead_client, create_study):
    study = create_study(size=2)
    Participant(study).submit_answers()
    assert lead_client.post(f"/studies/{study.pk}/delete/").url == "/studies/"
    assert not any(model.objects.exists() for model in (Study, Sitting, Answer, Run))


def test_migration_marks_closed_panels_and_excludes_member_runs(
    lead_client, lead, annotator, create_study
):
    study = create_study(size=1, members=[lead.pk, annotator.pk])
    participants = [Participant(study, number) for number in (1, 2, 3)]
    for participant in participants:
        participant.submit_answers()
    post_session_action(lead_client, participants[1], "count")
    create_study()
    Study.objects.filter(pk=study.pk).update(closed_at=timezone.now())
    Run.objects.update(counted=True)
    import_module("annotation.migrations.0002_quiz_reports").update_existing_studies(apps, None)
    assert list(Study.objects.filter(is_closed=True)) == [study]
    assert list(Run.objects.filter(counted=False).values_list("model", flat=True)) == ["P1"]
