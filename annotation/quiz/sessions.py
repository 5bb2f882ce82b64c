"""A participant's actions. Requests give a step and an option number, never an item or its key."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from random import Random

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotation.models import Answer, Sitting
from annotation.quiz.scoring import store_session_run
from annotation.quiz.studies import lock_open_study
from riddles.models import Flag, Item, Riddle
from riddles.services.flags import MANUAL_FLAG_SEVERITY, build_automatic_flag, save_new_flags
from riddlesmith.exceptions import ApplicationError, validate_choice

# A page load with more elapsed time than this resumes an interrupted session.
TIMER_RESET_THRESHOLD = timedelta(minutes=10)
_OPTION_REASON = gettext_noop("A quiz participant says that “%(option)s” is right too.")
gettext_noop("A quiz participant says that two answers are right.")  # In flags of older versions.


@dataclass(frozen=True)
class QuizStep:
    """One item, with its options in one participant's order."""

    item: Item
    order: list[int]  # for each displayed option, its index in `item.choices`
    is_practice: bool

    @property
    def options(self) -> list[str]:
        """The option texts, in the order in which this participant sees them."""
        return [self.item.choices[index] for index in self.order]

    def get_choice_index(self, option_number: int) -> int:
        """Convert a displayed option's 1-based number to its index in `item.choices`."""
        validate_choice("choice", option_number, range(1, len(self.order) + 1))
        return self.order[option_number - 1]


def _shuffle_values(values: Iterable[int], seed: str) -> list[int]:
    """Return `values` as a list in a random order that `seed` determines."""
    shuffled = list(values)
    Random(seed).shuffle(shuffled)
    return shuffled


def get_step(session: Sitting, step_index: int) -> QuizStep:
    """Return a participant's quiz question at `step_index`, with its shuffled option order.

    Practice questions come first, then the scored ones in the participant's random order.
    """
    study = session.study
    item_id = [*study.practice, *_shuffle_values(study.items, session.shuffle)][step_index]
    item = Item.objects.only("riddle", "question", "hint", "choices", "label").get(pk=item_id)
    order = _shuffle_values(range(len(item.choices)), f"{session.shuffle} {item_id}")
    return QuizStep(item, order, step_index < len(study.practice))


def get_current_step(session: Sitting) -> QuizStep:
    """Return the quiz item that the participant must answer next, with shuffled options."""
    return get_step(session, session.step)


def has_reached_step(session: Sitting, step_index: int) -> bool:
    """Return whether `step_index` is the participant's current step or an answered one."""
    return bool(session.consented_at) and step_index <= min(
        session.step, session.study.step_count - 1
    )


def _get_elapsed_time(session: Sitting) -> timedelta:
    """Return the current step's response time so far, excluding time on the report page."""
    assert session.active_at is not None, "The participant has not given consent."
    return max(timedelta(), (session.paused_at or timezone.now()) - session.active_at)


def pause_timer(session: Sitting) -> None:
    """Pause the current step's response timer, unless it is already paused."""
    running = Sitting.objects.filter(pk=session.pk, step=session.step, paused_at=None)
    running.update(paused_at=timezone.now())


def resume_timer(session: Sitting) -> None:
    """Resume the current step's response timer, or reset it if above TIMER_RESET_THRESHOLD."""
    elapsed = _get_elapsed_time(session)
    if elapsed > TIMER_RESET_THRESHOLD:
        elapsed = timedelta()
    elif not session.paused_at:
        return
    unchanged = Sitting.objects.filter(pk=session.pk, step=session.step)
    unchanged.update(active_at=timezone.now() - elapsed, paused_at=None)


def mark_signed_in(session: Sitting) -> None:
    """Record that the participant is signed in, which by default excludes their results."""
    Sitting.objects.filter(pk=session.pk).update(was_signed_in=True)


def is_current_step(session: Sitting, step_index: int) -> bool:
    """Return whether the session awaits an answer to this step; a duplicate request gets False."""
    is_active = session.consented_at and not (session.study.closed_at or session.is_finished)
    return bool(is_active) and step_index == session.step


@transaction.atomic
def record_consent(session: Sitting, native: bool) -> None:
    """Start a quiz session on consent; `native` is whether Chinese is the first language."""
    lock_open_study(session.study_id)
    now = timezone.now()
    unstarted = Sitting.objects.filter(pk=session.pk, consented_at=None)
    unstarted.update(consented_at=now, active_at=now, native=native)


def record_answer(session: Sitting, option_number: int) -> None:
    """Store a participant's answer, unless it is a practice one, and advance to the next item.

    `option_number` is 1-based, in displayed order. Do nothing if a concurrent request already
    advanced the session.
    """
    step, seconds = get_current_step(session), _get_elapsed_time(session).total_seconds()
    choice = step.get_choice_index(option_number)
    with transaction.atomic():
        unchanged = Sitting.objects.filter(pk=session.pk, step=session.step)
        if not unchanged.update(step=session.step + 1, active_at=timezone.now(), paused_at=None):
            return
        session.step += 1
        if not step.is_practice:
            Answer.objects.create(sitting=session, item=step.item, choice=choice, seconds=seconds)
        if session.is_finished or session.counts:
            store_session_run(session.pk)


@transaction.atomic
def report_second_answer(session: Sitting, step: QuizStep, option_numbers: Iterable[int]) -> None:
    """Flag for review the distractors that a quiz participant reports as also correct.

    A flag on a practice item does not block the riddle, since participants try the button there.
    """
    indices = sorted(set(map(step.get_choice_index, option_numbers)))
    if len(indices) < 2:
        raise ApplicationError(_("Select at least two options."))
    for locked in Sitting.objects.select_for_update().filter(pk=session.pk):
        locked.reports[str(step.item.pk)] = indices
        locked.save(update_fields=["reports"])
    save_new_flags(
        build_automatic_flag(
            Riddle(pk=step.item.riddle_id),
            "quiz-practice-report" if step.is_practice else "quiz-report",
            Flag.Kind.SECOND_ANSWER,
            _OPTION_REASON,
            {"option": option},
            MANUAL_FLAG_SEVERITY,
            option=option,
            blocking=not step.is_practice,
        )
        for option in (step.item.choices[index] for index in indices if index != step.item.label)
    )
