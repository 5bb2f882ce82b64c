"""The registry of checks, their input and result types, and the functions that run them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from riddles.text import gettext_noop as _
from riddles.text.normalization import get_answer_key

# By check id. Stored flags are displayed with these too, so a check's placeholders must not change.
_REASONS = {
    "empty": _("This is empty."),
    "is-answer": _("This is the answer, “%(text)s”."),
    "repeated": _("This repeats “%(text)s”."),
    "rival-answer": _("“%(text)s” is the answer of another riddle with the same question."),
    "rejected": _("A reviewer rejected “%(text)s” for this riddle."),
    "garbled": _("“%(text)s” appears to be decoded with the wrong encoding."),
    "date-serial": _("The question “%(text)s” looks like a spreadsheet date serial number."),
    "no-character": _("The answer of this character riddle, “%(text)s”, has no character."),
    "contains-answer": _("This contains the answer, “%(text)s”, so it may be right too."),
    "inside-answer": _("This is part of the answer, “%(text)s”, so it may be right too."),
    "synonym": _("This may mean the same as the answer, “%(text)s”."),
    "near-answer": _("“%(text)s” is the answer of a riddle with nearly the same question."),
    "off-hint": _("This does not fit the hint, “%(hint)s”."),
    "stands-out-length": _("The answer's length is an outlier: %(answer)s versus %(others)s."),
    "stands-out-bracket": _("Only the answer has a bracket, “%(text)s”."),
    "stands-out-echo": _("Only the answer repeats “%(text)s” from the question."),
    "long-character": _("The type is character riddle, but the answer is “%(text)s”."),
    "unfiled-character": _("The hint “%(text)s” asks for a character, but the type is Other."),
}


@dataclass(frozen=True)
class CheckSubject:
    """The input of a check: a riddle, its proposed distractors and precomputed context."""

    type: str
    question: str
    hint: str
    answer: str
    accepted: tuple[str, ...] = ()
    distractors: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()  # Options that a reviewer rejected for this riddle.
    rival_answers: tuple[str, ...] = ()  # Answers of other riddles with an equal question.
    near_answers: tuple[str, ...] = ()  # Answers of riddles with a near-duplicate question.
    synonyms: tuple[str, ...] = ()  # Dictionary synonyms of the answer.

    @cached_property
    def answer_keys(self) -> frozenset[str]:
        """The normalized forms of the answer and its accepted alternatives."""
        return frozenset(map(get_answer_key, (self.answer, *self.accepted)))

    def iter_options(self) -> Iterator[tuple[int, str, str]]:
        """Yield the index, text and normalized text of each non-blank distractor."""
        for index, text in enumerate(self.distractors):
            if key := get_answer_key(text):
                yield index, text, key


@dataclass(frozen=True)
class CheckMatch:
    option_index: int | None = None  # None if the match concerns the riddle or all options.
    values: Mapping[str, str] = field(default_factory=dict)  # For the placeholders of the reason.


type CheckRule = Callable[[CheckSubject], Iterable[CheckMatch]]


@dataclass(frozen=True)
class Check:
    id: str
    flag_kind: str
    severity: int  # 1 to 100; the review queue shows the highest first.
    blocking: bool  # True for an error, False for a warning.
    applies_to_options: bool
    rule: CheckRule

    @property
    def reason(self) -> str:
        """The untranslated message template that explains a finding of this check."""
        return _REASONS[self.id]


@dataclass(frozen=True)
class Finding:
    check: Check
    match: CheckMatch


CHECKS: dict[str, Check] = {}


def register_check(
    check_id: str, kind: str, severity: int, blocking: bool = False, applies_to_options: bool = True
) -> Callable[[CheckRule], CheckRule]:
    """Return a decorator that adds a rule to `CHECKS`. `kind` is the `Flag.Kind` to raise."""

    def register_rule(rule: CheckRule) -> CheckRule:
        CHECKS[check_id] = Check(check_id, kind, severity, blocking, applies_to_options, rule)
        return rule

    return register_rule


def check_riddle(subject: CheckSubject) -> list[Finding]:
    """Run the quality checks on a riddle's question, hint, answer and type; return the findings."""
    return _run_checks(subject, lambda check: not check.applies_to_options)


def find_option_errors(subject: CheckSubject) -> list[Finding]:
    """Check a riddle's distractors, and return the findings that are errors, not warnings."""
    return _run_checks(subject, lambda check: check.applies_to_options and check.blocking)


def check_options(subject: CheckSubject) -> list[Finding]:
    """Check a riddle's distractors; return the errors, then warnings on those with no error."""
    errors = find_option_errors(subject)
    blocked_indices = {finding.match.option_index for finding in errors}
    warnings = _run_checks(subject, lambda check: check.applies_to_options and not check.blocking)
    return errors + [item for item in warnings if item.match.option_index not in blocked_indices]


def _run_checks(subject: CheckSubject, is_selected: Callable[[Check], bool]) -> list[Finding]:
    """Run the registered checks that satisfy `is_selected`, and return their findings."""
    checks = filter(is_selected, CHECKS.values())
    return [Finding(check, match) for check in checks for match in check.rule(subject)]
