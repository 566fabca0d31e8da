"""One conversation, and all that can be asked of it."""

import asyncio
import logging
import os
import traceback
from collections.abc import Mapping
from functools import partial

from harness.context import ContextBudget
from harness.extensions import EventStream
from harness.extensions.event_stream import message_events
from harness.kernel import (
    Agent,
    ErrorEvent,
    Event,
    Model,
    NoticeEvent,
    ResultEvent,
    Run,
    RunError,
    Text,
    Transcript,
    UserMessage,
)
from harness.workspace.secrets import Secrets
from orca_daemon.host import assembly
from orca_daemon.host.choices import Choices
from orca_daemon.host.desk import Desk
from orca_daemon.host.feed import Feed
from orca_daemon.host.history import store
from orca_daemon.host.history.history import History, is_prompt
from orca_daemon.host.history.log import Log
from orca_daemon.host.history.recorder import Recorder
from orca_daemon.host.history.sweeping import Sweeper
from orca_daemon.host.jobs import Job, Jobs, WaitForTurn
from orca_daemon.host.kit import Kit
from orca_daemon.host.masking import masked
from orca_daemon.host.prompts import Prompt, compose
from orca_daemon.host.services import Services
from orca_daemon.host.steering import Steering
from orca_daemon.host.wire import WireEvent

_log = logging.getLogger(__name__)


class Session:
    """A stored one comes with its open `log` and its `history`. A new one has no file until its first prompt."""

    def __init__(self, root: str, services: Services, log: Log | None = None, history: History | None = None) -> None:
        self.id = log.path.stem if log else os.urandom(8).hex()
        self.log = log or Log(store.log_path(self.id))
        self.feed = Feed(self.id, services.door, self.log, Secrets(services.keys.secrets), history)
        self.desk = Desk(root, self.id, services, self.feed.emit)
        self.choices = Choices(services, self.desk.policy, self.feed.emit)
        self.kit = Kit(self.desk.workspace, services.mcp, self.feed.emit)
        self.transcript = Transcript(session_id=self.id)
        self.recorder = Recorder(self.log, self.desk.workspace.root)
        self._budget = ContextBudget()
        self._steering = Steering()
        self._jobs = Jobs()
        self._prompts = 0
        self._agent: Agent | None = None
        self._ends: list[Event] = []
        if history:
            self._restore(history)

    @property
    def is_running(self) -> bool:
        return self._prompts > 0

    async def prompt(self, prompt: Prompt) -> WireEvent:
        """Waits for earlier prompts, runs this one, and returns its `result` or `error` event once that is sent."""
        return await self.start(prompt).outcome()

    def start(self, prompt: Prompt, steer: UserMessage | None = None) -> Job[WireEvent]:
        """Like `prompt`, for a caller that only follows the events. `steer` stays if it is cancelled unbegun."""
        self._prompts += 1
        return self._jobs.start(partial(self._run, prompt), partial(self._finish, steer))

    def steer(self, text: str) -> None:
        """Joins the run before its next turn. If there is none, it starts one."""
        message = masked(UserMessage((Text(text),), "steer", os.urandom(6).hex()), self.desk.workspace.secrets)
        if self.is_running:
            self._steering.waiting.append(message)
        else:
            self.start(Prompt(text), message)

    def cancel(self) -> None:
        """Stops the run, and the prompts that wait behind it."""
        self._jobs.cancel()

    async def configure(self, changes: Mapping[str, object]) -> None:
        """Takes effect in mid-run too: a mode at the next call, a model at the next turn. Raises `RunError`."""
        if (model := await self.choices.change(changes)) and self._agent:
            self._agent.model = model
        self.recorder.record_settings(self.choices.own)

    async def compact(self) -> None:
        """Waits for earlier prompts. Raises `RunError`."""

        async def job(wait_for_turn: WaitForTurn) -> None:
            await wait_for_turn()
            await self._budget.compact(Run(await self.build_agent(), self.transcript))

        await self._jobs.start(job, lambda _: None).outcome()

    async def rewind(self, keep_prompts: int, undo_files: bool) -> list[int]:
        """Stops what is running. Returns the changes that had to stay. Raises `UsageError` or `RunError`."""

        async def job(wait_for_turn: WaitForTurn) -> list[int]:
            await wait_for_turn()
            cut = self._cut(keep_prompts)
            dropped = [
                m.prompt_id for m in self.transcript.messages[cut:] if isinstance(m, UserMessage) and is_prompt(m)
            ]
            if not dropped:
                return []
            self.log.write({"type": "rewind", "keepPrompts": keep_prompts, "promptId": dropped[0]})
            del self.transcript.messages[cut:]
            self.desk.recall(self.transcript.messages)
            return await self.desk.rewind(set(dropped)) if undo_files else []

        self._cut(keep_prompts)  # a bad count must not stop the run
        self.cancel()
        # A second press of the stop key must not leave the files half undone.
        conflicts = await self._jobs.start(job, lambda left: left, is_stoppable=False).outcome()
        if conflicts is None:
            raise RunError("The rewind was stopped before it was done.", code="cancelled")
        return conflicts

    def replay(self) -> list[WireEvent]:
        self.log.catch_up()
        history = store.read(self.id) if self.log.has_records else History()
        self.desk.policy.reconsider(ask_again=True)
        return self.feed.replay(history, self.is_running)

    async def close(self) -> None:
        await self._jobs.stop()
        self.desk.close()
        self.log.close()

    async def _run(self, prompt: Prompt, wait_for_turn: WaitForTurn) -> Event:
        """Returns the last event instead of sending it, so that there is exactly one, whatever goes wrong."""
        has_begun = False
        try:
            if prompt.mentions:
                self.choices.reload()  # its deny rules decide what a mention may attach
            # Attachments are taken now, while a selection still means what the user selected.
            message = await compose(prompt, self.desk.workspace, self.desk.reads)
            await wait_for_turn()
            agent = await self.build_agent()
            message = await self.kit.expanded(message)
            await self._budget.admit(message, Run(agent, self.transcript))
            self.desk.journal.prompt_id, has_begun = message.prompt_id, True
            self.desk.policy.editable = prompt.files_to_edit()
            return await agent.run(message, self.transcript)
        except asyncio.CancelledError:
            if not has_begun:
                raise
            return self._ends[-1]
        except RunError as error:
            return ErrorEvent(self.id, error.code, str(error))
        except Exception as error:
            _log.error("The run failed: %s", self.desk.workspace.secrets.mask(traceback.format_exc()))
            return ErrorEvent(self.id, "internal", f"{type(error).__name__}: {error}")

    def _finish(self, steer: UserMessage | None, end: Event | None) -> WireEvent:
        if steer and not end:
            self._steering.waiting.appendleft(steer)
        self._prompts -= 1
        if not self._prompts:
            self._keep_steering(end)
        return self.feed.emit(end or ResultEvent(self.id, "cancelled", ""))

    async def build_agent(self) -> Agent:
        """From the config as it is now. Raises `RunError`."""
        settings = await self.choices.for_run()
        self._budget.window_tokens = settings.context_window
        self.kit.refresh(self.desk.policy.config)
        model = await self.choices.model(settings)
        first = [self.recorder, EventStream(self._forward)]
        last = [self.recorder.starts, Sweeper(self.id), self._budget, self._steering]
        self._agent = await assembly.build_agent(settings, model, self._cheap_model, self.desk, self.kit, first, last)
        return self._agent

    async def _cheap_model(self) -> Model:
        model, self._budget.subagent_window_tokens = await self.choices.cheap_model()
        return model

    def _forward(self, event: Event) -> None:
        if isinstance(event, ResultEvent | ErrorEvent):
            self._ends[:] = [event]
        else:
            self.feed.emit(event)

    def _keep_steering(self, end: Event | None) -> None:
        """What came too late for a completed run starts the next. After any other end, it waits in the transcript."""
        waiting = self._steering.waiting
        if waiting and isinstance(end, ResultEvent) and end.status == "completed":
            steer = waiting.popleft()
            self.start(Prompt(steer.text), steer)
            return
        while waiting:
            try:
                self.recorder.record(waiting[0])
            except RunError:
                return  # the next run takes it
            self.transcript.messages.append(waiting[0])
            for event in message_events(waiting.popleft()):
                self.feed.emit(event)

    def _cut(self, keep_prompts: int) -> int:
        messages = self.transcript.messages
        return store.cut_at(
            [n for n, message in enumerate(messages) if is_prompt(message)], keep_prompts, len(messages)
        )

    def _restore(self, history: History) -> None:
        self.transcript.messages, self.transcript.call_ids = history.messages(), history.call_ids
        self.choices.own = history.settings
        self.desk.recall(self.transcript.messages)
        if history.damaged:
            lines = ", ".join(map(str, history.damaged[:10])) + ", ..." * (len(history.damaged) > 10)
            message = f"Skipped what is damaged in {self.log.path}: line {lines}. The rest of the session is whole."
            self.feed.emit(NoticeEvent("warning", message), store=False)
