"""This module carries out a `run` or a `review` for a process that has joined the shared daemon, at its terminal."""

import argparse
import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from orca_client.rpc import REQUEST_FAILED, RpcError, refuse_request
from orca_daemon.cli import review, run
from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.host.daemon import Daemon
from orca_daemon.wire.connection import Connection, read_frames
from orca_daemon.wire.transport import Transport


class JoinedRun:
    """This is a `Terminal` that passes each call on to the caller's process. The run is cancelled when the caller is
    interrupted or ends.
    """

    def __init__(self, transport: Transport, is_attended: bool, has_input: bool) -> None:
        self.is_attended = is_attended
        self._has_input = has_input
        self._transport = transport
        self._connection = Connection(transport.write, refuse_request, lambda method, params: self._stop())
        self._cancel: Callable[[], None] | None = None
        self._is_stopped = False

    async def carry_out(self, options: argparse.Namespace, launch: Launch, daemon: Daemon) -> None:
        self._transport.start(read_frames, self._connection.receive_frame, self.end)
        try:
            with suppress(RpcError):  # the caller has gone
                command = review if options.command == "review" else run
                self._exit(await command.at_terminal(options, launch, self, self._on_stop, daemon))
        except UsageError as error:
            self.write(f"orca-daemon: {error}\n", False)
            self._exit(2)
        finally:
            self._cancel = None  # a detached run goes on
            await self._transport.close(None)

    def tell_of_stop(self) -> None:
        self.write("The shared daemon is being stopped.\n", False)

    def end(self) -> None:
        self._stop()
        self._connection.end(RpcError(REQUEST_FAILED, "the caller has gone"))

    def show(self, event: Mapping[str, Any]) -> None:
        self._connection.notify("show", {"event": event})

    def write(self, text: str, is_output: bool) -> None:
        self._connection.notify("write", {"text": text, "is_output": is_output})

    async def ask(self, params: Mapping[str, Any]) -> Mapping[str, str]:
        return dict(await self._connection.request("ask", {"params": params}))

    async def read_line(self, prompt: str) -> str:
        return str(await self._connection.request("read_line", {"prompt": prompt}))

    async def read_input(self, max_bytes: int) -> bytes:
        if not self._has_input:
            return b""
        return str(await self._connection.request("read_input", {"max_bytes": max_bytes})).encode("latin-1")

    def _exit(self, code: int) -> None:
        self._connection.notify("exit", {"code": code})

    def _on_stop(self, cancel: Callable[[], None]) -> None:
        self._cancel = cancel
        self._connection.notify("begin", {})
        if self._is_stopped:
            asyncio.get_running_loop().call_soon(cancel)  # by then the prompt has been given

    def _stop(self) -> None:
        self._is_stopped = True
        if self._cancel:
            self._cancel()
