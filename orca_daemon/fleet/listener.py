"""This module listens on the runner's port, and lets in each worker whose token is still valid."""

import hashlib
import logging
import secrets
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from urllib.parse import urlsplit

from websockets.asyncio.server import ServerConnection, serve
from websockets.http11 import Request, Response

from harness.kernel.frozen import frozen
from orca_daemon.common.errors import UsageError
from orca_daemon.fleet import address
from orca_daemon.fleet.link import SOCKET_OPTIONS, LinkError, WorkerLink


@frozen
class ListenOptions:
    at: str = "127.0.0.1:0"
    url: str | None = None
    """This is the address that workers connect to, if it differs from `at`."""
    certificate: str | None = None
    key: str | None = None
    is_insecure: bool = False


class Listener:
    url: str

    def __init__(self) -> None:
        self._links: dict[bytes, WorkerLink] = {}

    def admit(self, link: WorkerLink) -> str:
        """Returns a new token with which a worker can connect to `link`. The token expires when the link ends."""
        token = secrets.token_urlsafe(32)
        self._links[digest := _digest(f"Bearer {token}")] = link
        link.ended.add_done_callback(lambda _: self._links.pop(digest))
        return token

    @asynccontextmanager
    async def open(self, listening: ListenOptions) -> AsyncIterator[None]:
        """Listens for workers during the block, and sets `url`.

        Raises `UsageError` if an address or the certificate is unusable, or if TLS is needed and missing.
        """
        (host, port), tls = _host_and_port(listening.at), _tls(listening)
        if not (tls or address.is_loopback(host) or listening.is_insecure):
            raise UsageError(f"Listening on {host} needs --tls-cert, or on a network that you trust, --insecure.")
        if listening.url:
            address.checked(listening.url, listening.is_insecure)
        elif host in ("0.0.0.0", "::"):
            raise UsageError(f"Workers cannot dial {host}. Pass --url with the address of this machine.")
        logging.getLogger("websockets").setLevel(logging.CRITICAL)  # or every port scan would be logged
        try:
            server = await serve(self._serve, host, port, ssl=tls, process_request=self._screen, **SOCKET_OPTIONS)
        except OSError as error:
            raise UsageError(f"Cannot listen on {listening.at}: {error.strerror}.") from None
        async with server:
            port = next(iter(server.sockets)).getsockname()[1]
            self.url = listening.url or f"{'wss' if tls else 'ws'}://{f'[{host}]' if ':' in host else host}:{port}"
            yield

    def _link_of(self, request: Request | None) -> WorkerLink | None:
        given = request.headers.get_all("Authorization") if request else []
        link = self._links.get(_digest(given[0])) if given else None
        return link if link and not link.ended.done() else None

    def _screen(self, socket: ServerConnection, request: Request) -> Response | None:
        return None if self._link_of(request) else socket.respond(HTTPStatus.UNAUTHORIZED, "Wrong or expired token.\n")

    async def _serve(self, socket: ServerConnection) -> None:
        if link := self._link_of(socket.request):
            with suppress(LinkError):
                await link.carry(socket)
        socket.transport.abort()  # a clean close would tell the worker that it is done


def _digest(header: str) -> bytes:
    """Hashes an Authorization header, so that the time that a lookup takes reveals nothing about a token."""
    return hashlib.sha256(header.encode("utf-8", "replace")).digest()


def _host_and_port(text: str) -> tuple[str, int]:
    with suppress(ValueError):
        if (parts := urlsplit(f"//{text}")).hostname:
            return parts.hostname or "", parts.port or 0
    raise UsageError(f"--listen: {text!r} is not HOST or HOST:PORT.")


def _tls(listening: ListenOptions) -> ssl.SSLContext | None:
    if not listening.certificate:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(listening.certificate, listening.key)
    except OSError as error:
        raise UsageError(f"--tls-cert and --tls-key must be a certificate and its key, in PEM: {error}") from None
    return context
