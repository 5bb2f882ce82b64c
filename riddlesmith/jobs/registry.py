"""The registry of job kinds. Each app registers its handlers in its `tasks` module."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from django.utils.module_loading import autodiscover_modules

QUEUES = DEFAULT_QUEUE, GPU_QUEUE, CRAWL_QUEUE = "default", "gpu", "crawl"

JobHandler = Callable[..., str]


class JobKind(NamedTuple):
    label: str  # untranslated
    handler: JobHandler


_JOB_KINDS: dict[str, JobKind] = {}


def register_job(name: str, label: str) -> Callable[[JobHandler], JobHandler]:
    """Register the decorated function as the handler of the job kind `name`.

    It receives `progress` and the job's arguments as keywords, and returns the URL of its result.
    It must be idempotent, because a job runs again after a crash.
    """

    def register_handler(handler: JobHandler) -> JobHandler:
        _JOB_KINDS[name] = JobKind(label, handler)
        return handler

    return register_handler


@cache
def get_job_kinds() -> dict[str, JobKind]:
    """Import each app's `tasks` module, and return the registered job handlers by name."""
    autodiscover_modules("tasks")
    return _JOB_KINDS
