from collections.abc import Callable
from contextlib import ExitStack

from django.http import HttpRequest, HttpResponse

from riddlesmith.db.locks import lock_site, override_lock_timeout

type Handler = Callable[[HttpRequest], HttpResponse]


def lock_site_for_writes(get_response: Handler) -> Handler:
    """Return middleware that holds the shared site lock during each writing request.

    This keeps a backup restore from replacing rows between a request's reads and its writes.
    """

    def handle_request(request: HttpRequest) -> HttpResponse:
        with ExitStack() as stack:
            if request.method not in ("GET", "HEAD", "OPTIONS"):
                with override_lock_timeout():
                    stack.enter_context(lock_site())
            return get_response(request)

    return handle_request
