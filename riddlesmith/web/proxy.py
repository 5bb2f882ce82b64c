"""Support for reverse proxies and tunnels, which hide the scheme and host that the browser used."""

from typing import Any

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.utils.cache import add_never_cache_headers
from django.utils.deprecation import MiddlewareMixin

_SCHEME_HEADER = "HTTP_X_FORWARDED_PROTO"
_HTTPS_COOKIE = "__Host-https"  # A browser sends it over HTTPS only.


class ProxyMiddleware(MiddlewareMixin):
    """Middleware that completes the headers read by Django's HTTPS redirect and CSRF check."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        """Reject a disallowed host, and repair the scheme and Origin headers behind a proxy."""
        meta: dict[str, Any] = request.META
        try:
            host = request.get_host()
        except DisallowedHost:
            message = (
                f"The host {meta.get('HTTP_HOST', '')[:200]!r} is not allowed. To serve the site"
                " there, set RIDDLESMITH_URL to its URL, such as https://HOST, and restart.\n"
            )
            return HttpResponseBadRequest(message, "text/plain; charset=utf-8")
        # The second of two chained proxies reports its own scheme, http.
        if _HTTPS_COOKIE in request.COOKIES:
            meta[_SCHEME_HEADER] = "https"
        # API clients keep no cookies, and a redirect cannot protect a token that was already sent.
        # It would also discard the input of a form that is posted after the cookie has expired.
        elif "HTTP_AUTHORIZATION" in meta or meta.get("HTTP_ORIGIN") == settings.PUBLIC_URL:
            meta.setdefault(_SCHEME_HEADER, "https")
        # Only the browser can set Sec-Fetch-Site. The CSRF token is still required.
        if meta.get("HTTP_SEC_FETCH_SITE") == "same-origin" and "HTTP_ORIGIN" in meta:
            meta["HTTP_ORIGIN"] = f"{request.scheme}://{host}"
        return None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        """Keep the redirect to HTTPS from looping behind a proxy that omits X-Forwarded-Proto."""
        if settings.SECURE_SSL_REDIRECT and not request.is_secure() and response.status_code == 301:
            max_age = settings.SECURE_HSTS_SECONDS
            response.set_cookie(_HTTPS_COOKIE, "1", max_age, secure=True, httponly=True)
            add_never_cache_headers(response)
        return response
