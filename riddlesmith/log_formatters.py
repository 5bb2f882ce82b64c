import logging
import re
from typing import override

_SECRET_PATTERN = re.compile(
    r"(?P<prefix>/(?:quiz|join)/(?=[\w-]{20})|://[^\s:/@]*:(?=[^\s@/]+@)|Bearer )[^\s@/'\"]+"
)


class RedactingFormatter(logging.Formatter):
    """A log formatter that masks quiz and invitation links, URL passwords and bearer tokens."""

    @override
    def format(self, record: logging.LogRecord) -> str:
        """Format a log record, masking secret links, URL passwords and bearer tokens."""
        return _SECRET_PATTERN.sub(r"\g<prefix>…", super().format(record))
