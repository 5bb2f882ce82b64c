"""Export as a directory for `datasets.load_dataset`, with a data card."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from django.db.models import Count
from django.utils import translation

from evaluation.reports.audit import build_audit_table
from evaluation.reports.dataset_statistics import DatasetStatistics, iter_written_distractors
from evaluation.reports.tables import Cell, Table, escape_markdown, format_count, render_markdown
from evaluation.services.audits import get_or_compute_audit
from riddles.models import Release
from riddles.releases.export import export_release_files, is_private_source, list_legacy_swaps
from riddles.releases.licences import get_hub_identifier
from riddles.releases.notices import describe_selection
from riddles.splits import SPLITS

_STRING_FIELDS = ("id", "type", "question", "hint", "explanation", "answer", "split")
_LIST_FIELDS = ("choices", "origins", "accepted", "machine_made")
# Explicit, because no type can be inferred for a list that is empty in the first rows.
_FEATURES = [
    *({"name": name, "dtype": "string"} for name in _STRING_FIELDS),
    *({"name": name, "list": "string"} for name in _LIST_FIELDS),
    {"name": "label", "dtype": "int64"},
]
_USAGE_NOTICE = (
    "**Answer items one at a time.** Within a split, an option is right in fixed proportion to how "
    "often it is shown, so a solver that looks at many items together can work labels out. For the "
    "same reason there is no version with hidden test labels. Show a model only `question`, `hint` "
    "and `choices`."
)


def format_yaml(data: dict[str, Any]) -> str:
    """Format a dict as YAML, writing each value as JSON so that any user input is quoted."""
    return "".join(f"{key}: {json.dumps(data[key], ensure_ascii=False)}\n" for key in data)


def _render_front_matter(release: Release, splits: list[str]) -> str:
    """Render the data card's YAML header: name, licence, split files and column types."""
    data_files = [{"split": split, "path": f"{split}.jsonl"} for split in splits]
    metadata = {
        "pretty_name": f"{release.collection.name} {release.name}",
        "language": ["zh"],
        "task_categories": ["multiple-choice"],
        "license": get_hub_identifier(release.licence),
        "configs": [{"config_name": "default", "data_files": data_files}],
        "dataset_info": {"features": _FEATURES},
    }
    return f"---\n{format_yaml(metadata)}---"


def _render_counts(title: str, header: list[str], counts: Iterable[tuple[str, int]]) -> str:
    """Render (label, count) pairs as a Markdown table, or return "" if there are none."""
    rows = [[Cell(label), format_count(count)] for label, count in counts]
    return render_markdown(Table("", title, header, rows)) if rows else ""


def _count_sources(release: Release) -> list[tuple[str, int]]:
    """Count a release's items by the import that they came from.

    Unless `release.credit` is set, crawled sites get a number in place of their name.
    """
    rows = release.items.values_list("riddle__batch__title").annotate(Count("id")).order_by()
    numbers = itertools.count(1)
    return [
        (f"Website {next(numbers)}" if is_private_source(release, title) else title, count)
        for title, count in sorted(rows)
    ]


def _count_authors(release: Release) -> list[tuple[str, int]]:
    """List (author, distractor count) pairs, anonymized unless `release.credit` is set."""
    by_name, unattributed = Counter[str](), Counter[str]()
    for distractor, is_generated in iter_written_distractors(release):
        if is_generated or not distractor.get("author"):
            unattributed["A model; accepted by a person" if is_generated else "unknown"] += 1
        else:
            by_name[distractor["author"]] += 1
    # Ranked by count, because the alphabetical order of pseudonyms would hint at the names.
    authors = sorted(by_name.items(), key=lambda row: (-row[1], row[0]))
    if not release.credit:
        authors = [(f"Annotator {rank}", count) for rank, (_, count) in enumerate(authors, 1)]
    return authors + sorted(unattributed.items())


def _render_data_card(release: Release, splits: list[str]) -> str:
    """Render a release's README.md: licence, sources, statistics and guessability of answers."""
    statistics = DatasetStatistics(release)
    explanations = release.items.exclude(explanation="").values_list("explanation", "machine_made")
    generated_count = sum(text in generated_texts for text, generated_texts in explanations)
    paragraphs = [
        _render_front_matter(release, splits),
        f"# {escape_markdown(release.collection.name)} {escape_markdown(release.name)}",
        f"{release.size:,} multiple-choice Chinese riddles, made with Riddlesmith. Distractors: "
        f"`{release.mode_summary}`; seed {release.seed}; "
        f"SHA-256 of the splits in order: `{release.hash}`.",
        f"Licence: {escape_markdown(release.licence) or 'none has been stated'}.",
        _USAGE_NOTICE,
        _render_counts("Sources", ["Imported from", "Items"], _count_sources(release)),
        render_markdown(statistics.build_lengths_table()),
        render_markdown(statistics.build_origins_table()),
        _render_counts("Annotated distractors", ["Author", "Distractors"], _count_authors(release)),
        "Written distractors that were replaced by sampled ones: "
        f"{len(list_legacy_swaps(release)):,}. Explanations: {len(explanations):,}, of which a "
        f"model generated and a person accepted {generated_count:,}. "
        "An item's `machine_made` lists such texts.",
        "## How the held-out items were selected",
        "\n".join(f"- {escape_markdown(message)}" for message in describe_selection(release)),
        render_markdown(build_audit_table(get_or_compute_audit(release))),
    ]
    return "\n\n".join(paragraph.strip() for paragraph in paragraphs if paragraph) + "\n"


def export_huggingface_files(release: Release) -> dict[str, bytes]:
    """Return a release's files and data card by name, omitting empty splits.

    The `datasets` library rejects an empty split.
    """
    files = {name: content for name, content in export_release_files(release).items() if content}
    with translation.override("en"):
        card = _render_data_card(release, [split for split in SPLITS if f"{split}.jsonl" in files])
    return files | {"README.md": card.encode()}
