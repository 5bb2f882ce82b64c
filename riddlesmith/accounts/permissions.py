"""Role-based access control. A view that declares no required role is denied to everyone."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails
from rest_framework.views import APIView

from riddlesmith.accounts.models import Role, User
from riddlesmith.accounts.resubmission import delete_resubmitted_form, save_unsent_form

_ANONYMOUS = "anonymous"


class AuthenticatedRequest(HttpRequest):
    """The type of a request in a view that requires a role."""

    user: User
    htmx: HtmxDetails


def _require_role[View: Callable[..., Any]](role: str) -> Callable[[View], View]:
    """Return a decorator that marks a view with the minimum role for `RoleMiddleware`."""

    def mark_view(view: View) -> View:
        view.required_role = role  # type: ignore[attr-defined]
        return view

    return mark_view


allow_anonymous = _require_role(_ANONYMOUS)
require_member = _require_role(Role.ANNOTATOR)
require_reviewer = _require_role(Role.REVIEWER)
require_lead = _require_role(Role.LEAD)


def is_json_request(request: HttpRequest) -> bool:
    """Return whether the request's content type is application/json."""
    return request.content_type == "application/json"


class RoleMiddleware(MiddlewareMixin):
    def process_view(
        self, request: HttpRequest, view: Callable[..., Any], *args: Any
    ) -> HttpResponse | None:
        """Enforce the view's required role: ask anonymous users to sign in, and deny others."""
        is_admin_view = request.resolver_match and request.resolver_match.app_name == "admin"
        role = Role.LEAD if is_admin_view else getattr(view, "required_role", None)
        # API views also accept tokens, so they apply their own permission classes.
        if issubclass(getattr(view, "cls", object), APIView):
            return None
        delete_resubmitted_form(request)
        if role == _ANONYMOUS:
            return None
        if not isinstance(request.user, User):
            return _request_sign_in(request)
        if role is None or not request.user.has_role(role):
            raise PermissionDenied
        return None


def _request_sign_in(request: HttpRequest) -> HttpResponse:
    """Redirect a signed-out user to the sign-in page, or respond 401, keeping their input."""
    if is_json_request(request):
        return JsonResponse({"error": _("You are signed out.")}, status=401)
    if htmx := HtmxDetails(request):  # A redirect would put the sign-in page into the fragment.
        return HttpResponseClientRedirect(redirect_to_login(htmx.current_url_abs_path or "/").url)
    if request.method != "POST":
        return redirect_to_login(request.get_full_path())
    if next_url := save_unsent_form(request):
        return redirect_to_login(next_url)
    message = _("You are signed out. Sign in from another tab, then go back and send it again.")
    return render(request, "error.html", {"message": message}, status=401)
