"""This module connects the event loop to a process that another thread has started, which asyncio cannot do itself."""

import asyncio
import subprocess
import threading
from contextlib import suppress


class LaunchedTransport(asyncio.SubprocessTransport):
    """This transport reports to `protocol` as that of `loop.subprocess_exec` does, once `connect` has returned."""

    def __init__(self, process: "subprocess.Popen[bytes]", protocol: asyncio.SubprocessProtocol) -> None:
        super().__init__()
        self._process = process
        self._protocol = protocol
        self._pipes: dict[int, asyncio.BaseTransport] = {}

    async def connect(self) -> None:
        loop = asyncio.get_running_loop()

        def wait() -> None:
            self._process.wait()
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._protocol.process_exited)

        self._pipes[1], _ = await loop.connect_read_pipe(lambda: _Output(self._protocol), self._process.stdout)
        if self._process.stdin:
            self._pipes[0], _ = await loop.connect_write_pipe(asyncio.Protocol, self._process.stdin)
        threading.Thread(target=wait, daemon=True).start()

    def get_pid(self) -> int:
        return self._process.pid

    def get_returncode(self) -> int | None:
        return self._process.returncode

    def get_pipe_transport(self, fd: int) -> asyncio.BaseTransport | None:
        return self._pipes.get(fd)

    def close(self) -> None:
        for pipe in self._pipes.values():
            pipe.close()


class _Output(asyncio.Protocol):
    def __init__(self, protocol: asyncio.SubprocessProtocol) -> None:
        self._protocol = protocol

    def data_received(self, data: bytes) -> None:
        self._protocol.pipe_data_received(1, data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._protocol.pipe_connection_lost(1, exc)
