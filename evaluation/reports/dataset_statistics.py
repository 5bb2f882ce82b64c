"""Descriptive statistics of a frozen release, which are computed once and stored."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import batched
from typing import Any

from django.db.models import Max
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from evaluation.models import Description
from evaluation.reports.charts import Chart
from evaluation.reports.tables import Cell, Table, format_count, format_decimal, format_percent
from evaluation.selectors.split_arrays import get_type_weights
from riddles.models import ExclusionReason, Release, Split
from riddles.models.riddles import ORIGIN_GLOBAL, ORIGIN_IMPORTED, ORIGIN_LOCAL, DistractorKind
from riddles.selectors.riddles import get_type_label
from riddles.splits import SPLITS

ORIGIN_LABELS = {
    ORIGIN_GLOBAL: gettext_lazy("Written here"),
    ORIGIN_IMPORTED: gettext_lazy("Imported"),
    ORIGIN_LOCAL: gettext_lazy("Sampled"),
}
# Two or more letters of Latin, Greek, Cyrillic, kana or Hangul. One letter is a shape or a name.
_FOREIGN_WORD = re.compile("[A-Za-zＡ-Ｚａ-ｚÀ-ÖØ-öø-ɏΑ-ωЀ-ӿぁ-ゖァ-ヺ가-힣]{2,}")
_MAX_EXAMPLES = 3


class DatasetStatistics:
    def __init__(self, release: Release) -> None:
        if not (description := Description.objects.filter(release=release).first()):
            defaults = {"facts": _count_items(release) | {"funnel": _count_removals(release)}}
            description = Description.objects.get_or_create(release=release, defaults=defaults)[0]
        self.counts, self.item_count = description.facts, release.size
        self.type_sizes = get_type_weights(release, release.counts)
        steps = ("stored", "rejected", "duplicates")
        self.collected_count: int = sum(self.counts["funnel"][step] for step in steps)

    def build_types_chart(self) -> Chart:
        """Build a bar chart of each riddle type's share of the release's items."""
        labels = tuple(map(get_type_label, self.type_sizes))
        fractions = tuple(size / self.item_count for size in self.type_sizes.values())
        return Chart("types", _("Share of types"), "bar", labels, (("", fractions),))

    def build_tables(self) -> list[Table]:
        """Build all descriptive tables of the release, such as type shares and text lengths."""
        sizes, header = self.type_sizes, [_("Type"), _("Items"), _("Share")]
        types = [_build_row(get_type_label(t), size, self.item_count) for t, size in sizes.items()]
        answers = [[Cell(answer), format_count(count)] for answer, count in self.counts["answers"]]
        foreign = [
            [*_build_row(get_type_label(name), count, sizes[name]), Cell(", ".join(words))]
            for name, (count, words) in sorted(self.counts["foreign"].items())
        ]
        note = _("The question or the answer holds two or more letters of another script in a row.")
        answers_title = _("The ten most frequent answers")
        foreign_title = _("Riddles with foreign words")
        return [
            Table("types", _("Share of types"), header, types),
            self.build_lengths_table(),
            Table("answers", answers_title, [_("Answer"), _("Items")], answers),
            self._build_funnel_table(),
            Table("foreign", foreign_title, [*header, _("Examples")], foreign, note),
            self.build_origins_table(),
        ]

    def build_lengths_table(self) -> Table:
        """Tabulate mean and maximum question and answer lengths by riddle type and split."""
        rows = []
        for name, split, count, *lengths in self.counts["lengths"]:
            row = [Cell(get_type_label(name)), Cell(str(Split(split).label)), format_count(count)]
            for total_length, max_length in batched(lengths, 2):
                row += [format_decimal(total_length / count), format_count(max_length)]
            rows.append(row)
        header = [_("Type"), _("Split"), _("Items"), _("Mean question"), _("Longest question")]
        header += [_("Mean answer"), _("Longest answer")]
        note = _("Lengths are in characters, without the hint.")
        return Table("splits", _("Splits and lengths"), header, rows, note)

    def build_origins_table(self) -> Table:
        """Tabulate distractor counts by source (such as sampled) and relation to the answer."""
        total, rows = sum(row[2] for row in self.counts["origins"]), []
        for origin, kind, count in self.counts["origins"]:
            label = str(DistractorKind(kind).label) if kind else "–"
            rows.append([Cell(str(ORIGIN_LABELS[origin])), *_build_row(label, count, total)])
        header = [_("Origin"), _("Kind"), _("Distractors"), _("Share")]
        return Table("origins", _("Distractors by origin and kind"), header, rows)

    def _build_funnel_table(self) -> Table:
        """Tabulate the riddles that each filter removed and left, from import to release.

        The filters are rejection on import, deduplication, review and exclusion from the release.
        """
        funnel, remaining = self.counts["funnel"], self.collected_count
        exclusions = sorted(funnel["left_out"].items())
        inactive_count = funnel["stored"] - self.item_count - sum(funnel["left_out"].values())
        rows = [[Cell(_("Rows collected")), Cell("–"), format_count(remaining)]]
        for label, removed in (
            (_("Rejected on import"), funnel["rejected"]),
            (_("Duplicates merged on import"), funnel["duplicates"]),
            (_("Dropped or merged in review"), inactive_count),
            *((str(ExclusionReason(reason).label), count) for reason, count in exclusions),
        ):
            remaining -= removed
            rows.append([Cell(label), format_count(removed), format_count(remaining)])
        rows.append([Cell(_("Released")), Cell("–"), format_count(self.item_count)])
        header = [_("Step"), _("Removed"), _("Left")]
        return Table("funnel", _("From collected to released"), header, rows)


def _build_row(label: str, count: int, total: int) -> list[Cell]:
    """Build a table row of a label, a count and that count's percentage of `total`."""
    return [Cell(label), format_count(count), format_percent(count / total)]


def _count_items(release: Release) -> dict[str, Any]:
    """Compute descriptive statistics of a release's items.

    The dict has the question and answer lengths, the ten most frequent answers, the distractor
    counts by origin, and the number of items with non-Chinese words.
    """
    lengths: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    answer_counts: Counter[str] = Counter()
    origin_counts: Counter[tuple[str, str]] = Counter()
    foreign_words: dict[str, list[str]] = defaultdict(list)
    rows = release.items.values_list("type", "split", "question", "answer", "origins")
    for riddle_type, split, question, answer, origins in rows.order_by("id").iterator():
        lengths[riddle_type, split].append((len(question), len(answer)))
        answer_counts[answer] += 1
        origin_counts.update((o, "") for o in origins if o in (ORIGIN_IMPORTED, ORIGIN_LOCAL))
        foreign_words[riddle_type] += _FOREIGN_WORD.findall(f"{answer}\n{question}")[:1]
    for distractor, _is_generated in iter_written_distractors(release):
        origin_counts[ORIGIN_GLOBAL, distractor.get("kind", "")] += 1
    return {
        # The type, the split, the item count, then the sum and maximum of each length.
        "lengths": [
            [riddle_type, split, len(pairs)]
            + [reduce(values) for values in zip(*pairs, strict=True) for reduce in (sum, max)]
            for riddle_type in sorted(release.counts)
            for split in SPLITS
            if (pairs := lengths[riddle_type, split])
        ],
        "answers": sorted(answer_counts.items(), key=lambda entry: (-entry[1], entry[0]))[:10],
        "origins": [[*key, count] for key, count in sorted(origin_counts.items())],
        "foreign": {key: [len(w), w[:_MAX_EXAMPLES]] for key, w in foreign_words.items()},
    }


def iter_written_distractors(release: Release) -> Iterator[tuple[dict[str, str], bool]]:
    """Yield `(metadata, is_model_generated)` for each distractor that annotators supplied.

    The metadata is empty if the distractor was edited after the release was built.
    """
    items = release.items.filter(origins__icontains=ORIGIN_GLOBAL)
    rows = items.values_list("choices", "origins", "machine_made", "riddle__distractors")
    for choices, origins, generated_texts, distractors in rows:
        distractor_by_text = {distractor["text"]: distractor for distractor in distractors}
        for text, origin in zip(choices, origins, strict=True):
            if origin == ORIGIN_GLOBAL:
                yield distractor_by_text.get(text, {}), text in generated_texts


def _count_removals(release: Release) -> dict[str, Any]:
    """Count the imported riddles that did not reach a release, by cause.

    The dict has the rows `rejected` or merged as `duplicates` on import, the total of `stored`
    riddles, and `left_out`: the number that the release excluded, per reason.
    """
    collection = release.collection
    riddles = collection.riddles.filter(id__lte=release.drawn_from["newest"])
    imports = collection.imports.filter(id__lte=riddles.aggregate(last=Max("batch"))["last"])
    imports = imports.filter(report__isnull=False, undone__isnull=True)
    rows = imports.values_list("report__rejected", "report__duplicates")
    reasons = Counter(entry["reason"] for entry in release.left_out)
    del reasons[ExclusionReason.IMPORTED_LATER]  # `drawn_from` does not count these riddles.
    return {
        "rejected": sum(row[0] for row in rows),
        "duplicates": sum(row[1] for row in rows),
        "stored": release.drawn_from["riddles"],
        "left_out": reasons,
    }
