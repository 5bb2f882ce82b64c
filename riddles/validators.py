"""Length and character limits of riddle text. docs/limits.md lists them for users."""

import re

from django.utils.translation import gettext as _

from riddlesmith.exceptions import ApplicationError

MAX_QUESTION_LENGTH = 2000
MAX_HINT_LENGTH = 100
MAX_OPTION_LENGTH = 500
MAX_EXPLANATION_LENGTH = 10000
MAX_NAME_LENGTH = 60
MAX_TERM_LENGTH = 50
MAX_CHOICES = 10
MAX_ACCEPTED_ANSWERS = 20

# Databases reject NUL and lone surrogates; spreadsheets reject the other control characters.
INVALID_CHARACTER_PATTERN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NAME_PATTERN = re.compile(rf"\w[\w.+-]{{0,{MAX_NAME_LENGTH - 1}}}")


def validate_text(text: str, max_length: int) -> str:
    """Return `text`, or raise ApplicationError if it is too long or has an invalid character."""
    if len(text) > max_length:
        message = _("A text has %(length)d characters; the limit is %(limit)d.")
        raise ApplicationError(message % {"length": len(text), "limit": max_length})
    if match := INVALID_CHARACTER_PATTERN.search(text):
        message = _("A text contains the invalid character U+%(code)04X.")
        raise ApplicationError(message % {"code": ord(match[0])})
    return text


def validate_name(name: str) -> str:
    """Return a collection or release name if it is safe in file names and commands, or raise."""
    if not _NAME_PATTERN.fullmatch(name):
        raise ApplicationError(
            _("%(name)r is not a usable name: use up to %(limit)d letters, digits and . _ + -")
            % {"name": name[:100], "limit": MAX_NAME_LENGTH}
        )
    return name
