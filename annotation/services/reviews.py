"""Resolving flags, and approving or returning submissions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.utils.translation import gettext as _

from annotation.models import Queue, Submission
from annotation.services.leases import acquire_lease, release_lease
from riddles.models import Change, Flag, Riddle, RiddleType
from riddles.services import riddles
from riddles.services.flags import recheck_riddle
from riddles.services.history import ChangeRecorder, record_change
from riddles.text.normalization import get_answer_key
from riddles.validators import MAX_QUESTION_LENGTH, validate_text
from riddlesmith.accounts.models import User
from riddlesmith.exceptions import ApplicationError, validate_choice

Action = Change.Action
BULK_ACTIONS = (Action.DISMISS, Action.REPLACE, Action.ACCEPT, Action.MERGE, Action.DROP)
RESOLUTION_ACTIONS = (*BULK_ACTIONS, Action.RETYPE, Action.EDIT)
_OPTION_FLAG_KINDS = (Flag.Kind.OVERLAP, Flag.Kind.SECOND_ANSWER, Flag.Kind.WEAK)
_RETURNED_LEASE_DURATION = timedelta(days=7)


@dataclass(frozen=True)
class FlagResolution:
    """A reviewer's decision on a flag."""

    action: str  # one of RESOLUTION_ACTIONS
    version: int | None = None  # the expected Riddle.version; None disables the conflict check
    option: str = ""  # for REPLACE and ACCEPT; defaults to the flagged option
    replacement: str = ""
    merge_target: Riddle | None = None  # for MERGE; defaults to the flag's other riddle
    riddle_type: str = ""  # for RETYPE
    fields: Mapping[str, Any] = field(default_factory=dict)  # for EDIT


def resolve_flag(user: User, flag: Flag, resolution: FlagResolution) -> Change:
    """Apply a reviewer's decision on a riddle's reported problem; return the undoable change."""
    action = resolution.action
    validate_choice("action", action, RESOLUTION_ACTIONS)
    with riddles.record_locked_change(flag.riddle, user, action, resolution.version) as recorder:
        flag.refresh_from_db()
        if flag.state != Flag.State.OPEN:
            raise ApplicationError(
                _("This flag was already resolved, so your decision was not saved.")
            )
        state = Flag.State.DISMISSED if action == Action.DISMISS else Flag.State.SETTLED
        recorder.set_fields(flag, state=state)
        _apply_resolution(user, flag, resolution, recorder)
        release_lease(user, Queue.FLAGS, flag.riddle_id)
    return recorder.change


def _apply_resolution(
    user: User, flag: Flag, resolution: FlagResolution, recorder: ChangeRecorder
) -> None:
    """Apply a reviewer's decision on a flag to its riddle, such as an edit, merge or removal."""
    option = resolution.option or flag.option
    match resolution.action:
        case Action.REPLACE | Action.ACCEPT:
            is_answer = resolution.action == Action.ACCEPT
            remove_option = riddles.accept_answer if is_answer else riddles.reject_option
            remove_option(recorder, option, resolution.replacement)
            # Independent checkers can each flag the same option.
            for duplicate in recorder.riddle.flags.filter(state=Flag.State.OPEN).exclude(option=""):
                if get_answer_key(duplicate.option) == get_answer_key(option):
                    recorder.set_fields(duplicate, state=Flag.State.SETTLED)
            recheck_riddle(recorder)
        case Action.MERGE:
            if not (target := resolution.merge_target or flag.other):
                raise ApplicationError(_("Choose another riddle of this collection to merge into."))
            riddles.merge_riddle(recorder, target)
        case Action.RETYPE:
            validate_choice("type", resolution.riddle_type, RiddleType.values)
            riddles.update_riddle(recorder, type=resolution.riddle_type)
        case Action.EDIT:
            riddles.update_riddle(recorder, **resolution.fields)
        case Action.DROP:
            riddles.deactivate_riddle(recorder)
        case Action.DISMISS if _has_conflict_of_interest(user, flag, recorder.riddle):
            raise ApplicationError(
                _("This flag concerns your own distractors. Someone else must dismiss it.")
            )


def _has_conflict_of_interest(user: User, flag: Flag, riddle: Riddle) -> bool:
    """Return whether `user` may not resolve a problem report because they wrote the option.

    They may if they filed the report themselves, or if they are the team's only member.
    """
    texts = [entry["text"] for entry in riddle.distractors if entry.get("author") == user.username]
    is_author = flag.option in texts if flag.option else texts and flag.kind in _OPTION_FLAG_KINDS
    return bool(is_author) and flag.raised_by_id != user.pk and not user.is_only_member()


def review_submission(
    user: User, submission: Submission, version: int | None, comment: str | None = None
) -> Change:
    """Approve submitted distractors, or reject them with `comment`; return the undoable `Change`.

    Rejection removes the author's distractors and reserves the riddle for the author.
    `version` is the expected `Riddle.version`; None skips the check.
    """
    if submission.author_id == user.pk and not user.is_only_member():
        raise ApplicationError(_("Nobody reviews their own work. Another reviewer must."))
    if comment is not None and not validate_text(comment, MAX_QUESTION_LENGTH).strip():
        raise ApplicationError(_("Tell the author what to change."))
    action = Action.APPROVE if comment is None else Action.SEND_BACK
    with record_change(submission.riddle_id, user, action, version) as recorder:
        submission.refresh_from_db()
        if submission.state != Submission.State.PENDING:
            raise ApplicationError(
                _("This submission was reviewed or changed, so your decision was not saved.")
            )
        if comment is None:
            recorder.set_fields(submission, state=Submission.State.APPROVED)
        else:
            _return_to_author(recorder, submission, f"{user}: {comment.strip()}")
        release_lease(user, Queue.SETS, submission.riddle_id)
    return recorder.change


def _return_to_author(recorder: ChangeRecorder, submission: Submission, comment: str) -> None:
    """Reject a submission: remove its author's distractors and reassign the riddle to them."""
    riddle, author = recorder.riddle, submission.author
    extra = {"comment": comment, "distractors": riddle.usable_distractors}
    recorder.set_fields(submission, state=Submission.State.RETURNED, comment=comment)
    remaining = [entry for entry in riddle.distractors if entry.get("author") != author.username]
    recorder.set_fields(riddle, distractors=remaining)
    if author.is_active and riddle.lacking:
        acquire_lease(author, Queue.WRITE, riddle.pk, riddle.pk, extra, _RETURNED_LEASE_DURATION)
