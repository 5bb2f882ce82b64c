"""The splits and options that a release inherits from other releases of its collection."""

from riddles.models import Item, Release
from riddlesmith.db.bulk import stream_instances

_UNUSED_ITEM_FIELDS = (
    "uid", "question", "hint", "explanation", "answer", "accepted", "machine_made", "swapped",
    "avoid", "fingerprint",
)  # fmt: skip


class ReleaseLineage:
    """The predecessors of a release: those whose splits bind it, in order of precedence.

    Frozen releases precede drafts. The latest frozen `resplit` release supersedes all before it.
    """

    def __init__(self, release: Release) -> None:
        self.release, self.predecessors = release, [release]
        if not release.resplit:
            siblings = Release.query_listed().filter(collection=release.collection_id)
            siblings = siblings.defer("left_out", "shortfalls")
            frozen = list(siblings.filter(state=Release.State.FROZEN).order_by("frozen_at", "id"))
            start = max((index for index, other in enumerate(frozen) if other.resplit), default=0)
            drafts = siblings.filter(state=Release.State.DRAFT, resplit=False).order_by("id")
            self.predecessors = [*frozen[start:], *drafts]

    def get_resplit_id(self) -> int:
        """Return the id of the earlier release that last reassigned all splits, or 0.

        It is also 0 if this release reassigns the splits itself.
        """
        first = next(iter(self.predecessors), self.release)
        return first.pk if first.resplit and first != self.release else 0

    def load_splits(self) -> dict[int, str]:
        """Return the data split that earlier releases assigned to each riddle, by riddle id."""
        splits: dict[int, str] = {}
        for predecessor in reversed(self.predecessors):
            splits.update(predecessor.items.values_list("riddle", "split"))
        return splits

    def find_baseline(self) -> Release | None:
        """Return the earlier release whose distractors this build should reuse, or None.

        That is its own previous build, or else the latest release with the same seed and choice
        count, preferring one with the same methods of choosing distractors.
        """
        if (release := self.release).state == Release.State.DRAFT:
            return release
        settings, modes = (release.seed, release.choices), release.mode_summary
        others = [r for r in self.predecessors if r != release and (r.seed, r.choices) == settings]
        return max(others, key=lambda r: (r.mode_summary == modes, r.is_frozen, r.pk), default=None)

    def load_baseline_items(self) -> dict[int, Item]:
        """Load an earlier release's items by riddle id, so that their options can be reused.

        Omit riddle types for which the two releases choose distractors by different methods.
        """
        if not (baseline := self.find_baseline()):
            return {}
        types = [t for t, m in baseline.modes_by_type.items() if m == self.release.get_type_mode(t)]
        items = stream_instances(baseline.items.filter(type__in=types), *_UNUSED_ITEM_FIELDS)
        return {item.riddle_id: item for item in items}
