"""The undo of a whole import, which preserves releases, users' edits and later imports."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from riddles.models import Change, Collection, Flag, Import, Item, Repeat, Riddle, Undoing
from riddles.services import history
from riddles.services.counters import track_counters
from riddles.services.history import MANUAL_CHANGES, record_change
from riddles.services.merge import merge_fields
from riddles.services.riddles import restore_riddle
from riddlesmith.accounts.models import User
from riddlesmith.db.bulk import delete_rows, iter_write_batches
from riddlesmith.db.locks import lock_collection
from riddlesmith.exceptions import ApplicationError
from riddlesmith.progress import ProgressCallback, ignore_progress

Action, State = Change.Action, Riddle.State


def undo_import(
    batch: Import, user: User | None, progress: ProgressCallback = ignore_progress
) -> dict[str, int]:
    """Remove an import's riddles, revert its changes to others, and return counts by outcome.

    The keys are `deleted`, `dropped` (users or releases refer to them) and `kept` (in a later
    import). Wait for long operations on the collection; if interrupted, a second call resumes.
    """
    if not (collection := batch.collection):
        raise ApplicationError(_("Import %(id)s stored no riddles.") % {"id": batch.pk})
    with lock_collection(collection.pk, progress, exclusive=True):
        if not Import.objects.filter(pk=batch.pk).exists():
            raise ApplicationError(_("Collection %(id)s was deleted.") % {"id": collection.pk})
        batch.refresh_from_db(fields=["undone", "filled"])
        if batch.undone is None:
            batch.undone = _run_undo_steps(batch, collection, user, progress)
            batch.save(update_fields=["undone"])
    return dict(batch.undone)


def _run_undo_steps(
    batch: Import, collection: Collection, user: User | None, progress: ProgressCallback
) -> dict[str, Any]:
    """Undo an import in resumable batches, and return its riddle counts by outcome.

    The keys are "deleted", "dropped" (only deactivated, because a release or an edit refers to
    them) and "kept" (a later import also contains them).
    """
    Undoing.objects.get_or_create(batch=batch)
    steps = (  # (function, query of the ids that it takes, batch size)
        (_delete_repeats, batch.repeats.order_by("id").values_list("id", flat=True), 5000),
        (_revert_merged_fields, reversed(batch.filled), 100),
        (_remove_riddles, batch.riddles.order_by("id").values_list("id", flat=True), 500),
    )
    for run_step, ids, batch_size in steps:
        for chunk in iter_write_batches(list(ids), _("Undoing"), progress, batch_size):
            with transaction.atomic():
                collection.acquire_lock()
                run_step(batch, chunk, user)
    return dict(Undoing.objects.values("deleted", "dropped", "kept").get(batch=batch))


def _delete_repeats(batch: Import, ids: Sequence[int], user: User | None) -> None:
    """Delete import `batch`'s duplicate-row records with ids from `ids[0]` through `ids[-1]`."""
    batch.repeats.filter(id__range=(ids[0], ids[-1])).delete()


def _revert_merged_fields(batch: Import, ids: Sequence[int], user: User | None) -> None:
    """Undo an import's edits of existing riddles, then reapply other imports' duplicate rows."""
    for change in Change.objects.filter(pk__in=ids, undone=False).order_by("-id"):
        with suppress(ApplicationError):  # A change that a later change depends on is kept.
            history.undo_change(change, user)
            repeats = Repeat.objects.filter(riddle=change.riddle_id).order_by("id")
            for repeat in repeats.select_related("batch").defer("batch__report"):
                with record_change(change.riddle_id, user, Action.IMPORT) as recorder:
                    duplicate = Riddle(answer=recorder.riddle.answer, **repeat.fields)
                    recorder.set_fields(recorder.riddle, **merge_fields(recorder.riddle, duplicate))
                if recorder.change.pk:
                    repeat.batch.filled.append(recorder.change.pk)
                    repeat.batch.save(update_fields=["filled"])


def _remove_riddles(batch: Import, ids: Sequence[int], user: User | None) -> None:
    """Delete a batch of an undone import's riddles, and update the undo's counts.

    A riddle that a release or a user's edit refers to is only deactivated, and one that a later
    import contains is kept.
    """
    riddles = Riddle.objects.filter(pk__in=ids, batch=batch)
    kept_count = _move_to_later_imports(riddles, user)
    _restore_merged_riddles(batch, riddles, user)
    flags = Flag.objects.filter(other__in=riddles, raised_by=None, state=Flag.State.OPEN)
    blocked_ids = list(flags.filter(blocking=True).values_list("riddle", flat=True))
    flags.delete()
    history.update_blocked_status(blocked_ids)

    pk = OuterRef("pk")
    is_used = Exists(Item.objects.filter(riddle=pk)) | Exists(MANUAL_CHANGES.filter(riddle=pk))
    is_used |= Q(Exists(MANUAL_CHANGES.filter(other=pk)))
    with track_counters(riddles):
        used_riddles = riddles.filter(is_used, state=State.ACTIVE)
        dropped_count = used_riddles.update(state=State.UNDONE, version=F("version") + 1)
        unused_ids = list(riddles.exclude(is_used).values_list("id", flat=True))
        deleted_count = delete_rows(Riddle.objects.filter(pk__in=unused_ids))
    counts = {"deleted": deleted_count, "dropped": dropped_count, "kept": kept_count}
    Undoing.objects.filter(batch=batch).update(**{name: F(name) + n for name, n in counts.items()})


def _move_to_later_imports(riddles: QuerySet[Riddle], user: User | None) -> int:
    """Move an undone import's riddles to the first later import with them; return the count."""
    edited_ids = set(MANUAL_CHANGES.filter(riddle__in=riddles).values_list("riddle", flat=True))
    repeats = Repeat.objects.filter(riddle__in=riddles).select_related("riddle").order_by("-id")
    first_repeats = {repeat.riddle_id: repeat for repeat in repeats}
    for pk, repeat in first_repeats.items():
        fields = repeat.fields.items()
        if pk not in edited_ids and any(getattr(repeat.riddle, k) != v for k, v in fields):
            with record_change(pk, user, Action.IMPORT) as recorder:
                recorder.set_fields(recorder.riddle, **repeat.fields)
    for batch_id in {repeat.batch_id for repeat in first_repeats.values()}:
        group = [repeat for repeat in first_repeats.values() if repeat.batch_id == batch_id]
        Riddle.objects.filter(pk__in=[repeat.riddle_id for repeat in group]).update(batch=batch_id)
        Repeat.objects.filter(pk__in=[repeat.pk for repeat in group]).delete()
    return len(first_repeats)


def _restore_merged_riddles(batch: Import, riddles: QuerySet[Riddle], user: User | None) -> None:
    """Reactivate the duplicates that were merged into riddles which an undo is removing.

    A duplicate that only the undone import contains stays inactive.
    """
    merges = Change.objects.filter(
        action=Action.MERGE, undone=False, other__in=riddles, riddle__state=State.MERGED
    )
    has_repeat = Exists(Repeat.objects.filter(riddle=OuterRef("riddle")))
    merges = merges.exclude(Q(riddle__batch=batch) & ~has_repeat)
    for pk in set(merges.values_list("riddle", flat=True)):
        with record_change(pk, user, Action.RESTORE) as recorder:
            restore_riddle(recorder)
