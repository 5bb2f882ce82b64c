"""The contents of each work queue, in the order in which they are leased."""

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.fields.json import KT
from django.db.models.lookups import Exact

from annotation.models import CheckPlan, Draft, Rewrite, Submission
from riddles.models import Collection, Flag, Item, Release, Riddle
from riddles.validators import MAX_CHOICES
from riddlesmith.accounts.models import User

_ACTIVE = Riddle.State.ACTIVE
_UNBLOCKED_RIDDLES = Riddle.objects.filter(state=_ACTIVE, held=False).order_by("id")


def get_write_queue(collection: Collection) -> QuerySet[Riddle]:
    """Return the riddles that need distractors, of the riddle types selected for annotation.

    Omit riddles that are inactive or blocked by an unresolved problem report.
    """
    types = collection.queued_types
    return _UNBLOCKED_RIDDLES.filter(collection=collection.pk, lacking=True, type__in=types)


def get_rewrite_queue(collection: Collection) -> QuerySet[Riddle]:
    """Return the riddles queued for new distractors, because theirs reveal the answer.

    Omit riddles that are inactive or blocked by an unresolved problem report.
    """
    rewrites = Rewrite.objects.filter(collection.build_riddle_filter(), reduction=None)
    return _UNBLOCKED_RIDDLES.filter(pk__in=rewrites.values("riddle"))


def get_check_plans(collection: Collection) -> QuerySet[CheckPlan]:
    """Return the manual review settings of each draft release in `collection`, newest first."""
    plans = CheckPlan.objects.filter(release__collection=collection)
    return plans.filter(release__state=Release.State.DRAFT).order_by("-release_id")


def get_unchecked_items(collection: Collection) -> QuerySet[Item]:
    """Return the items queued for manual checking that have fewer verdicts than required."""
    plans = list(get_check_plans(collection))
    # Given a join with the plans, or an index on the items' release (which adding 0 disables),
    # SQLite sorts all items instead of reading the first tasks in rank order.
    conditions = [
        Q(riddle__check_tasks__plan=plan, release_key=plan.release_id, checks__lt=plan.checks)
        for plan in plans
    ]
    items = Item.objects.alias(release_key=F("release") + 0).filter(
        Q(*conditions, _connector=Q.OR), riddle__check_tasks__plan__in=plans, riddle__state=_ACTIVE
    )
    return items.order_by("riddle__check_tasks__plan", "riddle__check_tasks__rank")


def get_check_queue(user: User, collection: Collection) -> QuerySet[Item]:
    """Return draft release items awaiting manual review, except those `user` reviewed or wrote."""
    verdicts = user.verdicts.filter(riddle=OuterRef("riddle"), fingerprint=OuterRef("fingerprint"))
    return exclude_own_items(user, get_unchecked_items(collection).exclude(Exists(verdicts)))


def exclude_own_items(user: User, items: QuerySet[Item]) -> QuerySet[Item]:
    """Exclude the items for whose riddle `user` wrote a distractor, unless they work alone."""
    if user.is_only_member():
        return items
    submissions = user.submissions.filter(state__in=Submission.ACTIVE_STATES)
    # A reviewer's edit or replacement has no submission. SQLite cannot search a JSON array.
    authors = (KT(f"distractors__{index}__author") for index in range(MAX_CHOICES))
    is_author = Q(*(Exact(author, user.username) for author in authors), _connector=Q.OR)
    items = items.exclude(Exists(submissions.filter(riddle=OuterRef("riddle"))))
    return items.exclude(Exists(Riddle.objects.filter(is_author, pk=OuterRef("riddle"))))


def get_open_flags(collection: Collection) -> QuerySet[Flag]:
    """Return the unresolved problem reports on the collection's active riddles, worst first."""
    flags = Flag.objects.filter(state=Flag.State.OPEN, riddle__collection=collection)
    return flags.filter(riddle__state=_ACTIVE).order_by("-severity", "id")


def get_pending_submissions(user: User, collection: Collection) -> QuerySet[Submission]:
    """Return the distractor submissions that await `user`'s review, by descending warning severity.

    Omit the user's own, unless the user is the team's only member.
    """
    pending = Submission.objects.filter(
        collection.build_riddle_filter(state=_ACTIVE), state=Submission.State.PENDING
    ).order_by("-doubt", "id")
    return pending if user.is_only_member() else pending.exclude(author=user)


def get_pending_candidates(collection: Collection) -> QuerySet[Draft]:
    """Return the model-written distractors and explanations that await a reviewer's decision.

    Omit those whose riddle is inactive, or has had its question or answer changed since.
    """
    is_current = collection.build_riddle_filter(state=_ACTIVE, identity=OuterRef("identity"))
    return Draft.objects.filter(is_current, settled=False).select_related("riddle").order_by("id")
