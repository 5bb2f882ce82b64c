"""Export of releases and riddles as JSONL. docs/formats.md describes the fields."""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

from django.db.models import QuerySet
from django.utils import translation
from django.utils.translation import gettext as _

from riddles.models import Item, Release, Riddle
from riddles.releases.notices import describe_selection
from riddles.splits import SPLITS
from riddlesmith.db.bulk import stream_values
from riddlesmith.exceptions import ApplicationError

Exporter = Callable[[Release], dict[str, bytes]]
FORMAT_VERSION = 1
# The content hash of a release covers exactly these keys, in this order. Never change them.
_ITEM_KEYS = (
    "id", "type", "question", "hint", "choices", "label", "origins", "explanation",
    "answer", "accepted", "split", "machine_made",
)  # fmt: skip
_ITEM_FIELDS = ("uid", *_ITEM_KEYS[1:])
_URL_PATTERN = re.compile(r"://|www\.|\w\.[a-z]{2,}/", re.IGNORECASE)
_encode_json = json.JSONEncoder(ensure_ascii=False).encode


def format_json_line(record: Mapping[str, Any]) -> str:
    """Serialize `record` as one line of JSON, with Unicode line separators escaped."""
    line = _encode_json(record)
    for separator in "\x85\u2028\u2029":  # JSON allows these unescaped, but they end a line.
        line = line.replace(separator, f"\\u{ord(separator):04x}")
    return line + "\n"


def _format_item_line(row: Sequence[Any]) -> bytes:
    """Serialize a release item's field values as one UTF-8 line of JSON."""
    return format_json_line(dict(zip(_ITEM_KEYS, row, strict=True))).encode()


def _build_split_files(release: Release) -> dict[str, bytes]:
    """Return a release's train, validation and test JSONL contents by file name."""
    lines: dict[str, dict[str, bytes]] = {split: {} for split in SPLITS}
    split_index = _ITEM_FIELDS.index("split")
    for row in stream_values(release.items.all(), *_ITEM_FIELDS):
        lines[row[split_index]][row[0]] = _format_item_line(row)
    # Sorted here, because SQLite and PostgreSQL collate differently.
    return {
        f"{split}.jsonl": b"".join(line for _uid, line in sorted(lines.pop(split).items()))
        for split in SPLITS
    }


def _hash_chunks(chunks: Iterable[bytes]) -> str:
    """Return the SHA-256 hex digest of the concatenated byte strings."""
    hasher = hashlib.sha256()
    for chunk in chunks:
        hasher.update(chunk)
    return hasher.hexdigest()


def hash_stored_items(release: Release) -> str:
    """Return the SHA-256 hash of a release's training, validation and test files, joined."""
    return _hash_chunks(_build_split_files(release).values())


def hash_items(items: Sequence[Item]) -> str:
    """Return the SHA-256 content hash of unsaved release items, as `hash_stored_items` would."""
    ordered = sorted(items, key=lambda item: (SPLITS.index(item.split), item.uid))
    return _hash_chunks(map(_format_item_line, map(attrgetter(*_ITEM_FIELDS), ordered)))


def list_legacy_swaps(release: Release) -> list[dict[str, str]]:
    """List the hand-written distractors replaced in a release that Riddlesmith 0.2 froze.

    Each dict has the item's `id`, the `written` option and its `sampled` replacement.
    """
    rows = sorted(release.items.exclude(swapped=[]).values_list("uid", "swapped"))
    return [
        {"id": uid, "written": old, "sampled": new} for uid, pairs in rows for old, new in pairs
    ]


def is_private_source(release: Release, source: str) -> bool:
    """Return whether a riddle's source contains a URL that the release may not publish.

    The project lead opts in to publishing URLs with `Release.credit`.
    """
    return not release.credit and bool(_URL_PATTERN.search(source))


def export_release_files(release: Release) -> dict[str, bytes]:
    """Return the content of a frozen release's dataset files, by file name.

    They are the training, validation and test files, and manifest.json with the metadata.
    Raise `ApplicationError` if the stored items no longer match the release's hash.
    """
    release.require_frozen()
    files = _build_split_files(release)
    if _hash_chunks(files.values()) != release.hash:
        message = _("The stored items of %(name)s no longer match its hash.")
        raise ApplicationError(message % {"name": release.name})
    with translation.override("en"):
        selection_notes = describe_selection(release)
    manifest = {
        "format_version": FORMAT_VERSION,
        "name": release.name,
        "collection": release.collection.name,
        "hash": release.hash,
        "frozen_at": release.frozen_at and release.frozen_at.isoformat(timespec="seconds"),
        "distractors": release.mode,
        "distractors_by_type": release.modes_by_type,
        "include_unwritten": release.include_unwritten,
        "resplit": release.resplit,
        "selection": {"method": selection_notes, "types": release.selection},
        "choices": release.choices,
        "seed": release.seed,
        "items": release.size,
        "counts": release.counts,
        "files": {
            name: {"items": content.count(b"\n"), "sha256": hashlib.sha256(content).hexdigest()}
            for name, content in files.items()
        },
        "small_classes": release.shortfalls,
        "licence": release.licence,
        "swapped": list_legacy_swaps(release),
        "left_out": [
            record | {"source": ""} if is_private_source(release, record["source"]) else record
            for record in release.left_out
        ],
    }
    # Sorted, because PostgreSQL does not keep the order of stored keys.
    text = json.dumps(manifest, ensure_ascii=False, indent=2, sort_keys=True) + "\n"
    return files | {"manifest.json": text.encode()}


def read_export_hashes(directory: Path) -> dict[str, str]:
    """Map exported file names to their SHA-256 in manifest.json; {} if it is missing or invalid.

    README.md has no stated hash and maps to "", so that it is neither lost nor left stale.
    """
    try:
        content = (directory / "manifest.json").read_bytes()
        manifest = json.loads(content)
        names = [name for split in SPLITS if (name := f"{split}.jsonl") in manifest["files"]]
        hashes = {name: manifest["files"][name]["sha256"] for name in names}
        card = directory / "README.md"
        if card.is_file() and manifest["hash"].encode() in card.read_bytes():
            hashes[card.name] = ""
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        return {}
    return hashes | {"manifest.json": hashlib.sha256(content).hexdigest()} if names else {}


def write_files(files: Iterable[tuple[str, bytes]], output_directory: Path) -> None:
    """Write (relative path, content) pairs under a directory, creating subdirectories."""
    for name, content in files:
        (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (output_directory / name).write_bytes(content)


def build_zip_archive(files: Mapping[str, bytes]) -> io.BytesIO:
    """Return an in-memory zip archive of `files`, which maps file names to contents."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    stream.seek(0)
    return stream


def build_release_archive(
    release: Release, exporter: Exporter = export_release_files
) -> io.BytesIO:
    """Export a release's files, and return them as an in-memory zip archive."""
    return build_zip_archive(exporter(release))


def iter_riddle_lines(riddles: QuerySet[Riddle]) -> Iterator[str]:
    """Yield one JSON line for each of `riddles`, in import order."""
    text_fields = ("type", "question", "hint", "answer", "accepted", "explanation")
    other_fields = ("distractors", "source", "stated_split", "machine_made")
    rows = stream_values(riddles.order_by("id"), "uid", *text_fields, *other_fields)
    for uid, *texts, distractors, source, split, machine_made in rows:
        record = {
            "id": uid,
            **dict(zip(text_fields, texts, strict=True)),
            "distractors": [distractor["text"] for distractor in distractors],
            "source": source,
            "distractor_origins": [distractor["origin"] for distractor in distractors],
            "split": split,
            "machine_made": machine_made,
        }
        yield format_json_line(record)
