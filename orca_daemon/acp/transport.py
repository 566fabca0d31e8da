"""This module carries JSON-RPC messages, one to a line, over the process's standard input and output."""

import asyncio
import json
from collections.abc import Callable, Iterator
from io import BufferedIOBase
from typing import Any

from orca_daemon.wire.events import json_line
from orca_daemon.wire.transport import MAX_MESSAGE_BYTES, Transport


class LineTransport:
    """This transport sends and receives JSON-RPC lines. Sending never waits, so messages go out in call order."""

    def __init__(self, stdio: Transport) -> None:
        self.after_reply: list[Callable[[], object]] = []
        """Each of these callbacks is called once, right after the next result is sent."""
        self._stdio = stdio
        self._inbox: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()
        stdio.start(_lines, self._take, self.end)

    def notify(self, method: str, params: object) -> None:
        self._stdio.write(json_line({"jsonrpc": "2.0", "method": method, "params": params}))

    def end(self) -> None:
        self._inbox.put_nowait(None)

    async def send(self, message: dict[str, Any]) -> None:
        self._stdio.write(json_line(message))
        while "result" in message and self.after_reply:
            self.after_reply.pop(0)()

    async def receive(self) -> dict[str, Any] | None:
        return await self._inbox.get()

    async def close(self) -> None:
        self.end()

    def _take(self, line: bytes | None) -> None:
        if line is None:
            return self._refuse(-32600, f"a message may have at most {MAX_MESSAGE_BYTES:,} bytes")
        try:
            message = json.loads(line)
        except (ValueError, RecursionError) as error:
            return self._refuse(-32700, f"not JSON: {error}")
        if not isinstance(message, dict) or not isinstance(message.get("method", ""), str):
            return self._refuse(-32600, "a message is an object whose method is a string")
        return self._inbox.put_nowait(message)

    def _refuse(self, code: int, reason: str) -> None:
        self._stdio.write(json_line({"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": reason}}))


def _lines(stream: BufferedIOBase) -> Iterator[bytes | None]:
    """Yields each line of `stream` that is not blank, or None in place of a line that is too long."""
    while line := stream.readline(MAX_MESSAGE_BYTES):
        if len(line) == MAX_MESSAGE_BYTES and not line.endswith(b"\n"):
            yield None
            while line and not line.endswith(b"\n"):
                line = stream.readline(1 << 20)
        elif line.strip():
            yield line
