"""This module is the stdio transport for MCP servers.

The transport of the `mcp` package is not used, because it leaves a server's children running and lets the server's
standard error through.
"""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from mcp import types
from mcp.shared.message import SessionMessage

from harness.platform import programs, system
from harness.workspace.processes.tasks import uninterrupted
from orca_daemon.mcp.definitions import McpEntry

MAX_MESSAGE_BYTES = 64_000_000

_GRACE_SECONDS = 0.5
_KEPT_BYTES = 4000
_CAUSE_CHARS = 400
_NAMES_ERROR = re.compile(r"(?i)^[\w.\[\] ]{0,60}(error|exception|fatal|panic)\w*( \[\w+\])?[:!]")


@asynccontextmanager
async def connect(entry: McpEntry, environment: Mapping[str, str], on_end: Callable[[str], None]) -> AsyncIterator[Any]:
    """Starts the server and yields its message streams. If it ends by itself, `on_end` gets the reason in one
    line, and then the last lines of its standard error.
    """
    child = _Child(on_end)
    to_client, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](0)
    outgoing, from_client = anyio.create_memory_object_stream[SessionMessage](0)
    pumps = []
    try:
        await uninterrupted(
            child.start(entry, {k: v for k, v in {**environment, **entry.env}.items() if v is not None})
        )
        pumps = [asyncio.create_task(pump) for pump in (child.read(to_client), child.write(from_client))]
        yield incoming, outgoing
    finally:
        for pump in pumps:
            pump.cancel()
        for stream in (to_client, incoming, outgoing, from_client):
            stream.close()
        with anyio.CancelScope(shield=True):
            await uninterrupted(child.stop())


def _cause(complaint: str) -> str:
    """Returns the line of a failed program's output that says what went wrong. Python ends with it, and Node
    does not.
    """
    lines = [each.strip() for each in complaint.split("\n")]
    return next(filter(_NAMES_ERROR.match, reversed(lines)), lines[-1])[:_CAUSE_CHARS]


class _Child(asyncio.SubprocessProtocol):
    def __init__(self, on_end: Callable[[str], None]) -> None:
        self._on_end = on_end
        self._group = system.ProcessGroup()
        self._transport: asyncio.SubprocessTransport | None = None
        self._lines: asyncio.Queue[bytes | str] = asyncio.Queue()
        self._partial = bytearray()
        self._complaint = b""
        self._exited = asyncio.Event()

    async def start(self, entry: McpEntry, environment: dict[str, str]) -> None:
        command = entry.command
        path = environment.get("PATH", "")
        name = os.path.join(entry.cwd, command) if os.path.dirname(command) else command
        program = programs.find(name, path.split(os.pathsep))
        if program is None:
            advice = " Put its arguments in args." if " " in command else ""
            raise OSError(f"there is no program {entry.command!r} on the PATH ({path}).{advice}")
        argv, options = self._group.launch([program, *entry.args], with_input=True)
        transport, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: self, *argv, cwd=entry.cwd, env=environment, **options
        )
        self._group.adopt(transport.get_pid())

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        """Stores the transport. asyncio calls this before `process_exited`, whereas `subprocess_exec` may return
        later.
        """
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport

    async def read(self, to_client: Any) -> None:
        with to_client:
            while isinstance(line := await self._lines.get(), bytes):
                with suppress(ValueError):  # a banner or a log line
                    message = types.jsonrpc_message_adapter.validate_json(line.decode(errors="replace"), by_name=False)
                    await to_client.send(SessionMessage(message))
            said = self._complaint.decode(errors="replace").strip()
            self._on_end(f"{line}: {_cause(said)}\n{said}" if said else line)

    async def write(self, from_client: Any) -> None:
        async for each in from_client:
            if not (pipe := self._input()).is_closing():
                pipe.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async def stop(self) -> None:
        if self._transport is None:
            return
        for ask in (self._input().close, self._group.interrupt):
            ask()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._exited.wait(), _GRACE_SECONDS)
        self._group.kill()
        await self._exited.wait()
        self._group.release()
        self._transport.close()

    def pipe_data_received(self, fd: int, data: bytes | bytearray) -> None:
        if fd == 2:
            self._complaint = (self._complaint + data[-_KEPT_BYTES:])[-_KEPT_BYTES:]
            return
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._lines.put_nowait(bytes(self._partial + end))
            self._partial.clear()
        self._partial += rest
        if len(self._partial) > MAX_MESSAGE_BYTES:
            self._partial.clear()
            self._lines.put_nowait(f"it sent a message of over {MAX_MESSAGE_BYTES // 10**6} MB")

    def process_exited(self) -> None:
        self._exited.set()
        code = self._transport and self._transport.get_returncode()
        # The server's last output may still be in the pipes, and a child that it left can keep them from closing.
        asyncio.get_running_loop().call_later(0.05, self._lines.put_nowait, f"it exited with code {code}")

    def _input(self) -> asyncio.WriteTransport:
        assert self._transport
        pipe: Any = self._transport.get_pipe_transport(0)
        return pipe  # type: ignore[no-any-return]
