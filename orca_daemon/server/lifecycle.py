"""This module runs the server for one editor, from `initialize` until the editor has gone."""

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING, Any

from orca_client.framing import BadFrame
from orca_client.rpc import INVALID_PARAMS, INVALID_REQUEST, NOT_INITIALIZED, REQUEST_FAILED, RpcError
from orca_daemon import __version__
from orca_daemon.common.launch import Launch
from orca_daemon.server.capabilities import CAPABILITIES
from orca_daemon.server.sharing import Sharing
from orca_daemon.wire.connection import Connection, read_frames
from orca_daemon.wire.transport import Transport

if TYPE_CHECKING:
    from orca_daemon.server.router import Router


class EditorServer:
    """An editor server talks to one editor over `transport`, and takes nothing from the process that it runs in.
    Without `sharing`, it has a daemon of its own. The user is shown the `warning`, if there is one.
    """

    def __init__(self, launch: Launch, transport: Transport, sharing: Sharing | None = None, warning: str = "") -> None:
        self._sharing = sharing
        self._warning = warning
        self._launch = launch
        self._transport = transport
        self._connection = Connection(transport.write, self._answer, self._take)
        self._greeting: dict[str, Any] | None = None
        self._is_shut_down = False
        self._ended = asyncio.Event()
        self._closing: asyncio.Task[None] | None = None
        self._exit_code = 0

    async def serve(self) -> int:
        """Serves until the editor has gone or `end` is called. Returns the exit code. A daemon of its own has ended by
        then, with every child.
        """
        self._transport.start(read_frames, self._receive, self.end)
        await self._ended.wait()
        await self._close()
        self._connection.end(RpcError(REQUEST_FAILED, "the editor has gone"))
        if self._sharing:
            self._transport.write(b"\0%d" % self._exit_code)  # this is for the relay
        else:
            await asyncio.sleep(0.01)  # the runs that were just cancelled still answer their requests
        await self._transport.close()
        return self._exit_code

    def end(self) -> None:
        self._ended.set()

    def tell_of_stop(self) -> None:
        """Tells the editor that the user is stopping the daemon, so that it does not start another at once."""
        self._connection.notify("orca/stopping", {})

    def _receive(self, body: bytes | BadFrame) -> None:
        if self._sharing and "_router" in vars(self):
            self._router.liveness.note_message()
        self._connection.receive_frame(body)

    async def _answer(self, method: str, params: Any) -> object:
        if self._is_shut_down or self._closing:
            raise RpcError(INVALID_REQUEST, "the server has been shut down")
        if method == "initialize":
            return self._initialize(params)
        if self._greeting is None:
            raise RpcError(NOT_INITIALIZED, "send initialize first")
        if method == "shutdown":
            self._is_shut_down = True
            await self._close()
            return None
        return await self._router.answer(method, params)

    def _take(self, method: str, params: Any) -> None:
        if method == "exit":
            asyncio.get_running_loop().call_soon(self._exit)  # after a `shutdown` that came just before it
        elif self._greeting is not None and not (self._is_shut_down or self._ended.is_set()):
            self._router.take(method, params)

    def _exit(self) -> None:
        self._exit_code = 0 if self._is_shut_down else 1
        self._ended.set()

    def _initialize(self, params: Any) -> object:
        if self._greeting is not None:
            raise RpcError(INVALID_REQUEST, "initialize was already sent")
        if not isinstance(params, dict):
            raise RpcError(INVALID_PARAMS, "params must be an object")
        self._greeting = params
        return {"capabilities": CAPABILITIES, "serverInfo": {"name": "orca-daemon", "version": __version__}}

    @cached_property
    def _router(self) -> "Router":
        """Builds the router on first use, so that the reply to `initialize` does not wait for pydantic and httpx2 to
        load.
        """
        from orca_daemon.server.router import Router

        return Router(self._connection, self._launch, self._greeting or {}, self.end, self._sharing, self._warning)

    async def _close(self) -> None:
        """Closes the router once, and makes every caller wait until it is closed. There can be two callers, because an
        editor may send `shutdown` and disconnect at once.
        """
        if router := self.__dict__.pop("_router", None):
            self._closing = asyncio.create_task(router.close())
        if self._closing:
            await asyncio.shield(self._closing)
