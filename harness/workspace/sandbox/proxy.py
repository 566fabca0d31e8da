"""This module is the HTTP proxy by which confined commands reach the hosts that they are allowed, and no others."""

import asyncio
import socket
from contextlib import closing, suppress
from typing import cast
from urllib.parse import urlsplit

import h11

from harness.environment import Environment
from harness.workspace.sandbox.outbound import Gate, Outbound, RefusedError, connect
from harness.workspace.sandbox.relaying import CHUNK_BYTES, Connections, Stream, pass_both_ways, pass_on

_OWN_HEADERS = b"host", b"connection", b"keep-alive", b"upgrade", b"proxy-connection", b"proxy-authorization"


class Proxy:
    """A proxy serves the connections to `listener` until it is closed. It does not look into tunnels."""

    def __init__(self, listener: socket.socket, gate: Gate, environment: Environment) -> None:
        self.listener = listener
        self.environment = environment
        """The proxy settings in this environment are followed."""
        self._gate = gate
        self._connections = Connections(listener, self._serve)

    async def close(self) -> None:
        await self._connections.close()

    async def _serve(self, client: Stream) -> None:
        parser = h11.Connection(h11.SERVER)
        try:
            if not isinstance(request := await _next_event(parser, client), h11.Request):
                return None
            is_tunnel = request.method == b"CONNECT"
            address = urlsplit(f"https://{request.target.decode()}" if is_tunnel else request.target.decode())
            if not address.hostname or address.scheme != ("https" if is_tunnel else "http"):
                raise ValueError("it names no address that starts with http://")
            port = address.port or (443 if is_tunnel else 80)
            server = await connect(address.hostname.rstrip("."), port, is_tunnel, self._gate, self.environment)
        except RefusedError as error:
            return await _answer(client, 403, f"Blocked by the sandbox: {error}")
        except (h11.ProtocolError, ValueError) as error:
            return await _answer(client, 400, f"The sandbox's proxy cannot read this request: {error}")
        except OSError as error:
            return await _answer(client, 502, f"The sandbox's proxy cannot connect: {str(error) or 'it timed out'}")
        with closing(server.stream.writer), suppress(h11.ProtocolError):
            if is_tunnel:
                client.writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
                server.stream.writer.write(parser.trailing_data[0])
                await pass_both_ways(client, server.stream)
            else:
                await _forward(parser, request, client, server)
        return None


async def _forward(parser: h11.Connection, request: h11.Request, client: Stream, server: Outbound) -> None:
    """Passes one plain request on, and its answer back. A second on the same connection could be for another host."""
    address, writing = urlsplit(request.target), h11.Connection(h11.CLIENT)
    authority = address.netloc.rpartition(b"@")[2]
    path = (address.path or b"/") + (b"?" + address.query if address.query else b"")
    headers = [(name, value) for name, value in request.headers.raw_items() if name.lower() not in _OWN_HEADERS]
    headers = [(b"Host", authority), *headers, (b"Connection", b"close"), *(server.proxy_headers or ())]
    target = path if server.proxy_headers is None else b"http://" + authority + path

    async def send() -> None:
        event: object = h11.Request(method=request.method, target=target, headers=headers)
        with suppress(OSError, h11.ProtocolError):
            while isinstance(event, h11.Request | h11.Data | h11.EndOfMessage):
                server.stream.writer.write(writing.send(event) or b"")
                await server.stream.writer.drain()
                event = None if isinstance(event, h11.EndOfMessage) else await _next_event(parser, client)

    sending = asyncio.create_task(send())
    try:
        await pass_on(server.stream, client)
    finally:
        sending.cancel()


async def _next_event(parser: h11.Connection, client: Stream) -> h11.Event:
    while (event := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(await client.reader.read(CHUNK_BYTES))
    return cast(h11.Event, event)


async def _answer(client: Stream, status: int, message: str) -> None:
    body = f"{' '.join(message.split())[:500]}\n".encode("ascii", "replace")
    head = b"HTTP/1.1 %d %b\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n"
    client.writer.write(head % (status, body.strip(), len(body)) + body)  # many tools show only the status line
    await client.writer.drain()
