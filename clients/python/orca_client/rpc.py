"""This module speaks JSON-RPC with LSP framing, over the pipes of a child process."""

import asyncio
import itertools
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

Handler = Callable[[Any], Awaitable[object]]


class DaemonError(Exception):
    """The daemon refused a request or cannot be reached.

    `code` is the JSON-RPC error code, or None if the daemon cannot be reached. `cause` is the daemon's own word for the
    failure, such as `locked`, if it gave one.
    """

    def __init__(self, message: str, code: int | None = None, cause: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.cause = cause


class Peer:
    def __init__(
        self,
        process: asyncio.subprocess.Process,
        on_notification: Callable[[str, Any], None],
        handlers: Mapping[str, Handler],
    ) -> None:
        self._process = process
        self._on_notification = on_notification
        self._handlers = handlers
        self._numbers = itertools.count(1)
        self._pending: dict[int, asyncio.Future[Any]] = {}
        self._answering: dict[object, asyncio.Task[None]] = {}
        self._reader = asyncio.create_task(self._read())

    async def request(self, method: str, params: object) -> Any:
        """Sends a request and returns its result, or raises `DaemonError`. If cancelled, it tells the daemon to stop
        too.
        """
        if self._reader.done():
            raise DaemonError("The daemon has ended.")
        number = next(self._numbers)
        self._pending[number] = future = asyncio.get_running_loop().create_future()
        try:
            self._send({"id": number, "method": method, "params": params})
            return await future
        except asyncio.CancelledError:
            self.notify("$/cancelRequest", {"id": number})
            raise
        finally:
            del self._pending[number]

    def notify(self, method: str, params: object) -> None:
        self._send({"method": method, "params": params})

    async def wait_closed(self) -> None:
        await asyncio.wait([self._reader])

    def _send(self, message: dict[str, object]) -> None:
        assert self._process.stdin
        if not self._process.stdin.is_closing():
            body = json.dumps({"jsonrpc": "2.0", **message}).encode()
            self._process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    async def _read(self) -> None:
        assert self._process.stdout
        reason = "The daemon has ended."
        try:
            while True:
                headers = await self._process.stdout.readuntil(b"\r\n\r\n")
                length = int(headers.lower().partition(b"content-length:")[2].partition(b"\r")[0])
                self._take(json.loads(await self._process.stdout.readexactly(length)))
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        except (asyncio.LimitOverrunError, ValueError):
            reason = "The daemon sent something that is not a message."
        finally:
            for task in self._answering.values():
                task.cancel()
            for future in self._pending.values():
                if not future.done():
                    future.set_exception(DaemonError(reason))

    def _take(self, message: dict[str, Any]) -> None:
        if "method" not in message:
            if (future := self._pending.get(message["id"])) and not future.done():
                if error := message.get("error"):
                    cause = data.get("code", "") if isinstance(data := error.get("data"), dict) else ""
                    future.set_exception(DaemonError(error["message"], error["code"], cause))
                else:
                    future.set_result(message.get("result"))
        elif "id" in message:
            self._answering[message["id"]] = asyncio.create_task(self._answer(message))
        elif message["method"] == "$/cancelRequest":
            with suppress(KeyError):
                # A task that is cancelled before its first step would never send its reply.
                asyncio.get_running_loop().call_soon(self._answering[message["params"]["id"]].cancel)
        else:
            self._on_notification(message["method"], message.get("params"))

    async def _answer(self, request: dict[str, Any]) -> None:
        reply: dict[str, object] = {"error": {"code": -32800, "message": "cancelled"}}
        try:
            if handler := self._handlers.get(request["method"]):
                reply = {"result": await handler(request.get("params"))}
            else:
                reply = {"error": {"code": -32601, "message": "unknown method"}}
        except Exception as error:
            reply = {"error": {"code": -32603, "message": str(error)}}
        finally:
            del self._answering[request["id"]]
            self._send({"id": request["id"], **reply})
