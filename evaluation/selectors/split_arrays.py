"""A release's test split and the predictions on it, as NumPy arrays.

`Run.picks` holds one character for each item, so that reports read no `Prediction` rows.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from types import EllipsisType

import numpy as np
from numpy.typing import NDArray

from evaluation.models import Run
from evaluation.statistics.intervals import ScoreArray
from riddles.models import Item, Release
from riddles.splits import TEST
from riddles.text.normalization import get_answer_key
from riddles.validators import MAX_CHOICES
from riddlesmith.db.bulk import stream_values

# Shape `(run_count, item_count)`: a choice index, or a negative code if unparsed or not asked.
PredictionMatrix = NDArray[np.int16]
NOT_ASKED = ord(Run.NOT_ASKED) - ord("0")


class SplitArrays:
    """Read-only arrays with one column for each test item, in id order. See `get_test_arrays`."""

    def __init__(self, release_id: int) -> None:
        self._items = Item.objects.filter(release=release_id, split=TEST).order_by("id")
        rows = list(stream_values(self._items, "id", "type", "label", "origins"))
        self.item_ids = np.array([row[0] for row in rows], np.int64)
        self.types = np.array([row[1] for row in rows], str)
        self.labels = np.array([row[2] for row in rows], np.int16)
        self.choice_counts = np.array([len(row[3]) for row in rows], np.int16)
        self.chance = 1 / self.choice_counts
        self._origin_initials = np.full((len(rows), MAX_CHOICES), "", "U1")
        for column, row in enumerate(rows):
            self._origin_initials[column, : len(row[3])] = row[3]

    def match_origin(self, origin: str) -> NDArray[np.bool_]:
        """Return an `(item_count, MAX_CHOICES)` mask of the options whose source is `origin`."""
        mask: NDArray[np.bool_] = self._origin_initials == origin[0]
        return mask

    def match_text(self, text: str) -> NDArray[np.bool_]:
        """Return which options equal `text`, with shape `(item_count, MAX_CHOICES)`."""
        mask, key = np.zeros(self._origin_initials.shape, bool), get_answer_key(text)
        for column, (choices,) in enumerate(stream_values(self._items, "choices")):
            mask[column, : len(choices)] = [get_answer_key(choice) == key for choice in choices]
        return mask

    def get_columns(self, item_ids: Iterable[int]) -> NDArray[np.intp]:
        """Return the sorted indices of `item_ids` in the test split, ignoring other ids."""
        return np.flatnonzero(np.isin(self.item_ids, np.fromiter(item_ids, np.int64)))

    def load_predictions(self, runs: Sequence[Run]) -> PredictionMatrix:
        """Load the choice indices of `runs` as a matrix of shape `(run_count, item_count)`.

        A concurrently deleted run counts as not having been asked any item.
        """
        stored_runs = Run.objects.filter(pk__in=[run.pk for run in runs])
        encoded, item_count = dict(stored_runs.values_list("id", "picks")), len(self.item_ids)
        joined = "".join(encoded.get(run.pk) or Run.NOT_ASKED * item_count for run in runs)
        codes = np.frombuffer(joined.encode(), np.uint8).reshape(len(runs), item_count)
        return codes.astype(np.int16) - ord("0")

    def score_predictions(
        self, predictions: PredictionMatrix, columns: NDArray[np.intp] | EllipsisType = ...
    ) -> ScoreArray:
        """Score each predicted choice as 1 (correct), 0 (wrong) or NaN (item not asked).

        `predictions` covers the item indices `columns`, by default all items.
        """
        is_correct = predictions == self.labels[columns]
        scores: ScoreArray = np.where(predictions == NOT_ASKED, np.nan, is_correct)
        return scores

    def load_scores(self, runs: Sequence[Run]) -> ScoreArray:
        """Load a run-by-item matrix of 1 (correct), 0 (wrong) or NaN (item not asked)."""
        return self.score_predictions(self.load_predictions(runs))


def get_test_arrays(release: Release) -> SplitArrays:
    """Return a frozen release's test item ids, types and labels as arrays, cached per process."""
    return _load_test_arrays(release.pk, release.frozen_at)


@lru_cache(maxsize=4)
def _load_test_arrays(release_id: int, frozen_at: datetime | None) -> SplitArrays:
    """Load a release's test split as NumPy arrays, cached by release id and freeze time."""
    return SplitArrays(release_id)


def get_type_weights(release: Release, types: Iterable[str]) -> Mapping[str, int]:
    """Return the release's item count for each distinct type in `types`, sorted by type."""
    return {name: sum(release.counts[name].values()) for name in sorted(set(map(str, types)))}
