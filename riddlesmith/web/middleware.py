import json

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import RequestDataTooBig
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils.cache import add_never_cache_headers, patch_vary_headers
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _

from riddlesmith.accounts.permissions import is_json_request
from riddlesmith.accounts.resubmission import get_referrer_path
from riddlesmith.exceptions import ApplicationError

_MAX_ID = 2**63 - 1


class ErrorResponseMiddleware(MiddlewareMixin):
    """Middleware that answers malformed requests and `ApplicationError` with an error message."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        """Reject an oversized body, a NUL in the URL, or JSON with a lone surrogate."""
        length = request.META.get("CONTENT_LENGTH") or ""
        if length.isdecimal() and int(length) > settings.MAX_UPLOAD_BYTES:
            message = _("Send at most %(limit)d MB at once.")
            return _render_error(request, message % {"limit": settings.MAX_UPLOAD_BYTES >> 20}, 413)
        if "%00" in request.META.get("QUERY_STRING", "") or "\0" in request.path:
            return _render_error(request, _("The URL contains a NUL character."), 400)
        if is_json_request(request) and _has_lone_surrogate(request):
            message = _("The JSON contains a lone surrogate, which is not a character.")
            return _render_error(request, message, 400)
        return None

    def process_view(
        self, request: HttpRequest, view: object, args: object, kwargs: dict[str, object]
    ) -> None:
        """Respond with 404 if an id in the URL exceeds the database's integer range."""
        if any(isinstance(value, int) and value > _MAX_ID for value in kwargs.values()):
            raise Http404

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        """Turn an `ApplicationError` into an error response, or a redirect with a message."""
        if not isinstance(error, ApplicationError):
            return None
        referrer = get_referrer_path(request)
        if request.method == "POST" and referrer and not is_json_request(request):
            messages.error(request, str(error))
            return redirect(referrer)
        return _render_error(request, str(error), error.status_code)


class FragmentCacheMiddleware(MiddlewareMixin):
    """Middleware that keeps Back from showing a cached htmx fragment instead of its page."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        """Add `Vary: HX-Request` to every response, and forbid caching of htmx fragments."""
        patch_vary_headers(response, ["HX-Request"])
        if "HX-Request" in request.headers:
            add_never_cache_headers(response)
        return response


def _has_lone_surrogate(request: HttpRequest) -> bool:
    """Return whether the JSON body has a string that no database or response can encode."""
    try:
        json.dumps(json.loads(request.body), ensure_ascii=False).encode()
    except UnicodeEncodeError:
        return True
    except ValueError, RecursionError, RequestDataTooBig:
        pass  # The view's parser reports these.
    return False


def _render_error(request: HttpRequest, message: str, status: int) -> HttpResponse:
    """Return an error message as JSON for API and JSON requests, and otherwise as HTML."""
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": message}, status=status)
    if is_json_request(request):
        return JsonResponse({"error": message}, status=status)
    return render(request, "error.html", {"message": message}, status=status)
