"""The distractor editor's page and JSON endpoints."""

from typing import Annotated, Any

from django.core.signing import BadSignature
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from pydantic import BaseModel, ValidationError

from annotation.models import Queue
from annotation.selectors import editor
from annotation.selectors.queues import get_write_queue
from annotation.services import submissions
from annotation.services.leases import get_queue_status, renew_lease
from annotation.views.queues import DIALOG_CONTEXT
from riddles.checks import check_options
from riddles.current_collection import get_current_collection
from riddles.models import Collection, Riddle
from riddles.models.riddles import REQUIRED_DISTRACTOR_COUNT, DistractorKind
from riddles.text.distractor_kinds import infer_distractor_kind
from riddlesmith.accounts.models import User
from riddlesmith.accounts.permissions import AuthenticatedRequest, require_member
from riddlesmith.exceptions import ApplicationError


class _CheckInput(BaseModel):
    facts: str
    texts: Annotated[list[str], submissions.ONE_PER_DISTRACTOR]


class _RefreshInput(BaseModel):
    riddle: submissions.Id


class _ReopenInput(BaseModel):
    before: submissions.Id = 0


def _build_input_error(field: str) -> ApplicationError:
    """Build the error that reports an invalid value of the request's `field`."""
    message = _("The request has an invalid value for “%(field)s”. Reload the page.")
    return ApplicationError(message % {"field": field})


def _parse_body[Input: BaseModel](request: HttpRequest, schema: type[Input]) -> Input:
    """Parse the request's JSON body with `schema`; raise ApplicationError if it is invalid."""
    try:
        return schema.model_validate_json(request.body)
    except ValidationError as error:
        raise _build_input_error(".".join(map(str, error.errors()[0]["loc"])) or "body") from error


def _render_json(status: int = 200, **content: Any) -> JsonResponse:
    """Return `content` as a JSON response, without escaping non-ASCII characters."""
    return JsonResponse(content, status=status, json_dumps_params={"ensure_ascii": False})


def _lease_next_card(user: User, collection: Collection) -> dict[str, Any]:
    """Reserve the user's next riddle; return its editor data, or why none is available."""
    if leased := submissions.lease_next_riddle(user, collection):
        return {"card": editor.serialize_card(leased[0], **leased[1])}
    status = get_queue_status(user, Queue.WRITE, get_write_queue(collection))
    return {"card": None, "waiting": status.message, "skipped": status.skipped_count}


@require_member
@never_cache
def show_editor(request: AuthenticatedRequest) -> HttpResponse:
    """Show the distractor editor with the next riddle, which is reserved for the user."""
    user, collection = request.user, get_current_collection(request)
    initial_state = _lease_next_card(user, collection)
    # After a lost response, the browser still has an autosave of this text, which it deletes.
    if latest := submissions.find_previous_submission(user, collection):
        saved = {"texts": latest.texts, "explanation": latest.riddle.explanation}
        initial_state["latest"] = saved | {"id": latest.riddle_id}
    context = DIALOG_CONTEXT | {
        "initial_state": initial_state,
        "field_numbers": range(1, REQUIRED_DISTRACTOR_COUNT + 1),
        "distractor_kinds": DistractorKind.choices,
    }
    return render(request, "annotation/editor.html", context)


@require_member
@require_POST
def check_distractors(request: AuthenticatedRequest) -> JsonResponse:
    """Validate the distractors typed so far, and infer how each derives from the answer."""
    data = _parse_body(request, _CheckInput)
    try:
        subject = editor.replace_distractors(editor.parse_signed_subject(data.facts), data.texts)
    except BadSignature as error:
        raise _build_input_error("facts") from error
    findings = [finding for finding in check_options(subject) if finding.check.id != "empty"]
    kinds = [text and infer_distractor_kind(subject.answer, text) for text in subject.distractors]
    return _render_json(findings=editor.serialize_findings(subject, findings), kinds=kinds)


@require_member
@require_POST
def create_submission(request: AuthenticatedRequest) -> JsonResponse:
    """Store the distractors and return the next riddle, or the check findings with status 422."""
    data = _parse_body(request, submissions.SubmissionInput)
    try:
        riddle = submissions.submit_distractors(request.user, data)
    except submissions.SubmissionValidationError as error:
        return _render_json(422, findings=error.findings)
    return _render_json(**_lease_next_card(request.user, riddle.collection))


@require_member
@require_POST
def refresh_card(request: AuthenticatedRequest) -> JsonResponse:
    """Renew a riddle's lease; return its distractor suggestions and signed data for validation."""
    riddle = get_object_or_404(Riddle, pk=_parse_body(request, _RefreshInput).riddle)
    renew_lease(request.user, Queue.WRITE, riddle.pk)
    card = editor.serialize_card(riddle)
    return _render_json(suggestions=card["suggestions"], facts=card["facts"])


@require_member
@require_POST
def reopen_submission(request: AuthenticatedRequest) -> JsonResponse:
    """Return the editor data of the user's previous submission, so that they can revise it."""
    before_id = _parse_body(request, _ReopenInput).before
    collection = get_current_collection(request)
    if not (
        submission := submissions.find_previous_submission(request.user, collection, before_id)
    ):
        raise ApplicationError(_("You have no earlier submission that can be edited."))
    return _render_json(card=editor.serialize_card(submission.riddle, sent=submission.pk))
