"""Merging of a duplicate's fields into a riddle, during an import or by a reviewer."""

from collections.abc import Sequence
from typing import Any

from riddles.checks import find_option_errors
from riddles.models import Riddle
from riddles.models.riddles import REQUIRED_DISTRACTOR_COUNT, compute_identity
from riddles.text.normalization import get_answer_key, get_question_key

_TEXT_FIELDS = ("hint", "explanation", "stated_split")
MERGEABLE_FIELDS = (*_TEXT_FIELDS, "accepted", "distractors", "given", "machine_made")


def list_identities(riddle: Riddle) -> list[str]:
    """Return the riddle's duplicate-detection digest for each of its accepted answers."""
    return [riddle.identity, *(compute_identity(riddle.question, text) for text in riddle.accepted)]


def has_valid_choices(given: dict[str, Any]) -> bool:
    """Return whether there are at least two imported choices, all non-empty and distinct."""
    keys = [get_answer_key(choice) for choice in given.get("choices", ())]
    return len(keys) > 1 and all(keys) and len(set(keys)) == len(keys)


def merge_fields(
    target: Riddle, duplicate: Riddle, field_names: Sequence[str] = MERGEABLE_FIELDS
) -> dict[str, Any]:
    """Return the updates to `field_names` that fill `target`'s missing data from `duplicate`."""
    updates: dict[str, Any] = {
        name: getattr(duplicate, name)
        for name in _TEXT_FIELDS
        if getattr(duplicate, name) and not getattr(target, name)
    }
    known_keys = {get_question_key(text) for text in (target.answer, *target.accepted)}
    answers = (duplicate.answer, *duplicate.accepted)
    if new_answers := [text for text in answers if get_question_key(text) not in known_keys]:
        updates["accepted"] = target.accepted + new_answers
    if len(target.distractors) < REQUIRED_DISTRACTOR_COUNT or new_answers:
        candidates = target.distractors + duplicate.distractors
        texts = tuple(candidate["text"] for candidate in candidates)
        subject = target.to_subject(distractors=texts, rival_answers=tuple(new_answers))
        invalid_indices = {finding.match.option_index for finding in find_option_errors(subject)}
        distractors = [d for index, d in enumerate(candidates) if index not in invalid_indices]
        del distractors[max(REQUIRED_DISTRACTOR_COUNT, len(target.distractors)) :]
        if distractors != target.distractors:
            updates["distractors"] = distractors
    if duplicate.given and (
        not target.given
        or (has_valid_choices(duplicate.given) and not has_valid_choices(target.given))
    ):
        updates["given"] = duplicate.given
    generated_texts = [text for text in duplicate.machine_made if text not in target.machine_made]
    if updates and generated_texts:
        updates["machine_made"] = target.machine_made + generated_texts
    return {name: value for name, value in updates.items() if name in field_names}
