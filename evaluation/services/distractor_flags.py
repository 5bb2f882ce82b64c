"""Flags for distractors that predictions show to be too weak or a second answer."""

import math
from collections.abc import Iterator

import numpy as np
from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from evaluation.selectors.item_analysis import ItemAnalysis, count_predictions
from evaluation.selectors.split_arrays import NOT_ASKED, PredictionMatrix, SplitArrays
from evaluation.statistics.intervals import compute_sign_test
from evaluation.statistics.metrics import compute_wilson_interval
from riddles.models import Flag, Release, Riddle
from riddles.services.flags import build_automatic_flag, save_new_flags
from riddlesmith.db.bulk import iter_write_batches
from riddlesmith.progress import ProgressCallback

_UNPICKED, _BEATS_KEY = "unpicked", "beats-key"  # check ids
_REASONS = {
    _UNPICKED: gettext_noop("In %(release)s, none of %(answers)s answers picked “%(option)s”."),
    _BEATS_KEY: gettext_noop(
        "In %(release)s, %(picked)s strong solvers picked “%(option)s”, and %(right)s the answer."
    ),
}
_KIND_AND_SEVERITY = {_UNPICKED: (Flag.Kind.WEAK, 20), _BEATS_KEY: (Flag.Kind.SECOND_ANSWER, 70)}
_SIGNIFICANCE_LEVEL, _AVOIDANCE_SIGNIFICANCE_LEVEL = 0.05, 0.01
# An option that none of this many answers selected has a selection rate under 5%.
_MIN_ANSWER_COUNT = math.ceil(math.log(_SIGNIFICANCE_LEVEL) / math.log(1 - 0.05))


def _select_strong_solvers(arrays: SplitArrays, predictions: PredictionMatrix) -> list[int]:
    """Return the row indices of the better half of solvers, if their 95% CI is above chance."""
    is_asked = predictions != NOT_ASKED
    totals, correct = is_asked.sum(1), (predictions == arrays.labels).sum(1)
    accuracy, chance = correct / totals, (is_asked * arrays.chance).sum(1) / totals
    rows = np.flatnonzero(accuracy >= np.median(accuracy)).tolist()
    return [i for i in rows if compute_wilson_interval(correct[i], totals[i])[0] > chance[i]]


def _iter_findings(analysis: ItemAnalysis) -> Iterator[tuple[int, int, str, dict[str, str]]]:
    """Yield each distractor that no solver selects, or that the best prefer to the answer.

    Each result is (item index, choice index, check id, values for the flag's message).
    """
    arrays = analysis.arrays
    predictions = np.concatenate([analysis.people.predictions, analysis.models.predictions])
    predictions = predictions[(predictions != NOT_ASKED).any(1)]
    if not len(predictions):
        return
    all_counts = count_predictions(predictions).tolist()
    strong_rows = _select_strong_solvers(arrays, predictions)
    strong_counts = count_predictions(predictions[strong_rows]).tolist()
    for column, label in enumerate(arrays.labels.tolist()):
        distractors = [index for index in range(arrays.choice_counts[column]) if index != label]
        counts, correct = all_counts[column], strong_counts[column][label]
        # Wrong answers that all avoid an option are stronger evidence than correct answers.
        avoidance_p_value = (1 - 1 / len(distractors)) ** (sum(counts) - counts[label])
        is_avoided = avoidance_p_value < _AVOIDANCE_SIGNIFICANCE_LEVEL
        for index in distractors:
            selected = strong_counts[column][index]
            if not counts[index] and (sum(counts) >= _MIN_ANSWER_COUNT or is_avoided):
                yield column, index, _UNPICKED, {"answers": str(sum(counts))}
            elif selected > correct and compute_sign_test(selected, correct) < _SIGNIFICANCE_LEVEL:
                yield column, index, _BEATS_KEY, {"picked": str(selected), "right": str(correct)}


def sync_distractor_flags(release: Release, progress: ProgressCallback) -> None:
    """Flag for review a release's distractors that no solver selects or that the best ones prefer.

    Withdraw the review flags that the stored predictions no longer support.
    """
    progress(_("Analysing distractors"), 0, 0)
    analysis = ItemAnalysis(release, None)
    findings = list(_iter_findings(analysis))
    items = dict(analysis.iter_items(sorted({finding[0] for finding in findings})))
    flags = {}
    for column, index, check_id, counts in findings:
        riddle, option = Riddle(pk=items[column].riddle_id), items[column].choices[index]
        kind, severity = _KIND_AND_SEVERITY[check_id]
        values = {"release": release.name, "option": option} | counts
        flag = build_automatic_flag(
            riddle, check_id, kind, _REASONS[check_id], values, severity, option=option
        )
        flags[riddle.pk, flag.evidence] = flag
    for batch in iter_write_batches([*flags.values()], _("Storing"), progress):
        save_new_flags(batch)
    unresolved = Flag.objects.filter(state__in=[Flag.State.OPEN, Flag.State.WITHDRAWN])
    collection_flags = unresolved.filter(riddle__collection=release.collection_id)
    release_flags = collection_flags.filter(check_id__in=_REASONS, values__release=release.name)
    stored_ids = list(release_flags.values_list("id", flat=True))
    for flag_ids in iter_write_batches(stored_ids, _("Storing"), progress, 200):
        with transaction.atomic():
            for stored in unresolved.filter(pk__in=flag_ids).select_for_update():
                current = flags.get((stored.riddle_id, stored.evidence))
                state = Flag.State.OPEN if current else Flag.State.WITHDRAWN
                if (stored.state, stored.values) != (state, (current or stored).values):
                    stored.state, stored.values = state, (current or stored).values
                    stored.save(update_fields=["state", "values"])
