"""This module connects to a host on behalf of a confined command, directly or through the user's own proxy."""

import asyncio
import base64
import ipaddress
import re
import socket
from collections.abc import Sequence
from typing import NamedTuple, Protocol
from urllib.parse import SplitResult, unquote, urlsplit

from harness import network
from harness.environment import Environment
from harness.workspace.sandbox.relaying import Stream

_CONNECT_SECONDS = 30
_HOST = re.compile(r"[a-z0-9_.-]{1,253}|[0-9a-f:.]{2,45}")


class RefusedError(Exception):
    """The command may not reach the host. The message says why."""


class Gate(Protocol):
    """A gate decides which hosts confined commands may reach."""

    async def admit(self, host: str) -> None:
        """Returns if the host may be reached, and otherwise raises `RefusedError`. It may wait for the user."""

    def admit_local(self, host: str, addresses: Sequence[str]) -> list[str]:
        """Returns those of the host's `addresses`, which are all local, that may be reached. Raises `RefusedError` if
        there is none.
        """


class Outbound(NamedTuple):
    stream: Stream
    proxy_headers: list[tuple[bytes, bytes]] | None = None
    """If the stream leads to a proxy that takes a plain request, these headers go with that request."""


async def connect(host: str, port: int, is_tunnel: bool, gate: Gate, environment: Environment) -> Outbound:
    """Returns a connection towards the host. Raises `RefusedError`, `ValueError` or `OSError`.

    A name is looked up only once it is allowed, since a lookup can carry data out too. The address that was checked is
    the one that is used.
    """
    if not _HOST.fullmatch(host):
        raise ValueError("its host is no name or address")
    if not (_is_address(host) and is_local(host)):
        await gate.admit(host)
    authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    upstream = network.proxy_for("https" if is_tunnel else "http", authority, environment)
    async with asyncio.timeout(_CONNECT_SECONDS):
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except socket.gaierror:
            if not upstream:  # behind a proxy, often only that can look names up
                raise
            found = []
        addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
        if addresses and not (remote := [each for each in addresses if not is_local(each)]):
            addresses, upstream = gate.admit_local(host, addresses), None
        elif addresses:
            addresses = remote
        if upstream:
            return await _through(urlsplit(upstream), host, port, authority if is_tunnel else None, environment)
        return Outbound(await _first_of(addresses, port))


def is_local(address: str) -> bool:
    """Returns whether an address is this machine's own, or is link-local, as a cloud's metadata service is."""
    parsed = ipaddress.ip_address(address)
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    if parsed.is_loopback or parsed.is_link_local or parsed.is_unspecified:
        return True
    try:
        with socket.socket(socket.AF_INET if parsed.version == 4 else socket.AF_INET6, socket.SOCK_DGRAM) as probe:
            probe.bind((str(parsed), 0))
    except OSError:
        return False
    return True


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


async def _first_of(addresses: Sequence[str], port: int) -> Stream:
    for address in addresses[:-1]:
        try:
            return Stream(*await asyncio.wait_for(asyncio.open_connection(address, port), 3))
        except OSError:
            continue
    return Stream(*await asyncio.open_connection(addresses[-1], port))


async def _through(proxy: SplitResult, host: str, port: int, tunnel: str | None, environment: Environment) -> Outbound:
    """Connects through the user's proxy. Its password never reaches the command."""
    tls = network.tls_context(environment) if proxy.scheme == "https" else None
    usual_port = {"http": 80, "https": 443}.get(proxy.scheme, 1080)
    stream = Stream(*await asyncio.open_connection(proxy.hostname, proxy.port or usual_port, ssl=tls))
    login = (unquote(proxy.username).encode(), unquote(proxy.password or "").encode()) if proxy.username else None
    headers = [(b"Proxy-Authorization", b"Basic " + base64.b64encode(b":".join(login)))] if login else []
    try:
        if proxy.scheme.startswith("socks"):
            await _ask_socks_proxy(stream, host, port, login)
        elif tunnel:
            await _ask_http_proxy(stream, tunnel, headers)
        else:
            return Outbound(stream, headers)
    except BaseException as error:
        stream.writer.close()
        if isinstance(error, EOFError | asyncio.LimitOverrunError):
            raise ConnectionError("the user's proxy gave no answer") from None
        raise
    return Outbound(stream)


async def _ask_http_proxy(stream: Stream, authority: str, headers: list[tuple[bytes, bytes]]) -> None:
    lines = [f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}".encode(), *map(b": ".join, headers)]
    stream.writer.write(b"\r\n".join(lines) + b"\r\n\r\n")
    status = (await stream.reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")[0].decode("latin-1").partition(" ")[2]
    if not status.startswith("2"):
        raise ConnectionError(f"the user's proxy answered {status}")


async def _ask_socks_proxy(stream: Stream, host: str, port: int, login: tuple[bytes, bytes] | None) -> None:
    from socksio import ProtocolError, socks5

    talk = socks5.SOCKS5Connection()

    async def exchange(request: socks5.SOCKS5RequestType | socks5.SOCKS5UsernamePasswordRequest) -> object:
        talk.send(request)
        stream.writer.write(talk.data_to_send())
        return talk.receive_data(await stream.reader.read(512))

    method = socks5.SOCKS5AuthMethod.USERNAME_PASSWORD if login else socks5.SOCKS5AuthMethod.NO_AUTH_REQUIRED
    try:
        await exchange(socks5.SOCKS5AuthMethodsRequest([method]))
        if login:
            await exchange(socks5.SOCKS5UsernamePasswordRequest(*login))
        reply = await exchange(socks5.SOCKS5CommandRequest.from_address(socks5.SOCKS5Command.CONNECT, (host, port)))
    except ProtocolError:
        reply = None
    if not (isinstance(reply, socks5.SOCKS5Reply) and reply.reply_code == socks5.SOCKS5ReplyCode.SUCCEEDED):
        raise ConnectionError("the user's proxy refused")
