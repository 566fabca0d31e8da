"""This module carries a client's JSON-RPC messages over the pipes of the daemon's process."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from orca_client.framing import BadFrame, FrameReader, frame
from orca_client.rpc import Message, OnNotification, Peer, RpcError

Handler = Callable[[Any], Awaitable[object]]


class DaemonError(Exception):
    """The daemon refused a request, and `code` is the JSON-RPC error code; or it cannot be reached, and `code` is None.

    `cause` is the daemon's own word for a failure, such as `locked`, if it gave one.
    """

    def __init__(self, message: str, code: int | None = None, cause: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.cause = cause


class DaemonPipes:
    """This class talks to a daemon that runs as `process`. `handlers` answer the daemon's requests, by method."""

    def __init__(
        self, process: asyncio.subprocess.Process, on_notification: OnNotification, handlers: Mapping[str, Handler]
    ) -> None:
        self._process = process
        self._handlers = handlers
        self._peer = Peer(self._send, self._answer, on_notification)
        self._reader = asyncio.create_task(self._read())

    async def request(self, method: str, params: object) -> Any:
        """Returns the result of a request, or raises `DaemonError`. Cancelling it tells the daemon to stop too."""
        try:
            return await self._peer.request(method, params)
        except RpcError as error:
            cause = error.data.get("code", "") if isinstance(error.data, dict) else ""
            raise DaemonError(str(error), error.code, cause) from None

    def notify(self, method: str, params: object) -> None:
        self._peer.notify(method, params)

    async def wait_closed(self) -> None:
        await asyncio.wait([self._reader])

    def _send(self, message: Message) -> None:
        assert self._process.stdin
        if not self._process.stdin.is_closing():
            self._process.stdin.write(frame(json.dumps(message).encode()))

    async def _answer(self, method: str, params: Any) -> object:
        if method not in self._handlers:
            raise RpcError.unknown_method(method)
        return await self._handlers[method](params)

    async def _read(self) -> None:
        assert self._process.stdout
        reason, frames = "The daemon has ended.", FrameReader(sys.maxsize)
        try:
            with suppress(ConnectionError):
                while data := await self._process.stdout.read(1 << 20):
                    for body in frames.feed(data):
                        if isinstance(body, BadFrame):
                            raise ValueError(body)
                        self._peer.receive(json.loads(body))
        except ValueError:
            reason = "The daemon sent something that is not a message."
        finally:
            self._peer.end(DaemonError(reason))
            await self._peer.stop_answering()
