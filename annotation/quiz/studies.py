"""Creation and administration of studies and their participant links."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import batched, chain

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from annotation.models import Sitting, Study
from annotation.models.quiz import generate_secret
from annotation.quiz import sampling
from annotation.quiz.fonts import build_font_stylesheet
from annotation.quiz.scoring import store_session_run
from evaluation.services.follow_up_jobs import enqueue_item_analysis
from riddles.models import Item, Release
from riddlesmith.accounts.models import User
from riddlesmith.db.bulk import BATCH_SIZE
from riddlesmith.exceptions import ApplicationError
from riddlesmith.runtime.process_pool import run_in_subprocess

MAX_PARTICIPANT_COUNT = 1000
MAX_ITEM_COUNT = 5000


def embed_release_fonts(release: Release) -> tuple[str, str]:
    """Return font CSS for the test split's rare characters, and those that no font covers."""
    characters = set[str]().union(*sampling.find_rare_characters_by_item(release).values())
    return run_in_subprocess(build_font_stylesheet, characters) if characters else ("", "")


@transaction.atomic
def create_study(
    release: Release,
    name: str,
    design: sampling.StudyDesign,
    participant_count: int = 3,
    members: Sequence[User] = (),
    fonts: tuple[str, str] | None = None,
) -> Study:
    """Create a human quiz study, sample its items, and create a quiz URL per participant.

    `participant_count` includes `members`. Pass the result of the slow `embed_release_fonts` as
    `fonts` to keep the transaction short.
    """
    release.require_frozen()
    study = Study(release=release, name=name, design=asdict(design))
    study.fonts, study.unshowable = fonts or embed_release_fonts(release)
    _assign_items(study, members)
    _create_sessions(study, [*members, *[None] * (participant_count - len(members))])
    return study


def _assign_items(study: Study, members: Sequence[User]) -> None:
    """Sample and save a quiz's practice items, and scored items that `members` have not seen."""
    design = sampling.StudyDesign(**study.design)
    sample = sampling.sample_study_items(study.release, design, members, study.unshowable)
    study.items, study.kept_out = sorted(item.pk for item in sample.items), sample.excluded_count
    study.practice = sampling.sample_practice_items(study.release, sample, design.seed)
    study.save()


def _create_sessions(study: Study, members: Sequence[User | None]) -> None:
    """Create one quiz session per element of `members`; None is an anonymous participant."""
    if study.links_made + len(members) > MAX_PARTICIPANT_COUNT:
        message = _("A study has at most %(most)d links.")
        raise ApplicationError(message % {"most": MAX_PARTICIPANT_COUNT})
    Sitting.objects.bulk_create(
        Sitting(study=study, number=number, member=member)
        for number, member in enumerate(members, study.links_made + 1)
    )
    study.hidden_from.add(*filter(None, members))
    study.links_made += len(members)
    study.save(update_fields=["links_made"])


def lock_open_study(study_id: int) -> Study:
    """Lock and return a study; raise ApplicationError if it is closed."""
    study = Study.objects.select_for_update(no_key=True).get(pk=study_id)
    if study.closed_at:
        raise ApplicationError(_("This study is closed."))
    return study


@transaction.atomic
def add_links(study: Study, count: int, member: User | None = None) -> Study:
    """Create quiz URLs for `count` anonymous people or for `member`; return the updated study.

    If no participant has started, resample the items without those that `member` has seen.
    """
    study = lock_open_study(study.pk)
    if member:
        members = list(User.objects.filter(pk__in=study.sittings.values("member")))
        if member in members:
            raise ApplicationError(_("%(name)s already has a link.") % {"name": member.username})
        if not study.sittings.exclude(consented_at=None).exists():
            _assign_items(study, [*members, member])
        elif seen_ids := sampling.find_items_seen_by([member], study.release) & set(study.items):
            message = _(
                "%(name)s has worked on %(count)d of these riddles, "
                "and the study has already started."
            )
            raise ApplicationError(message % {"name": member.username, "count": len(seen_ids)})
    _create_sessions(study, [member] if member else [None] * count)
    return study


def reset_link(session: Sitting, *, revoke: bool) -> None:
    """Invalidate a participant's quiz URL and, unless `revoke`, issue a new one; keep answers."""
    Sitting.objects.filter(pk=session.pk).update(secret=None if revoke else generate_secret())


@transaction.atomic
def set_session_counted(session: Sitting, is_counted: bool) -> None:
    """Override whether a quiz session counts toward the human accuracy, and rescore it."""
    Sitting.objects.filter(pk=session.pk).update(counts=is_counted)
    store_session_run(session.pk)
    enqueue_item_analysis(session.study.release)


@transaction.atomic
def delete_session(session: Sitting) -> None:
    """Delete a participant's quiz URL, answers and run, but not their anonymous problem reports."""
    locked = Sitting.objects.select_for_update().filter(pk=session.pk).first()
    if locked and locked.run:
        locked.run.delete()
    Sitting.objects.filter(pk=session.pk).delete()
    enqueue_item_analysis(session.study.release)


@transaction.atomic
def close_study(study: Study) -> None:
    """Stop accepting answers permanently, and show the results to participating members."""
    lock_open_study(study.pk)
    Study.objects.filter(pk=study.pk).update(closed_at=timezone.now(), is_closed=True)
    study.hidden_from.clear()


@transaction.atomic
def delete_study(study: Study) -> None:
    """Delete a human-baseline study, and enqueue a new item analysis of its release."""
    study.delete()
    enqueue_item_analysis(study.release)


def get_open_study_riddle_ids(collection_id: int) -> set[int]:
    """Return the ids of riddles in unclosed quizzes, whose answers no quiz page may reveal."""
    studies = Study.objects.filter(release__collection=collection_id, closed_at=None)
    return {
        riddle_id
        for item_ids in batched(chain(*studies.values_list("items", flat=True)), BATCH_SIZE)
        for riddle_id in Item.objects.filter(pk__in=item_ids).values_list("riddle", flat=True)
    }
