"""Conversion of quiz sessions to runs, so that people and models share scoring and reports."""

from collections.abc import Sequence
from statistics import median

from annotation.models import Sitting
from evaluation.models import Prediction, Run
from evaluation.services.runs import record_results

MIN_MEDIAN_ANSWER_SECONDS = 2.0  # Reading a riddle and its options normally takes longer.


def is_too_fast(answer_seconds: Sequence[float]) -> bool:
    """Return whether a participant's median response time is implausibly short."""
    return bool(answer_seconds) and median(answer_seconds) < MIN_MEDIAN_ANSWER_SECONDS


def is_session_counted(session: Sitting, answer_seconds: Sequence[float]) -> bool:
    """Return whether a participant's quiz answers count toward the reported human accuracy.

    Unless the project lead overrides it, the session must be finished, not too fast, and by
    someone with no account.
    """
    if session.counts is not None:
        return session.counts and bool(answer_seconds)
    return session.is_finished and not (session.has_answer_access or is_too_fast(answer_seconds))


def store_session_run(session_id: int) -> None:
    """Score a participant's quiz answers and store them as a `Run`, replacing any earlier one.

    Call this inside a transaction. An unfinished session is scored, on the items answered so
    far, only if the project lead included it.
    """
    if not (session := Sitting.objects.select_for_update().filter(pk=session_id).first()):
        return
    answers = list(session.answers.select_related("item").order_by("item"))
    if session.run:
        session.run.delete()
    if not answers or not (session.is_finished or session.counts):
        return
    session.run = run = Run.objects.create(
        release_id=session.study.release_id,
        panel=session.study,
        solver=Run.PERSON,
        model=str(session),
        types=sorted({answer.item.type for answer in answers}),
        counted=is_session_counted(session, [answer.seconds for answer in answers]),
    )
    session.save(update_fields=["run"])
    predictions = [
        Prediction(run=run, item=answer.item, choice=answer.choice, correct=answer.is_correct)
        for answer in answers
    ]
    record_results(run, predictions, {})
