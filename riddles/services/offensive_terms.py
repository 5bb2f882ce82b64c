"""The lead's list of offensive terms, and the synchronization of stored flags with it."""

from collections.abc import Iterable
from itertools import batched

from django.db import transaction
from django.utils.translation import gettext as _

from riddles.models import Collection, Flag, OffensiveTerm, Riddle
from riddles.services import flags as flag_services
from riddles.services.flags import OFFENSIVE_CHECK_IDS, OFFENSIVE_RESAMPLED_OPTION
from riddles.services.history import update_blocked_status
from riddles.text.offensive import get_term_key
from riddles.validators import MAX_QUESTION_LENGTH, MAX_TERM_LENGTH, validate_text
from riddlesmith.db.bulk import iter_write_batches, stream_instances
from riddlesmith.db.locks import lock_collection
from riddlesmith.exceptions import ApplicationError
from riddlesmith.progress import ProgressCallback, ignore_progress, track_progress

_READ_BATCH_SIZE = 5000
_UNUSED_FIELDS = ("search_text", "received", "source", "machine_made")


def _normalize_term(text: str) -> str:
    """Validate an offensive term, and normalize its case, whitespace and character variants."""
    return " ".join(get_term_key(validate_text(text, MAX_QUESTION_LENGTH)).split())


def add_terms(texts: Iterable[str]) -> None:
    """Store the non-blank `texts`, or none of them if one is invalid. Duplicates are ignored."""
    if not (terms := set(map(_normalize_term, texts)) - {""}):
        raise ApplicationError(_("Enter at least one term."))
    for term in terms:
        if not any(map(str.isalnum, validate_text(term, MAX_TERM_LENGTH))):
            message = _("The term “%(term)s” contains no letter or digit.")
            raise ApplicationError(message % {"term": term})
    instances = [OffensiveTerm(text=term) for term in sorted(terms)]
    OffensiveTerm.objects.bulk_create(instances, ignore_conflicts=True)


@transaction.atomic
def remove_terms(texts: Iterable[str]) -> None:
    """Delete user-added offensive terms atomically; raise ApplicationError if one is not listed."""
    for term in set(map(_normalize_term, texts)):
        if not OffensiveTerm.objects.filter(text=term).delete()[0]:
            raise ApplicationError(_("“%(term)s” is not one of the added terms.") % {"term": term})


def list_offensive_option_riddles(collection: Collection) -> list[int]:
    """Return the ids of riddles whose imported options are offensive and must be resampled."""
    flags = Flag.objects.filter(state=Flag.State.OPEN, check_id=OFFENSIVE_RESAMPLED_OPTION)
    return list(flags.filter(collection.build_riddle_filter()).values_list("riddle", flat=True))


def update_all_offensive_flags(progress: ProgressCallback = ignore_progress) -> int:
    """Recheck all riddles for offensive terms; return the number of review flags opened."""
    opened_count = 0
    for collection in list(Collection.objects.order_by("id")):
        with lock_collection(collection.pk, progress):
            opened_count += update_offensive_flags(collection, progress)
    return opened_count


def update_offensive_flags(
    collection: Collection, progress: ProgressCallback = ignore_progress
) -> int:
    """Open or withdraw review flags to match the offensive terms found in the active riddles.

    Return the number opened; dismissed flags stay dismissed. Call it outside a transaction.
    """
    riddles = collection.riddles.filter(state=Riddle.State.ACTIVE)
    # Read before the terms and the riddles, so that a concurrently opened flag is not withdrawn.
    riddle_filter = collection.build_riddle_filter(state=Riddle.State.ACTIVE)
    existing_flags = list(Flag.objects.filter(riddle_filter, check_id__in=OFFENSIVE_CHECK_IDS))
    matcher = OffensiveTerm.build_matcher()
    riddle_ids = list(riddles.order_by("id").values_list("id", flat=True))
    expected_flags = {
        (flag.riddle_id, flag.evidence): flag
        for ids in batched(track_progress(riddle_ids, _("Scanning"), progress), _READ_BATCH_SIZE)
        for riddle in stream_instances(riddles.filter(id__range=(ids[0], ids[-1])), *_UNUSED_FIELDS)
        for flag in flag_services.build_offensive_flags(riddle, matcher)
    }

    opened_count = 0
    for flag in existing_flags:
        is_expected = expected_flags.pop((flag.riddle_id, flag.evidence), None) is not None
        if is_expected and flag.state in (Flag.State.SETTLED, Flag.State.WITHDRAWN):
            opened_count += _set_flag_state(flag, Flag.State.OPEN)
        elif not is_expected and flag.state == Flag.State.OPEN:
            _set_flag_state(flag, Flag.State.WITHDRAWN)
    for new_flags in iter_write_batches(list(expected_flags.values()), _("Storing"), progress):
        opened_count += len(flag_services.save_new_flags(new_flags))
    return opened_count


@transaction.atomic
def _set_flag_state(flag: Flag, state: Flag.State) -> bool:
    """Set a flag's state unless it changed concurrently, and return whether it was set."""
    updated_count = Flag.objects.filter(pk=flag.pk, state=flag.state).update(state=state)
    update_blocked_status([flag.riddle_id])
    return bool(updated_count)
