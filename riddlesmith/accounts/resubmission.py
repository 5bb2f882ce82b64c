"""Form input that is kept in the session when a POST fails because the sign-in has changed."""

import secrets
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode, urlsplit

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import escape_leading_slashes

_SESSION_KEY = "unsent_forms"
_KEY_FIELD = "unsent_form"  # The hidden field in resubmit.html.
_MAX_FORM_COUNT = 5
MAX_FORM_CHARACTERS = 1_000_000  # Anonymous requests can write this much to the database.


def get_referrer_path(request: HttpRequest) -> str:
    """Return the path and query of the page on this site that sent `request`, or ""."""
    try:
        url = urlsplit(request.headers.get("Referer", ""))
    except ValueError:
        return ""
    hosts = (request.get_host(), urlsplit(settings.PUBLIC_URL).netloc)
    is_same_origin = url.netloc in hosts or request.headers.get("Sec-Fetch-Site") == "same-origin"
    if not (url.netloc and is_same_origin):
        return ""
    path = escape_leading_slashes(url.path.replace("\\", "%5C") or "/")
    return f"{path}?{url.query}" if url.query else path


def has_secret_input(request: HttpRequest) -> bool:
    """Return whether a POST has a password, or a value in one of its view's `secret_fields`."""
    view = request.resolver_match and request.resolver_match.func
    has_secret = any(map(request.POST.get, getattr(view, "secret_fields", ())))
    return has_secret or any("password" in name for name in request.POST)


def mark_secret_fields[View: Callable[..., Any]](*names: str) -> Callable[[View], View]:
    """Return a view decorator that keeps a POST with a value in `names` out of the session."""

    def mark_view(view: View) -> View:
        view.secret_fields = names  # type: ignore[attr-defined]
        return view

    return mark_view


def save_unsent_form(request: HttpRequest) -> str | None:
    """Store the input of a POST, and return the URL at which the user can send it again.

    A form with a password is not stored; the URL is then that of its page. Return None if the
    input exceeds MAX_FORM_CHARACTERS.
    """
    page_path = get_referrer_path(request) or "/"
    if has_secret_input(request):
        return page_path
    fields = [
        (name, value)
        for name, values in request.POST.lists()
        for value in values
        if name not in ("csrfmiddlewaretoken", _KEY_FIELD)
    ]
    files = {name: [file.name for file in uploads] for name, uploads in request.FILES.lists()}
    if sum(len(name) + len(value) for name, value in fields) > MAX_FORM_CHARACTERS:
        return None
    key, action = secrets.token_hex(8), escape_leading_slashes(request.get_full_path())
    forms = _get_forms(request) | {key: {"action": action, "fields": fields, "files": files}}
    request.session[_SESSION_KEY] = dict(list(forms.items())[-_MAX_FORM_COUNT:])
    return f"{reverse('accounts:resubmit', args=[key])}?{urlencode({'page': page_path})}"


def get_unsent_form(request: HttpRequest, key: str) -> dict[str, Any] | None:
    """Return the `action` URL, `fields` and `files` names of the POST saved as `key`, or None."""
    return _get_forms(request).get(key)


def delete_unsent_form(request: HttpRequest, key: str) -> None:
    """Remove the rejected POST saved for resubmission under `key` from the session."""
    request.session[_SESSION_KEY] = {k: v for k, v in _get_forms(request).items() if k != key}


def delete_resubmitted_form(request: HttpRequest) -> None:
    """Delete the saved form that `request` resubmits, if `request` has reached its action URL.

    Deleting it at the redirect would lose the input if the browser did not follow that redirect,
    as after a double click.
    """
    key = request.POST.get(_KEY_FIELD, "") if request.method == "POST" else ""
    form = get_unsent_form(request, key) if key else None
    if form and form["action"] == escape_leading_slashes(request.get_full_path()):
        delete_unsent_form(request, key)


def _get_forms(request: HttpRequest) -> dict[str, dict[str, Any]]:
    """Return the rejected POSTs that the session holds for resubmission, by key."""
    return dict(request.session.get(_SESSION_KEY, {}))
