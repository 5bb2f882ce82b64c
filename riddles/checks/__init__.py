"""Validation rules for riddles and options, shared by imports, the editor, review and releases."""

from riddles.checks import errors, warnings  # noqa: F401 (the import registers their checks)
from riddles.checks.registry import CHECKS as CHECKS
from riddles.checks.registry import CheckSubject as CheckSubject
from riddles.checks.registry import Finding as Finding
from riddles.checks.registry import check_options as check_options
from riddles.checks.registry import check_riddle as check_riddle
from riddles.checks.registry import find_option_errors as find_option_errors
