"""Selection, renaming and deletion of collections."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from riddles.current_collection import set_current_collection
from riddles.models import Collection, Release
from riddles.selectors.riddles import count_riddles
from riddles.services.collections import enqueue_deletion, rename_collection
from riddlesmith.accounts.permissions import AuthenticatedRequest, require_lead, require_member


@require_member
@require_POST
def switch_collection(request: AuthenticatedRequest) -> HttpResponse:
    """Select the posted collection for the user's session, and redirect to the home page."""
    set_current_collection(request, Collection.get_by_name(request.POST.get("name", "")))
    return redirect("annotation:home")


@require_lead
def list_collections(request: AuthenticatedRequest) -> HttpResponse:
    """Show every riddle collection with its riddle count and the names of its releases."""
    names = Release.query_listed().order_by("id").values_list("name", flat=True)
    rows = [
        (collection, count_riddles(collection), names.filter(collection=collection))
        for collection in Collection.objects.order_by("id")
    ]
    return render(request, "riddles/collection_list.html", {"rows": rows})


@require_lead
@require_POST
def submit_name(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Rename a collection to the posted name, and redirect to the collection list."""
    rename_collection(get_object_or_404(Collection, pk=pk), request.POST.get("name", "").strip())
    messages.success(request, _("Saved."))
    return redirect("riddles:collection-list")


@require_lead
@require_POST
def start_deletion(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Enqueue a collection's deletion if the user confirmed its name; redirect to the job."""
    collection, name = get_object_or_404(Collection, pk=pk), request.POST.get("confirmation", "")
    return redirect(enqueue_deletion(collection, request.user, name.strip()))
