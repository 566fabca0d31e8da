"""This module has one end of a JSON-RPC connection, for any transport.

The client, the daemon's server, its links to language servers and its links to workers are all built on it.
"""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable
from typing import Any

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603
NOT_INITIALIZED, CANCELLED, REQUEST_FAILED = -32002, -32800, -32803

Message = dict[str, Any]
OnRequest = Callable[[str, Any], Awaitable[object]]
OnNotification = Callable[[str, Any], object]

_log = logging.getLogger(__name__)


class RpcError(Exception):
    """A request raises this error for an error reply, and a handler raises it to send one."""

    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data

    @staticmethod
    def unknown_method(method: str) -> "RpcError":
        return RpcError(METHOD_NOT_FOUND, f"unknown method: {method[:100]}")


async def refuse_request(method: str, params: Any) -> object:
    """Answers every request with the error for an unknown method."""
    raise RpcError.unknown_method(method)


class Peer:
    """A peer sends its messages with `send`, which must not block, and is given the other end's through `receive`.

    Each request is answered exactly once, by `on_request` in a task of its own. `on_notification` is called at once, so
    that notifications take effect in the order in which they came.
    """

    def __init__(
        self,
        send: Callable[[Message], object],
        on_request: OnRequest = refuse_request,
        on_notification: OnNotification = lambda method, params: None,
    ) -> None:
        self._send_message = send
        self._on_request = on_request
        self._on_notification = on_notification
        self._numbers = itertools.count(1)
        self._pending: dict[object, asyncio.Future[Any]] = {}
        self._answering: dict[asyncio.Task[None], object] = {}
        self._ending: Exception | None = None

    async def request(self, method: str, params: object) -> Any:
        """Sends a request and returns its result. If the caller is cancelled, the request is withdrawn.

        Raises `RpcError` for an error reply, or the error that `end` was given.
        """
        if self._ending:
            raise self._ending.with_traceback(None)
        number = next(self._numbers)
        self._pending[number] = reply = asyncio.get_running_loop().create_future()
        try:
            self._call(method, params, id=number)
            return await reply
        except asyncio.CancelledError:
            self.notify("$/cancelRequest", {"id": number})
            raise
        finally:
            del self._pending[number]

    def request_without_waiting(self, method: str, params: object) -> None:
        """Sends a request, and drops its answer when that comes."""
        self._call(method, params, id=next(self._numbers))

    def notify(self, method: str, params: object) -> None:
        self._call(method, params)

    def refuse(self, number: object, error: RpcError) -> None:
        """Sends an error reply. `number` is the request's id, or None if the message was too broken to have one."""
        data = {} if error.data is None else {"data": error.data}
        self._send({"id": number, "error": {"code": error.code, "message": str(error), **data}})

    def receive(self, message: object) -> None:
        """Handles one decoded message from the other end. An exception from `on_notification` passes through."""
        if not isinstance(message, dict) or not isinstance(message.get("id"), str | int | None):
            self.refuse(None, RpcError(INVALID_REQUEST, "a message is an object whose id is a string or an integer"))
            return
        number, method, params = message.get("id"), message.get("method"), message.get("params")
        if method is None and message.keys() & {"result", "error"}:
            self._take_reply(number, message)
        elif not isinstance(method, str):
            self.refuse(number, RpcError(INVALID_REQUEST, "method must be a string"))
        elif number is not None:
            self._answering[task := asyncio.create_task(self._answer(number, method, params))] = number
            task.add_done_callback(self._answering.pop)
        elif method != "$/cancelRequest":
            self._on_notification(method, params)
        elif isinstance(params, dict):
            self._cancel_answer(params.get("id"))

    def end(self, error: Exception) -> None:
        """Makes every waiting request, and every later one, raise `error`. Call it when the other end has gone."""
        self._ending = error
        for reply in self._pending.values():
            if not reply.done():
                reply.set_exception(error)

    async def stop_answering(self) -> None:
        """Cancels the requests that are being answered, and waits until their handlers have ended."""
        for task in self._answering:
            task.cancel()
        await asyncio.gather(*self._answering, return_exceptions=True)

    def _cancel_answer(self, number: object) -> None:
        for task, each in self._answering.items():
            if each == number:
                task.get_loop().call_soon(task.cancel)  # a task that is cancelled before it begins sends no reply

    def _take_reply(self, number: object, message: Message) -> None:
        if (reply := self._pending.get(number)) is None or reply.done():
            return
        if (error := message.get("error")) is None:
            reply.set_result(message.get("result"))
            return
        details = error if isinstance(error, dict) else {"message": error}
        code = details["code"] if isinstance(details.get("code"), int) else INTERNAL_ERROR
        reply.set_exception(RpcError(code, str(details.get("message")), details.get("data")))

    async def _answer(self, number: object, method: str, params: Any) -> None:
        try:
            result = await self._on_request(method, params)
        except asyncio.CancelledError:
            self.refuse(number, RpcError(CANCELLED, "cancelled"))
            raise
        except RpcError as error:
            self.refuse(number, error)
        except Exception as error:
            _log.exception("%s failed", method)
            self.refuse(number, RpcError(INTERNAL_ERROR, f"{type(error).__name__}: {error}"))
        else:
            try:
                self._send({"id": number, "result": result})
            except (TypeError, ValueError, RecursionError) as error:
                self.refuse(number, RpcError(INTERNAL_ERROR, f"the result is not JSON: {error}"))

    def _call(self, method: str, params: object, **number: int) -> None:
        self._send({**number, "method": method, **({} if params is None else {"params": params})})

    def _send(self, message: Message) -> None:
        self._send_message({"jsonrpc": "2.0", **message})
