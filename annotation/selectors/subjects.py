"""Inputs of the option checks, built from riddles and release items."""

from typing import Any

from annotation.models import Aid
from riddles.checks import CheckSubject
from riddles.models import Collection, Item, Riddle
from riddles.models.riddles import ORIGIN_ANSWER
from riddles.selectors.similarity import load_read_only_riddles


def load_active_riddles(collection: Collection) -> list[Riddle]:
    """Load the collection's active riddles as read-only instances, ordered by id."""
    riddles = collection.riddles.filter(state=Riddle.State.ACTIVE)
    return load_read_only_riddles(riddles.order_by("id"))


def get_suggestion_cache(riddle: Riddle) -> Aid | None:
    """Return the riddle's cached distractor suggestions, or None if missing or stale."""
    cache: Aid | None = getattr(riddle, "aid", None)
    return cache if cache and cache.identity == riddle.identity else None


def build_riddle_subject(riddle: Riddle, **fields: Any) -> CheckSubject:
    """Build a riddle's validation input, with cached synonyms and similar riddles' answers."""
    if cache := get_suggestion_cache(riddle):
        fields |= {"synonyms": tuple(cache.synonyms), "near_answers": tuple(cache.near_answers)}
    return riddle.to_subject(rival_answers=riddle.get_same_question_answers(), **fields)


def build_item_subject(item: Item, **fields: Any) -> CheckSubject:
    """Build the validation input from an item's question, hint, answers and distractors."""
    options = tuple(text for text, origin in item.options if origin != ORIGIN_ANSWER)
    accepted = tuple(item.accepted)
    return CheckSubject(
        item.type, item.question, item.hint, item.answer, accepted, options, **fields
    )
