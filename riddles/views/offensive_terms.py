"""The page on which the lead adds and removes offensive terms."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from riddles.models import OffensiveTerm
from riddles.services.offensive_terms import add_terms, remove_terms
from riddles.text.offensive import get_builtin_terms
from riddlesmith.accounts.permissions import AuthenticatedRequest, require_lead
from riddlesmith.exceptions import ApplicationError
from riddlesmith.jobs.services import enqueue_job_once

_SCAN_JOB = "update_offensive_flags"


@require_lead
def list_terms(request: AuthenticatedRequest, status: int = 200) -> HttpResponse:
    """Render the page of built-in and user-added offensive terms."""
    context = {"added_terms": OffensiveTerm.list_texts(), "builtin_terms": get_builtin_terms()}
    return render(request, "riddles/offensive_terms.html", context, status=status)


@require_lead
@transaction.atomic
def create_terms(request: AuthenticatedRequest) -> HttpResponse:
    """Add the posted offensive terms, and enqueue a rescan of all riddles."""
    if request.method != "POST":  # A rejected form has this URL, and its other actions return here.
        return redirect("riddles:term-list")
    try:
        add_terms(request.POST.get("terms", "").splitlines())
    except ApplicationError as error:
        messages.error(request, str(error))
        return list_terms(request, error.status_code)
    return redirect(enqueue_job_once(_SCAN_JOB, "", request.user))


@require_lead
@require_POST
@transaction.atomic
def delete_term(request: AuthenticatedRequest) -> HttpResponse:
    """Remove a user-added offensive term, and enqueue a rescan of all riddles."""
    remove_terms([request.POST.get("term", "")])
    return redirect(enqueue_job_once(_SCAN_JOB, "", request.user))
