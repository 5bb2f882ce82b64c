"""The glyph solver's page, and the registered models."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from evaluation.forms import ModelSourceForm
from evaluation.models import ModelSource
from evaluation.services.glyph import get_glyph_model, guess_answers, parse_question
from evaluation.services.model_sources import add_model_source, delete_model_source
from riddles.current_collection import get_current_collection, start_collection_job
from riddlesmith.accounts.permissions import (
    AuthenticatedRequest,
    require_lead,
    require_member,
    require_reviewer,
)
from riddlesmith.accounts.resubmission import mark_secret_fields
from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.registry import GPU_QUEUE
from riddlesmith.runtime.process_pool import run_in_subprocess


@require_member
def solve_riddle(request: AuthenticatedRequest) -> HttpResponse:
    """Show the stored solver's likeliest answers to the character riddle in `?q=`."""
    model, guesses = get_glyph_model(get_current_collection(request)), None
    if model and request.GET.get("q", "").strip():
        guesses = run_in_subprocess(guess_answers, model, *parse_question(request.GET["q"]))
    return render(request, "evaluation/solve.html", {"model": model, "guesses": guesses})


@require_reviewer
@require_POST
def start_training(request: AuthenticatedRequest) -> HttpResponse:
    """Enqueue a job that trains the current collection's character-riddle solver."""
    collection = get_current_collection(request)
    return start_collection_job(request, collection, "train_glyph", queue=GPU_QUEUE)


@require_lead
@mark_secret_fields("key")
def list_model_sources(request: AuthenticatedRequest) -> HttpResponse:
    """Show the registered model directories and endpoints, and add one from a valid POST."""
    form = ModelSourceForm(request.POST or None)
    if form.is_valid():
        data = form.cleaned_data
        try:
            add_model_source(data["name"], data["folder"], data["url"], data["model"], data["key"])
            return redirect("evaluation:model-list")
        except ApplicationError as error:
            form.add_error(None, str(error))
    context = {"form": form, "sources": ModelSource.objects.order_by("name")}
    return render(request, "evaluation/models.html", context)


@require_lead
@require_POST
def remove_model_source(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Unregister a model directory or endpoint, and redirect to the model list."""
    delete_model_source(pk)
    return redirect("evaluation:model-list")
