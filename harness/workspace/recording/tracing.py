"""This module has the confined commands of one project traced, and knows which call each trace belongs to."""

import asyncio
import itertools
import os
import subprocess
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from harness.kernel import ToolError
from harness.tool_folders import ToolFolders
from harness.tracer.client import TracerProcess
from harness.tracer.log import LogReader
from harness.workspace.files.files import Files
from harness.workspace.processes.confinement import TracingLauncher
from harness.workspace.recording import trace_log
from harness.workspace.recording.calls import RecordedCall
from harness.workspace.snapshots.differences import Outcome

FOLDER_PREFIX = "trace-"


class Trace:
    """A trace is the processes that one call has started, for as long as any of them runs."""

    def __init__(self, number: int, call: RecordedCall, tracer: TracerProcess) -> None:
        self.number = number
        self.call = call
        self.tracer = tracer
        self.began_ns = time.time_ns()
        self.can_import = False
        self.command_count = 0

    def launch(self, argv: Sequence[str], options: Mapping[str, Any]) -> "subprocess.Popen[bytes]":
        self.command_count += 1
        try:
            return self.tracer.launch(self.number, argv, options)
        except OSError as error:
            self.command_count -= 1
            raise ToolError(f"The command did not run, since its changes could not be traced: {error}.") from None

    def take_over(self, earlier: TracingLauncher) -> None:
        if isinstance(earlier, Trace):
            earlier.call = self.call

    def allow_imports(self) -> None:
        self.can_import = True


class Tracing:
    """This class starts a tracer when it is first needed, and again if that has ended. Its asynchronous methods must
    not overlap.

    `store` returns the folder for the logs. `on_news` is called when traced processes have changed something.
    """

    def __init__(self, files: Files, store: Callable[[], str], on_news: Callable[[], object]) -> None:
        self.traces: dict[int, Trace] = {}
        self._files = files
        self._tool_folders = ToolFolders(files.root)
        self._store = store
        self._on_news = on_news
        self._numbers = itertools.count(1)
        self._tracer: TracerProcess | None = None
        self._has_ended = False

    async def start(self) -> TracerProcess:
        """Returns the tracer, and starts it if need be. Raises `OSError`."""
        if self._tracer is None:
            root, variables, number = self._files.root, self._files.environment.variables, next(self._numbers)
            self._tracer = await asyncio.to_thread(
                lambda: TracerProcess(root, os.path.join(self._store(), f"{FOLDER_PREFIX}{number}"), variables)
            )
            self._has_ended = False
            asyncio.get_running_loop().add_reader(self._tracer.news, self._hear, self._tracer.news)
        return self._tracer

    async def begin(self, call: RecordedCall) -> None:
        """Gives the call its launcher. Raises `OSError`."""
        if self._has_ended:
            await self.close()
        trace = Trace(next(self._numbers), call, await self.start())
        call.launcher = self.traces[trace.number] = trace

    @asynccontextmanager
    async def news(self) -> AsyncIterator[list[tuple[RecordedCall, Outcome]]]:
        """Yields what each call has done since the last time. The kept files are deleted when the block ends."""
        tracer = self._tracer
        assert tracer
        logs, found = await asyncio.to_thread(self._read, tracer)
        yield [
            (self.traces[number].call, each)
            for log in found
            for number, each in log.outcomes.items()
            if number in self.traces
        ]
        for number in (number for log in found for number in log.ended if number in self.traces):
            self.traces[number].command_count -= 1
        self.traces = {
            number: each for number, each in self.traces.items() if not each.call.has_ended or each.command_count > 0
        }
        if self._has_ended:
            await self.close()
        for log in logs:
            await asyncio.to_thread(log.delete)

    async def dispose_of(self, paths: Collection[str]) -> None:
        if paths and self._tracer:
            with suppress(OSError):
                await asyncio.to_thread(self._tracer.dispose_of, paths)

    async def close(self) -> None:
        tracer, self._tracer, self.traces, self._has_ended = self._tracer, None, {}, False
        if tracer:
            asyncio.get_running_loop().remove_reader(tracer.news)
            await asyncio.to_thread(tracer.close)

    def _read(self, tracer: TracerProcess) -> tuple[list[LogReader], list[trace_log.TraceLog]]:
        try:
            logs = [tracer.turn()]
        except OSError:  # the tracer has been killed, and what it had logged is all that there is
            logs, self._has_ended = LogReader.all_in(tracer.folder), True
        began = {number: each.began_ns for number, each in list(self.traces.items())}
        importing = {number: time_ns for number, time_ns in began.items() if self.traces[number].can_import}
        return logs, [trace_log.read(each, self._files.root, self._tool_folders, importing, began) for each in logs]

    def _hear(self, descriptor: int) -> None:
        if not os.read(descriptor, 64):
            asyncio.get_running_loop().remove_reader(descriptor)
            self._has_ended = True
        self._on_news()
