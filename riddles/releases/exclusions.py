"""Exclusions that are needed without building a release, and so without NumPy."""

from riddles.models import ExclusionReason, Release, Riddle
from riddles.services.offensive_terms import list_offensive_option_riddles


def build_exclusion(riddle: Riddle, reason: ExclusionReason) -> dict[str, str]:
    """Return the record that says which riddle a release excludes and why."""
    record = {"id": riddle.uid, "question": riddle.question, "source": riddle.source}
    return record | {"reason": reason.value}


def list_later_imports(release: Release) -> list[dict[str, str]]:
    """List an exclusion dict for each active riddle imported after the release was built."""
    riddles = release.collection.riddles.filter(
        id__gt=release.drawn_from["newest"], state=Riddle.State.ACTIVE
    )
    riddles = riddles.only("collection", "uid", "question", "source").order_by("id")
    return [build_exclusion(r, ExclusionReason.IMPORTED_LATER) for r in riddles.iterator()]


def compute_offensive_checksum(release: Release) -> int:
    """Sum the ids of riddles with offensive imported options, to detect an outdated draft.

    Their flags change no riddle's row. Return 0 unless the release keeps imported choices, as
    only then are those riddles excluded.
    """
    ids = list_offensive_option_riddles(release.collection) if release.has_keep_mode else []
    return sum(set(ids))
