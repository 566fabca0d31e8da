"""One conversation: takes prompts in turn, and numbers their events."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress

from harness.extensions import EventStream, ToolPolicy
from harness.kernel import Agent, ErrorEvent, Event, NoticeEvent, ResultEvent, RunError, Transcript
from harness.workspace import Workspace
from orca_daemon.host import assembly, config
from orca_daemon.host.door import Door
from orca_daemon.host.policy import Policy
from orca_daemon.host.settings import Mode
from orca_daemon.host.wire import WireEvent, to_wire

_log = logging.getLogger(__name__)


class Session:
    def __init__(self, root: str, flags: Mapping[str, object], models: assembly.Models, door: Door) -> None:
        self.transcript = Transcript()
        self.id = self.transcript.session_id
        self.workspace = Workspace(root, editor=door.editor, hidden_variables=set(assembly.KEY_VARIABLES.values()))
        self.mode: Mode = "ask"
        self._flags = flags
        self._models = models
        self._door = door
        self._config: config.Config | None = None
        self._seq = 0
        self._turn = asyncio.Lock()
        self._runs: set[asyncio.Task[Event]] = set()

    async def prompt(self, text: str) -> WireEvent:
        """Waits for earlier prompts, runs this one, and returns its `result` or `error` event once that is sent."""
        task = asyncio.create_task(self._run(text))
        self._runs.add(task)
        try:
            with suppress(asyncio.CancelledError):
                await task
        finally:
            self._runs.discard(task)
        return self.emit(ResultEvent(self.id, "cancelled", "") if task.cancelled() else task.result())

    def cancel(self) -> None:
        """Stops the run, and the prompts that wait behind it."""
        for task in self._runs:
            if not task.cancelling():
                task.cancel()

    async def close(self) -> None:
        self.cancel()
        if self._runs:
            await asyncio.wait(self._runs)
        self.workspace.close()

    def emit(self, event: Event) -> WireEvent:
        self._seq += 1
        wire = to_wire(event, self._seq)
        self._door.emit(self.id, wire)
        return wire

    async def _run(self, text: str) -> Event:
        """Returns the last event instead of sending it, so that there is exactly one, whatever goes wrong."""
        ends: list[Event] = []

        def forward(event: Event) -> None:
            if isinstance(event, ResultEvent | ErrorEvent) and event.parent_call_id is None:
                ends.append(event)
            else:
                self.emit(event)

        async with self._turn:
            try:
                return await self._agent(EventStream(forward)).run(text, self.transcript)
            except asyncio.CancelledError:
                if not ends:
                    raise
                return ends[0]
            except RunError as error:
                return ErrorEvent(self.id, error.code, str(error))
            except Exception as error:
                _log.exception("The run failed")
                return ErrorEvent(self.id, "internal", f"{type(error).__name__}: {error}")

    def _agent(self, events: EventStream) -> Agent:
        """Config is read for each prompt, so that a fix needs no restart."""
        previous, self._config = self._config, config.load(self._flags, self.workspace.root)
        if self._config != previous:
            for warning in self._config.warnings:
                self.emit(NoticeEvent("warning", warning))
        settings = self._config.settings
        self.mode = settings.mode
        policy = ToolPolicy(Policy(self.workspace, lambda: self.mode).objection)
        return assembly.build_agent(settings, self._models.get(settings), self.workspace, [events, policy])
