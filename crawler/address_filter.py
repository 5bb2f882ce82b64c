"""Protection against server-side request forgery by crawls started from the web interface."""

import sys
from collections.abc import Sequence
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

_NAT64_NETWORK = ip_network("64:ff9b::/96")


def is_address_allowed(host: str, networks: Sequence[str]) -> bool:
    """Return whether `host` is an IP address that is public or in one of the CIDR `networks`."""
    try:
        address = ip_address(host.partition("%")[0])
    except ValueError:  # A host name would be resolved after this check.
        return False
    if isinstance(address, IPv6Address):
        nat64_address = ip_address(address.packed[-4:]) if address in _NAT64_NETWORK else None
        address = address.ipv4_mapped or address.sixtofour or nat64_address or address
    is_public = address.is_global and not address.is_multicast
    return is_public or any(address in ip_network(network, strict=False) for network in networks)


def install_address_filter(networks: Sequence[str], blocked_addresses: list[str]) -> None:
    """Block and record this process's connections to private addresses that are not allowlisted.

    An audit hook checks the address that each socket connects to, which covers redirects and DNS
    rebinding. The database is unaffected, because libpq opens its own sockets.
    """

    def check_connection(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect" and isinstance(target := arguments[1], tuple):
            host = str(target[0])
            if not is_address_allowed(host, networks):
                blocked_addresses.append(host)
                raise PermissionError(f"{host} is a private address")

    sys.addaudithook(check_connection)
