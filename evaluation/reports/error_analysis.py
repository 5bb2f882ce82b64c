"""The error browser: test items filtered by who got them wrong, with one or two runs' answers."""

from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
from django.db import models
from django.utils.translation import gettext_lazy as _

from evaluation.models import Prediction, Run
from evaluation.selectors.item_analysis import ItemAnalysis
from evaluation.statistics.intervals import PairedTest, run_mcnemar_test
from riddles.models import Item
from riddlesmith.db.bulk import BATCH_SIZE


class ErrorCondition(models.TextChoices):
    FIRST = "a", _("A is wrong")
    SECOND = "b", _("B is wrong")
    ONLY_FIRST = "only-a", _("Only A is wrong")
    ONLY_SECOND = "only-b", _("Only B is wrong")
    BOTH = "both", _("Both are wrong")
    PEOPLE = "people", _("Most people are wrong")
    MODELS = "models", _("Most models are wrong")
    ANY = "any", _("Right or wrong")


TWO_RUN_CONDITIONS = frozenset(map(ErrorCondition, ("b", "only-a", "only-b", "both")))


class ErrorCase(NamedTuple):
    item: Item
    options: list[tuple[str, str, int, int]]  # text, origin, counts among people and among models
    predictions: list[Prediction | None]  # one for each compared run


class ErrorBrowser:
    def __init__(self, analysis: ItemAnalysis, runs: Sequence[Run]) -> None:
        self._analysis, self._runs = analysis, runs
        self._predictions = analysis.arrays.load_predictions(runs)
        self._scores = analysis.arrays.score_predictions(self._predictions)

    def compare_runs(self) -> PairedTest | None:
        """Return McNemar's test between the two selected runs, or None without exactly two."""
        return run_mcnemar_test(*self._scores) if len(self._runs) == 2 else None

    def find_columns(
        self, condition: str, riddle_type: str = "", option: str = "", origin: str = ""
    ) -> list[int]:
        """Return the array indices of the test items that match the error browser's filters.

        `option` and `origin` match the text and the source of the distractor that was selected.
        """
        first, second, arrays = self._scores[0], self._scores[-1], self._analysis.arrays
        people, solvers = self._analysis.people, self._analysis.models
        mask, predictions = {
            ErrorCondition.FIRST: (first == 0, self._predictions[:1]),
            ErrorCondition.SECOND: (second == 0, self._predictions[-1:]),
            ErrorCondition.ONLY_FIRST: (first < second, self._predictions[:1]),
            ErrorCondition.ONLY_SECOND: (first > second, self._predictions[-1:]),
            ErrorCondition.BOTH: (first + second == 0, self._predictions),
            ErrorCondition.PEOPLE: (people.difficulty > 0.5, people.predictions),
            ErrorCondition.MODELS: (solvers.difficulty > 0.5, solvers.predictions),
            ErrorCondition.ANY: (~np.isnan(self._scores).all(0), self._predictions),
        }[ErrorCondition(condition)]
        if riddle_type:
            mask = mask & (arrays.types == riddle_type)
        if option or origin:
            option_mask = arrays.match_origin(origin) if origin else True
            option_mask &= arrays.match_text(option) if option else True
            is_match = np.asarray(option_mask)[np.arange(predictions.shape[1]), predictions.clip(0)]
            mask = mask & (is_match & (predictions >= 0) & (predictions != arrays.labels)).any(0)
        return list(np.flatnonzero(mask).tolist())

    def load_cases(self, columns: Sequence[int]) -> list[ErrorCase]:
        """Load the test items at indices `columns`, with choice counts and run predictions."""
        items = list(self._analysis.iter_items(columns))
        prediction_by_key = {
            (prediction.run_id, prediction.item_id): prediction
            for item_ids in batched((item.pk for _column, item in items), BATCH_SIZE)
            for prediction in Prediction.objects.filter(run__in=self._runs, item__in=item_ids)
        }
        people, solvers = self._analysis.people.option_counts, self._analysis.models.option_counts
        cases = []
        for column, item in items:
            predictions = [prediction_by_key.get((run.pk, item.pk)) for run in self._runs]
            for prediction in filter(None, predictions):
                prediction.item = item  # `Prediction.text` would otherwise query it.
            options = [
                (text, origin, int(people[column, index]), int(solvers[column, index]))
                for index, (text, origin) in enumerate(item.options)
            ]
            cases.append(ErrorCase(item, options, predictions))
        return cases
