import json
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, override

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError, OperationalError
from tqdm import tqdm

from riddlesmith import __version__
from riddlesmith.backups.create import migrate_with_backup
from riddlesmith.db import locks
from riddlesmith.exceptions import ApplicationError
from riddlesmith.progress import ProgressCallback

_CORRUPTION_ERRORS = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class ApplicationCommand(BaseCommand):
    """A management command that migrates first and reports expected errors without a traceback."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version", "--verbosity", "--settings", "--pythonpath", "--no-color", "--force-color",
    }  # fmt: skip
    shares_site_lock = True  # False for a service, which would block `restore` while it runs

    @override
    def get_version(self) -> str:
        """Return Riddlesmith's version instead of Django's."""
        return __version__

    @override
    def execute(self, *args: Any, **options: Any) -> str | None:
        """Apply migrations, then run the command, raising expected errors as `CommandError`."""
        try:
            with ExitStack() as stack:
                stack.enter_context(_interrupt_on_termination())
                stack.enter_context(locks.override_lock_timeout(locks.COMMAND_TIMEOUT_SECONDS))
                with show_progress_bars() as progress:
                    if backup := migrate_with_backup(progress):
                        message = f"The database was upgraded. As it was before: {backup}"
                        self.stderr.write(message, str)
                    if self.shares_site_lock:
                        stack.enter_context(locks.lock_site(progress))
                return super().execute(*args, **options)
        except ApplicationError as error:
            raise CommandError(error) from error
        except OperationalError as error:
            raise CommandError(f"The database failed: {' '.join(str(error).split())}") from error
        except DatabaseError as error:
            if not getattr(error.__cause__, "sqlite_errorname", "").startswith(_CORRUPTION_ERRORS):
                raise
            raise CommandError(
                f"The database is damaged ({error}). Stop the site, move riddlesmith.sqlite3* out "
                f"of {settings.DATA_DIRECTORY}, and restore a backup."
            ) from error
        except BrokenPipeError:  # The reader, such as `head`, closed the pipe.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise SystemExit(1) from None
        except OSError as error:
            raise CommandError(f"{error.filename or 'Failed'}: {error.strerror}") from error
        except KeyboardInterrupt as interrupt:
            signal_number = interrupt.args[0] if interrupt.args else signal.SIGINT
            raise CommandError("Interrupted.", returncode=128 + signal_number) from None

    def print_remaining_jobs(self, job_count: int) -> None:
        """Print the number of unfinished jobs to standard error."""
        self.stderr.write(f"Jobs left: {job_count}", str)

    def write_json(self, document: object) -> None:
        """Write `document` to standard output as indented JSON."""
        self.stdout.write(json.dumps(document, ensure_ascii=False, indent=2))


@contextmanager
def _interrupt_on_termination() -> Iterator[None]:
    """Make SIGTERM and SIGHUP raise `KeyboardInterrupt`, so that clean-up runs as for Ctrl-C."""

    def raise_interrupt(signal_number: int, frame: object) -> None:
        raise KeyboardInterrupt(signal_number)

    is_main_thread = threading.current_thread() is threading.main_thread()
    with ExitStack() as stack:
        for signal_number in (signal.SIGTERM, signal.SIGHUP):
            if is_main_thread and signal.getsignal(signal_number) == signal.SIG_DFL:  # not nohup
                signal.signal(signal_number, raise_interrupt)
                stack.callback(signal.signal, signal_number, signal.SIG_DFL)
        yield


@contextmanager
def show_progress_bars() -> Iterator[ProgressCallback]:
    """Yield a callback that shows the current stage as a progress bar on standard error."""
    bars: dict[str, tqdm[Any]] = {}

    def update_bar(stage: str, done: int, total: int) -> None:
        if stage not in bars:
            if bars:
                bars.popitem()[1].close()
            bars[stage] = tqdm(desc=stage, total=total, leave=False, mininterval=0.5)
        bars[stage].total = total
        bars[stage].update(done - bars[stage].n)

    try:
        yield update_bar
    finally:
        for bar in bars.values():
            bar.close()
