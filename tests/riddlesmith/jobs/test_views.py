import re
from datetime import timedelta

from django.utils import timezone

from riddlesmith import __version__
from riddlesmith.jobs.models import Job, Worker


def test_worker_list_shows_worker_states_and_queue_counts(make_job, lead, make_client):
    running_job, _queued_job = make_job(), make_job()
    Job.objects.filter(pk=running_job.pk).update(state="running", worker="a:1", done=1, total=4)
    for name, idle_minutes in (("a:1", 0), ("b:2", 0), ("c:3", 2)):
        seen_at = timezone.now() - timedelta(minutes=idle_minutes)
        Worker.objects.create(name=name, queues=["default"], seen_at=seen_at, version=__version__)
    response = make_client(lead).get("/jobs/workers/")
    keys = ("worker_count", "running_count", "queued_count")
    counts = {queue["name"]: [queue[key] for key in keys] for queue in response.context["queues"]}
    assert counts == {"default": [2, 1, 1], "gpu": [0, 0, 0], "crawl": [0, 0, 0]}
    assert re.findall(r'class="tag \w+">(\w+)', response.text)[-3:] == [
        "Running",
        "Idle",
        "Unresponsive",
    ]
    assert "25%" in response.text
    assert "riddlesmith worker --queue gpu" in response.text


def test_job_page_warns_when_queue_has_no_worker(make_job, lead, make_client):
    url, client = make_job().get_absolute_url(), make_client(lead)
    assert "riddlesmith worker --queue default" in client.get(url).text
    Worker.objects.create(name="a:1", queues=["default"], seen_at=timezone.now())
    assert "riddlesmith worker" not in client.get(url).text


def test_job_page_answers_htmx_with_fragment_then_client_redirect(make_job, lead, make_client):
    url, client, headers = make_job().get_absolute_url(), make_client(lead), {"HX-Request": "true"}
    fragment = client.get(url, headers=headers).text
    assert "<progress" in fragment and "<html" not in fragment
    Job.objects.update(state="done", result_url="/riddles/")
    assert client.get(url, headers=headers)["HX-Redirect"] == client.get(url).url == "/riddles/"


def test_cancel_requires_owner_or_lead(make_job, lead, reviewer, make_client):
    job = make_job(user=lead)
    assert make_client(reviewer).post(f"/jobs/{job.pk}/cancel/").status_code == 403
    assert Job.objects.get().state == "queued"
    make_client(lead).post(f"/jobs/{job.pk}/cancel/")
    assert Job.objects.get().state == "cancelled"
