"""This module runs the process of one language server, and exchanges messages with it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from harness.kernel import ToolError
from harness.platform import system
from orca_client.framing import BadFrame, FrameReader
from orca_client.rpc import INTERNAL_ERROR, RpcError
from orca_daemon.wire.connection import Connection
from orca_daemon.wire.transport import MAX_MESSAGE_BYTES

_KEPT_BYTES = 400
_MAX_BYTES_WITHOUT_MESSAGE = MAX_MESSAGE_BYTES + 65536


class LanguageConnection:
    """This class starts a language server, and passes the server's requests to `answer` and its notifications to
    `take`.

    If the server ends, `on_end` is called with the reason.
    """

    def __init__(
        self, answer: Callable[[str, Any], object], take: Callable[[str, Any], None], on_end: Callable[[str], None]
    ) -> None:
        async def on_request(method: str, params: Any) -> object:
            return answer(method, params)

        self._connection = Connection(self._write, on_request, take)
        self._on_end = on_end
        self._group = system.ProcessGroup()
        self._process: asyncio.subprocess.Process | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._stderr_tail = b""
        self._fault = ""

    async def start(self, argv: Sequence[str], folder: str, variables: Mapping[str, str]) -> None:
        """Starts the server's process in `folder`. Raises `OSError`."""
        argv, options = self._group.launch(argv, with_input=True)
        options |= dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        self._process = process = await asyncio.create_subprocess_exec(*argv, cwd=folder, env=variables, **options)
        assert process.stdout and process.stderr
        self._group.adopt(process.pid)
        work = self._read(process.stdout), self._keep_tail(process.stderr), self._report_exit(process)
        self._tasks += map(asyncio.create_task, work)

    async def request(self, method: str, params: object) -> Any:
        """Returns the result of a request. Raises `ToolError` if the server refuses the request, or has ended."""
        try:
            return await self._connection.request(method, params)
        except RpcError as error:
            raise ToolError(f"The language server says: {str(error)[:500]}") from None

    def notify(self, method: str, params: object) -> None:
        self._connection.notify(method, params)

    def kill(self) -> None:
        self._group.kill()
        self._group.release()

    async def close(self) -> None:
        self.kill()
        if self._tasks:
            _, left = await asyncio.wait(self._tasks, timeout=1)
            for task in left:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _write(self, data: bytes) -> None:
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(data)

    async def _read(self, stream: asyncio.StreamReader) -> None:
        """Reads to the end of the stream even after a fault, since only then does the process count as ended."""
        frames, since_message = FrameReader(MAX_MESSAGE_BYTES), 0
        while data := await stream.read(65536):
            since_message += len(data)
            for body in () if self._fault else frames.feed(data):
                if body is BadFrame.TOO_LARGE:
                    self._give_up()
                elif isinstance(body, bytes):  # anything else is a banner or a log line
                    since_message = 0
                    self._connection.receive_frame(body)
            if since_message > _MAX_BYTES_WITHOUT_MESSAGE and not self._fault:
                self._give_up()

    def _give_up(self) -> None:
        self._fault = f"it sent a message of over {MAX_MESSAGE_BYTES // 10**6} MB, or one that is not LSP"
        self._group.kill()

    async def _keep_tail(self, stream: asyncio.StreamReader) -> None:
        while data := await stream.read(65536):
            self._stderr_tail = (self._stderr_tail + data)[-_KEPT_BYTES:]

    async def _report_exit(self, process: asyncio.subprocess.Process) -> None:
        reason = f"it exited with code {await process.wait()}"
        if said := " ".join(self._stderr_tail.decode(errors="replace").split()):
            reason += f": {said}"
        self._connection.end(RpcError(INTERNAL_ERROR, self._fault or reason))
        self._on_end(self._fault or reason)
