"""This module decides whether it is safe to send a token, an API key and source code to an address."""

import ipaddress

from websockets.exceptions import InvalidURI
from websockets.uri import WebSocketURI, parse_uri

from orca_daemon.common.errors import UsageError

CA_VARIABLE = "ORCA_WORKER_CA"


def checked(url: str, is_insecure: bool) -> WebSocketURI:
    """Parses a WebSocket URL. Raises `UsageError` if it is invalid, has a password, or lacks TLS that it needs."""
    try:
        address = parse_uri(url)
    except (InvalidURI, ValueError):
        raise UsageError(f"{url[:200]!r} is not an address such as wss://runner.example:8765.") from None
    if address.username is not None:
        raise UsageError("The address must hold no password.")
    if not (address.secure or is_loopback(address.host) or is_insecure):
        raise UsageError(f"{url} needs TLS (wss://), since it is not loopback. On a network you trust: --insecure")
    return address


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
