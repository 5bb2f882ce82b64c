"""Comparison of two releases. A riddle has the same id in both."""

from typing import Any

from riddles.models import Release
from riddlesmith.db.bulk import limit_garbage_collection, stream_values

_FIELDS = (
    "type", "split", "question", "hint", "answer", "accepted", "choices", "origins", "explanation",
    "machine_made",
)  # fmt: skip


def _get_value(row: dict[str, Any], name: str) -> object:
    """Return an item field's value for comparison, with lists converted to unordered sets."""
    if name == "origins":
        return set(zip(row["choices"], row["origins"], strict=True))
    return set(row[name]) if isinstance(row[name], list) else row[name]


@limit_garbage_collection()  # Without it, comparing 20,000 items takes 20% longer.
def compare_releases(old: Release, new: Release) -> dict[str, list[dict[str, Any]]]:
    """List the `added`, `dropped` and `changed` items by id, ignoring the order within lists."""
    old_rows, new_rows = (
        {uid: row for uid, *row in stream_values(release.items.all(), "uid", *_FIELDS)}
        for release in (old, new)
    )

    def build_entry(uid: str, rows: dict[str, list[Any]]) -> dict[str, Any]:
        return {"id": uid} | {key: rows[uid][_FIELDS.index(key)] for key in ("question", "answer")}

    def compare_fields(uid: str) -> dict[str, list[Any]]:
        if old_rows[uid] == new_rows[uid]:
            return {}
        before, after = (dict(zip(_FIELDS, r[uid], strict=True)) for r in (old_rows, new_rows))
        changed = [name for name in _FIELDS if _get_value(before, name) != _get_value(after, name)]
        if "choices" in changed and "origins" in changed:  # The new choices explain it.
            changed.remove("origins")
        return {name: [before[name], after[name]] for name in changed}

    changes = ((uid, compare_fields(uid)) for uid in sorted(old_rows.keys() & new_rows.keys()))
    return {
        "added": [build_entry(uid, new_rows) for uid in sorted(new_rows) if uid not in old_rows],
        "dropped": [build_entry(uid, old_rows) for uid in sorted(old_rows) if uid not in new_rows],
        "changed": [build_entry(uid, new_rows) | {"fields": diff} for uid, diff in changes if diff],
    }


def get_comparison_page(
    old: Release, new: Release, category: str, rows: slice
) -> tuple[dict[str, int], list[dict[str, Any]]]:
    """Count two releases' added, dropped and changed items, and list slice `rows` of `category`."""
    diff = compare_releases(old, new)
    return {name: len(entries) for name, entries in diff.items()}, diff[category][rows]
