"""Experiments, and the reproduction of the paper."""

from functools import partial

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from evaluation.forms import ExperimentForm, ReproductionForm, submit_form_once
from evaluation.models import Experiment, Pace
from evaluation.selectors.runs import build_results_table
from evaluation.services.experiments import cancel_experiment, request_experiment, retry_experiment
from evaluation.services.reproduction import describe_duration, request_reproduction
from riddles.current_collection import get_current_collection, set_current_collection
from riddlesmith.accounts.permissions import AuthenticatedRequest, require_lead, require_reviewer
from riddlesmith.db.locks import lock_collection
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.registry import GPU_QUEUE
from riddlesmith.jobs.selectors import filter_jobs
from riddlesmith.jobs.services import enqueue_job_once
from riddlesmith.web.pagination import paginate_rows


@require_reviewer
def list_experiments(request: AuthenticatedRequest) -> HttpResponse:
    """Show the collection's experiments, and create one from a valid POST."""
    initial = {"release": request.GET.get("release")}
    form = ExperimentForm(get_current_collection(request), request.POST or None, initial=initial)
    set_current_collection(request, form.collection)
    if form.is_valid():
        fields = {name: value for name, value in form.cleaned_data.items() if name != "key"}
        create_experiment = partial(request_experiment, user=request.user, **fields)
        if pk := submit_form_once(request, form, create_experiment):
            return redirect("evaluation:experiment-detail", pk)
    experiments = Experiment.objects.filter(release__collection=form.collection).order_by("-id")
    page = paginate_rows(request, experiments.select_related("job", "release"))
    return render(request, "evaluation/experiments.html", {"form": form, "page": page})


@require_reviewer
def show_experiment(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show an experiment's state and its table of accuracies for each solver."""
    experiment = get_object_or_404(Experiment, pk=pk)
    set_current_collection(request, experiment.release.collection)
    context = {"experiment": experiment, "table": build_results_table(experiment)}
    context["state"] = Job.State(experiment.get_state())
    return render(request, "evaluation/experiment.html", context)


@require_reviewer
@require_POST
def update_experiment(request: AuthenticatedRequest, pk: int, action: str) -> HttpResponse:
    """Cancel or retry an experiment's jobs, as `action` says, and redirect to its page."""
    update = cancel_experiment if action == "cancel" else retry_experiment
    update(get_object_or_404(Experiment, pk=pk), request.user)
    return redirect("evaluation:experiment-detail", pk)


@require_lead
def reproduce_paper(request: AuthenticatedRequest) -> HttpResponse:
    """Show time estimates for rerunning the paper's experiments, and start them on POST."""
    form, throughput = ReproductionForm(request.POST or None), Pace.objects.last()
    collection = get_current_collection(request)
    if throughput and form.is_valid():
        is_quick = form.cleaned_data["quick"]
        create_job = partial(request_reproduction, collection, is_quick, throughput, request.user)
        with lock_collection(collection.pk):  # It must precede the submission's transaction.
            if pk := submit_form_once(request, form, create_job):
                return redirect("jobs:job-detail", pk)
    job = filter_jobs("pace").exclude(state=Job.State.DONE).first()
    context = {
        "form": form,
        "throughput": throughput,
        "job": job if job and not (throughput and job.is_finished) else None,
        "quick_duration": throughput and describe_duration(collection, True, throughput),
        "full_duration": throughput and describe_duration(collection, False, throughput),
    }
    return render(request, "evaluation/reproduce.html", context)


@require_lead
@require_POST
def start_measurement(request: AuthenticatedRequest) -> HttpResponse:
    """Enqueue a training speed measurement, and redirect to the paper reproduction page."""
    enqueue_job_once("pace", "", request.user, queue=GPU_QUEUE, reuse_running=True)
    return redirect(reverse("evaluation:reproduction", query=request.GET))
