"""Joins one client to a host, and sends each of its messages to its handler."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams, JsonRpcMethodNotFound

from harness.kernel import RunError
from harness.workspace.platform import system
from orca_daemon.host.door import Door
from orca_daemon.host.host import Host, UsageError
from orca_daemon.host.wire import WireEvent
from orca_daemon.methods import METHODS, invoke
from orca_daemon.server.client import Client
from orca_daemon.server.connection import Connection

REQUEST_FAILED = -32803


class Router(Door):
    def __init__(
        self, connection: Connection, flags: Mapping[str, object], greeting: dict[str, Any], end: Callable[[], None]
    ) -> None:
        self._connection = connection
        client = Client(greeting)
        self._host = Host(flags, self)
        self._host.folders = client.folders
        system.on_stop_signal(end)
        if client.process_id and system.is_running(client.process_id):  # in a container it cannot be seen at all
            _end_with(client.process_id, end)

    async def answer(self, method: str, params: Any) -> object:
        if method not in METHODS:
            raise JsonRpcMethodNotFound.of(method[:100])
        try:
            return await invoke(METHODS[method], self._host, params)
        except UsageError as error:
            raise JsonRpcInvalidParams(str(error)) from None
        except RunError as error:
            raise JsonRpcException(str(error), REQUEST_FAILED, {"code": error.code}) from None

    def take(self, method: str, params: Any) -> None:
        pass

    def emit(self, session_id: str, event: WireEvent) -> None:
        self._connection.notify("orca/event", {"sessionId": session_id, "event": event})

    async def close(self) -> None:
        await self._host.close()


def _end_with(process_id: int, end: Callable[[], None]) -> None:
    """The end of our input is not enough: another child of the editor may have inherited the pipe."""
    if system.is_running(process_id):
        asyncio.get_running_loop().call_later(2, _end_with, process_id, end)
    else:
        end()
