"""Jobs triggered by other work. Loaded at startup, so it imports none of the jobs' code."""

from typing import Any

from riddles.models import Release
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.services import enqueue_job_once


def enqueue_audit(release: Release, **signal_arguments: Any) -> Job:
    """Enqueue a job that tests how guessable a release's answers are, unless one is queued."""
    return enqueue_job_once("audit", release.name, None, release=release.pk)


def enqueue_item_analysis(release: Release) -> Job:
    """Enqueue a job that flags distractors that solvers never select or prefer to the answer.

    Nothing is enqueued if such a job is already queued.
    """
    return enqueue_job_once("analyse_items", release.name, None, release=release.pk)
