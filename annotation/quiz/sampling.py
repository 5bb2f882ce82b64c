"""Sampling of a study's scored items and practice items."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from django.db.models import Q
from django.utils.translation import gettext as _

from annotation.models import Lease, Skip, Study, Submission, Verdict
from annotation.quiz.fonts import find_rare_characters
from riddles.models import Change, Flag, Item, Release, Riddle
from riddles.splits import TEST, allocate_evenly
from riddles.text.normalization import compute_digest
from riddlesmith.accounts.models import User
from riddlesmith.db.bulk import stream_values
from riddlesmith.exceptions import ApplicationError

PRACTICE_ITEM_COUNT = 2


@dataclass(frozen=True)
class StudyDesign:
    """The sampling parameters of a study. The field names are stored in `Study.design`."""

    size: int = 200
    mix: str = Study.Mix.RANDOM
    counts: Mapping[str, int] = field(default_factory=dict)  # by riddle type, for a custom mix
    seed: int = 0


class ItemKey(NamedTuple):
    pk: int
    type: str
    uid: str


@dataclass(frozen=True)
class StudySample:
    items: list[ItemKey]
    excluded_count: int  # test items that a participating member has seen

    @property
    def counts_by_type(self) -> dict[str, int]:
        """The number of sampled quiz items of each riddle type."""
        return dict(sorted(Counter(item.type for item in self.items).items()))


def find_rare_characters_by_item(release: Release) -> dict[int, set[str]]:
    """Map the id of each test item that contains rare characters to those characters."""
    rows = stream_values(release.items.filter(split=TEST), "id", "question", "hint", "choices")
    return {
        item_id: characters
        for item_id, question, hint, choices in rows
        if (characters := find_rare_characters((question, hint, *choices)))
    }


def find_items_seen_by(members: Sequence[User], release: Release) -> set[int]:
    """Return the ids of the test items whose question any of `members` has worked on."""
    if not members:
        return set()
    changes = Change.objects.filter(actor__in=members)
    subqueries = [
        changes.values("riddle"),
        changes.filter(other__isnull=False).values("other"),
        Flag.objects.filter(raised_by__in=members).values("riddle"),
        Lease.objects.filter(holder__in=members).values("riddle"),
        Skip.objects.filter(member__in=members).values("riddle"),
        Submission.objects.filter(author__in=members).values("riddle"),
        Verdict.objects.filter(checker__in=members).values("riddle"),
    ]
    riddles = Riddle.objects.filter(Q(*(Q(pk__in=ids) for ids in subqueries), _connector=Q.OR))
    has_same_question = Q(riddle__question_digest__in=riddles.values("question_digest"))
    return set(release.items.filter(has_same_question, split=TEST).values_list("id", flat=True))


def _shuffle_items[T: (Item, ItemKey)](items: Iterable[T], seed: int) -> list[T]:
    """Sort items by a seeded hash, so that excluding one does not reorder the others."""
    return sorted(items, key=lambda item: compute_digest("study", seed, item.uid))


@lru_cache(maxsize=1)  # The study form requests a preview after each keystroke.
def _load_test_items(release_id: int, frozen_at: datetime | None, seed: int) -> list[ItemKey]:
    """Load and cache the keys of a release's test items, shuffled by `seed`.

    `frozen_at` is in the cache key because release ids can be reused.
    """
    items = Item.objects.filter(release=release_id, split=TEST)
    return _shuffle_items(map(ItemKey._make, stream_values(items, "id", "type", "uid")), seed)


def sample_study_items(
    release: Release, design: StudyDesign, members: Sequence[User], missing_characters: str = ""
) -> StudySample:
    """Sample a human quiz's items from a release's test split, up to the sizes in `design`.

    Exclude items that `members` worked on or that contain `missing_characters`, which no font
    can display.
    """
    seen_ids = find_items_seen_by(members, release)
    rare_by_id = find_rare_characters_by_item(release) if missing_characters else {}
    missing = set(missing_characters)
    excluded_ids = seen_ids | {pk for pk, characters in rare_by_id.items() if characters & missing}
    test_items = _load_test_items(release.pk, release.frozen_at, design.seed)
    eligible = (item for item in test_items if item.pk not in excluded_ids)
    if design.mix == Study.Mix.RANDOM:
        items = list(islice(eligible, design.size))
    else:
        pool, counts, items = list(eligible), design.counts, []
        if design.mix == Study.Mix.EQUAL:
            counts = allocate_evenly(Counter(item.type for item in pool), design.size)
        for riddle_type, count in counts.items():
            items += [item for item in pool if item.type == riddle_type][:count]
    if not items:
        message = _(
            "No test riddle is eligible. Members worked on %(seen)d, "
            "and %(rare)d characters are in no font of this server."
        )
        raise ApplicationError(message % {"seen": len(seen_ids), "rare": len(missing_characters)})
    return StudySample(items, len(seen_ids))


def sample_practice_items(release: Release, sample: StudySample, seed: int) -> list[int]:
    """Return practice item ids, preferring distinct types and items outside the test split."""
    items = release.items.only("release", "split", "uid", "type", "question", "hint", "choices")
    scored_ids, ranked = {item.pk for item in sample.items}, []
    for type_index, riddle_type in enumerate(sample.counts_by_type):
        same_type = items.filter(type=riddle_type).order_by("id")
        eligible_ids = [
            item.pk
            for item in _shuffle_items(same_type.exclude(split=TEST)[:100] or same_type[:500], seed)
            if item.pk not in scored_ids
            and not find_rare_characters((item.question, item.hint, *item.choices))
        ]
        ranked += [(rank, -type_index, pk) for rank, pk in enumerate(eligible_ids)]
    return [pk for *_sort_key, pk in sorted(ranked)[:PRACTICE_ITEM_COUNT]]
