"""The data that the editor page displays. A card is the JSON form of one riddle."""

from dataclasses import asdict, replace
from typing import Any

from django.core import signing

from annotation.selectors.subjects import build_riddle_subject, get_suggestion_cache
from riddles.checks import CheckSubject, Finding
from riddles.models import Riddle
from riddles.models.riddles import REQUIRED_DISTRACTOR_COUNT
from riddles.selectors.riddles import format_finding
from riddles.text.normalization import clean_text
from riddles.validators import MAX_OPTION_LENGTH, validate_text

# The editor sends a card's signed `facts` with each live check, which then needs no riddle query.
_SIGNER = signing.Signer(salt="editor")


def serialize_card(riddle: Riddle, **extra_fields: Any) -> dict[str, Any]:
    """Serialize a riddle as the JSON object ("card") that the distractor editor displays.

    `suggestions` is None until a worker has cached them.
    """
    cache = get_suggestion_cache(riddle)
    return {
        "id": riddle.pk,
        "version": riddle.version,
        "type": riddle.get_type_display(),
        "question": riddle.question,
        "hint": riddle.hint,
        "answer": riddle.answer,
        "accepted": riddle.accepted,
        "explanation": riddle.explanation,
        "distractors": riddle.usable_distractors[:REQUIRED_DISTRACTOR_COUNT],
        "suggestions": cache.suggestions if cache else None,
        "facts": _SIGNER.sign_object(asdict(build_riddle_subject(riddle))),
    } | extra_fields


def parse_signed_subject(facts: str) -> CheckSubject:
    """Deserialize the signed riddle data from the editor; raise BadSignature if it was altered."""
    fields = _SIGNER.unsign_object(facts)
    tuples = {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return CheckSubject(**fields | tuples)


def replace_distractors(subject: CheckSubject, texts: list[str]) -> CheckSubject:
    """Validate `texts`; return a copy of the riddle data `subject` with them as its distractors."""
    cleaned = tuple(clean_text(validate_text(text, MAX_OPTION_LENGTH)) for text in texts)
    return replace(subject, distractors=cleaned)


def serialize_findings(subject: CheckSubject, findings: list[Finding]) -> list[dict[str, Any]]:
    """Serialize distractor errors and warnings; the editor acknowledges a warning by its `key`."""
    results = []
    for finding in findings:
        index, check = finding.match.option_index, finding.check
        key = f"{check.id}:{'' if index is None else subject.distractors[index]}"
        reason = format_finding(finding)
        results.append({"key": key, "option": index, "blocking": check.blocking, "reason": reason})
    return results
