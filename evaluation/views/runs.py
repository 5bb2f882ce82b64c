from functools import partial
from typing import Any

from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from evaluation.forms import RunForm, SolverForm, UploadForm, submit_form_once
from evaluation.models import Run
from evaluation.reports.audit import select_baselines
from evaluation.reports.charts import build_loss_plot
from evaluation.selectors.runs import iter_prediction_lines
from evaluation.services.audits import get_or_refresh_audit
from evaluation.services.prediction_uploads import parse_predictions, score_upload
from evaluation.services.runs import delete_run, request_run
from riddles.current_collection import get_current_collection, set_current_collection
from riddlesmith.accounts.permissions import AuthenticatedRequest, require_reviewer
from riddlesmith.jobs.models import Job
from riddlesmith.jobs.services import cancel_job, require_job_owner, retry_job
from riddlesmith.web.pagination import paginate_rows


@require_reviewer
def list_runs(request: AuthenticatedRequest) -> HttpResponse:
    """Show the collection's solver runs outside experiments, and start one from a valid POST."""
    data, initial = request.POST or None, {"release": request.GET.get("release")}
    form = RunForm(get_current_collection(request), data, initial=initial)
    set_current_collection(request, form.collection)
    solver_form = SolverForm(request.POST.get("solver", ""), data)
    if form.is_valid() and solver_form.is_valid():
        fields = {name: form.cleaned_data[name] for name in ("release", "types", "seed")}
        fields["open"] = solver_form.cleaned_data.get("open", False)
        create_run = partial(request_run, config=solver_form.config, user=request.user, **fields)
        if pk := submit_form_once(request, form, create_run, Run):
            return redirect("evaluation:run-detail", pk)
    runs = Run.get_solver_runs().filter(release__collection=form.collection, experiment=None)
    runs = runs.select_related("job", "release").defer("curve", "release__left_out").order_by("-id")
    context = {"form": form, "solver_form": solver_form, "page": paginate_rows(request, runs)}
    return render(request, "evaluation/runs.html", context)


@require_reviewer
def render_solver_fields(request: AuthenticatedRequest) -> HttpResponse:
    """Render the HTML fragment with the selected solver's model and settings form fields."""
    context = {"solver_form": SolverForm(request.GET.get("solver", ""))}
    return render(request, "evaluation/runs.html#solver-fields", context)


@require_reviewer
def show_run(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show a solver's evaluation run: its job, loss curve and a page of its predictions."""
    run = get_object_or_404(Run.get_solver_runs(), pk=pk)
    set_current_collection(request, run.release.collection)
    context: dict[str, Any] = {"run": run, "job": run.job, "plot": build_loss_plot(run.curve)}
    if run.metrics:
        predictions = run.predictions.select_related("item").order_by("id")
        if "wrong" in request.GET:
            predictions = predictions.filter(correct=False)
        context["baselines"] = select_baselines(get_or_refresh_audit(run.release), run.types)
        context["page"] = paginate_rows(request, predictions, 20)
    return render(request, "evaluation/run.html", context)


@require_reviewer
def download_predictions(request: AuthenticatedRequest, pk: int) -> StreamingHttpResponse:
    """Stream an evaluation run's predictions as a JSONL download."""
    return StreamingHttpResponse(
        iter_prediction_lines(get_object_or_404(Run.get_solver_runs(), pk=pk)),
        content_type="application/jsonl; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, f"run-{pk}.jsonl")},
    )


def _get_owned_job(request: AuthenticatedRequest, run_id: int) -> Job:
    """Return a run's job; raise unless the user created it or is a team lead."""
    job = get_object_or_404(Job, run=run_id)
    require_job_owner(job, request.user)
    return job


@require_reviewer
@require_POST
def update_run(request: AuthenticatedRequest, pk: int, action: str) -> HttpResponse:
    """Cancel or retry an evaluation run's job, as `action` says, and redirect to its page."""
    update = cancel_job if action == "cancel" else retry_job
    update(_get_owned_job(request, pk))
    return redirect("evaluation:run-detail", pk)


@require_reviewer
@require_POST
def remove_run(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Delete a finished evaluation run, as its creator or a lead, and redirect to the list."""
    run = _get_owned_job(request, pk).run
    set_current_collection(request, run.release.collection)
    delete_run(run)
    return redirect("evaluation:run-list")


@require_reviewer
def upload_predictions(request: AuthenticatedRequest) -> HttpResponse:
    """Show the upload form, and score a posted JSONL file of predictions as a new run."""
    form = UploadForm(get_current_collection(request), request.POST or None, request.FILES or None)
    set_current_collection(request, form.collection)

    def create_run() -> Run:
        data = form.cleaned_data
        rows = parse_predictions(data["file"].read())
        return score_upload(data["release"], data["name"], rows, data["types"], request.user)

    if form.is_valid() and (pk := submit_form_once(request, form, create_run, Run)):
        return redirect("evaluation:run-detail", pk)
    return render(request, "evaluation/upload.html", {"form": form})
