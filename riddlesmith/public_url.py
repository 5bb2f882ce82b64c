"""Validation of RIDDLESMITH_URL, which the settings read before Django is set up."""

from urllib.parse import urlsplit

_DEFAULT_PORTS = {"http": 80, "https": 443}


def parse_public_url(value: str) -> str:
    """Return `value` as browsers write it in an Origin header, or "" if it is empty.

    Raises:
        SystemExit: `value` is not an origin. The message says what to change.
    """
    if not (value := value.strip()):
        return ""
    prefix = f"Invalid RIDDLESMITH_URL {value!r}:"
    if "://" not in value:
        host = value.partition("/")[0]
        raise SystemExit(f"{prefix} it has no scheme. Use https://{host} or http://{host}.")
    try:
        url = urlsplit(value)
        host, port = (url.hostname or "").encode("idna").decode(), url.port
    except ValueError as error:
        raise SystemExit(f"{prefix} {error}.") from error
    if url.scheme not in _DEFAULT_PORTS or not host:
        raise SystemExit(f"{prefix} expected https://HOST or http://HOST, with an optional port.")
    origin = f"{url.scheme}://{f'[{host}]' if ':' in host else host}"
    if port not in (None, _DEFAULT_PORTS[url.scheme]):
        origin += f":{port}"
    if url.path.strip("/") or url.query or url.fragment:
        raise SystemExit(f"{prefix} the site cannot be served under a path. Use {origin}.")
    return origin
