"""This module speaks JSON-RPC on top of pygls, with plain JSON params and an answer to every request."""

import asyncio
import itertools
import json
import logging
from collections.abc import Callable
from typing import Any, Protocol

from lsprotocol.types import ResponseError
from pygls.exceptions import (
    JsonRpcException,
    JsonRpcInternalError,
    JsonRpcInvalidRequest,
    JsonRpcMethodNotFound,
    JsonRpcParseError,
)
from pygls.protocol import JsonRPCNotification, JsonRPCProtocol, JsonRPCRequestMessage

from orca_daemon.framing import BadFrame, frame

_log = logging.getLogger(__name__)
_numbers = itertools.count(1)


class Handler(Protocol):
    """A handler receives a connection's messages. The server that pygls hands to a `Connection` must be a handler."""

    async def answer(self, method: str, params: Any) -> object: ...

    def take(self, method: str, params: Any) -> None:
        """Handles a notification as soon as it arrives, so that notifications take effect in order."""


class Connection(JsonRPCProtocol):
    """A connection exchanges JSON-RPC messages with a client, and lets pygls track requests and their cancellation.

    It does not use the decoding of pygls, which renames keys, mistakes any nested `jsonrpc` object for a message, and
    never answers a request that it cannot decode.
    """

    def __init__(self, server: Any, converter: Any) -> None:
        super().__init__(server, converter)
        self._handler: Handler = server

    def receive(self, body: bytes | BadFrame) -> None:
        if isinstance(body, BadFrame):
            return self._refuse(None, JsonRpcInvalidRequest(body))
        try:
            message = json.loads(body.decode("utf-8-sig", "surrogateescape"))  # Vim sends a buffer's bytes as they are
        except (ValueError, RecursionError) as error:
            return self._refuse(None, JsonRpcParseError(f"not JSON: {error}"))
        return self.dispatch(message)

    def dispatch(self, message: Any) -> None:
        if not isinstance(message, dict) or not isinstance(message.get("id"), str | int | None):
            return self._refuse(
                None, JsonRpcInvalidRequest("a message is an object whose id is a string or an integer")
            )
        number, method = message.get("id"), message.get("method")
        if method is None and message.keys() & {"result", "error"}:
            return self._settle(number, message)
        if not isinstance(method, str):
            return self._refuse(number, JsonRpcInvalidRequest("method must be a string"))
        if number is None:
            return self._take_notification(method, message.get("params"))
        self._handle_request(number, method, message.get("params"))
        return None

    async def request(self, method: str, params: object) -> Any:
        """Sends a request and returns its result. Raises `JsonRpcException` for an error reply. If the caller is
        cancelled, the request is withdrawn with `$/cancelRequest`.
        """
        number = f"orca-{next(_numbers)}"
        try:
            return await asyncio.wrap_future(self.send_request(method, params, msg_id=number))
        except asyncio.CancelledError:
            self.notify("$/cancelRequest", {"id": number})
            raise

    def tell(self, method: str, params: object) -> None:
        """Sends a request whose answer does not matter."""
        self._send_data(JsonRPCRequestMessage(f"unawaited-{next(_numbers)}", method, "2.0", params))

    def _take_notification(self, method: str, params: Any) -> None:
        try:
            if method == "$/cancelRequest":
                self._handle_cancel_notification(params["id"])
            else:
                self._handler.take(method, params)
        except Exception as error:
            _log.warning("Could not take %s: %r", method, error)

    def _settle(self, number: Any, message: dict[str, Any]) -> None:
        if not str(number).startswith("orca-"):
            return
        error, failure = message.get("error"), None
        if error is not None:
            details = error if isinstance(error, dict) else {}
            code = JsonRpcMethodNotFound.CODE if details.get("code") == JsonRpcMethodNotFound.CODE else -32603
            failure = ResponseError(code, str(details.get("message")))
        self._handle_response(number, message.get("result"), failure)

    def _refuse(self, number: Any, error: JsonRpcException) -> None:
        self._send_response(number, error=error.to_response_error())

    def _get_handler(self, feature_name: str) -> Callable[[Any], Any]:
        async def handle(params: Any) -> object:
            try:
                return await self._handler.answer(feature_name, params)
            except JsonRpcException:
                raise
            except Exception as error:
                _log.exception("%s failed", feature_name)
                raise JsonRpcInternalError(f"{type(error).__name__}: {error}") from error

        return handle

    def _send_response(self, msg_id: Any, result: Any = None, error: ResponseError | None = None) -> None:
        if error is not None:
            data = {} if error.data is None else {"data": error.data}
            return self._write({"id": msg_id, "error": {"code": error.code, "message": error.message, **data}})
        try:
            return self._write({"id": msg_id, "result": result})
        except (TypeError, ValueError, RecursionError) as failure:
            return self._refuse(msg_id, JsonRpcInternalError(f"the result is not JSON: {failure}"))

    def _send_data(self, data: JsonRPCNotification | JsonRPCRequestMessage) -> None:
        number = {"id": data.id} if isinstance(data, JsonRPCRequestMessage) else {}
        self._write({**number, "method": data.method, **({} if data.params is None else {"params": data.params})})

    def _write(self, message: dict[str, Any]) -> None:
        assert self.writer
        text = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        self.writer.write(frame(text.encode("utf-8", "replace")))
