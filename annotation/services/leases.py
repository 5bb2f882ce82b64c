"""Leases, which assign each riddle of a queue to one member at a time."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import connection
from django.db.models import Model, QuerySet
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from annotation.models import Lease, Queue, Skip, Submission
from riddles.models import Collection
from riddles.validators import MAX_QUESTION_LENGTH, validate_text
from riddlesmith.accounts.models import User
from riddlesmith.exceptions import validate_choice

LEASE_DURATION = timedelta(minutes=15)
_FREE_ROW_BATCH_SIZE = 12

# A single statement on both databases, so two members can never both acquire a lease. Concurrent
# requests of one member all succeed; otherwise each would go on to lease a different riddle.
_ACQUIRE_SQL = f"""
    INSERT INTO {Lease._meta.db_table} (queue, riddle_id, holder_id, until, target, extra)
    VALUES (%s, %s, %s, %s, %s, %s)
    ON CONFLICT (queue, riddle_id) DO UPDATE
    SET holder_id = excluded.holder_id, until = excluded.until,
        target = excluded.target, extra = excluded.extra
    WHERE {Lease._meta.db_table}.until <= %s
        OR {Lease._meta.db_table}.holder_id = excluded.holder_id
"""


@dataclass(frozen=True)
class QueueStatus:
    """The counts of a queue's rows that are unavailable to a member, by cause."""

    leased_count: int
    skipped_count: int
    next_expiry: datetime | None

    @property
    def message(self) -> str:
        """The text that explains why a queue's remaining riddles are unavailable, or ""."""
        if not self.next_expiry:
            return _("Nothing is left for you but what you skipped.") if self.skipped_count else ""
        time = date_format(timezone.localtime(self.next_expiry), "n/j H:i")
        return ngettext(
            "%(count)d riddle is left, and someone else holds it. Try again at %(time)s.",
            "%(count)d riddles are left, and others hold them. Try again at %(time)s.",
            self.leased_count,
        ) % {"count": self.leased_count, "time": time}


def filter_active_leases(queue: str) -> QuerySet[Lease]:
    """Return the unexpired leases (reservations of a riddle by one member) in a work queue."""
    return Lease.objects.filter(queue=queue, until__gt=timezone.now())


def _filter_skips(user: User, queue: str) -> QuerySet[Skip]:
    """Return the records of riddles that `user` skipped in a work queue and has not restored."""
    return Skip.objects.filter(member=user.pk, queue=queue, in_force=True)


def _get_riddle_id_field(queue: str) -> str:
    """Return the name of the riddle id field in the model that the work queue `queue` lists."""
    return "id" if queue == Queue.WRITE else "riddle_id"


def acquire_lease(
    user: User,
    queue: str,
    riddle_id: int,
    target_id: int,
    extra: dict[str, Any] | None = None,
    duration: timedelta = LEASE_DURATION,
) -> bool:
    """Reserve a riddle for `user` for `duration`; return False if another member holds it."""
    now = timezone.now()
    expiry, timestamp = map(connection.ops.adapt_datetimefield_value, (now + duration, now))
    values: list[Any] = [queue, riddle_id, user.pk, expiry, target_id, json.dumps(extra or {})]
    with connection.cursor() as cursor:
        cursor.execute(_ACQUIRE_SQL, [*values, timestamp])
        return bool(cursor.rowcount)


def lease_next[Row: Model](
    user: User, queue: str, rows: QuerySet[Row]
) -> tuple[Row, dict[str, Any]] | None:
    """Reserve the next unskipped row of a work queue for `user`, or renew their current lease.

    Return the row and its lease's `extra` data, or None if no row is available.
    """
    field = _get_riddle_id_field(queue)
    while True:
        active_leases = filter_active_leases(queue).order_by("until")
        leases = list(active_leases.values_list("riddle", "holder", "target", "extra"))
        for riddle_id, holder_id, target_id, extra in leases:
            if holder_id == user.pk and (row := rows.filter(pk=target_id).first()):
                renew_lease(user, queue, riddle_id)
                return row, extra

        free = rows.exclude(**{f"{field}__in": [lease[0] for lease in leases]})
        free = free.exclude(**{f"{field}__in": _filter_skips(user, queue).values("riddle_id")})
        if not (batch := list(free.values_list("pk", field)[:_FREE_ROW_BATCH_SIZE])):
            return None
        for target_id, riddle_id in batch:
            if acquire_lease(user, queue, riddle_id, target_id):
                # Another member may have completed the row between the query and the lease.
                if row := rows.filter(pk=target_id).first():
                    return row, {}
                release_lease(user, queue, riddle_id)


def renew_lease(user: User, queue: str, riddle_id: int) -> None:
    """Extend the user's reservation of a riddle to at least LEASE_DURATION from now."""
    expiry = timezone.now() + LEASE_DURATION
    leases = Lease.objects.filter(queue=queue, riddle=riddle_id, holder=user.pk)
    leases.filter(until__lt=expiry).update(until=expiry)


def release_lease(user: User, queue: str, riddle_id: int) -> bool:
    """Delete the user's reservation of a riddle, even if expired; return whether one existed."""
    return bool(Lease.objects.filter(queue=queue, riddle=riddle_id, holder=user.pk).delete()[0])


def release_user_leases(user: User, **signal_arguments: Any) -> None:
    """Delete all riddle reservations of `user`, when their account is deactivated."""
    Lease.objects.filter(holder=user).delete()


def release_returned_lease(
    instance: Submission, update_fields: Any, **signal_arguments: Any
) -> None:
    """Delete the author's lease, with the reviewer's comment, when a rejection is undone."""
    if "comment" in (update_fields or ()) and instance.state != Submission.State.RETURNED:
        release_lease(instance.author, Queue.WRITE, instance.riddle_id)


def get_other_lease_holder(user: User, queue: str, riddle_id: int) -> User | None:
    """Return the member other than `user` who currently has the riddle reserved, if any."""
    leases = filter_active_leases(queue).filter(riddle=riddle_id).exclude(holder=user)
    return User.objects.filter(pk__in=leases.values("holder")).first()


def skip_riddle(user: User, queue: str, riddle_id: int, reason: str, note: str) -> None:
    """Release the user's reservation of a riddle, and exclude it from their work queue."""
    validate_choice("queue", queue, Queue.values)
    validate_choice("reason", reason, Skip.Reason.values)
    note = validate_text(note.strip(), MAX_QUESTION_LENGTH)
    if not _filter_skips(user, queue).filter(riddle=riddle_id).update(reason=reason, note=note):
        Skip.objects.create(queue=queue, riddle_id=riddle_id, member=user, reason=reason, note=note)
    release_lease(user, queue, riddle_id)


def restore_skipped_riddles(user: User, queue: str, collection: Collection) -> None:
    """Return the riddles of `collection` that `user` skipped to their work queue."""
    _filter_skips(user, queue).filter(collection.build_riddle_filter()).update(in_force=False)


def get_queue_status(user: User, queue: str, rows: QuerySet[Any]) -> QueueStatus:
    """Count the work queue's rows that are currently reserved or that `user` has skipped."""
    field = _get_riddle_id_field(queue)
    is_skipped = {f"{field}__in": _filter_skips(user, queue).values("riddle_id")}
    leases = filter_active_leases(queue).filter(riddle__in=rows.exclude(**is_skipped).values(field))
    expiries = list(leases.values_list("until", flat=True))
    skipped_count = rows.filter(**is_skipped).count()
    return QueueStatus(len(expiries), skipped_count, min(expiries, default=None))
