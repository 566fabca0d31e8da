"""This module manages a child process that runs one piece of code after another, and keeps its state in between.

A driver program in the child reads one JSON string of code from each line of its input. The driver ends each run by
printing a NUL, the token that it was started with, then `+` or `-` for success or failure, and a newline.
"""

import asyncio
import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from harness.workspace.processes.children import Child, Processes
from harness.workspace.processes.confinement import UNCONFINED, Confinement, TracingLauncher

_GRACE_SECONDS = 2
_MAX_STRAY_BYTES = 8000
# An interrupt is for the driver, and must not end the programs that confine it.
_IGNORING_INTERRUPTS = "/bin/sh", "-c", "trap '' INT; exec \"$@\"", "sh"


class Interpreter:
    """An interpreter runs pieces of code in one long-lived child process. Calls of `run` must not overlap."""

    def __init__(self, processes: Processes) -> None:
        self.exit_code: int | None = None
        self.variables = dict(processes.environment.variables)
        """These are the variables that the interpreter was started with."""
        self._processes = processes
        self._token = os.urandom(8).hex()
        self.launcher: TracingLauncher | None = None
        self._child: Child | None = None
        self._held = b""
        self._stray = b""
        """This is the output that timers and threads have printed between runs."""
        self._on_output: Callable[[bytes], object] | None = None
        self._is_idle = asyncio.Event()
        self._has_succeeded = False

    async def start(self, argv: Sequence[str], folder: str, confinement: Confinement = UNCONFINED) -> None:
        """Starts the child process, and returns when its driver is ready or has ended.

        Anything that the driver printed while starting is delivered with the output of the first run.
        """
        self.launcher = confinement.launcher
        if confinement.prefix:
            confinement = replace(confinement, prefix=(*_IGNORING_INTERRUPTS, *confinement.prefix))
        self._child = await self._processes.start([*argv, self._token], folder, self._take, confinement=confinement)
        self._following = asyncio.create_task(self._follow(self._child))
        await self._is_idle.wait()

    async def run(self, code: str, on_output: Callable[[bytes], object]) -> bool:
        """Runs `code`, and returns whether it succeeded. After a timeout or a cancellation, call `interrupt`."""
        assert self._child
        if self._stray:
            on_output(self._stray)
        self._stray, self._on_output, self._has_succeeded = b"", on_output, False
        if self.exit_code is None:
            self._is_idle.clear()
            if not self._child.send(json.dumps(code).encode() + b"\n"):
                self.kill()
            await self._is_idle.wait()
        return self._has_succeeded

    async def interrupt(self) -> None:
        """Interrupts the running code as Ctrl+C would, and kills the process if the code does not stop."""
        if not self._child or self._is_idle.is_set():
            return
        if self._child.group.break_in():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_idle.wait(), _GRACE_SECONDS)
        if not self._is_idle.is_set():
            self.kill()
            await self._is_idle.wait()

    def kill(self) -> None:
        if self._child:
            self._child.group.kill()

    async def _follow(self, child: Child) -> None:
        await child.wait()
        self.kill()  # processes that the child started would hold its output open
        self.exit_code = await self._processes.follow(child)
        self._pass_on(self._held)
        self._finish(False)

    def _take(self, data: bytes) -> None:
        data, mark = self._held + data, b"\0" + self._token.encode()
        while 0 <= (at := data.find(mark)) <= len(data) - len(mark) - 2:
            self._pass_on(data[:at])
            self._finish(data[at + len(mark)] == ord("+"))
            data = data[at + len(mark) + 2 :]
        at = data.rfind(b"\0", -len(mark) - 1)
        self._held = data[at:] if at >= 0 else b""
        self._pass_on(data[: len(data) - len(self._held)])

    def _pass_on(self, data: bytes) -> None:
        if not self._on_output:
            self._stray = (self._stray + data)[-_MAX_STRAY_BYTES:]
        elif data:
            self._on_output(data)

    def _finish(self, has_succeeded: bool) -> None:
        if not self._is_idle.is_set():
            self._has_succeeded, self._on_output = has_succeeded, None
            self._is_idle.set()
