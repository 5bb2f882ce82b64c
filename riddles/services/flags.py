"""Creation of flags, by automatic checks and by users. The `build_` functions save nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import batched

from django.db import transaction
from django.utils.translation import gettext_noop

from riddles.checks import CHECKS, CheckSubject, Finding, check_riddle, find_option_errors
from riddles.models import Change, Flag, OffensiveTerm, Riddle
from riddles.models.riddles import ORIGIN_GLOBAL, RESAMPLED_TYPES
from riddles.services.history import ChangeRecorder, record_change, update_blocked_status
from riddles.text.normalization import compute_digest, get_answer_key
from riddles.text.offensive import TermMatcher
from riddles.validators import MAX_OPTION_LENGTH, MAX_QUESTION_LENGTH, validate_text
from riddlesmith.accounts.models import User
from riddlesmith.db.bulk import BATCH_SIZE, insert_instances
from riddlesmith.exceptions import validate_choice

MANUAL_FLAG_SEVERITY = 100
_OFFENSIVE_REASON = gettext_noop("Contains “%(text)s”, which is on the list of offensive terms.")
_OFFENSIVE_SEVERITY = 85
_OFFENSIVE_TEXT, _OFFENSIVE_OPTION = "offensive-text", "offensive-option"
OFFENSIVE_RESAMPLED_OPTION = "offensive-resampled-option"
OFFENSIVE_CHECK_IDS = (_OFFENSIVE_TEXT, _OFFENSIVE_OPTION, OFFENSIVE_RESAMPLED_OPTION)


def build_automatic_flag(
    riddle: Riddle,
    check_id: str,
    kind: str,
    reason: str,
    values: Mapping[str, str],
    severity: int,
    *,
    option: str = "",
    other: Riddle | None = None,
    blocking: bool = False,
) -> Flag:
    """Return an unsaved review flag for a defect of `riddle`.

    Its deduplication hash covers `check_id` and the option, riddle or text concerned.
    """
    # The deduplication key omits `reason`, so rewording a message raises no second flag.
    target = get_answer_key(option) or (other.uid if other else values.get("text", ""))
    return Flag(
        riddle_id=riddle.pk,
        kind=kind,
        blocking=blocking,
        severity=severity,
        option=option,
        other_id=other.pk if other else None,
        check_id=check_id,
        reason=reason,
        values=dict(values),
        evidence=compute_digest(check_id, target),
    )


def build_finding_flag(
    riddle: Riddle, subject: CheckSubject, finding: Finding, other: Riddle | None = None
) -> Flag:
    """Return an unsaved review flag for a defect that an automatic check found in a riddle."""
    check, match = finding.check, finding.match
    rule = (check.id, check.flag_kind, check.reason, match.values, check.severity)
    option = "" if match.option_index is None else subject.distractors[match.option_index]
    # A release omits an invalid option itself, so only an error in the riddle blocks it.
    blocking = check.blocking and not check.applies_to_options
    return build_automatic_flag(riddle, *rule, option=option, other=other, blocking=blocking)


def build_error_flags(riddle: Riddle) -> list[Flag]:
    """Check a riddle itself, not its distractors, and return an unsaved flag per defect."""
    subject = riddle.to_subject()
    return [build_finding_flag(riddle, subject, finding) for finding in check_riddle(subject)]


def build_offensive_flags(riddle: Riddle, matcher: TermMatcher) -> list[Flag]:
    """Return an unsaved review flag per offensive term in a riddle and per offensive distractor.

    The flags are blocking, except on imported options of the types that releases resample.
    """
    texts = [riddle.question, riddle.hint, riddle.answer, *riddle.accepted, riddle.explanation]
    choices = enumerate(riddle.given.get("choices", ()))
    options = [distractor["text"] for distractor in riddle.distractors]
    options += [choice for index, choice in choices if index != riddle.given["label"]]
    if not matcher.may_match("\n".join(texts + options)):
        return []

    def build_flag(check_id: str, term: str, option: str = "") -> Flag:
        rule = (Flag.Kind.UNSUITABLE, _OFFENSIVE_REASON, {"text": term}, _OFFENSIVE_SEVERITY)
        blocking = check_id != OFFENSIVE_RESAMPLED_OPTION
        return build_automatic_flag(riddle, check_id, *rule, option=option, blocking=blocking)

    flags = [build_flag(_OFFENSIVE_TEXT, term) for term in matcher.find_terms("\n".join(texts))]
    written_options = {d["text"] for d in riddle.distractors if d["origin"] == ORIGIN_GLOBAL}
    handled_keys = set(map(get_answer_key, riddle.rejected))
    for option in options:
        if (terms := matcher.find_terms(option)) and get_answer_key(option) not in handled_keys:
            handled_keys.add(get_answer_key(option))
            is_released = option in written_options or riddle.type not in RESAMPLED_TYPES
            check_id = _OFFENSIVE_OPTION if is_released else OFFENSIVE_RESAMPLED_OPTION
            flags.append(build_flag(check_id, terms[0], option))
    return flags


def build_contradiction_flags(active_riddles: Iterable[Riddle]) -> Iterator[Flag]:
    """Yield a flag for each distractor that is the answer of a riddle with the same question."""
    groups: dict[str, list[Riddle]] = defaultdict(list)
    for riddle in active_riddles:
        groups[riddle.question_digest].append(riddle)
    for group in (group for group in groups.values() if len(group) > 1):
        by_answer = {get_answer_key(text): r for r in group for text in (*r.accepted, r.answer)}
        for riddle in group:
            for text in riddle.to_subject().distractors:
                if (other := by_answer.get(get_answer_key(text), riddle)) is not riddle:
                    subject = riddle.to_subject(distractors=(text,), rival_answers=(text,))
                    yield build_finding_flag(riddle, subject, find_option_errors(subject)[0], other)


def save_new_flags(flags: Iterable[Flag]) -> list[Flag]:
    """Insert and return the review flags whose defect is not yet recorded for their riddle."""
    inserted_flags: list[Flag] = []
    for chunk in batched(flags, BATCH_SIZE):
        stored_flags = Flag.objects.filter(riddle__in={flag.riddle_id for flag in chunk})
        stored_keys = set(stored_flags.values_list("riddle", "evidence"))
        flags_by_key = {(flag.riddle_id, flag.evidence): flag for flag in chunk}
        new_flags = [flag for key, flag in flags_by_key.items() if key not in stored_keys]
        with transaction.atomic():
            insert_instances(new_flags, sql_suffix="ON CONFLICT DO NOTHING")
            update_blocked_status([flag.riddle_id for flag in new_flags if flag.blocking])
        inserted_flags += new_flags
    return inserted_flags


def _open_flag(flag: Flag, recorder: ChangeRecorder) -> Flag:
    """Save a riddle's review flag, or reopen the stored flag for the same defect, and return it.

    A dismissed flag is reopened only if a user, not an automatic check, raised `flag`.
    """
    if stored_flag := recorder.riddle.flags.filter(evidence=flag.evidence).first():
        if flag.raised_by_id or stored_flag.state != Flag.State.DISMISSED:
            recorder.set_fields(stored_flag, state=Flag.State.OPEN)
        return stored_flag
    flag.save()
    recorder.record_edit(flag, {"state": Flag.State.WITHDRAWN}, {"state": Flag.State.OPEN})
    return flag


def recheck_riddle(recorder: ChangeRecorder) -> None:
    """Rerun an edited riddle's quality checks, flagging new errors and closing fixed ones."""
    riddle = recorder.riddle
    offensive_flags = build_offensive_flags(riddle, OffensiveTerm.build_matcher())
    expected_flags = {flag.evidence: flag for flag in build_error_flags(riddle) + offensive_flags}
    check_ids = [check.id for check in CHECKS.values() if not check.applies_to_options]
    check_ids += OFFENSIVE_CHECK_IDS
    for flag in riddle.flags.filter(state=Flag.State.OPEN, check_id__in=check_ids):
        if flag.evidence not in expected_flags:
            recorder.set_fields(flag, state=Flag.State.SETTLED)
    for flag in expected_flags.values():
        _open_flag(flag, recorder)


def raise_flag(riddle_id: int, user: User, kind: str, note: str = "", option: str = "") -> Flag:
    """Open a user's flag, which blocks the riddle from releases until a reviewer resolves it.

    `kind` is a `Flag.Kind` value, and `option` the text of the option concerned, if any.
    """
    validate_choice("kind", kind, Flag.Kind.values)
    validate_text(note, MAX_QUESTION_LENGTH)
    validate_text(option, MAX_OPTION_LENGTH)
    with record_change(riddle_id, user, Change.Action.FLAG) as recorder:
        flag = Flag(
            riddle=recorder.riddle,
            kind=kind,
            blocking=True,
            severity=MANUAL_FLAG_SEVERITY,
            option=option.strip(),
            raised_by=user,
            reason=note.strip(),
            evidence=compute_digest(user.pk, kind, get_answer_key(option), note.strip()),
        )
        return _open_flag(flag, recorder)
