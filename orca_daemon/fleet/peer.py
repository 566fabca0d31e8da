"""This module speaks JSON-RPC over the link between a worker and its runner."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from typing import Any

from harness.kernel import RunError
from orca_daemon.errors import UsageError
from orca_daemon.fleet.link import Link, LinkError, Message, first_of


class UnknownMethodError(Exception):
    pass


async def _refuse(method: str, params: Any) -> object:
    raise UnknownMethodError


class Peer:
    """A peer is one end of a JSON-RPC connection. `answer` handles requests, and `take` handles notifications.

    `answer` may raise `UsageError`, `RunError` or `UnknownMethodError`. If `take` fails on a malformed message, the
    link ends.
    """

    def __init__(
        self,
        link: Link,
        *,
        answer: Callable[[str, Any], Awaitable[object]] = _refuse,
        take: Callable[[str, Any], None] = lambda method, params: None,
    ) -> None:
        self._link = link
        self._answer = answer
        self._take = take
        self._numbers = itertools.count(1)
        self._pending: dict[object, asyncio.Future[Message]] = {}
        self._answering: dict[asyncio.Task[None], object] = {}
        link.on_message = self._receive

    async def request(self, method: str, **params: object) -> Any:
        """Sends a request and returns its result.

        Raises `RunError` for an error reply, and `LinkError` if the link ends first.
        """
        number = next(self._numbers)
        self._pending[number] = reply = asyncio.get_running_loop().create_future()
        try:
            self._send({"id": number, "method": method, "params": params})
            await first_of(reply, self._link.ended)
        except asyncio.CancelledError:
            self.notify("$/cancelRequest", id=number)
            raise
        finally:
            del self._pending[number]
        if not reply.done():
            raise LinkError(self._link.ended.result() or "the link was closed")
        if error := reply.result().get("error"):
            raise RunError(str(error.get("message") if isinstance(error, dict) else error), code="refused")
        return reply.result().get("result")

    def notify(self, method: str, **params: object) -> None:
        self._send({"method": method, "params": params})

    async def close(self) -> None:
        for task in self._answering:
            task.cancel()
        await asyncio.gather(*self._answering, return_exceptions=True)

    def _send(self, message: Message) -> None:
        self._link.send({"jsonrpc": "2.0", **message})

    def _receive(self, message: Message) -> None:
        try:
            if "method" not in message:
                if (reply := self._pending.get(message["id"])) and not reply.done():
                    reply.set_result(message)
            elif "id" in message:
                self._answering[task := asyncio.create_task(self._reply(message))] = message["id"]
                task.add_done_callback(self._answering.pop)
            elif message["method"] == "$/cancelRequest":
                for task in [task for task, number in self._answering.items() if number == message["params"]["id"]]:
                    task.get_loop().call_soon(task.cancel)  # a task cancelled before it starts sends no reply
            else:
                self._take(message["method"], message.get("params"))
        except (LookupError, TypeError, ValueError, AttributeError):
            raise LinkError(f"a message has the wrong shape: {message!r:.60}") from None

    async def _reply(self, request: Message) -> None:
        method, reply = str(request["method"]), _error(-32800, "cancelled")
        try:
            reply = {"result": await self._answer(method, request.get("params"))}
        except UnknownMethodError:
            reply = _error(-32601, f"unknown method: {method[:100]}")
        except UsageError as error:
            reply = _error(-32602, str(error))
        except RunError as error:
            reply = _error(-32803, str(error), data={"code": error.code})
        except Exception as error:
            reply = _error(-32603, f"{type(error).__name__}: {error}")
        finally:
            self._send({"id": request["id"], **reply})


def _error(code: int, message: str, **more: object) -> Message:
    return {"error": {"code": code, "message": message, **more}}
