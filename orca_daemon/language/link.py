"""This module runs the process of one language server, and talks to it through pygls's client."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cattrs
from pygls.client import JsonRPCClient
from pygls.exceptions import JsonRpcException
from pygls.io_ import run_async

from harness.kernel import ToolError
from harness.workspace.platform import system
from orca_daemon.connection import Connection
from orca_daemon.stdio import MAX_MESSAGE_BYTES

_KEPT_BYTES = 400


class _Protocol(Connection):
    def structure_message(self, data: dict[str, Any]) -> dict[str, Any]:
        return data

    def handle_message(self, message: Any) -> None:
        self.dispatch(message)


class _LimitedReader:
    """This reader raises `ValueError` for a message that is too large, as its stream does for too long a header."""

    def __init__(self, stream: asyncio.StreamReader) -> None:
        self._stream = stream

    async def readline(self) -> bytes:
        return await self._stream.readline()

    async def readexactly(self, n: int) -> bytes:
        if n > MAX_MESSAGE_BYTES:
            raise ValueError(n)
        return await self._stream.readexactly(n)


class Link(JsonRPCClient):
    """A link is the connection to one language server's process.

    `answer` gets the server's requests, and `take` gets its notifications. If the process ends, `on_end` gets the
    reason.
    """

    protocol: _Protocol

    def __init__(
        self, answer: Callable[[str, Any], object], take: Callable[[str, Any], None], on_end: Callable[[str], None]
    ) -> None:
        super().__init__(_Protocol, cattrs.BaseConverter)  # type: ignore[arg-type]
        logging.getLogger("pygls").setLevel(logging.CRITICAL + 1)
        self.take = take
        self._answer = answer
        self._on_end = on_end
        self._group = system.ProcessGroup()
        self._complaint = b""
        self._fault = ""

    async def start(self, argv: Sequence[str], folder: str, variables: Mapping[str, str]) -> None:
        """Starts the server's process in `folder`, and begins to read its output. Raises `OSError` if it cannot
        start.
        """
        argv, options = self._group.launch(argv, with_input=True)
        options |= dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        self._server = server = await asyncio.create_subprocess_exec(*argv, cwd=folder, env=variables, **options)
        assert server.stdin and server.stdout and server.stderr
        self._group.adopt(server.pid)
        self.protocol.set_writer(server.stdin)
        work = self._read(server.stdout), self._server_exit(), self._drain(server.stderr)  # type: ignore[no-untyped-call]
        self._async_tasks += map(asyncio.create_task, work)

    async def request(self, method: str, params: object) -> Any:
        """Sends a request and returns the server's result. Raises `ToolError` if the request fails."""
        try:
            return await self.protocol.request(method, params)
        except (JsonRpcException, RuntimeError) as error:
            raise ToolError(f"The language server says: {str(error)[:500]}") from None

    async def answer(self, method: str, params: Any) -> object:
        return self._answer(method, params)

    async def server_exit(self, server: asyncio.subprocess.Process) -> None:
        said = " ".join(self._complaint.decode(errors="replace").split())
        exited = f"it exited with code {server.returncode}"
        self._on_end(self._fault or (f"{exited}: {said}" if said else exited))

    def kill(self) -> None:
        self._group.kill()
        self._group.release()

    async def close(self) -> None:
        self.kill()
        if self._async_tasks:
            _, left = await asyncio.wait(self._async_tasks, timeout=1)
            for task in left:
                task.cancel()
            await asyncio.gather(*self._async_tasks, return_exceptions=True)

    async def _read(self, stream: asyncio.StreamReader) -> None:
        try:
            await run_async(self._stop_event, _LimitedReader(stream), self.protocol)
        except asyncio.IncompleteReadError:
            return
        except ValueError:
            self._fault = f"it sent a message of over {MAX_MESSAGE_BYTES // 10**6} MB, or one that is not LSP"
            self._group.kill()
            while await stream.read(65536):  # the process counts as ended only when its output has been read
                pass

    async def _drain(self, stream: asyncio.StreamReader) -> None:
        while data := await stream.read(65536):
            self._complaint = (self._complaint + data)[-_KEPT_BYTES:]
