"""Leasing riddles to annotators, and validating and storing the distractors that they write."""

from dataclasses import dataclass
from typing import Annotated, Any

from django.utils.translation import gettext as _
from pydantic import BaseModel, Field

from annotation.models import Queue, Submission
from annotation.models.queues import MAX_WORK_SECONDS
from annotation.selectors import leaks
from annotation.selectors.editor import replace_distractors, serialize_findings
from annotation.selectors.queues import get_rewrite_queue, get_write_queue
from annotation.selectors.subjects import build_riddle_subject, get_suggestion_cache
from annotation.services.leases import get_other_lease_holder, lease_next, release_lease
from annotation.services.suggestion_cache import enqueue_cache_refresh
from riddles.checks import check_options
from riddles.models import Change, Collection, Riddle
from riddles.models.riddles import (
    ORIGIN_GLOBAL,
    REQUIRED_DISTRACTOR_COUNT,
    Distractor,
    DistractorKind,
)
from riddles.services.history import ChangeRecorder, build_conflict_error, record_change
from riddles.text.distractor_kinds import infer_distractor_kind
from riddles.text.normalization import clean_text, compute_digest, get_answer_key
from riddles.validators import MAX_EXPLANATION_LENGTH, validate_text
from riddlesmith.accounts.models import User
from riddlesmith.exceptions import ConflictError

Id = Annotated[int, Field(ge=0, lt=2**62)]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
ONE_PER_DISTRACTOR = Field(
    min_length=REQUIRED_DISTRACTOR_COUNT, max_length=REQUIRED_DISTRACTOR_COUNT
)
_SUBMISSIONS_PER_CACHE_REFRESH = 25


class DistractorInput(BaseModel):
    text: str
    kind: DistractorKind | None = None
    suggested: bool = False
    seconds: Seconds = 0


class SubmissionInput(BaseModel):
    """The JSON body of the editor's submit request."""

    riddle: Id
    version: Id
    token: str = Field(pattern="^[A-Za-z0-9_-]{8,64}$")  # idempotency key
    distractors: Annotated[list[DistractorInput], ONE_PER_DISTRACTOR]
    explanation: str | None = None
    seconds: Seconds = 0
    seen: list[str] = Field(default=[], max_length=100)  # keys of the warnings already displayed

    def compute_payload_digest(self) -> str:
        """Return a digest of what the author entered, without the timings that a retry changes."""
        entries = {"__all__": {"text", "kind"}}
        payload = self.model_dump_json(include={"distractors": entries, "explanation": True})
        return compute_digest(payload)


@dataclass
class SubmissionValidationError(Exception):
    """The distractors have a blocking error, or a warning that the author has not seen yet."""

    findings: list[dict[str, Any]]


def lease_next_riddle(user: User, collection: Collection) -> tuple[Riddle, dict[str, Any]] | None:
    """Reserve the next riddle for `user`: one lacking distractors, else one with guessable ones.

    Return it with extra fields for the editor, or None if no riddle is available.
    """
    if leased := lease_next(user, Queue.WRITE, get_write_queue(collection).select_related("aid")):
        if not get_suggestion_cache(leased[0]):
            enqueue_cache_refresh(collection)
    elif leased := lease_next(user, Queue.WRITE, get_rewrite_queue(collection)):
        rewrite = leaks.get_latest_rewrite(leased[0])
        leased[1]["instruction"] = rewrite and leaks.format_rewrite_instruction(rewrite.leak)
    return leased


def find_previous_submission(
    user: User, collection: Collection, before_id: int = 0
) -> Submission | None:
    """Return `user`'s last editable submission (with id below `before_id`, unless 0), or None."""
    submissions = user.submissions.filter(
        collection.build_riddle_filter(state=Riddle.State.ACTIVE),
        state__in=Submission.ACTIVE_STATES,
    )
    if before_id:
        submissions = submissions.filter(id__lt=before_id)
    return submissions.select_related("riddle").order_by("-id").first()


def submit_distractors(user: User, data: SubmissionInput) -> Riddle:
    """Validate and store the distractors that `user` wrote for a riddle; return the riddle.

    An expired lease is accepted. Repeating a request has no effect; the same `data.token` with
    another payload, a correction after a lost response, replaces the earlier submission.

    Raises:
        SubmissionValidationError: A finding is blocking, or its key is not in `data.seen`.
        ConflictError: The riddle changed, is leased to another member, or needs no distractors.
    """
    with record_change(data.riddle, user, Change.Action.WRITE) as recorder:
        riddle = recorder.riddle
        if riddle.version != data.version:
            earlier = riddle.submissions.filter(author=user, token=data.token).order_by("id")
            digests = list(earlier.values_list("payload_digest", flat=True))
            if digests[-1:] == [data.compute_payload_digest()]:
                return riddle
            if riddle.version != data.version + len(digests):  # Each submission adds one version.
                raise build_conflict_error(riddle)
        rewrite = leaks.get_latest_rewrite(riddle)
        is_rewrite_queued = bool(rewrite and rewrite.reduction is None)
        if not release_lease(user, Queue.WRITE, riddle.pk):
            _require_writable(user, riddle, is_rewrite_queued)

        texts = [distractor.text for distractor in data.distractors]
        subject = replace_distractors(build_riddle_subject(riddle), texts)
        findings = check_options(subject)
        results = serialize_findings(subject, findings)
        if rewrite:  # The revision of a finished rewrite adds to its reduction.
            reduction = leaks.compute_leak_reduction(rewrite.leak, riddle, subject.distractors)
            if reduction < 0 or (reduction == 0 and is_rewrite_queued):
                warning = {"key": "rewrite:", "option": None, "blocking": False}
                results.append(warning | {"reason": leaks.get_rewrite_advice(rewrite.leak)})
        if any(result["blocking"] or result["key"] not in data.seen for result in results):
            raise SubmissionValidationError(results)
        risk_score = sum(finding.check.severity for finding in findings)
        _store_submission(recorder, user, data, subject.distractors, risk_score)
        if rewrite:
            recorder.set_fields(rewrite, reduction=(rewrite.reduction or 0) + reduction)
    return riddle


def _require_writable(user: User, riddle: Riddle, is_rewrite_queued: bool) -> None:
    """Raise ConflictError if another member reserved the riddle or `user` may not edit it."""
    if holder := get_other_lease_holder(user, Queue.WRITE, riddle.pk):
        raise ConflictError(
            _("Your lease on this riddle expired, and %(name)s has it now. Nothing was saved.")
            % {"name": holder}
        )
    submissions = riddle.submissions.filter(author=user, state__in=Submission.ACTIVE_STATES)
    is_editable = riddle.lacking or is_rewrite_queued or submissions.exists()
    if riddle.state != Riddle.State.ACTIVE or not is_editable:
        raise ConflictError(_("This riddle needs no more distractors. Nothing was saved."))


def _store_submission(
    recorder: ChangeRecorder, author: User, data: SubmissionInput, texts: tuple[str, ...], risk: int
) -> None:
    """Save an author's distractors and explanation, and create a submission for review.

    The submission replaces the author's earlier ones. None is created if nothing changed.
    """
    riddle = recorder.riddle
    previous = riddle.usable_distractors
    previous_by_text = {distractor["text"]: distractor for distractor in previous}

    def build_distractor(text: str, entry: DistractorInput) -> Distractor:
        if existing := previous_by_text.get(text):
            # An unchanged distractor keeps its author, and only that author may change its kind.
            if entry.kind and existing.get("author") == str(author):
                return existing | {"kind": entry.kind.value}
            return existing
        return Distractor(
            text=text,
            origin=ORIGIN_GLOBAL,
            author=str(author),
            kind=entry.kind.value if entry.kind else infer_distractor_kind(riddle.answer, text),
            suggested=entry.suggested,
            seconds=round(min(entry.seconds, MAX_WORK_SECONDS), 1),
        )

    keys, displayed = set(map(get_answer_key, texts)), previous[:REQUIRED_DISTRACTOR_COUNT]
    distractors = list(map(build_distractor, texts, data.distractors, strict=True))
    distractors += [  # Retain those that the editor did not display.
        distractor
        for distractor in riddle.distractors
        if distractor not in displayed and get_answer_key(distractor["text"]) not in keys
    ]
    explanation = riddle.explanation
    if data.explanation is not None:
        explanation = clean_text(validate_text(data.explanation, MAX_EXPLANATION_LENGTH))
    recorder.set_fields(riddle, distractors=distractors, explanation=explanation)
    if not recorder.change.edits:
        return

    seconds = min(data.seconds, MAX_WORK_SECONDS)
    if any("author" in distractor for distractor in previous):
        for earlier in riddle.submissions.filter(author=author, state__in=Submission.ACTIVE_STATES):
            recorder.set_fields(earlier, state=Submission.State.REPLACED)
            seconds += earlier.seconds * (earlier.token != data.token)  # else already included
    request_fields = {"token": data.token, "payload_digest": data.compute_payload_digest()}
    submission = Submission.objects.create(
        riddle=riddle, author=author, texts=texts, seconds=seconds, doubt=risk, **request_fields
    )
    state_after_undo = {"state": Submission.State.WITHDRAWN}
    recorder.record_edit(submission, state_after_undo, {"state": submission.state})
    if submission.pk % _SUBMISSIONS_PER_CACHE_REFRESH == 0:
        enqueue_cache_refresh(riddle.collection)
