"""The web server. Its processes import this module before Django's setup, so it uses no model."""

import errno
import os
import socket
import sys
from contextlib import ExitStack
from functools import partial
from typing import Any

from django.conf import settings
from django.db import connections
from django.utils.module_loading import import_string

from riddlesmith.exceptions import ApplicationError
from riddlesmith.runtime.supervisor import exit_with_parent

_LOOPBACK_ADDRESSES = ("127.0.0.1", "::1")
_WILDCARD_ADDRESSES = ("0.0.0.0", "::")


def reserve_port(host: str, port: int) -> socket.socket:
    """Return a socket that keeps other servers off `port` while it is open, or raise if in use.

    Granian listens with SO_REUSEPORT, so a second server would silently share the requests. A test
    of the TCP port misses a server that is still starting, so the UDP port serves as a mutex.
    """
    if not 0 < port < 65536:
        raise ApplicationError(f"--port must be from 1 to 65535, not {port}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with ExitStack() as stack:
            reservation = stack.enter_context(socket.socket(family, socket.SOCK_DGRAM))
            reservation.bind((host, port))
            socket.create_server((host, port), family=family).close()
            stack.pop_all()
    except OSError as error:
        is_in_use = error.errno == errno.EADDRINUSE
        cause = "another server is using it" if is_in_use else error.strerror
        message = f"Cannot listen on {host}, port {port}: {cause}. Try another --port."
        raise ApplicationError(message) from error
    return reservation


def format_site_url(host: str, address: str, port: int) -> str:
    """Return the base URL to print for a server whose `host` resolved to the IP `address`."""
    host = "127.0.0.1" if address in _WILDCARD_ADDRESSES else f"[{host}]" if ":" in host else host
    return settings.PUBLIC_URL or f"http://{host}:{port}"


def run_server(address: str, port: int) -> None:
    """Serve the WSGI application with Granian until the process is stopped."""
    from granian import Granian
    from granian.constants import HTTPModes, Interfaces
    from granian.log import LogLevels
    from granian.server.mp import WorkerProcess

    if sys.platform == "linux":
        # Forked processes share the loaded application, which saves 70 MB each. Granian has no
        # option for this, and falls back to spawning if the attribute is renamed.
        WorkerProcess._spawn_method = "fork"
        import_string(settings.WSGI_APPLICATION)
    connections.close_all()
    # Without RIDDLESMITH_URL, the host names by which other machines reach the site are unknown.
    allow_any_host = address not in _LOOPBACK_ADDRESSES and not settings.PUBLIC_URL
    load_application = partial(_load_application, os.getpid(), allow_any_host)
    Granian(
        settings.WSGI_APPLICATION,
        address=address,
        port=port,
        interface=Interfaces.WSGI,
        http=HTTPModes.http1,
        websockets=False,
        workers=int(os.environ.get("RIDDLESMITH_WEB_PROCESSES", min(4, os.cpu_count() or 1))),
        blocking_threads=4,
        respawn_failed_workers=True,
        workers_kill_timeout=3,
        log_level=LogLevels.error,
    ).serve(target_loader=load_application, wrap_loader=False)


def _load_application(parent_pid: int, allow_any_host: bool) -> Any:
    """Import the WSGI application in a web process, which then exits with its parent.

    With `allow_any_host`, first set ALLOWED_HOSTS to accept every host name.
    """
    exit_with_parent(parent_pid)
    if allow_any_host:
        settings.ALLOWED_HOSTS = ["*"]
    return import_string(settings.WSGI_APPLICATION)
