"""The page for checking a draft's options, and the skip and flag actions of all queues."""

import time

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotation.models import CheckTask, Queue, Skip
from annotation.selectors.queues import get_check_queue
from annotation.selectors.review_context import group_findings_by_option
from annotation.selectors.subjects import build_item_subject
from annotation.services import item_checks, leases
from riddles.current_collection import get_current_collection, set_current_collection
from riddles.forms import submit_flag
from riddles.models import Flag, Item, Riddle
from riddlesmith.accounts.permissions import AuthenticatedRequest, require_member
from riddlesmith.exceptions import validate_choice
from riddlesmith.web.pagination import get_int_parameter

DIALOG_CONTEXT = {"flag_kinds": Flag.Kind.choices, "skip_reasons": Skip.Reason.choices}
_KINDS_BY_KEY = {"q": Flag.Kind.SECOND_ANSWER, "w": Flag.Kind.OVERLAP, "e": Flag.Kind.UNSUITABLE}
_URL_NAMES: dict[str, str] = {
    Queue.WRITE: "annotation:editor",
    Queue.CHECK: "annotation:item-next",
    Queue.FLAGS: "annotation:flag-next",
    Queue.SETS: "annotation:submission-next",
}


@require_member
@never_cache
def show_next_item(request: AuthenticatedRequest) -> HttpResponse:
    """Reserve and show the next item of a draft release for the user to check for defects."""
    user, collection = request.user, get_current_collection(request)
    if not (displayed := item_checks.lease_next_item(user, collection)):
        status = leases.get_queue_status(user, Queue.CHECK, get_check_queue(user, collection))
        return render(request, "annotation/item_check.html", {"queue_status": status})
    item = displayed.item
    task = CheckTask.objects.filter(riddle=item.riddle_id, plan__release=item.release_id).first()
    subject = build_item_subject(item, synonyms=tuple(task.synonyms) if task else ())
    warnings = dict(group_findings_by_option(subject)[0])
    context = DIALOG_CONTEXT | {
        "displayed": displayed,
        "options": [(text, warnings.get(text, [])) for text in displayed.options],
        "kinds_by_key": _KINDS_BY_KEY,
        "rendered_at": int(time.time()),
    }
    return render(request, "annotation/item_check.html", context)


@require_member
@require_POST
def submit_verdict(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Record which of an item's options the user found defective; redirect to the next item."""
    data = request.POST
    if not (item := Item.objects.filter(pk=pk).first()):  # A draft update removed it.
        raise item_checks.build_stale_item_error()
    set_current_collection(request, item.release.collection)
    validate_choice("kind", kind := data.get("kind", ""), _KINDS_BY_KEY.values())
    seconds = max(0, time.time() - get_int_parameter(data, "shown_at"))
    fingerprint, marked = data.get("seen", ""), data.getlist("faulty")
    if item_checks.record_verdict(request.user, item, fingerprint, marked, kind, seconds):
        messages.info(
            request,
            _("You had checked that item before. Your new verdict replaces the earlier one."),
        )
    return redirect("annotation:item-next")


def _require_queue_access(request: AuthenticatedRequest, queue: str) -> None:
    """Raise Http404 for an unknown work queue, or PermissionDenied if it needs a reviewer."""
    if queue not in Queue.values:
        raise Http404
    if queue in (Queue.FLAGS, Queue.SETS) and not request.user.is_reviewer:
        raise PermissionDenied


def _get_riddle_id(request: AuthenticatedRequest) -> int:
    """Return the id in the POST field `riddle`, and select that riddle's collection."""
    riddle = get_object_or_404(Riddle, pk=get_int_parameter(request.POST, "riddle"))
    set_current_collection(request, riddle.collection)
    return riddle.pk


@require_member
@require_POST
def create_skip(request: AuthenticatedRequest, queue: str) -> HttpResponse:
    """Record that the user skips the posted riddle in work queue `queue`; redirect to the next."""
    _require_queue_access(request, queue)
    reason, note = request.POST.get("reason", ""), request.POST.get("note", "")
    leases.skip_riddle(request.user, queue, _get_riddle_id(request), reason, note)
    return redirect(_URL_NAMES[queue])


@require_member
@require_POST
def clear_skips(request: AuthenticatedRequest, queue: str) -> HttpResponse:
    """Return the riddles that the user skipped to their work queue."""
    _require_queue_access(request, queue)
    leases.restore_skipped_riddles(request.user, queue, get_current_collection(request))
    return redirect(_URL_NAMES[queue])


@require_member
@require_POST
def flag_queued_riddle(request: AuthenticatedRequest, queue: str) -> HttpResponse:
    """Report a problem with the user's current riddle, and redirect to their work queue."""
    _require_queue_access(request, queue)
    submit_flag(request, riddle_id := _get_riddle_id(request))
    if queue == Queue.WRITE:  # A checker keeps the lease, because the options still need a verdict.
        leases.release_lease(request.user, queue, riddle_id)
    return redirect(_URL_NAMES[queue])
