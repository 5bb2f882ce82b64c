"""Simulated team activity, proportional to the collection size, through the product's services."""

from contextlib import suppress
from itertools import cycle
from random import Random

from django.db import transaction

from annotation.models import Draft, Queue, Skip, Submission
from annotation.quiz.sampling import StudyDesign
from annotation.quiz.sessions import get_current_step, record_answer, record_consent
from annotation.quiz.studies import create_study
from annotation.selectors.queues import get_unchecked_items, get_write_queue
from annotation.selectors.subjects import get_suggestion_cache
from annotation.services.item_checks import record_verdict
from annotation.services.leases import skip_riddle
from annotation.services.reviews import review_submission
from annotation.services.submissions import (
    DistractorInput,
    SubmissionInput,
    SubmissionValidationError,
    submit_distractors,
)
from evaluation.selectors.runs import list_split_items
from evaluation.services.prediction_uploads import score_upload
from riddles.models import Collection, Flag, Release, RiddleType
from riddles.models.riddles import REQUIRED_DISTRACTOR_COUNT
from riddles.services.flags import raise_flag
from riddles.splits import TEST
from riddlesmith.accounts.models import Role, User
from riddlesmith.exceptions import ApplicationError

_ANNOTATOR_COUNT = 8
# The probability that each simulated model knows an answer; otherwise it chooses at random.
_MODEL_SKILLS = (0.35, 0.45, 0.55, 0.65, 0.75)
_FALLBACK_DISTRACTORS = ("不知道", "没有办法", "一样多", "都不是")


def ensure_user(name: str, role: str = Role.ANNOTATOR) -> User:
    return User.objects.get_or_create(username=name, defaults={"role": role})[0]


def _iter_annotators() -> cycle[User]:
    return cycle([ensure_user(f"writer{index}") for index in range(_ANNOTATOR_COUNT)])


@transaction.atomic
def simulate_submissions() -> None:
    """Submit distractors for 1% of the riddles and approve half; skip and flag another 0.1%."""
    collection, rng = Collection.get_by_name(Collection.DEFAULT_NAME), Random("write")
    lead, annotators = ensure_user("lead", Role.LEAD), _iter_annotators()
    submission_count = collection.riddles.count() // 100
    queue = get_write_queue(collection).select_related("aid")
    riddles = list(queue[: submission_count + submission_count // 10])
    for riddle in riddles[:submission_count]:
        cache = get_suggestion_cache(riddle)
        suggestions = [text for text, _kind in cache.suggestions] if cache else []
        texts = [*suggestions, *_FALLBACK_DISTRACTORS][:REQUIRED_DISTRACTOR_COUNT]
        submission_input = SubmissionInput(
            riddle=riddle.pk,
            version=riddle.version,
            token=f"token{riddle.pk:09}",
            distractors=[DistractorInput(text=text, seconds=5) for text in texts],
            seconds=rng.uniform(15, 60),
        )
        try:
            submit_distractors(annotator := next(annotators), submission_input)
        except SubmissionValidationError as error:
            submission_input.seen = [finding["key"] for finding in error.findings]
            with suppress(SubmissionValidationError):
                submit_distractors(annotator, submission_input)
    for submission in Submission.objects.order_by("id")[::2]:
        review_submission(lead, submission, None)
    for riddle in riddles[submission_count:]:
        skip_riddle(next(annotators), Queue.WRITE, riddle.pk, Skip.Reason.STUCK, "")
        raise_flag(riddle.pk, next(annotators), Flag.Kind.GARBLED)
        kind, texts = Draft.Kind.EXPLANATION, [riddle.answer]
        Draft.objects.create(riddle=riddle, kind=kind, identity=riddle.identity, texts=texts)


@transaction.atomic
def simulate_answers() -> None:
    """Upload five models' predictions, and run a study that four of five participants finish."""
    release, rng = Release.get_by_name("v1"), Random("answer")
    items = list_split_items(release, TEST, RiddleType.values)
    for skill in _MODEL_SKILLS:
        predictions = [
            {
                "id": item.uid,
                "choice": item.answer if rng.random() < skill else rng.choice(item.choices),
            }
            for item in items
        ]
        score_upload(release, f"model {skill}", predictions, (), ensure_user("lead"))
    study = create_study(release, "Study 1", StudyDesign(), participant_count=5)
    for session in study.sittings.order_by("number"):
        record_consent(session, native=True)
        session.refresh_from_db()
        for _ in range(study.step_count if session.number < 5 else study.step_count // 2):
            step = get_current_step(session)
            answer_index = step.order.index(step.item.label)
            record_answer(session, 1 + (answer_index if rng.random() < 0.7 else 0))
        session.answers.update(seconds=10)
    study.runs.update(counted=True)


@transaction.atomic
def simulate_verdicts() -> None:
    """Record two verdicts on each of the first tenth of the queued items."""
    collection, rng = Collection.get_by_name(Collection.DEFAULT_NAME), Random("check")
    items, annotators = get_unchecked_items(collection), _iter_annotators()
    for item in items[: items.count() // 10]:
        for _ in range(2):
            rejected = [item.choices[item.label - 1]] if rng.random() < 0.05 else []
            with suppress(ApplicationError):  # An annotator cannot check their own distractors.
                user = next(annotators)
                record_verdict(user, item, item.fingerprint, rejected, Flag.Kind.OVERLAP, 8)


SIMULATIONS = {
    "submissions": simulate_submissions,
    "answers": simulate_answers,
    "verdicts": simulate_verdicts,
}
