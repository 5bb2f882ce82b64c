"""A reviewer's edits of a riddle. Each takes the recorder that `record_locked_change` yields."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _

from riddles.checks import find_option_errors
from riddles.models import Flag, Riddle
from riddles.models.riddles import ORIGIN_ANSWER, ORIGIN_GLOBAL, ORIGIN_IMPORTED, Distractor
from riddles.selectors.riddles import format_finding
from riddles.services.flags import recheck_riddle
from riddles.services.history import ChangeRecorder, lock_riddle, record_change
from riddles.services.merge import merge_fields
from riddles.services.option_swaps import remove_option_from_drafts
from riddles.text.answers import parse_answer
from riddles.text.distractor_kinds import infer_distractor_kind
from riddles.text.normalization import clean_text, get_answer_key
from riddles.validators import MAX_OPTION_LENGTH, validate_text
from riddlesmith.accounts.models import User
from riddlesmith.exceptions import ApplicationError


@contextmanager
def record_locked_change(
    riddle: Riddle, actor: User, action: str, version: int | None
) -> Iterator[ChangeRecorder]:
    """Lock a riddle's collection, and yield a recorder that saves edits as one undoable change.

    The lock is needed because edits also affect draft releases and other riddles.
    """
    with transaction.atomic():
        riddle.collection.acquire_lock()
        with record_change(riddle.pk, actor, action, version) as recorder:
            yield recorder


def update_riddle(
    recorder: ChangeRecorder, options: Sequence[str] | None = None, **fields: Any
) -> None:
    """Set the riddle's `fields` and, if given, its distractors to `options`; then revalidate it.

    Raise ApplicationError if a new option fails a blocking check.
    """
    riddle = recorder.riddle
    if "answer" in fields and fields["answer"] != riddle.answer and riddle.given:
        fields["given"] = _relabel_choices(riddle.given, fields["answer"])
    existing = {distractor["text"]: distractor for distractor in riddle.usable_distractors}
    recorder.set_fields(riddle, **fields)

    distractors = riddle.distractors
    if options is not None:
        _validate_options(riddle, options, existing_texts=set(existing))
        unusable = [d for d in distractors if d["text"] not in {*existing, *options}]
        distractors = [existing.get(text) or _build_distractor(recorder, text) for text in options]
        distractors += unusable
    answer_keys = riddle.to_subject().answer_keys  # A new answer may be an existing distractor.
    distractors = [d for d in distractors if get_answer_key(d["text"]) not in answer_keys]
    recorder.set_fields(riddle, distractors=distractors)
    recheck_riddle(recorder)


def _build_distractor(recorder: ChangeRecorder, text: str) -> Distractor:
    """Build a reviewer-written distractor's dict: its author and how it differs from the answer."""
    author, kind = str(recorder.change.actor), infer_distractor_kind(recorder.riddle.answer, text)
    return Distractor(text=text, origin=ORIGIN_GLOBAL, author=author, kind=kind, suggested=False)


def _validate_options(riddle: Riddle, options: Sequence[str], existing_texts: set[str]) -> None:
    """Raise ApplicationError if an option is repeated, or is new and invalid as a distractor."""
    texts = tuple(sorted(options, key=lambda text: text not in existing_texts))
    subject = riddle.to_subject(distractors=texts, rival_answers=riddle.get_same_question_answers())
    for finding in find_option_errors(subject):
        text = texts[finding.match.option_index or 0]
        if text not in existing_texts or finding.check.id == "repeated":
            raise ApplicationError(f"{text}: {format_finding(finding)}")


def _relabel_choices(given: dict[str, Any], answer: str) -> dict[str, Any]:
    """Return a copy of a riddle's imported choices with `answer` as the correct choice."""
    choices, origins, label = list(given["choices"]), list(given["origins"]), given["label"]
    keys = [get_answer_key(parse_answer(choice).text) for choice in choices]
    if get_answer_key(answer) in keys:
        origins[label] = ORIGIN_IMPORTED
        label = keys.index(get_answer_key(answer))
        origins[label] = ORIGIN_ANSWER
    else:
        choices[label] = answer
    return {"choices": choices, "label": label, "origins": origins}


def reject_option(recorder: ChangeRecorder, option: str, replacement: str = "") -> None:
    """Remove a distractor from a riddle and its draft releases, and prevent its resampling.

    Add `replacement` instead, if given. Raise ApplicationError if `option` is empty or the
    answer, or if `replacement` fails a blocking check.
    """
    riddle, key = recorder.riddle, get_answer_key(option)
    replacement = clean_text(validate_text(replacement, MAX_OPTION_LENGTH))
    if not key:
        raise ApplicationError(_("Choose an option first."))
    if key == get_answer_key(riddle.answer):
        message = _("The option “%(option)s” is the answer itself. Edit the riddle to change it.")
        raise ApplicationError(message % {"option": option})
    if key not in map(get_answer_key, riddle.rejected):
        validate_text(option, MAX_OPTION_LENGTH)
        recorder.set_fields(riddle, rejected=[*riddle.rejected, option])
    distractors = [d for d in riddle.distractors if get_answer_key(d["text"]) != key]
    if replacement:
        other_texts = [d["text"] for d in riddle.usable_distractors if d in distractors]
        _validate_options(riddle, [*other_texts, replacement], existing_texts=set(other_texts))
        new_key = get_answer_key(replacement)
        distractors = [d for d in distractors if get_answer_key(d["text"]) != new_key]
        distractors.append(_build_distractor(recorder, replacement))
    recorder.set_fields(riddle, distractors=distractors)
    remove_option_from_drafts(recorder, option, replacement)


def accept_answer(recorder: ChangeRecorder, option: str, replacement: str = "") -> None:
    """Make a distractor an alternative correct answer, and remove it from draft releases."""
    reject_option(recorder, option, replacement)
    if get_answer_key(option) not in recorder.riddle.to_subject().answer_keys:
        recorder.set_fields(recorder.riddle, accepted=[*recorder.riddle.accepted, option])


def merge_riddle(recorder: ChangeRecorder, target: Riddle) -> None:
    """Merge a duplicate riddle's answer and missing fields into another, and deactivate it."""
    riddle, target = recorder.riddle, lock_riddle(target.pk)
    if target == riddle or target.collection_id != riddle.collection_id:
        raise ApplicationError(_("Choose another riddle of this collection to merge into."))
    if riddle.state == Riddle.State.MERGED or target.state != Riddle.State.ACTIVE:
        raise ApplicationError(_("One of the two riddles is no longer active."))
    recorder.change.other = target
    recorder.set_fields(target, **merge_fields(target, riddle))
    deactivate_riddle(recorder, Riddle.State.MERGED)


def deactivate_riddle(recorder: ChangeRecorder, state: str = Riddle.State.DROPPED) -> None:
    """Exclude the riddle from annotation and future releases, and resolve its open review flags."""
    riddle = recorder.riddle
    recorder.set_fields(riddle, state=state)
    open_flags = Flag.objects.filter(state=Flag.State.OPEN)
    for flag in open_flags.filter(riddle=riddle) | open_flags.filter(other=riddle, raised_by=None):
        recorder.set_fields(flag, state=Flag.State.SETTLED)


def restore_riddle(recorder: ChangeRecorder) -> None:
    """Reactivate a deactivated riddle, and rerun the automatic checks for defects on it."""
    recorder.set_fields(recorder.riddle, state=Riddle.State.ACTIVE)
    recheck_riddle(recorder)
