from django.conf import settings
from django.db import models
from django.db.models.expressions import Combinable
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from riddlesmith.jobs.registry import get_job_kinds


def get_heartbeat_cutoff() -> Combinable:
    """Return the time before which a heartbeat is stale, in SQL: host clocks may disagree."""
    return Now() - settings.HEARTBEAT_TIMEOUT


class Job(models.Model):
    """A background operation. This row stores all of its state; Celery carries only the id."""

    class State(models.TextChoices):
        QUEUED = "queued", _("Waiting")
        RUNNING = "running", _("Running")
        DONE = "done", _("Done")
        FAILED = "failed", _("Failed")
        CANCELLED = "cancelled", _("Cancelled")

    UNFINISHED_STATES = (State.QUEUED, State.RUNNING)
    RETRYABLE_STATES = (State.FAILED, State.CANCELLED)

    kind = models.CharField(max_length=30)
    title = models.TextField()  # name of the file, release or collection that it processes
    arguments = models.JSONField(default=dict)
    queue = models.CharField(max_length=20)
    language = models.CharField(max_length=10)
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    stage = models.TextField(blank=True)
    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(default=0)
    attempt = models.IntegerField(default=0)  # fencing token against a worker presumed dead
    deaths = models.IntegerField(default=0)  # attempts ended by a dead worker or an outage
    cancel_requested = models.BooleanField(default=False)
    worker = models.TextField(blank=True)
    error = models.TextField(blank=True)
    result_url = models.TextField(blank=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True)
    created_at = models.DateTimeField(default=timezone.now)
    heartbeat = models.DateTimeField(default=timezone.now)  # while queued: when it was last sent
    finished_at = models.DateTimeField(null=True)

    def get_absolute_url(self) -> str:
        """Return the URL path of this background job's detail page."""
        return reverse("jobs:job-detail", args=[self.pk])

    @property
    def label(self) -> str:
        """The translated display name of the job's kind, or the raw kind if it is unknown."""
        job_kind = get_job_kinds().get(self.kind)  # Another version may have enqueued the job.
        return gettext(job_kind.label) if job_kind else self.kind

    @property
    def is_finished(self) -> bool:
        return self.state not in self.UNFINISHED_STATES

    @property
    def can_retry(self) -> bool:
        """Whether the job has failed or was cancelled, so that it may be queued again."""
        return self.state in self.RETRYABLE_STATES

    @property
    def has_no_worker(self) -> bool:
        """Whether the job is queued and no live worker consumes its queue."""
        return self.state == self.State.QUEUED and self.queue not in Worker.list_served_queues()

    @property
    def no_worker_message(self) -> str:
        """A translated notice that no worker consumes the job's queue, and how to start one."""
        return gettext(
            "No worker serves this job. Start one with: riddlesmith worker --queue %(queue)s"
        ) % {"queue": self.queue}


class Worker(models.Model):
    """The latest heartbeat of a worker process, which is named HOST:PID."""

    name = models.CharField(max_length=200, primary_key=True)
    queues = models.JSONField(default=list)
    seen_at = models.DateTimeField()
    version = models.TextField(db_default="")
    has_broker = models.BooleanField(db_default=True)

    @classmethod
    def filter_alive(cls) -> models.QuerySet[Worker]:
        """Return the workers whose last heartbeat is within the heartbeat timeout."""
        return cls.objects.filter(seen_at__gt=get_heartbeat_cutoff())

    @classmethod
    def list_served_queues(cls) -> list[str]:
        """List each queue name once for every live worker that consumes it."""
        return [queue for worker in cls.filter_alive() for queue in worker.queues]
