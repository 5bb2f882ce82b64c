"""The reviewer's pages for flags, submissions and candidates, and the jobs that they start."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotation.forms import CandidateForm, FlagFilterForm
from annotation.models import Draft, Queue, Submission
from annotation.selectors import queues, review_context
from annotation.selectors.subjects import build_riddle_subject
from annotation.services import reviews
from annotation.services.candidates import accept_candidate, dismiss_candidate
from annotation.services.leases import get_other_lease_holder, get_queue_status, lease_next
from annotation.views.queues import DIALOG_CONTEXT
from riddles.current_collection import (
    get_current_collection,
    set_current_collection,
    start_collection_job,
)
from riddles.forms import RiddleForm
from riddles.models import Change, Flag, Riddle, RiddleType
from riddlesmith.accounts.models import User
from riddlesmith.accounts.permissions import AuthenticatedRequest, require_reviewer
from riddlesmith.exceptions import ApplicationError, validate_choice
from riddlesmith.jobs.registry import GPU_QUEUE
from riddlesmith.web import pagination
from riddlesmith.web.pagination import count_with_limit, get_int_parameter

_BULK_PAGE_SIZE = 100
_REVIEW_ACTIONS = (*reviews.RESOLUTION_ACTIONS, Change.Action.APPROVE, Change.Action.SEND_BACK)


def _render_review_page(
    request: AuthenticatedRequest, name: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    """Render a template that extends review_base.html, with its tab counts and undo button."""
    user, collection = request.user, get_current_collection(request)
    changes = Change.objects.filter(actor=user, undone=False, action__in=_REVIEW_ACTIONS)
    context |= DIALOG_CONTEXT | {
        "open_flag_count": count_with_limit(queues.get_open_flags(collection)),
        "submission_count": count_with_limit(queues.get_pending_submissions(user, collection)),
        "last_change": changes.filter(riddle__collection=collection).order_by("-id").first(),
    }
    return render(request, f"annotation/{name}.html", context, status=status)


def _get_selected_ids(request: AuthenticatedRequest) -> list[int]:
    """Return the ids of the rows selected in a bulk action form."""
    values = request.POST.getlist("ticked")[:_BULK_PAGE_SIZE]
    return [get_int_parameter({"id": value}, "id") for value in values]


def _apply_bulk_action[T](
    request: AuthenticatedRequest, rows: Iterable[T], action: Callable[[User, T], object]
) -> None:
    """Call `action` on each row, continuing after errors, and add messages with the outcome."""
    get_current_collection(request)  # The redirect then stays in the collection that the URL names.
    success_count, errors = 0, []
    for row in rows:
        try:
            action(request.user, row)
            success_count += 1
        except ApplicationError as error:
            errors.append(str(error))
    if success_count or not errors:
        messages.success(request, _("Done: %(count)d.") % {"count": success_count})
    if errors:
        values = {"count": len(errors), "reasons": " ".join(dict.fromkeys(errors))[:600]}
        messages.error(request, _("Not changed: %(count)d. %(reasons)s") % values)


def _render_flag(
    request: AuthenticatedRequest, flag: Flag, invalid_form: RiddleForm | None = None
) -> HttpResponse:
    """Render the review page of a flag (a reported problem), with similar riddles as evidence."""
    riddle = flag.riddle
    subject = build_riddle_subject(riddle, distractors=review_context.get_reviewable_options(flag))
    context = {
        "flag": flag,
        "riddle": riddle,
        "options": review_context.group_findings_by_option(subject)[0],
        "similar_riddles": review_context.find_similar_riddles(flag),
        "other_flags": riddle.flags.filter(state=Flag.State.OPEN).exclude(pk=flag.pk),
        "lease_holder": get_other_lease_holder(request.user, Queue.FLAGS, riddle.pk),
        "form": invalid_form or RiddleForm.from_riddle(riddle),
        "riddle_types": RiddleType.choices,
    }
    return _render_review_page(request, "flag_detail", context, 409 if invalid_form else 200)


@require_reviewer
@never_cache
def show_next_flag(request: AuthenticatedRequest) -> HttpResponse:
    """Reserve and show the most severe open flag (reported problem) available to the reviewer."""
    flags = queues.get_open_flags(get_current_collection(request))
    if leased := lease_next(request.user, Queue.FLAGS, flags):
        return _render_flag(request, leased[0])
    status = get_queue_status(request.user, Queue.FLAGS, flags)
    return _render_review_page(request, "flag_detail", {"queue_status": status})


@require_reviewer
@never_cache
def show_flag(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show the review page of a reported problem, or redirect to its riddle if it is resolved."""
    flag = get_object_or_404(Flag, pk=pk)
    set_current_collection(request, flag.riddle.collection)
    return _render_flag(request, flag) if flag.state == Flag.State.OPEN else redirect(flag.riddle)


@require_reviewer
@require_POST
def submit_resolution(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Apply the reviewer's decision on a flagged riddle, and redirect to the next flag."""
    flag, data = get_object_or_404(Flag, pk=pk), request.POST
    set_current_collection(request, flag.riddle.collection)
    action, version = data.get("action", ""), get_int_parameter(data, "version")
    if action == Change.Action.EDIT:
        return _submit_edit(request, flag)
    target_id = get_int_parameter(data, "into")
    resolution = reviews.FlagResolution(
        action,
        version,
        option=data.get("option", ""),
        replacement=data.get("replacement", ""),
        merge_target=get_object_or_404(Riddle, pk=target_id) if target_id else None,
        riddle_type=data.get("type", ""),
    )
    reviews.resolve_flag(request.user, flag, resolution)
    return redirect("annotation:flag-next")


def _submit_edit(request: AuthenticatedRequest, flag: Flag) -> HttpResponse:
    """Resolve a reported problem by saving the reviewer's riddle edit, or show form errors."""
    form = RiddleForm.from_riddle(flag.riddle, request.POST)
    if form.is_valid():
        fields = dict(form.cleaned_data)
        resolution = reviews.FlagResolution(
            Change.Action.EDIT, fields.pop("version"), fields=fields
        )
        try:
            reviews.resolve_flag(request.user, flag, resolution)
            return redirect("annotation:flag-next")
        except ApplicationError as error:
            form.add_save_error(error, flag.riddle)
    return _render_flag(request, flag, form)


@require_reviewer
def list_flags(request: AuthenticatedRequest) -> HttpResponse:
    """List the unresolved problems reported in riddles, optionally filtered by category."""
    flags = queues.get_open_flags(get_current_collection(request))
    counts = dict(flags.order_by().values_list("kind").annotate(Count("id")))
    row_count = sum(counts.values())
    if (form := FlagFilterForm(request.GET)).is_valid() and (kind := form.cleaned_data["kind"]):
        flags, row_count = flags.filter(kind=kind), counts.get(kind, 0)
    flags = flags.select_related("riddle", "raised_by")
    context = {
        "page": pagination.paginate_rows(request, flags, _BULK_PAGE_SIZE, row_count),
        "kind_counts": [(kind, counts[kind]) for kind in Flag.Kind if kind in counts],
    }
    return _render_review_page(request, "flag_list", context)


@require_reviewer
@require_POST
def resolve_selected_flags(request: AuthenticatedRequest) -> HttpResponse:
    """Apply one reviewer decision to all the selected problem reports about riddles."""
    resolution = reviews.FlagResolution(request.POST.get("action", ""))
    validate_choice("action", resolution.action, reviews.BULK_ACTIONS)
    flags = Flag.objects.filter(pk__in=_get_selected_ids(request)).order_by("-id")
    _apply_bulk_action(request, flags, partial(reviews.resolve_flag, resolution=resolution))
    return redirect(f"{reverse('annotation:flag-list')}?{request.GET.urlencode()}")


@require_reviewer
@require_POST
def start_scan(request: AuthenticatedRequest) -> HttpResponse:
    """Enqueue a job that flags the collection's defective, duplicate and offensive riddles."""
    return start_collection_job(request, get_current_collection(request), "scan")


@require_reviewer
@require_POST
def start_cross_check(request: AuthenticatedRequest) -> HttpResponse:
    """Enqueue a GPU job that uses model predictions to flag riddles with suspect answers."""
    collection = get_current_collection(request)
    return start_collection_job(request, collection, "cross_check", queue=GPU_QUEUE)


@require_reviewer
@never_cache
def show_next_submission(request: AuthenticatedRequest) -> HttpResponse:
    """Reserve and show the next set of submitted distractors for the reviewer to approve."""
    pending = queues.get_pending_submissions(request.user, get_current_collection(request))
    if not (leased := lease_next(request.user, Queue.SETS, pending)):
        status = get_queue_status(request.user, Queue.SETS, pending)
        return _render_review_page(request, "submission_detail", {"queue_status": status})
    submission, riddle = leased[0], leased[0].riddle
    options, warnings = review_context.group_findings_by_option(build_riddle_subject(riddle))
    context = {"submission": submission, "options": options, "overall_warnings": warnings}
    return _render_review_page(request, "submission_detail", context | {"riddle": riddle})


@require_reviewer
@require_POST
def submit_review(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Approve submitted distractors, or return them to their author with the posted comment."""
    submission = get_object_or_404(Submission, pk=pk)
    set_current_collection(request, submission.riddle.collection)
    version = get_int_parameter(request.POST, "version")
    reviews.review_submission(request.user, submission, version, request.POST.get("comment"))
    return redirect("annotation:submission-next")


@require_reviewer
def list_submissions(request: AuthenticatedRequest) -> HttpResponse:
    """List the submitted distractor sets that await this reviewer's approval."""
    pending = queues.get_pending_submissions(request.user, get_current_collection(request))
    rows = pending.select_related("riddle", "author")
    page = pagination.paginate_with_count_limit(request, rows, _BULK_PAGE_SIZE)
    return _render_review_page(request, "submission_list", {"page": page})


@require_reviewer
@require_POST
def approve_selected_submissions(request: AuthenticatedRequest) -> HttpResponse:
    """Approve the distractor sets that the reviewer selected in the list of submissions."""
    submissions = Submission.objects.filter(pk__in=_get_selected_ids(request))
    _apply_bulk_action(request, submissions, partial(reviews.review_submission, version=None))
    return redirect("annotation:submission-list")


@require_reviewer
def list_candidates(request: AuthenticatedRequest) -> HttpResponse:
    """List the model-generated texts that await review; on POST, start a job to generate more."""
    collection, form = get_current_collection(request), CandidateForm(request.POST or None)
    if form.is_valid():
        data = form.cleaned_data
        options = {"what": data["kind"], "maker": data["maker"], "most": data["most"]}
        return start_collection_job(request, collection, "draft_texts", queue=GPU_QUEUE, **options)
    page = pagination.paginate_rows(
        request, queues.get_pending_candidates(collection), page_size=20
    )
    return _render_review_page(request, "candidate_list", {"form": form, "page": page})


@require_reviewer
@require_POST
def resolve_candidates(request: AuthenticatedRequest) -> HttpResponse:
    """Accept or dismiss the selected model-generated explanations and distractors."""
    actions = {"accept": accept_candidate, "dismiss": dismiss_candidate}
    validate_choice("action", action := request.POST.get("action", ""), actions)
    candidates = Draft.objects.filter(pk__in=_get_selected_ids(request)).select_related("riddle")
    _apply_bulk_action(request, candidates, actions[action])
    return redirect("annotation:candidate-list")
