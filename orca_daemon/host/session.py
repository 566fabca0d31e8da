"""One conversation: takes prompts in turn, and numbers their events."""

import asyncio
import logging
import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from harness.extensions import EventStream
from harness.kernel import Agent, ErrorEvent, Event, Model, NoticeEvent, ResultEvent, RunError, Transcript
from orca_daemon.host import assembly, config
from orca_daemon.host.desk import Desk
from orca_daemon.host.door import visible
from orca_daemon.host.prompts import Prompt, compose
from orca_daemon.host.services import Services
from orca_daemon.host.settings import Mode, Settings
from orca_daemon.host.wire import WireEvent, to_wire

_log = logging.getLogger(__name__)


class Session:
    def __init__(self, root: str, services: Services, mode: Mode | None = None) -> None:
        self.transcript = Transcript()
        self.id = self.transcript.session_id
        self.desk = Desk(root, self.id, services, self.emit)
        self._flags: dict[str, object] = {**services.flags, **({"mode": mode} if mode else {})}
        self._services = services
        self._agent: Agent | None = None
        self._declined = ""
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

    async def configure(self, changes: Mapping[str, object]) -> None:
        """Takes effect in mid-run too: a mode at the next call, a model at the next turn. Raises `RunError`."""
        settings = config.load({**self._flags, **changes}, self.desk.workspace.root, self._services.trust).settings
        model = await self._model(settings) if changes.keys() - {"mode"} else None
        self._flags.update(changes)
        self.reload()
        if model and self._agent:
            self._agent.model = model

    def reload(self) -> config.Config:
        """Raises `ConfigError`."""
        policy = self.desk.policy
        previous, policy.config = (
            policy.config,
            config.load(self._flags, self.desk.workspace.root, self._services.trust),
        )
        for warning in policy.config.warnings:
            if warning not in previous.warnings:
                self.emit(NoticeEvent("warning", warning))
        policy.reconsider()
        return policy.config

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
        if isinstance(event, NoticeEvent | ErrorEvent):
            event = replace(event, message=self.desk.workspace.secrets.mask(event.message))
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
            agent = await self._build(EventStream(forward))
            return await agent.run(message, self.transcript)
        except asyncio.CancelledError:
            if not ends:
                raise
            return ends[0]
        except RunError as error:
            return ErrorEvent(self.id, error.code, str(error))
        except Exception as error:
            _log.error("The run failed: %s", self.desk.workspace.secrets.mask(traceback.format_exc()))
            return ErrorEvent(self.id, "internal", f"{type(error).__name__}: {error}")

    async def _build(self, events: EventStream) -> Agent:
        """Config is read for each prompt, so that a fix needs no restart."""
        await self._ask_about_changed_settings(self.reload())
        settings = self.desk.policy.config.settings
        self._agent = assembly.build_agent(settings, await self._model(settings), self.desk, [events])
        return self._agent

    async def _model(self, settings: Settings) -> Model:
        return self._services.models.get(settings, await self._services.keys.get(settings.provider))

    async def _ask_about_changed_settings(self, now: config.Config) -> None:
        root, listing = self.desk.workspace.root, config.describe(now.ignored)
        if now.standing == "changed" and listing != self._declined:
            message = f"The settings of {root} have changed since you trusted it:\n{listing}\nTrust them?"
            if await self._services.door.confirm(visible(message), "Trust", "Ignore them"):
                await asyncio.to_thread(self._services.trust.give, root, now.ignored)
                self.reload()
            else:
                self._declined = listing
