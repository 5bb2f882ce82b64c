"""Manual checks of a draft release's options, and the attention checks mixed into them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, Subquery
from django.utils.translation import gettext as _

from annotation.models import CheckPlan, CheckTask, Queue, Verdict
from annotation.models.queues import MAX_WORK_SECONDS
from annotation.selectors.queues import exclude_own_items, get_check_queue, get_write_queue
from annotation.selectors.subjects import build_item_subject, load_active_riddles
from annotation.services import leases
from riddles.checks import check_options
from riddles.models import Change, Collection, Flag, Item, Release, Riddle
from riddles.models.riddles import ORIGIN_ANSWER, ORIGIN_LOCAL
from riddles.selectors.similarity import QuestionIndex, collect_answers
from riddles.services.flags import raise_flag
from riddles.services.history import record_change
from riddles.services.option_swaps import sample_item_id
from riddles.splits import SPLITS
from riddles.text.lexicon import get_synonyms
from riddles.text.normalization import compute_digest
from riddlesmith.accounts.models import User
from riddlesmith.db.bulk import StagingTable, limit_garbage_collection, stream_instances
from riddlesmith.exceptions import ApplicationError
from riddlesmith.progress import ProgressCallback, track_progress

# Written distractors are close to the answer by design; sampled ones only by chance.
_WRITTEN_OPTION_RISK = 10
_RNG = random.SystemRandom()


@dataclass(frozen=True)
class DisplayedItem:
    """An item as shown to a checker. An attention check injects a correct option into it."""

    item: Item
    injected_index: int = -1  # replaces the choice at this index; -1 appends
    injected_option: str = ""

    @property
    def options(self) -> list[str]:
        """Return the displayed text of each choice except the answer."""
        texts = dict(enumerate(self.item.choices))
        if self.injected_option:
            texts[self.injected_index] = self.injected_option
        return [text for index, text in texts.items() if index != self.item.label]

    @property
    def fingerprint(self) -> str:
        """A hash of the displayed question and options, even injected ones, to detect changes."""
        original = self.item.fingerprint
        return compute_digest(original, self.injected_option) if self.injected_option else original


@limit_garbage_collection()  # Queueing MDRiddle takes 3.3 s of CPU time instead of 3.7 s.
def create_check_plan(
    release: Release,
    progress: ProgressCallback,
    types: Sequence[str],
    splits: Sequence[str],
    max_items: int | None,
    check_count: int,
    attention_rate: float,
) -> None:
    """Replace a draft release's manual review queue, with the likeliest faulty items first.

    Queue at most `max_items` (None for all), each needing `check_count` verdicts. An attention
    check follows a verdict with probability `attention_rate`.
    """
    progress(_("Reading the collection"), 0, 0)
    riddles = {riddle.pk: riddle for riddle in load_active_riddles(release.collection)}
    question_index = QuestionIndex(riddles.values())

    def compute_risk(item: Item) -> int:
        answers = collect_answers(question_index.iter_similar_questions(riddles[item.riddle_id]))
        subject = build_item_subject(item, synonyms=get_synonyms(item.answer), near_answers=answers)
        severity = sum(finding.check.severity for finding in check_options(subject))
        has_written_options = not set(item.origins) <= {ORIGIN_ANSWER, ORIGIN_LOCAL}
        return severity + has_written_options * _WRITTEN_OPTION_RISK

    selected = release.items.filter(type__in=types, split__in=splits)
    streamed = stream_instances(selected, "avoid", "explanation")
    items = [item for item in streamed if item.riddle_id in riddles]
    tracked = track_progress(items, _("Computing risk scores"), progress)
    risks = {item.pk: compute_risk(item) for item in tracked}
    # Ties favour the test split, where a defect changes scores.
    items.sort(key=lambda item: (-risks[item.pk], -SPLITS.index(item.split), item.uid))
    tasks = [
        CheckTask(riddle_id=item.riddle_id, rank=rank, synonyms=get_synonyms(item.answer))
        for rank, item in enumerate(items[:max_items])
    ]
    with StagingTable(CheckTask) as staging:
        staging.add_rows(tasks)
        with transaction.atomic():
            release.collection.acquire_lock()
            if not Release.objects.filter(pk=release.pk, state=Release.State.DRAFT).exists():
                raise ApplicationError(_("Only a draft's items can be checked."))
            CheckPlan.objects.filter(release=release).delete()
            plan = CheckPlan(release=release, checks=check_count, attention=attention_rate)
            plan.save()
            staging.insert_into_target(plan_id=plan.pk)
            update_check_plan(release)


def update_check_plan(release: Release, **signal_arguments: Any) -> None:
    """Update a draft's manual review queue after its items change; hold the collection's lock.

    An omitted riddle stays queued while it awaits a review or new distractors. An item rebuilt
    with the same options regains its earlier verdicts.
    """
    if release.is_frozen or not CheckPlan.objects.filter(release=release).exists():
        return
    tasks = CheckTask.objects.filter(plan__release=release)
    tasks = tasks.exclude(Exists(release.items.filter(riddle=OuterRef("riddle"))))
    tasks = tasks.filter(riddle__state=Riddle.State.ACTIVE, riddle__held=False)
    tasks.exclude(
        Exists(get_write_queue(release.collection).filter(pk=OuterRef("riddle")))
    ).delete()
    verdicts = Verdict.objects.filter(
        riddle=OuterRef("riddle"), fingerprint=OuterRef("fingerprint")
    )
    verdict_count = Subquery(verdicts.values("riddle").annotate(count=Count("id")).values("count"))
    release.items.filter(Exists(verdicts), checks=0).update(checks=verdict_count)


def delete_check_plan(plan_id: int) -> None:
    """Cancel the manual review of a draft release's items by deleting its settings and tasks."""
    CheckPlan.objects.filter(pk=plan_id).delete()


def lease_next_item(user: User, collection: Collection) -> DisplayedItem | None:
    """Reserve and return the next release item for `user` to check by hand, or None.

    A pending attention check (an item with an injected correct option) takes precedence.
    """
    if attention_check := _get_attention_check(user, collection):
        return attention_check
    leased = leases.lease_next(user, Queue.CHECK, get_check_queue(user, collection))
    return DisplayedItem(leased[0]) if leased else None


def _get_attention_check(user: User, collection: Collection) -> DisplayedItem | None:
    """Return `user`'s pending attention check (an item with an injected correct option), if any."""
    items = Item.objects.filter(release__collection=collection, release__state=Release.State.DRAFT)
    for lease in leases.filter_active_leases(Queue.CHECK).filter(holder=user).exclude(extra={}):
        if item := items.filter(pk=lease.target, fingerprint=lease.extra["of"]).first():
            return DisplayedItem(item, lease.extra["position"], lease.extra["planted"])
    return None


def schedule_attention_check(user: User, release_id: int) -> None:
    """Randomly test `user`'s attention with an item that has an injected second correct option.

    The release's `CheckPlan` sets the probability.
    """
    plan = CheckPlan.objects.filter(release=release_id).first()
    if not plan or _RNG.random() >= plan.attention:
        return
    items = Item.objects.filter(release=release_id)
    # A repeated attention check would count as a revised verdict, which releases no lease.
    attention_verdicts = user.verdicts.filter(riddle=OuterRef("riddle")).exclude(planted="")
    eligible = items.filter(~Exists(attention_verdicts), riddle__state=Riddle.State.ACTIVE)
    eligible = exclude_own_items(user, eligible).order_by("id")
    if not (
        item := eligible.filter(id__gte=sample_item_id(items, _RNG)).first() or eligible.first()
    ):
        return
    answers = (*item.accepted, *item.riddle.get_same_question_answers())
    option = next((text for text in answers if text not in item.choices), item.answer)
    index = _RNG.choice([index for index in range(len(item.choices)) if index != item.label])
    extra = {"of": item.fingerprint, "position": index, "planted": option}
    leases.acquire_lease(user, Queue.CHECK, item.riddle_id, item.pk, extra)


@transaction.atomic
def record_verdict(
    user: User, item: Item, fingerprint: str, marked: Sequence[str], kind: str, seconds: float
) -> bool:
    """Store and flag an item's defective distractors; return whether this replaces a verdict.

    `marked` holds their texts, `kind` is the `Flag.Kind` to raise, `fingerprint` is that of the
    `DisplayedItem` on the page, and `seconds` is the check's duration.
    """
    item.release.collection.acquire_lock()
    earlier = user.verdicts.filter(riddle=item.riddle_id, fingerprint=fingerprint).first()
    displayed = _load_displayed_item(user, item, fingerprint, earlier)
    verdict = earlier or Verdict(
        riddle_id=item.riddle_id,
        checker=user,
        fingerprint=fingerprint,
        planted=displayed.injected_option,
        seconds=min(seconds, MAX_WORK_SECONDS),
    )
    previously_marked = verdict.marked
    verdict.marked = [text for text in displayed.options if text in marked]
    verdict.save()
    _update_flags(verdict, previously_marked, kind)
    if verdict.marked:  # A concurrent freeze must detect the new flags.
        draft = Release.objects.filter(pk=item.release_id, state=Release.State.DRAFT)
        draft.update(revision=F("revision") + 1)
    if not earlier:
        leases.release_lease(user, Queue.CHECK, item.riddle_id)
    if not (earlier or verdict.planted):
        Item.objects.filter(pk=item.pk).update(checks=F("checks") + 1)
        schedule_attention_check(user, item.release_id)
    return bool(earlier)


def build_stale_item_error() -> ApplicationError:
    """Build the error for a manual check of an item that has since changed or been finished."""
    return ApplicationError(
        _("This item changed or was finished meanwhile, so your check was not saved.")
    )


def _load_displayed_item(
    user: User, item: Item, fingerprint: str, earlier: Verdict | None
) -> DisplayedItem:
    """Return an item as its reviewer saw it; raise ApplicationError if `fingerprint` is stale."""
    collection = item.release.collection
    items = Item.objects.all() if earlier else get_check_queue(user, collection)
    possibilities = [None if earlier else _get_attention_check(user, collection)]
    if current_item := items.filter(pk=item.pk).first():
        possibilities.append(DisplayedItem(current_item, -1, earlier.planted if earlier else ""))
    for displayed in possibilities:
        if displayed and displayed.fingerprint == fingerprint:
            return displayed
    raise build_stale_item_error()


def _update_flags(verdict: Verdict, previously_marked: list[str], kind: str) -> None:
    """Flag newly marked options; withdraw the user's open flags that `verdict` contradicts."""
    unflagged = [text for text in verdict.marked if text != verdict.planted]
    own_flags = Flag.objects.filter(riddle=verdict.riddle_id, raised_by=verdict.checker, reason="")
    for flag in own_flags.filter(option__in=previously_marked).exclude(state=Flag.State.WITHDRAWN):
        if flag.kind == kind and flag.option in unflagged:
            unflagged.remove(flag.option)
        elif flag.state == Flag.State.OPEN:
            with record_change(flag.riddle_id, verdict.checker, Change.Action.UNDO) as recorder:
                recorder.set_fields(flag, state=Flag.State.WITHDRAWN)
    for text in unflagged:
        raise_flag(verdict.riddle_id, verdict.checker, kind, option=text)
