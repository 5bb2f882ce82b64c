"""Removes an option from draft items without changing how often each answer is a distractor."""

from collections.abc import Iterator
from random import Random

from django.db.models import QuerySet

from riddles.models import Item, Release
from riddles.models.riddles import ORIGIN_GLOBAL, ORIGIN_LOCAL
from riddles.services.history import ChangeRecorder
from riddles.text.normalization import get_answer_key

_BATCH_SIZE = 20


def remove_option_from_drafts(recorder: ChangeRecorder, option: str, replacement: str = "") -> None:
    """Remove a rejected distractor from a riddle's choices in every unfrozen release.

    Use `replacement` instead or, if it was sampled, swap it with another item's; failing both,
    the next build removes it. The caller must hold the collection's lock.
    """
    key = get_answer_key(option)
    draft_items = recorder.riddle.items.filter(release__state=Release.State.DRAFT)
    for item in draft_items.exclude(pool=Item.AS_GIVEN):
        recorder.set_fields(item, avoid=sorted({*item.avoid, key}))
        keys = [get_answer_key(choice) for choice in item.choices]
        if key not in keys or (index := keys.index(key)) == item.label:
            continue
        if replacement and _can_use(item, replacement):
            _set_option(recorder, item, index, replacement, ORIGIN_GLOBAL)
        elif item.origins[index] == ORIGIN_LOCAL:
            _swap_option(recorder, item, index)


def _can_use(item: Item, text: str) -> bool:
    """Return whether `text` is neither a forbidden distractor of `item` nor among its choices."""
    return get_answer_key(text) not in {*item.avoid, *map(get_answer_key, item.choices)}


def _set_option(recorder: ChangeRecorder, item: Item, index: int, text: str, origin: str) -> None:
    """Replace one choice of a release item as an undoable edit, and mark the item as unreviewed."""
    choices, origins = list(item.choices), list(item.origins)
    choices[index], origins[index] = text, origin
    recorder.set_fields(item, choices=choices, origins=origins, checks=0)


def sample_item_id(items: QuerySet[Item], rng: Random) -> int:
    """Return a random integer from the smallest to the largest id of `items`."""
    ids = items.values_list("id", flat=True)
    return rng.randint(ids.earliest("id"), ids.latest("id"))


def _iter_pool_items(item: Item, rng: Random) -> Iterator[Item]:
    """Yield the other release items with which `item` can swap distractors, from a random start.

    The order is cyclic by id, and items that annotators have checked come last.
    """
    split_items = Item.objects.filter(release=item.release_id, split=item.split)
    pool = split_items.filter(type=item.type, pool=item.pool).exclude(pk=item.pk).order_by("id")
    start_id = sample_item_id(split_items, rng)
    for group in (pool.filter(checks=0), pool.exclude(checks=0)):
        for queryset, last_id in ((group, start_id), (group.filter(id__lte=start_id), 0)):
            while batch := list(queryset.filter(id__gt=last_id)[:_BATCH_SIZE]):
                yield from batch
                last_id = batch[-1].pk


def _swap_option(recorder: ChangeRecorder, item: Item, index: int) -> None:
    """Swap the rejected distractor at `index` with a sampled one of another item.

    Do nothing if no swap leaves both texts allowed in their new items.
    """
    rejected = item.choices[index]
    for other in _iter_pool_items(item, Random(f"{item.uid}/{rejected}")):
        for other_index, (text, origin) in enumerate(other.options):
            # An option that alone has or lacks a full stop would stand out.
            is_alike = origin == ORIGIN_LOCAL and text.endswith("。") == rejected.endswith("。")
            if is_alike and _can_use(item, text) and _can_use(other, rejected):
                _set_option(recorder, item, index, text, ORIGIN_LOCAL)
                _set_option(recorder, other, other_index, rejected, ORIGIN_LOCAL)
                return
