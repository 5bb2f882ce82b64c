"""A simulated participant, and the lead's requests for studies."""

from datetime import timedelta

from django.test import Client
from django.utils import timezone

from annotation.models import Sitting, Study
from evaluation.reports.builder import get_report

CONSENT_FORM = {"native": "yes", "unaided": "on", "consent": "on"}


def build_study_form(release, **fields):
    defaults = {"key": "k", "name": "一", "mix": "random", "seed": 0, "size": 10, "people": 3}
    return defaults | {"release": release.pk} | fields


def post_study(client, release, **fields):
    response = client.post("/studies/", build_study_form(release, **fields))
    assert response.status_code == 302, response.context["form"].errors
    return Study.objects.latest("id")


def post_session_action(client, participant, action):
    response = client.post(f"/studies/sittings/{participant.session.pk}/", {"action": action})
    assert response.status_code == 302


def get_human_report_row(study, user=None):
    """Return the label and accuracy of the report's row for the participants, if it has one."""
    table = get_report(study.release, user).tables.get(f"study-{study.pk}")
    return table and next(
        [str(row[0]), row[1].text] for row in table.rows if row[0].text == "People"
    )


class Participant:
    """A participant who has given consent and reads the answer key from the database."""

    def __init__(self, study, number=1, client=None):
        self.session = study.sittings.get(number=number)
        self.client = client or Client(enforce_csrf_checks=True)
        self.url = self.session.get_absolute_url()
        self.client.post(self.url, CONSENT_FORM)

    def get_context(self):
        return self.client.get(self.url).context

    def submit_answer(self, is_correct=True, seconds=10):
        """Answer the current item; return its question and its options in displayed order."""
        context = self.get_context()
        item = self.session.study.release.items.get(question=context["question"])
        option = item.choices[(item.label + (not is_correct)) % 5]
        sessions = Sitting.objects.filter(pk=self.session.pk)
        sessions.update(active_at=timezone.now() - timedelta(seconds=seconds))
        form = {"step": context["session"].step, "choice": context["options"].index(option) + 1}
        self.client.post(self.url, form)
        return context["question"], context["options"]

    def submit_report(self, step, option_numbers):
        form = {"step": step, "option": option_numbers}
        return self.client.post(f"{self.url}report/", form)

    def submit_answers(self, error_count=0, step_count=None, seconds=10):
        """Answer `step_count` items (default: all), the last `error_count` of them incorrectly."""
        step_count = step_count or self.session.study.step_count
        correct_count = step_count - error_count
        return [self.submit_answer(index < correct_count, seconds) for index in range(step_count)]
