"""The home page, and the lead's pages that show progress and configure the queues."""

from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from annotation.forms import CheckPlanForm, WriteQueueForm
from annotation.models import CheckPlan, Leak, Skip
from annotation.selectors import queues
from annotation.selectors.dashboard import WorkStatistics, count_check_progress, get_type_progress
from annotation.selectors.leaks import CHANCE_ACCURACY, find_leaks, get_rewrite_advice
from annotation.services.item_checks import delete_check_plan
from annotation.services.rewrites import cancel_rewrites, queue_rewrites
from annotation.services.suggestion_cache import set_queued_types
from evaluation.reports.probe_descriptions import PROBE_TITLES, describe_selection_rule
from riddles.current_collection import (
    get_current_collection,
    set_current_collection,
    start_collection_job,
)
from riddles.models import Collection, Release, Riddle
from riddlesmith.accounts.models import Role
from riddlesmith.accounts.permissions import AuthenticatedRequest, require_lead, require_member
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.registry import GPU_QUEUE
from riddlesmith.jobs.services import enqueue_job
from riddlesmith.runtime.process_pool import run_in_subprocess
from riddlesmith.web.pagination import count_with_limit, get_int_parameter

# In order of priority. Each role starts with the work that the roles below it cannot do.
_STEPS_BY_ROLE: dict[str, tuple[str, ...]] = {
    Role.ANNOTATOR: ("write", "check"),
    Role.REVIEWER: ("review", "approve", "accept", "check", "write", "evaluate"),
    Role.LEAD: ("review", "write", "accept", "check", "release", "freeze", "evaluate"),
}


def _select_collection(request: AuthenticatedRequest, pk: int) -> Collection:
    """Load the collection `pk` or raise Http404, and make it the user's current collection."""
    set_current_collection(request, collection := get_object_or_404(Collection, pk=pk))
    return collection


@require_member
def show_home(request: AuthenticatedRequest) -> HttpResponse:
    """Render the home page: pending task counts, and a next task that suits the user's role."""
    user, collection = request.user, get_current_collection(request)
    type_progress = get_type_progress(collection).values()
    releases = Release.query_listed().filter(collection=collection).defer("left_out")
    release = releases.order_by("-id").first()
    rewrite_count = queues.get_rewrite_queue(collection).count()
    remaining = {
        "write": sum(row.remaining_count for row in type_progress) + rewrite_count,
        "check": count_with_limit(queues.get_check_queue(user, collection)),
    }
    if user.is_reviewer:
        remaining |= {
            "review": count_with_limit(queues.get_open_flags(collection)),
            "approve": count_with_limit(queues.get_pending_submissions(user, collection)),
            "accept": count_with_limit(queues.get_pending_candidates(collection)),
            "release": not release,
            "freeze": bool(release and not release.is_frozen),
            "evaluate": bool(release and release.is_frozen),
        }
    context = {
        "type_progress": type_progress,
        "remaining": remaining,
        "next_step": next((step for step in _STEPS_BY_ROLE[user.role] if remaining[step]), ""),
        "release": release,
        "jobs": Job.objects.filter(state__in=Job.UNFINISHED_STATES).order_by("id")[:5],
    }
    return render(request, "annotation/home.html", context)


def _render_dashboard(request: AuthenticatedRequest, form: CheckPlanForm) -> HttpResponse:
    """Render the page of annotation progress, member statistics and queue settings."""
    collection = form.collection
    statistics = WorkStatistics(collection)
    alpha, paired_item_count = statistics.compute_agreement()
    plans = queues.get_check_plans(collection).select_related("release")
    skips = Skip.objects.filter(collection.build_riddle_filter()).select_related("riddle", "member")
    context = {
        "type_progress": statistics.estimate_type_progress(),
        "member_statistics": statistics.summarize_members(),
        "alpha": alpha,
        "paired_item_count": paired_item_count,
        "plans": [(plan, count_check_progress(plan)) for plan in plans.defer("release__left_out")],
        "skips": skips.order_by("-id")[:10],
        "write_queue_form": WriteQueueForm(initial={"queued_types": collection.queued_types}),
        "check_plan_form": form,
    }
    return render(request, "annotation/dashboard.html", context)


@require_lead
def show_dashboard(request: AuthenticatedRequest) -> HttpResponse:
    """Show the project lead the annotation progress, member statistics and queue settings."""
    return _render_dashboard(request, CheckPlanForm(get_current_collection(request)))


@require_lead
@require_POST
def update_write_queue(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Save the riddle types for which annotators must write distractors."""
    collection, form = _select_collection(request, pk), WriteQueueForm(request.POST)
    if form.is_valid():
        set_queued_types(collection, form.cleaned_data["queued_types"])
        messages.success(request, _("Saved."))
    return redirect("annotation:dashboard")


@require_lead
@require_POST
def start_check_plan(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Enqueue a job that queues a draft release's items for manual checking."""
    form = CheckPlanForm(_select_collection(request, pk), request.POST)
    if not form.is_valid():
        return _render_dashboard(request, form)
    data = form.cleaned_data
    arguments = data | {"release": data["release"].pk, "attention": data["attention"] / 100}
    return redirect(enqueue_job("queue_checks", data["release"].name, request.user, **arguments))


@require_lead
@require_POST
def stop_check_plan(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Cancel the manual review `pk` of a draft release's items, and redirect to the dashboard."""
    if plan := CheckPlan.objects.filter(pk=pk).first():
        set_current_collection(request, plan.release.collection)
        delete_check_plan(pk)
    return redirect("annotation:dashboard")


@require_lead
@require_POST
def start_embedding(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Enqueue a GPU job that finds distractor suggestions by embedding similarity."""
    collection = _select_collection(request, pk)
    return start_collection_job(request, collection, "embed", queue=GPU_QUEUE)


@require_lead
def list_leaks(request: AuthenticatedRequest) -> HttpResponse:
    """List the option features that reveal answers, and the progress of their mitigation."""
    collection = get_current_collection(request)
    is_queued = Q(rewrites__reduction=None, rewrites__riddle__state=Riddle.State.ACTIVE)
    queued = Leak.objects.filter(collection=collection).order_by("id")
    queued = queued.annotate(rewrite_count=Count("rewrites", filter=is_queued))
    # htmx polls only for the progress of the queued leaks, which needs no probing.
    leaks = [] if request.htmx else run_in_subprocess(find_leaks, collection)
    for leak in leaks:
        leak["title"] = PROBE_TITLES[leak["probe"]]
        leak["description"] = describe_selection_rule(leak["feature"], leak["rule"])
    context = {
        "leaks": leaks,
        "queued_leaks": [(leak, get_rewrite_advice(leak)) for leak in queued],
        "chance_accuracy": CHANCE_ACCURACY,
    }
    return render(request, "annotation/leak_list.html", context)


@require_lead
@require_POST
def update_rewrites(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Queue or cancel the rewriting of distractors that reveal the answer, e.g. by length."""
    collection = _select_collection(request, pk)
    if "stop" in request.POST:
        cancel_rewrites(collection, get_int_parameter(request.POST, "stop"))
    else:
        riddle_type, feature, rule = (request.POST.get(name, "") for name in ("type", "cue", "way"))
        run_in_subprocess(queue_rewrites, collection, riddle_type, feature, rule)
    return redirect("annotation:leak-list")
