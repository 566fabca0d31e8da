"""One conversation: takes prompts in turn, and numbers their events."""

import asyncio
import logging
from contextlib import suppress

from harness.extensions import EventStream, ToolPolicy
from harness.kernel import Agent, ErrorEvent, Event, NoticeEvent, ResultEvent, RunError, Transcript
from orca_daemon.host import assembly, config
from orca_daemon.host.desk import Desk
from orca_daemon.host.policy import Policy
from orca_daemon.host.prompts import Prompt, compose
from orca_daemon.host.services import Services
from orca_daemon.host.settings import Mode
from orca_daemon.host.wire import WireEvent, to_wire

_log = logging.getLogger(__name__)


class Session:
    def __init__(self, root: str, services: Services, mode: Mode | None = None) -> None:
        self.transcript = Transcript()
        self.id = self.transcript.session_id
        self.desk = Desk(root, self.id, services, self.emit)
        self.mode: Mode = "ask"
        self._flags = {**services.flags, **({"mode": mode} if mode else {})}
        self._services = services
        self._config: config.Config | None = None
        self._seq = 0
        self._runs: set[asyncio.Task[Event]] = set()

    @property
    def is_running(self) -> bool:
        return bool(self._runs)

    async def prompt(self, prompt: Prompt) -> WireEvent:
        """Waits for earlier prompts, runs this one, and returns its `result` or `error` event once that is sent."""
        task = asyncio.create_task(self._run(prompt, set(self._runs)))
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
        self.desk.close()

    def emit(self, event: Event) -> WireEvent:
        self._seq += 1
        wire = to_wire(event, self._seq)
        self._services.door.emit(self.id, wire)
        return wire

    async def _run(self, prompt: Prompt, earlier: set[asyncio.Task[Event]]) -> Event:
        """Returns the last event instead of sending it, so that there is exactly one, whatever goes wrong."""
        ends: list[Event] = []

        def forward(event: Event) -> None:
            if isinstance(event, ResultEvent | ErrorEvent) and event.parent_call_id is None:
                ends.append(event)
            else:
                self.emit(event)

        try:
            # Attachments are taken now, while a selection still means what the user selected.
            message = await compose(prompt, self.desk.workspace, self.desk.reads)
            if earlier:
                await asyncio.wait(earlier)
            self.desk.journal.prompt_id = message.prompt_id
            return await self._agent(EventStream(forward)).run(message, self.transcript)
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
        previous, self._config = self._config, config.load(self._flags, self.desk.workspace.root)
        if self._config != previous:
            for warning in self._config.warnings:
                self.emit(NoticeEvent("warning", warning))
        settings = self._config.settings
        self.mode = settings.mode
        policy = ToolPolicy(Policy(self.desk.workspace, lambda: self.mode).objection)
        return assembly.build_agent(settings, self._services.models.get(settings), self.desk, [events, policy])
