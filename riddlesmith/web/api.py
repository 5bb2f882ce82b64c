"""Request parsing, pagination and error responses of the REST API."""

from typing import Any, override

from django.core.exceptions import RequestDataTooBig
from django.utils.translation import gettext as _
from rest_framework import exceptions, pagination, parsers
from rest_framework.response import Response

from riddlesmith.exceptions import ApplicationError


class JSONParser(parsers.JSONParser):
    @override
    def parse(self, *args: Any, **kwargs: Any) -> Any:
        """Parse a JSON request body, raising `ParseError` if it is nested too deeply."""
        try:
            return super().parse(*args, **kwargs)
        except RecursionError as error:
            raise exceptions.ParseError(_("The JSON is nested too deeply.")) from error


class PageNumberPagination(pagination.PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    """Convert an exception raised by an API view into a JSON error response."""
    from rest_framework.views import exception_handler  # That module imports this one.

    if isinstance(error, ApplicationError):
        return Response({"detail": str(error)}, status=error.status_code)
    if isinstance(error, RequestDataTooBig):
        return Response({"detail": _("The request is too large.")}, status=413)
    return exception_handler(error, context)
