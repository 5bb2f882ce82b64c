"""The `release` command."""

from argparse import ArgumentParser
from collections import Counter
from collections.abc import Sequence
from typing import Any, override

from riddles.models import Collection, Release, RiddleType
from riddles.releases.notices import describe_exclusions, list_warnings
from riddles.releases.services import build_release, open_draft
from riddlesmith.exceptions import ApplicationError, validate_choice
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


def _parse_modes(values: Sequence[str]) -> dict[str, Any]:
    """Parse `--distractors` values into a default `mode` and per-riddle-type `type_modes`."""
    settings: dict[str, Any] = {}
    for entry in ",".join(values).split(",") if values else ():
        riddle_type, separator, mode = (part.strip() for part in entry.rpartition("="))
        validate_choice("--distractors mode", mode, Release.Mode.values)
        if separator:
            validate_choice("--distractors type", riddle_type, RiddleType.values)
            settings.setdefault("type_modes", {})[riddle_type] = mode
        else:
            settings["mode"] = mode
    return settings


def _check_draft_settings(draft: Release, settings: dict[str, Any]) -> None:
    """Raise `ApplicationError` if one of `settings` differs from that of the existing `draft`."""
    stored = vars(draft) | {name: draft.get_type_mode(name) for name in RiddleType.values}
    for name, value in (settings | settings.get("type_modes", {})).items():
        if name != "type_modes" and value != stored[name]:
            message = f"The draft {draft} has {name}={stored[name]}, not {value}."
            raise ApplicationError(f"{message} Omit that setting, or use a new name.")


class Command(ApplicationCommand):
    help = "Draft a release and, without --draft, freeze it. Name a draft to update or freeze it."

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the release name, the collection and the build settings as arguments."""
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("--collection", default=Collection.DEFAULT_NAME, metavar="NAME")
        parser.add_argument(
            "--distractors",
            action="append",
            metavar="[TYPE=]MODE",
            help="balanced (default), hard or keep, for all types or for one; repeat the option "
            "or separate values with commas, as in hard,number=keep",
        )
        parser.add_argument("--choices", type=int, metavar="N", help="default: 5")
        parser.add_argument("--seed", type=int, metavar="N", help="default: 0")
        parser.add_argument(
            "--include-unwritten",
            action="store_true",
            default=None,
            help="include teasers that lack written distractors, with sampled options",
        )
        parser.add_argument(
            "--resplit",
            action="store_true",
            default=None,
            help="ignore the splits of earlier releases, whose training sets then overlap the "
            "new test set",
        )
        parser.add_argument("--draft", action="store_true", help="leave it open for checking")
        parser.add_argument("--json", action="store_true")

    @override
    def handle(self, *args: Any, name: str, **options: Any) -> None:
        """Build a release, freeze it unless `--draft` is set, and print a summary."""
        collection = Collection.get_by_name(options["collection"])
        settings = _parse_modes(options["distractors"]) | {
            setting: options[setting]
            for setting in ("choices", "seed", "include_unwritten", "resplit")
            if options[setting] is not None
        }
        with (
            show_progress_bars() as progress,
            open_draft(collection, name, settings, progress) as release,
        ):
            _check_draft_settings(release, settings)
            build_release(release, progress, freeze=not options["draft"])

        messages = describe_exclusions(release.left_out, release.selection) + list_warnings(release)
        if options["json"]:
            summary = {
                "name": release.name,
                "items": release.size,
                "left_out": len(release.left_out),
                "left_out_counts": Counter(record["reason"] for record in release.left_out),
                "hash": release.hash or None,
                "swapped": release.swapped,
                "counts": release.counts,
                "selection": release.selection,
                "messages": messages,
                "left_out_riddles": release.left_out,
            }
            self.write_json(summary)
            return
        state = f"frozen, hash {release.hash}" if release.is_frozen else "a draft"
        self.stdout.write("\n".join([f"{name}: {release.size:,} items, {state}", *messages]))
