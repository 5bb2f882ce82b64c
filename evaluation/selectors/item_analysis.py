"""Statistics of each test item and its options, separately for people and for models."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from evaluation.selectors.entries import Entries, list_model_entries, list_person_entries
from evaluation.selectors.split_arrays import PredictionMatrix, SplitArrays, get_test_arrays
from evaluation.statistics.intervals import ScoreArray, compute_difficulty, compute_discrimination
from riddles.models import Item, Release
from riddles.validators import MAX_CHOICES
from riddlesmith.accounts.models import User
from riddlesmith.db.bulk import BATCH_SIZE


def count_predictions(predictions: PredictionMatrix) -> NDArray[np.int64]:
    """Return how often each option was selected, with shape `(item_count, MAX_CHOICES)`."""
    return np.stack([(predictions == index).sum(0) for index in range(MAX_CHOICES)], 1)


class GroupStatistics:
    """Item statistics of some entries. Seeds are not independent, so only the first counts."""

    def __init__(self, arrays: SplitArrays, entries: Entries) -> None:
        self.entries = entries
        self.predictions = arrays.load_predictions([entry.run for entry in entries])
        self.scores = arrays.score_predictions(self.predictions)
        self.answer_counts = (~np.isnan(self.scores)).sum(0)
        self.option_counts = count_predictions(self.predictions)
        self.difficulty = compute_difficulty(self.scores)

    @cached_property
    def discrimination(self) -> ScoreArray:
        """Each item's correlation between solving it and a solver's accuracy on other items."""
        return compute_discrimination(self.scores)


class ItemAnalysis:
    """Item statistics of a release. Heuristic baselines are excluded: they solve no riddle."""

    def __init__(self, release: Release, user: User | None) -> None:
        self.release, self.arrays = release, get_test_arrays(release)
        self.model_entries = list_model_entries(release)
        non_heuristic = [entry for entry in self.model_entries if not entry.is_heuristic]
        self.models = GroupStatistics(self.arrays, non_heuristic)
        self.people = GroupStatistics(self.arrays, list_person_entries(release, user))

    def iter_items(self, columns: Sequence[int]) -> Iterator[tuple[int, Item]]:
        """Yield (index, `Item`) for each given index into the test split, loading in batches."""
        for batch in batched(columns, BATCH_SIZE):
            item_ids = self.arrays.item_ids[list(batch)].tolist()
            items = Item.objects.defer("avoid").in_bulk(item_ids)
            yield from zip(batch, (items[pk] for pk in item_ids), strict=True)

    def sort_columns(self, ordering: str = "") -> list[int]:
        """Return the indices of answered test items, hardest first for "people" or "models".

        If `ordering` ends in "-discrimination", start with the items that least separate strong
        from weak solvers.
        """
        use_models = ordering.startswith("models") or not self.people.entries
        group = self.models if use_models else self.people
        keys = group.discrimination if ordering.endswith("discrimination") else -group.difficulty
        is_answered = self.people.answer_counts + self.models.answer_counts > 0
        columns = np.argsort(keys, kind="stable")
        return list(columns[is_answered[columns]].tolist())
