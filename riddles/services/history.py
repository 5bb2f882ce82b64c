"""Change history and undo. A change to a riddle is undoable because a ChangeRecorder applies it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, override

from django.apps import apps
from django.db import models, transaction
from django.utils.translation import gettext as _

from riddles.models import Change, Flag, Item, Release, Riddle
from riddles.services.counters import CounterRow, get_counter_row, track_counters, update_counters
from riddlesmith.accounts.models import User
from riddlesmith.exceptions import ApplicationError, ConflictError, PermissionDeniedError

MANUAL_CHANGES = Change.objects.exclude(action__in=[Change.Action.IMPORT, Change.Action.UNDO])


class ChangeRecorder:
    """Applies edits to one riddle and its related rows, and records them in a Change."""

    def __init__(self, riddle: Riddle, change: Change) -> None:
        self.riddle = riddle
        self.change = change
        self.flagged_riddle_ids: list[int] = []

    def set_fields(self, instance: models.Model, **fields: Any) -> None:
        """Set and save the `fields` that differ, and record their old and new values."""
        after = {name: value for name, value in fields.items() if getattr(instance, name) != value}
        if not after:
            return
        self.record_edit(instance, {name: getattr(instance, name) for name in after}, after)
        old_counters = [get_counter_row(instance)] if isinstance(instance, Riddle) else []
        for name, value in after.items():
            setattr(instance, name, value)
        update_fields = list(after)
        if isinstance(instance, Riddle | Item):
            old_values = {name: getattr(instance, name) for name in instance.DERIVED_FIELDS}
            instance.update_derived_fields()
            update_fields += [n for n, value in old_values.items() if getattr(instance, n) != value]
        if isinstance(instance, Riddle):
            instance.version += 1
            update_fields.append("version")
        if isinstance(instance, Item):
            Release.objects.filter(pk=instance.release_id).update(revision=models.F("revision") + 1)
        self._save_instance(instance, update_fields, old_counters)

    def _save_instance(
        self, instance: models.Model, update_fields: list[str], old_counters: list[CounterRow]
    ) -> None:
        """Save a model instance's changed fields and, for a riddle, update the riddle counts."""
        instance.save(update_fields=update_fields)
        if isinstance(instance, Riddle):
            update_counters(old_counters, [get_counter_row(instance)])

    def record_edit(
        self, instance: models.Model, before: dict[str, Any], after: dict[str, Any]
    ) -> None:
        """Add a row's old and new field values to the undo history, without changing the row.

        For a newly created row, `before` holds the values that an undo should set.
        """
        model = instance._meta.label_lower
        edit = {"model": model, "id": instance.pk, "before": before, "after": after}
        self.change.edits.append(edit)
        if isinstance(instance, Flag):
            self.flagged_riddle_ids.append(instance.riddle_id)


class InMemoryRecorder(ChangeRecorder):
    """A recorder that saves nothing, for an import, which stores its changes in bulk."""

    def __init__(self, riddle: Riddle, actor: User | None) -> None:
        self.riddle, self.actor, self.initial_version = riddle, actor, riddle.version

    @cached_property
    def change(self) -> Change:  # type: ignore[override]
        """The unsaved history record that collects an import's edits of the riddle."""
        return Change(riddle_id=self.riddle.pk, actor=self.actor, action=Change.Action.IMPORT)

    @override
    def _save_instance(self, *args: Any, **kwargs: Any) -> None:
        """Skip saving, because the import later writes its changes in bulk."""
        pass


@contextmanager
def record_change(
    riddle_id: int, actor: User | None, action: str, version: int | None = None
) -> Iterator[ChangeRecorder]:
    """Lock a riddle in a transaction, and save the edits of the yielded recorder as one Change.

    `actor` is None for a command, and `action` is a `Change.Action` value. Raise ConflictError if
    `version`, the riddle version that the user last saw, is neither None nor current.
    """
    with transaction.atomic():
        riddle = lock_riddle(riddle_id)
        if version not in (None, riddle.version):
            raise build_conflict_error(riddle)
        recorder = ChangeRecorder(riddle, Change(riddle=riddle, actor=actor, action=action))
        yield recorder
        if recorder.change.edits:
            recorder.change.save()
        if recorder.flagged_riddle_ids:
            update_blocked_status(recorder.flagged_riddle_ids)


def lock_riddle(riddle_id: int) -> Riddle:
    """Return the riddle, with its row locked until the transaction ends."""
    if not (riddle := Riddle.objects.select_for_update(no_key=True).filter(pk=riddle_id).first()):
        raise ApplicationError(_("There is no riddle with id %(id)s.") % {"id": riddle_id})
    return riddle


def build_conflict_error(riddle: Riddle) -> ConflictError:
    """Return the error for an edit of an outdated version, which names the riddle's last editor."""
    last_change = riddle.changes.order_by("-id").first()
    return ConflictError(
        _("%(name)s changed this riddle while you had it open, so your change was not saved.")
        % {"name": (last_change and last_change.actor) or _("Someone")}
    )


def update_blocked_status(riddle_ids: list[int]) -> None:
    """Set `Riddle.held` to whether an unresolved problem report bars the riddle from releases."""
    flags = Flag.objects.filter(riddle=models.OuterRef("pk"), state=Flag.State.OPEN, blocking=True)
    with track_counters(riddles := Riddle.objects.filter(pk__in=riddle_ids)):
        riddles.update(held=models.Exists(flags))


def undo_change(change: Change, actor: User | None) -> None:
    """Restore the values that `change` replaced, and record that as a new change by `actor`.

    Only its author or a reviewer may, and only if no later change set the same fields.
    """
    if actor and change.actor_id != actor.pk and not actor.is_reviewer:
        raise PermissionDeniedError(_("Only a reviewer may undo what someone else did."))
    with transaction.atomic():
        change.riddle.collection.acquire_lock()
        with record_change(change.riddle_id, actor, Change.Action.UNDO) as recorder:
            if not Change.objects.filter(pk=change.pk, undone=False).update(undone=True):
                raise ApplicationError(_("Change %(id)s is already undone.") % {"id": change.pk})
            recorder.change.other_id = change.other_id
            for edit in reversed(change.edits):
                _revert_edit(edit, recorder)


def _revert_edit(edit: dict[str, Any], recorder: ChangeRecorder) -> None:
    """Restore one row's previous field values; raise if a later change overwrote them."""
    instances = apps.get_model(edit["model"]).objects.select_for_update(no_key=True)
    instance = instances.filter(pk=edit["id"]).first()
    if instance is None or (isinstance(instance, Item) and instance.release.is_frozen):
        return  # A discarded draft's items are deleted, and a frozen release is immutable.
    if any(getattr(instance, name) != value for name, value in edit["after"].items()):
        raise ApplicationError(_("A later change depends on this one. Undo that first."))
    recorder.set_fields(instance, **edit["before"])
