"""A minimal HTTP client with cookies, which takes little CPU time from the server it measures."""

import http.client
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from tests.support.processes import HOST, HarnessError

TIMEOUT_SECONDS = 120


class RequestError(HarnessError):
    """A failed request. The message omits details, so that equal failures can be counted."""


@dataclass(frozen=True, slots=True)
class Response:
    """The subset of the interface of `requests.Response` that the callers need."""

    status_code: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        return json.loads(self.body)


class HttpClient:
    """One user's session with a local port. It is not thread-safe and follows no redirects.

    A status of 400 or more raises `RequestError` unless `check` is false. Without `keep_alive`,
    each request opens a new connection.
    """

    def __init__(self, port: int, *, keep_alive: bool = True) -> None:
        self.keep_alive = keep_alive
        self.cookies: dict[str, str] = {}
        # http.client sets TCP_NODELAY whenever it connects, as browsers do.
        self._connection = http.client.HTTPConnection(HOST, port, timeout=TIMEOUT_SECONDS)

    def get(
        self,
        path: str,
        *,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        check: bool = True,
    ) -> Response:
        target = f"{path}?{urlencode(query)}" if query else path
        return self._send_request("GET", target, None, headers or {}, check)

    def post(
        self,
        path: str,
        *,
        form: Mapping[str, object] | None = None,
        data: object = None,
        headers: Mapping[str, str] | None = None,
        check: bool = True,
    ) -> Response:
        """Send `data` as JSON, or else `form` URL-encoded with one field per list element."""
        if data is not None:
            mime_type, body = "application/json", json.dumps(data, ensure_ascii=False)
        else:
            mime_type, body = "application/x-www-form-urlencoded", urlencode(form or {}, doseq=True)
        headers = {"Content-Type": mime_type, **(headers or {})}
        return self._send_request("POST", path, body.encode(), headers, check)

    def close_connection(self) -> None:
        """Close the connection but keep the cookies. The next request reconnects."""
        self._connection.close()

    def _send_request(
        self, method: str, target: str, body: bytes | None, headers: Mapping[str, str], check: bool
    ) -> Response:
        if self.cookies:
            cookie = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
            headers = {"Cookie": cookie, **headers}
        label = f"{method} {target.partition('?')[0]}"
        try:
            response = self._fetch_response(method, target, body, headers)
        except (OSError, http.client.HTTPException) as error:
            self.close_connection()
            raise RequestError(f"{label}: {type(error).__name__}") from error
        if not self.keep_alive:
            self.close_connection()
        for header in response.headers.get_all("Set-Cookie", []):
            self._store_cookie(header)
        if check and response.status_code >= 400:
            raise RequestError(f"{label}: {response.status_code}")
        return response

    def _fetch_response(
        self, method: str, target: str, body: bytes | None, headers: Mapping[str, str]
    ) -> Response:
        is_reused = self._connection.sock is not None
        try:
            self._connection.request(method, target, body, headers)
            raw_response = self._connection.getresponse()
        except ConnectionError:
            if not is_reused:
                raise
            # A server may close an idle connection at any time; browsers then open another.
            self.close_connection()
            return self._fetch_response(method, target, body, headers)
        return Response(raw_response.status, raw_response.headers, raw_response.read())

    def _store_cookie(self, set_cookie_header: str) -> None:
        pair, *attributes = (part.strip() for part in set_cookie_header.split(";"))
        name, _, value = pair.partition("=")
        if "max-age=0" in map(str.lower, attributes):
            self.cookies.pop(name, None)
        else:
            self.cookies[name] = value


def is_reachable(port: int, path: str) -> bool:
    """Return whether a GET of `path` on a new connection succeeds."""
    with suppress(RequestError):
        HttpClient(port, keep_alive=False).get(path)
        return True
    return False
