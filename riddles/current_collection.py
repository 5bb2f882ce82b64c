"""The collection that a request acts on.

In order of precedence, it is the owner of the view's object, the query parameter `collection`
(an id), or the session's selection.
"""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.functional import SimpleLazyObject

from riddles.models import Collection, Riddle
from riddlesmith.accounts.permissions import AuthenticatedRequest, is_json_request
from riddlesmith.jobs.registry import DEFAULT_QUEUE
from riddlesmith.jobs.services import enqueue_job_once

_SESSION_KEY = "collection"


def list_collections(request: HttpRequest) -> list[Collection]:
    """Return all collections, querying the database once per request."""
    if "collections" not in vars(request):
        vars(request)["collections"] = list(Collection.objects.order_by("id"))
    return list(vars(request)["collections"])


def get_current_collection(request: HttpRequest) -> Collection:
    """Return the request's collection. Raise Http404 if the URL names one that does not exist."""
    if "collection" not in vars(request) and (collection_id := request.GET.get("collection")):
        collections_by_id = {str(option.pk): option for option in list_collections(request)}
        if collection_id not in collections_by_id:
            raise Http404
        set_current_collection(request, collections_by_id[collection_id])
    return vars(request).get("collection") or _get_session_collection(request)


def _get_session_collection(request: HttpRequest) -> Collection:
    """Return the collection selected in the session, by default that of the newest riddle."""
    selection, collections = request.session.get(_SESSION_KEY), list_collections(request)
    for collection in collections:
        if selection in (collection.pk, collection.name):  # Older sessions store the name.
            return collection
    if newest_riddle := Riddle.objects.select_related("collection").order_by("-id").first():
        request.session[_SESSION_KEY] = newest_riddle.collection_id
        return newest_riddle.collection
    return collections[0] if collections else Collection.get_by_name(Collection.DEFAULT_NAME)


def set_current_collection(request: HttpRequest, collection: Collection) -> None:
    """Select `collection` for this request and, except in background requests, for the session."""
    vars(request)["collection"] = collection
    is_background = "HX-Request" in request.headers or is_json_request(request)
    if not is_background and request.session.get(_SESSION_KEY) != collection.pk:
        request.session[_SESSION_KEY] = collection.pk


def get_default_import_collection(request: HttpRequest) -> str:
    """Return the collection name to prefill in import forms, never that of the sample riddles."""
    name = get_current_collection(request).name
    return Collection.DEFAULT_NAME if name == Collection.STARTER_NAME else name


def get_collection_context(request: HttpRequest) -> dict[str, Any]:
    """Return the lazy template variables `collections` (all) and `collection` (the selected)."""

    def get_displayed_collection() -> Collection:
        try:
            return get_current_collection(request)
        except Http404:  # The error page has a collection selector too.
            return _get_session_collection(request)

    return {
        "collections": SimpleLazyObject(lambda: list_collections(request)),
        "collection": SimpleLazyObject(get_displayed_collection),
    }


def start_collection_job(
    request: AuthenticatedRequest,
    collection: Collection,
    kind: str,
    queue: str = DEFAULT_QUEUE,
    **options: Any,
) -> HttpResponse:
    """Enqueue a background job on a collection unless it is already queued; redirect to it."""
    job = enqueue_job_once(
        kind, collection.name, request.user, queue=queue, collection=collection.pk, **options
    )
    return redirect(job)
