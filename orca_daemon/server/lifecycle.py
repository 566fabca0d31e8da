"""This module runs the server, from `initialize` to the end of the process."""

import asyncio
import logging
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import cattrs
from pygls.exceptions import JsonRpcInvalidParams, JsonRpcInvalidRequest, JsonRpcServerNotInitialized
from pygls.server import JsonRPCServer

from orca_daemon import __version__
from orca_daemon.connection import Connection
from orca_daemon.framing import read_frames
from orca_daemon.server.capabilities import CAPABILITIES
from orca_daemon.stdio import Stdio

if TYPE_CHECKING:
    from orca_daemon.server.router import Router


class Server(JsonRPCServer):
    protocol: Connection

    def __init__(self, flags: Mapping[str, object], stdio: Stdio) -> None:
        super().__init__(Connection, cattrs.BaseConverter)  # type: ignore[arg-type]
        logging.getLogger("pygls").setLevel(logging.CRITICAL + 1)  # it logs whole messages, and those can hold keys
        self._flags = flags
        self._stdio = stdio
        self._greeting: dict[str, Any] | None = None
        self._is_shut_down = False
        self._ended = asyncio.Event()
        self._closing: asyncio.Task[None] | None = None
        self._exit_code = 0

    async def serve(self) -> int:
        """Serves the editor, and returns the exit code once the editor has gone and every child process has ended."""
        self.protocol.set_writer(self._stdio, include_headers=False)
        self._stdio.start(read_frames, self.protocol.receive, self._ended.set)
        await self._ended.wait()
        await self._close()
        await asyncio.sleep(0.01)  # the runs that were just cancelled still answer their requests
        self._stdio.close()
        return self._exit_code

    def report_server_error(self, error: Exception, source: object) -> None:
        """Does nothing, because the client has already received the error as the answer to its request."""

    async def answer(self, method: str, params: Any) -> object:
        if self._is_shut_down:
            raise JsonRpcInvalidRequest("the server has been shut down")
        if method == "initialize":
            return self._initialize(params)
        if self._greeting is None:
            raise JsonRpcServerNotInitialized("send initialize first")
        if method == "shutdown":
            self._is_shut_down = True
            await self._close()
            return None
        return await self._router.answer(method, params)

    def take(self, method: str, params: Any) -> None:
        if method == "exit":
            asyncio.get_running_loop().call_soon(self._exit)  # after a `shutdown` that came just before it
        elif self._greeting is not None and not self._is_shut_down:
            self._router.take(method, params)

    def _exit(self) -> None:
        self._exit_code = 0 if self._is_shut_down else 1
        self._ended.set()

    def _initialize(self, params: Any) -> object:
        if self._greeting is not None:
            raise JsonRpcInvalidRequest("initialize was already sent")
        if not isinstance(params, dict):
            raise JsonRpcInvalidParams("params must be an object")
        self._greeting = params
        return {"capabilities": CAPABILITIES, "serverInfo": {"name": "orca-daemon", "version": __version__}}

    @cached_property
    def _router(self) -> "Router":
        """Builds the router on first use. The host is imported only here, so that the reply to `initialize` does not
        wait for the import.
        """
        from orca_daemon.server.router import Router

        return Router(self.protocol, self._flags, self._greeting or {}, self._ended.set)

    async def _close(self) -> None:
        """Closes the router once, and makes every caller wait until it is closed. There can be two callers, because an
        editor may send `shutdown` and disconnect at once.
        """
        if router := self.__dict__.pop("_router", None):
            self._closing = asyncio.create_task(router.close())
        if self._closing:
            await asyncio.shield(self._closing)
