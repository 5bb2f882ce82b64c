"""Exceptions whose messages are shown to the user."""

import errno
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.db import InterfaceError, OperationalError
from django.utils.translation import gettext as _

# SQLite's generic error; PostgreSQL's "program limit exceeded" and "not in prerequisite state".
_STATEMENT_ERROR_CODES = ("SQLITE_ERROR", "54", "55000")


class ApplicationError(Exception):
    """Invalid input or an unavailable operation, with a message for the user."""

    status_code = 400


class ConflictError(ApplicationError):
    """A valid request that conflicts with the current state of its object."""

    status_code = 409


class PermissionDeniedError(ApplicationError):
    status_code = 403


def validate_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Raise ApplicationError if `value`, the value of parameter `name`, is not in `choices`."""
    if value not in choices:
        raise ApplicationError(
            _("Invalid %(name)s “%(value)s”; expected one of: %(choices)s.")
            % {"name": name, "value": str(value)[:50], "choices": ", ".join(map(str, choices))}
        )


def describe_outage(error: BaseException | None) -> str:
    """Return a message if `error` comes from a full disk or a database outage, else ""."""
    is_database_error = isinstance(error, OperationalError | InterfaceError)
    if error and is_database_error:  # The drivers use these classes for some invalid SQL too.
        code = getattr(error.__cause__, "sqlite_errorname", getattr(error.__cause__, "pgcode", ""))
        is_database_error = not (code or "").startswith(_STATEMENT_ERROR_CODES)
    is_database_full = is_database_error and re.search("disk is full|No space left", str(error))
    if is_database_full or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return _("The server's disk is full.")
    # Closing the cursor of a failed query raises a second error, with the cause as its context.
    root_cause = describe_outage(error.__context__) if error else ""
    return root_cause or (_("The database is unreachable or busy.") if is_database_error else "")


@contextmanager
def require_models_extra() -> Iterator[None]:
    """Convert a failed import of torch or transformers into installation instructions."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").split(".")[0] not in ("torch", "transformers"):
            raise
        message = _(
            "This needs torch and transformers where the job runs. "
            'In the checkout, run: pip install ".[models]"'
        )
        raise ApplicationError(message) from error
