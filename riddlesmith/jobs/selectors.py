"""Queries for jobs, workers and queues."""

from typing import Any

from django.db.models import Count, Min, Q, QuerySet
from django.utils.translation import gettext_lazy as _

from riddlesmith.jobs.models import Job, Worker, get_heartbeat_cutoff
from riddlesmith.jobs.registry import CRAWL_QUEUE, DEFAULT_QUEUE, GPU_QUEUE

_QUEUE_DESCRIPTIONS = {
    DEFAULT_QUEUE: _("Imports, drafts, scans and heuristic baselines"),
    GPU_QUEUE: _("Models, on a GPU if the worker has one"),
    CRAWL_QUEUE: _("Crawls"),
}


def filter_jobs(kind: str, **arguments: Any) -> QuerySet[Job]:
    """Return the jobs of `kind` whose arguments include `arguments`, newest first."""
    lookups = {f"arguments__{name}": value for name, value in arguments.items()}
    return Job.objects.filter(kind=kind, **lookups).order_by("-id")


def find_unfinished_job(kind: str, **arguments: Any) -> Job | None:
    """Return the oldest queued or running job of `kind` whose arguments include `arguments`."""
    return filter_jobs(kind, **arguments).filter(state__in=Job.UNFINISHED_STATES).last()


def has_running_duplicate(job: Job) -> bool:
    """Return whether a running job has the same kind and arguments as the queued `job`."""
    running_jobs = Job.objects.filter(kind=job.kind, state=Job.State.RUNNING)
    return job.arguments in running_jobs.values_list("arguments", flat=True)


def list_workers_with_jobs() -> list[tuple[Worker, list[Job]]]:
    """List every worker, annotated with `is_alive`, and its running jobs; live workers first."""
    jobs = list(Job.objects.filter(state=Job.State.RUNNING).order_by("id"))
    workers = Worker.objects.annotate(is_alive=Q(seen_at__gt=get_heartbeat_cutoff()))
    return [
        (worker, [job for job in jobs if job.worker == worker.name])
        for worker in workers.order_by("-is_alive", "name")
    ]


def summarize_queues() -> list[dict[str, Any]]:
    """Return each queue's number of live workers, running jobs and queued jobs."""
    is_queued = Q(state=Job.State.QUEUED)
    served_queues = Worker.list_served_queues()
    return [
        {"name": name, "description": description, "worker_count": served_queues.count(name)}
        | Job.objects.filter(queue=name, state__in=Job.UNFINISHED_STATES).aggregate(
            running_count=Count("id", filter=~is_queued),
            queued_count=Count("id", filter=is_queued),
            oldest_queued_at=Min("created_at", filter=is_queued),
        )
        for name, description in _QUEUE_DESCRIPTIONS.items()
    ]
