"""Candidates: model-generated explanations and distractors that await a reviewer's acceptance."""

import json
import re
from collections.abc import Iterator
from contextlib import closing

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from annotation.models import Draft
from annotation.selectors.queues import get_write_queue
from annotation.selectors.subjects import build_riddle_subject
from evaluation.services.glyph import explain_answer, needs_glyph_training, train_glyph_model
from evaluation.services.model_sources import resolve_model
from evaluation.solvers.base import SolverError
from evaluation.solvers.language.settings import ChatSettings
from evaluation.solvers.registry import SOLVERS
from riddles.checks import find_option_errors
from riddles.models import Change, Collection, Riddle, RiddleType
from riddles.models.riddles import REQUIRED_DISTRACTOR_COUNT
from riddles.services.riddles import record_locked_change, update_riddle
from riddles.text.normalization import clean_text
from riddles.validators import INVALID_CHARACTER_PATTERN, MAX_EXPLANATION_LENGTH, MAX_OPTION_LENGTH
from riddlesmith.accounts.models import User
from riddlesmith.exceptions import ApplicationError
from riddlesmith.progress import ProgressCallback

GLYPH_GENERATOR = "glyph"
MAX_CANDIDATE_COUNT = 20_000
Kind = Draft.Kind
_PROMPTS: dict[str, str] = {
    Kind.EXPLANATION: '请用一两句话说明这个谜底为什么正确。只回复 JSON：{"texts": ["解释"]}',
    Kind.DISTRACTORS: (
        "请写四个干扰项。要求：一、人们容易想到，也容易误选；二、与谜底相似或相近，但不能是正确答案；"
        "三、与谜面内容有关联。长度和形式要与谜底相当。"
        '只回复 JSON：{"texts": ["甲", "乙", "丙", "丁"]}'
    ),
}


def validate_generator(kind: str, generator: str) -> None:
    """Raise ApplicationError unless the model `generator` exists and can write `kind` texts."""
    if generator != GLYPH_GENERATOR:
        resolve_model(SOLVERS["chat"], generator)
    elif kind == Kind.DISTRACTORS:
        raise ApplicationError(
            _("glyph generates only explanations. Distractors require a language model.")
        )


def generate_candidates(
    collection: Collection, kind: str, generator: str, max_count: int, progress: ProgressCallback
) -> int:
    """Generate explanations or distractors with a model, and store them for review.

    Each is saved immediately, so that a retry repeats no paid request.

    `kind` is a `Draft.Kind`, and `generator` is GLYPH_GENERATOR or the name of a chat endpoint.
    Process at most `max_count` riddles, and return the number that received usable text.
    """
    validate_generator(kind, generator)
    riddles, usable_count = list(_filter_riddles(collection, kind, generator)[:max_count]), 0
    if generator == GLYPH_GENERATOR:
        outputs = _generate_with_glyph(collection, riddles, progress)
    else:
        outputs = _generate_with_endpoint(generator, kind, riddles)
    try:
        for done_count, (riddle, texts) in enumerate(zip(riddles, outputs, strict=False), 1):
            fields = {"texts": texts, "maker": generator, "settled": not texts}
            Draft.objects.get_or_create(fields, riddle=riddle, kind=kind, identity=riddle.identity)
            usable_count += bool(texts)
            progress(_("Generating candidates"), done_count, len(riddles))
    except SolverError as error:
        raise ApplicationError(str(error)) from error
    return usable_count


def _filter_riddles(collection: Collection, kind: str, generator: str) -> QuerySet[Riddle]:
    """Return the riddles for which a model should generate `kind`: distractors or explanation.

    These riddles lack such text, and no model has generated it for them yet.
    """
    existing = Draft.objects.filter(riddle=OuterRef("pk"), kind=kind, identity=OuterRef("identity"))
    if kind == Kind.DISTRACTORS:
        return get_write_queue(collection).exclude(Exists(existing))
    is_character = Q(type=RiddleType.CHARACTER)
    riddles = collection.riddles.filter(state=Riddle.State.ACTIVE, held=False, explanation="")
    riddles = riddles.filter(is_character if generator == GLYPH_GENERATOR else ~is_character)
    return riddles.exclude(Exists(existing)).order_by("id")


def _generate_with_glyph(
    collection: Collection, riddles: list[Riddle], progress: ProgressCallback
) -> Iterator[list[str]]:
    """Yield each riddle's explanation of how its words hint at parts of the answer character.

    A model that maps words to parts of Chinese characters generates the explanations.

    Train the model first if necessary. Yield an empty list for a riddle that it cannot explain.
    """
    if needs_glyph_training(collection):
        train_glyph_model(collection, progress)
    for riddle in riddles:
        reasons = explain_answer(collection, riddle.question, riddle.answer)
        steps = "；".join(f"“{reason.words}”扣“{reason.component}”" for reason in reasons)
        yield [f"{steps}，合为“{riddle.answer}”。"] if len(reasons) > 1 else []


def _generate_with_endpoint(name: str, kind: str, riddles: list[Riddle]) -> Iterator[list[str]]:
    """Yield each riddle's distractors or explanation, generated by the chat endpoint `name`."""
    from evaluation.solvers.language.client import ChatClient

    url, api_key, model = resolve_model(SOLVERS["chat"], name)
    with closing(ChatClient(url, api_key, ChatSettings())) as client:
        for riddle in riddles:
            prompt = f"谜面：{riddle.question} {riddle.hint}\n谜底：{riddle.answer}\n"
            messages = [{"role": "user", "content": prompt + _PROMPTS[kind]}]
            completion = client.create_completion({"model": model, "messages": messages})
            texts = _parse_texts(completion.text)
            if kind == Kind.DISTRACTORS:
                yield _select_valid_distractors(riddle, texts)
            else:
                yield [text[:MAX_EXPLANATION_LENGTH] for text in texts[:1] if text]


def _parse_texts(completion: str) -> list[str]:
    """Return the cleaned strings of the last `{"texts": [...]}` object in a completion."""
    for json_object in reversed(re.findall(r"\{[^{}]*\}", completion[-20_000:])):
        try:
            values = json.loads(json_object).get("texts")
        except ValueError, RecursionError:
            continue
        if isinstance(values, list):
            texts = (value for value in values if isinstance(value, str))
            return [clean_text(INVALID_CHARACTER_PATTERN.sub("", text)) for text in texts]
    return []


def _select_valid_distractors(riddle: Riddle, texts: list[str]) -> list[str]:
    """Return the `texts` that pass validation as wrong options, as many as `riddle` lacks."""
    existing = riddle.to_subject().distractors
    texts = [text for text in texts[:20] if len(text) <= MAX_OPTION_LENGTH]
    errors = find_option_errors(build_riddle_subject(riddle, distractors=(*existing, *texts)))
    error_indices = {error.match.option_index for error in errors}
    valid = [text for index, text in enumerate(texts, len(existing)) if index not in error_indices]
    return valid[: REQUIRED_DISTRACTOR_COUNT - len(existing)]


def accept_candidate(user: User, candidate: Draft) -> None:
    """Add a model-generated explanation or distractors to a riddle, replacing no text."""
    with record_locked_change(candidate.riddle, user, Change.Action.ACCEPT_DRAFT, None) as recorder:
        candidate.refresh_from_db()
        riddle = recorder.riddle
        if candidate.settled:
            raise _build_resolved_error()
        if candidate.identity != riddle.identity or riddle.state != Riddle.State.ACTIVE:
            raise ApplicationError(_("The riddle changed after this candidate was generated."))
        recorder.set_fields(candidate, settled=True)
        if candidate.kind == Kind.EXPLANATION:
            texts = [] if riddle.explanation else candidate.texts
            recorder.set_fields(riddle, explanation=riddle.explanation or texts[0])
        else:
            texts = _select_valid_distractors(riddle, candidate.texts) if riddle.lacking else []
            update_riddle(recorder, [*riddle.to_subject().distractors, *texts])
        if not texts:
            raise ApplicationError(_("The riddle no longer needs this candidate. Dismiss it."))
        recorder.set_fields(riddle, machine_made=[*riddle.machine_made, *texts])


def dismiss_candidate(user: User, candidate: Draft) -> None:
    """Reject model-written distractors or an explanation; raise if already accepted or rejected."""
    if not Draft.objects.filter(pk=candidate.pk, settled=False).update(settled=True):
        raise _build_resolved_error()


def _build_resolved_error() -> ApplicationError:
    """Build the error for a model-generated text that was already accepted or dismissed."""
    return ApplicationError(_("This candidate was already accepted or dismissed."))
