from argparse import ArgumentParser
from pathlib import Path
from typing import Any, override

from django.utils.translation import gettext as _

from riddles.models import Release, Riddle
from riddles.releases.export import hash_stored_items
from riddlesmith.accounts.services import build_public_url, create_setup_link
from riddlesmith.backups.restore import restore_backup
from riddlesmith.exceptions import ApplicationError
from riddlesmith.runtime.base_command import ApplicationCommand, show_progress_bars


class Command(ApplicationCommand):
    help = "Load a backup that this or an earlier version made on SQLite or PostgreSQL."
    shares_site_lock = False

    @override
    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the backup file argument and the `--replace` option."""
        parser.add_argument("file", metavar="FILE", type=Path)
        parser.add_argument(
            "--replace", action="store_true", help="back up the site's data, then replace it"
        )

    @override
    def handle(self, *args: Any, file: Path, replace: bool, **options: Any) -> None:
        """Restore the site from a backup, and verify each frozen release's content hash."""
        with show_progress_bars() as progress:
            previous_backup = restore_backup(file, progress, replace=replace)
            releases = list(Release.objects.filter(state=Release.State.FROZEN).defer("left_out"))
            mismatched_names = []
            for index, release in enumerate(releases):
                progress(_("Checking"), index, len(releases))
                if hash_stored_items(release) != release.hash:
                    mismatched_names.append(release.name)
        if previous_backup:
            self.stderr.write(f"What the site held before is in {previous_backup}.", str)
        if setup_path := create_setup_link():
            url = build_public_url(setup_path)
            self.stderr.write(f"It has no lead yet. This link makes one: {url}", str)
        if names := ", ".join(mismatched_names):
            raise ApplicationError(f"Restored, but these no longer match their hashes: {names}")
        self.stderr.write(
            f"Restored {Riddle.objects.count():,} riddles. "
            f"Frozen releases: {len(releases)}, each with its hash unchanged.",
            str,
        )
