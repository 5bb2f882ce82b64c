"""A study's results: accuracy tables and agreement between participants."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import median

import numpy as np
from django.utils.translation import gettext as _

from annotation.models import Answer, Sitting, Study
from annotation.quiz.sampling import find_items_seen_by
from annotation.quiz.scoring import is_session_counted, is_too_fast
from annotation.selectors.agreement import compute_krippendorff_alpha
from evaluation.reports import tables
from evaluation.reports.tables import EMPTY_CELL, Cell, Table, format_count, format_percent
from evaluation.selectors.item_analysis import count_predictions
from evaluation.selectors.split_arrays import NOT_ASKED, get_test_arrays, get_type_weights
from evaluation.statistics.intervals import estimate_accuracy_by_type, estimate_weighted_accuracy
from riddles.models import Item
from riddles.selectors.riddles import get_type_label


@dataclass(frozen=True)
class ParticipantResult:
    session: Sitting
    answer_seconds: list[float]
    median_seconds: float
    accuracy: float | None

    @property
    def is_counted(self) -> bool:
        """Whether this participant's quiz answers count toward the reported human accuracy.

        By default they must be complete, not implausibly fast, and by someone with no account.
        """
        return is_session_counted(self.session, self.answer_seconds)

    @property
    def is_too_fast(self) -> bool:
        """Whether the participant's median response time is implausibly short."""
        return is_too_fast(self.answer_seconds)

    def count_seen_items(self) -> int:
        """Count the quiz riddles this participant edited, reviewed or reported (0 if anonymous)."""
        member, study = self.session.member, self.session.study
        return len(find_items_seen_by([member], study.release) & {*study.items}) if member else 0


def _format_boolean(value: bool | None) -> Cell:
    """Return a table cell with Yes or No, or an empty cell for None."""
    return EMPTY_CELL if value is None else Cell(_("Yes") if value else _("No"))


class StudyResults:
    """A study's answers. `choices` and `scores` have shape `(participant_count, item_count)`."""

    def __init__(self, study: Study) -> None:
        arrays = get_test_arrays(study.release)
        columns = arrays.get_columns(study.items)
        self.study = study
        self.types: list[str] = arrays.types[columns].tolist()
        self.weights = get_type_weights(study.release, self.types)
        sessions = list(study.sittings.select_related("member").order_by("number"))
        row_by_id = {session.pk: row for row, session in enumerate(sessions)}
        column_by_id = {pk: column for column, pk in enumerate(arrays.item_ids[columns].tolist())}
        self.choices = np.full((len(sessions), len(column_by_id)), NOT_ASKED, np.int16)
        seconds_by_id = defaultdict(list)
        answers = Answer.objects.filter(sitting__in=row_by_id)
        fields = ("sitting", "item", "choice", "seconds")
        for session_id, item_id, choice, seconds in answers.values_list(*fields):
            self.choices[row_by_id[session_id], column_by_id[item_id]] = choice
            seconds_by_id[session_id].append(seconds)
        self.scores = arrays.score_predictions(self.choices, columns)
        self.participants: list[ParticipantResult] = []
        for session, scores in zip(sessions, self.scores, strict=True):
            times = seconds_by_id[session.pk]
            metrics = (median(times), float(np.nanmean(scores))) if times else (np.nan, None)
            self.participants.append(ParticipantResult(session, times, *metrics))
        self.counted_rows = [row for row, p in enumerate(self.participants) if p.is_counted]

    def build_summary_table(self) -> Table:
        """Tabulate the accuracy of the counted quiz participants, overall and per riddle type.

        The overall rows are the plain mean and the mean weighted by the release's type shares.
        """
        scores, item_count = self.scores[self.counted_rows], len(self.types)
        mean = estimate_weighted_accuracy(scores, [""] * item_count, {"": 1})
        estimates = [mean, *estimate_accuracy_by_type(scores, self.types, self.weights)]
        labels = [
            _("Mean over participants, as in the paper"),
            _("Weighted by the release's type distribution"),
        ]
        labels += map(get_type_label, self.weights)
        counts = [item_count, item_count, *map(self.types.count, self.weights)]
        rows = [
            [Cell(label), format_count(count), tables.format_estimate(estimate)]
            for label, count, estimate in zip(labels, counts, estimates, strict=True)
        ]
        note = _("Each %(level)s confidence interval accounts for participant and item variance.")
        note %= {"level": "95%"}
        if len(self.counted_rows) == 1:
            note = _("With one participant, the interval accounts for item variance only.")
        return Table("results", _("Results"), ["", _("Items"), _("Accuracy")], rows, note)

    def build_participant_table(self) -> Table:
        """Tabulate each participant's response time, and accuracy overall and by type."""
        header = [_("Participant"), _("Native speaker"), _("Included"), _("Answers")]
        header += [_("Median time (s)"), _("Accuracy"), *map(get_type_label, self.weights)]
        rows = []
        for result, scores in zip(self.participants, self.scores, strict=True):
            row = [Cell(str(result.session)), _format_boolean(result.session.native)]
            row += [_format_boolean(result.is_counted), format_count(len(result.answer_seconds))]
            row += [tables.format_decimal(result.median_seconds), format_percent(result.accuracy)]
            for riddle_type in self.weights:
                answered = scores[np.equal(self.types, riddle_type) & ~np.isnan(scores)]
                row.append(format_percent(float(answered.mean())) if len(answered) else EMPTY_CELL)
            rows.append(row)
        return Table("people", _("Participants"), header, rows)

    def build_answer_table(self) -> Table:
        """Tabulate every quiz answer, marking whether its participant counts in the statistics."""
        counted_numbers = {self.participants[row].session.number for row in self.counted_rows}
        items = Item.objects.only("uid", "question", "choices", "label").in_bulk(self.study.items)
        answers = Answer.objects.filter(sitting__study=self.study).order_by("sitting", "id")
        rows = []
        for number, pk, choice, seconds in answers.values_list(
            "sitting__number", "item", "choice", "seconds"
        ):
            item = items[pk]
            row = [Cell(f"P{number}"), Cell(item.uid), Cell(item.choices[choice])]
            row += [format_count(int(choice == item.label)), tables.format_decimal(seconds)]
            rows.append([*row, Cell(item.question), format_count(int(number in counted_numbers))])
        header = ["participant", "id", "choice", "correct", "seconds", "question", "counts"]
        return Table("answers", _("Answers"), header, rows)

    def count_reports(self) -> list[tuple[Item, list[tuple[str, int]]]]:
        """Return the items reported to have several answers, with report counts per option."""
        counts: dict[int, Counter[int]] = defaultdict(Counter)
        for participant in self.participants:
            for item_id, indices in participant.session.reports.items():
                counts[int(item_id)].update(indices)
        return [
            (item, [(item.choices[index], count) for index, count in counts[pk].most_common()])
            for pk, item in sorted(Item.objects.in_bulk(counts).items())
        ]

    def compute_agreement(self) -> tuple[float | None, float | None]:
        """Return how often two participants select the same option, and Krippendorff's alpha."""
        counts = count_predictions(self.choices[self.counted_rows])
        if not (pair_count := int((counts.sum(1) * (counts.sum(1) - 1)).sum())):
            return None, None
        agreeing_pair_count = int((counts * (counts - 1)).sum())
        return agreeing_pair_count / pair_count, compute_krippendorff_alpha(counts)[0]
