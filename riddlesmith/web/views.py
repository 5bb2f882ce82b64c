import sys

from django.conf import settings
from django.db import DatabaseError, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import REASON_BAD_ORIGIN
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from riddlesmith.accounts.permissions import allow_anonymous, is_json_request
from riddlesmith.accounts.resubmission import has_secret_input, save_unsent_form
from riddlesmith.exceptions import describe_outage


@allow_anonymous
def check_health(request: HttpRequest) -> HttpResponse:
    """Respond with 200 if the database is reachable, and with 503 otherwise."""
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseError:
        return HttpResponse("The database does not answer.\n", "text/plain", status=503)
    return HttpResponse("ok\n", "text/plain")


def render_csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Respond to a failed CSRF check. Signing in again invalidates the tokens of open pages."""
    origin = request.META.get("HTTP_ORIGIN")
    if reason == REASON_BAD_ORIGIN % origin:
        message = _(
            "The form was sent from %(origin)s. If that is this site's URL, "
            "set RIDDLESMITH_URL to it and restart."
        ) % {"origin": origin}
    # The origin has been verified, so another site cannot make this one offer its input.
    elif (
        origin
        and (settings.CSRF_COOKIE_NAME in request.COOKIES or not has_secret_input(request))
        and not is_json_request(request)
        and (url := save_unsent_form(request))
    ):
        return redirect(url)
    else:
        message = _("The page was too old to send. Go back, reload it and try again.")
    return render(request, "error.html", {"message": message}, status=403)


def render_server_error(request: HttpRequest) -> HttpResponse:
    """Respond to an unhandled exception: with 503 during an outage, and with 500 otherwise."""
    if outage := describe_outage(sys.exception()):
        message = outage + " " + _("What was saved before is safe. Try again in a moment.")
    else:
        message = _("Something failed on our side. The server's log has the details.")
    status, headers = (503, {"Retry-After": "5"}) if outage else (500, {})
    if request.path.startswith("/api/") or is_json_request(request):
        key = "detail" if request.path.startswith("/api/") else "error"
        return JsonResponse({key: message}, status=status, headers=headers)
    # Rendered without the request, because the context processors query the database.
    html = render_to_string("error.html", {"message": message})
    return HttpResponse(html, status=status, headers=headers)
