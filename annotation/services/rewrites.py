"""The rewrite queue: riddles whose distractors must change to mitigate a leak."""

from collections import defaultdict
from itertools import batched
from typing import Any

from django.db import transaction

from annotation.models import Leak, Rewrite
from riddles.models import Collection, ExclusionReason, Release
from riddlesmith.db.bulk import BATCH_SIZE


@transaction.atomic
def queue_rewrites(collection: Collection, riddle_type: str, feature: str, rule: str) -> None:
    """Queue riddles for new distractors where an option `feature` and `rule` reveal the answer.

    An example is length and highest. This replaces the type's rewrites queued for other
    features, because mitigating one often mitigates others.
    """
    # Every command imports this module for its signal receiver, and must not load NumPy.
    from annotation.selectors.leaks import plan_rewrites

    metrics, riddle_ids = plan_rewrites(collection, riddle_type, feature, rule)
    collection.acquire_lock()
    Leak.objects.filter(collection=collection, type=riddle_type).delete()
    _create_rewrites(collection, riddle_type, metrics, riddle_ids)


def queue_leaking_riddles(release: Release, **signal_arguments: Any) -> None:
    """Queue for new distractors the riddles that `release` omitted as guessable from options."""
    uids_by_leak: dict[tuple[str, str], list[str]] = defaultdict(list)
    for exclusion in release.left_out:
        if exclusion["reason"] == ExclusionReason.BLIND_LEAK:
            uids_by_leak[exclusion["cue"], exclusion["way"]].append(exclusion["id"])
    queued_ids = Rewrite.objects.filter(reduction=None).values("riddle")
    for riddle_type, summary in release.selection.items():
        unqueued = release.collection.riddles.filter(type=riddle_type).exclude(pk__in=queued_ids)
        for metrics in summary.get("leaks", ()):
            riddle_ids = [
                riddle_id
                for uids in batched(uids_by_leak[metrics["cue"], metrics["way"]], BATCH_SIZE)
                for riddle_id in unqueued.filter(uid__in=uids).values_list("id", flat=True)
            ]
            if riddle_ids:
                _create_rewrites(release.collection, riddle_type, metrics, riddle_ids)


def _create_rewrites(
    collection: Collection, riddle_type: str, metrics: dict[str, Any], riddle_ids: list[int]
) -> None:
    """Queue riddles for new distractors because an option feature reveals their answers.

    `metrics` describes that feature, such as length, in `Release.selection`'s format.
    """
    solved = float(metrics["solved"])
    counts = {"riddles": metrics["items"], "at_first": solved, "solved": solved}
    leak, _is_created = Leak.objects.get_or_create(
        counts, collection=collection, type=riddle_type, cue=metrics["cue"], way=metrics["way"]
    )
    rewrites = [Rewrite(leak=leak, riddle_id=riddle_id) for riddle_id in riddle_ids]
    Rewrite.objects.bulk_create(rewrites, BATCH_SIZE)


def cancel_rewrites(collection: Collection, leak_id: int) -> None:
    """Delete the record of an option feature that reveals answers, and its rewrite tasks."""
    Leak.objects.filter(collection=collection, pk=leak_id).delete()
