"""This module lets the user's browser reach a server that a confined command has started. Nothing gets out this way."""

import asyncio
import socket
from contextlib import closing
from functools import partial

from harness.workspace.sandbox.relaying import Connections, Stream, pass_both_ways
from harness.workspace.sandbox.walls import SandboxBackend

_SOCKETS_AT_ONCE = 16


class OpenPorts:
    """This class passes connections to this machine's loopback on to the servers in the network of `backend`."""

    def __init__(self, backend: SandboxBackend) -> None:
        self._backend = backend
        self._open: dict[int, tuple[int, Connections]] = {}
        self._spare: dict[socket.AddressFamily, list[socket.socket]] = {socket.AF_INET: [], socket.AF_INET6: []}
        self._making = asyncio.Lock()

    def open(self, port: int) -> int:
        """Makes a port of the sandbox reachable, and returns its number outside, which is the same if that is free."""
        if port not in self._open:
            try:
                listener = socket.create_server(("127.0.0.1", port))
            except OSError:
                listener = socket.create_server(("127.0.0.1", 0))
            self._open[port] = listener.getsockname()[1], Connections(listener, partial(self._serve, port))
        return self._open[port][0]

    async def close(self) -> None:
        while self._open:
            await self._open.popitem()[1][1].close()
        for spare in self._spare.values():
            while spare:
                spare.pop().close()

    async def _serve(self, port: int, browser: Stream) -> None:
        if not (address := self._backend.servers().get(port)):
            return
        inner = await self._new_socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        with inner:
            inner.setblocking(False)
            await asyncio.get_running_loop().sock_connect(inner, (address, port))
            server = Stream(*await asyncio.open_connection(sock=inner.dup()))
        with closing(server.writer):
            await pass_both_ways(browser, server)

    async def _new_socket(self, family: socket.AddressFamily) -> socket.socket:
        async with self._making:
            if not self._spare[family]:
                self._spare[family] = await asyncio.to_thread(self._backend.new_sockets, family, _SOCKETS_AT_ONCE)
            return self._spare[family].pop()
