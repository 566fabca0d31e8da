"""This module takes a session's prompts from its queue to the model, one run at a time."""

import asyncio
import logging
import traceback
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from harness.extensions.event_stream import message_events
from harness.kernel import (
    Agent,
    ErrorEvent,
    Event,
    Extension,
    NoticeEvent,
    ResultEvent,
    Run,
    RunError,
    Text,
    Transcript,
    UserMessage,
)
from harness.workspace.processes.tasks import uninterrupted
from orca_daemon.addons.skill_tools import in_use
from orca_daemon.common import slash_command
from orca_daemon.common.errors import UsageError
from orca_daemon.common.notices import masked
from orca_daemon.common.showing import visible
from orca_daemon.common.slash_command import SlashCommand
from orca_daemon.mcp import mentions
from orca_daemon.session.isolated.isolation import Isolation
from orca_daemon.session.isolated.setting_up import set_up
from orca_daemon.session.prompts.jobs import Jobs, WaitForTurn
from orca_daemon.session.prompts.prompt import Composed, Prompt, compose
from orca_daemon.session.prompts.queue import Queue, QueuedPrompt
from orca_daemon.session.running import code_review
from orca_daemon.session.running.agent_builder import AgentBuilder
from orca_daemon.session.sender import Sender
from orca_daemon.wire.events import WireEvent

_log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Progress:
    """This holds the agent and the last event of one prompt's run, once they exist."""

    agent: Agent | None = None
    end: Event | None = None
    extensions: Sequence[Extension] = ()


Outcome = Literal["started", "queued", "steering", "withdrawn", "unsent"]


class Runs:
    """This class queues, steers and runs the prompts of one session. `isolation` manages the copy of an isolated
    session, and is None for other sessions. A prompt that is given no sender is one of the current sender's.
    """

    def __init__(
        self, builder: AgentBuilder, transcript: Transcript, queue: Queue, jobs: Jobs, isolation: Isolation | None
    ) -> None:
        self._isolation = isolation
        self._builder = builder
        self._events = builder.events
        self._sender = builder.checkout.sender
        self._workspace = builder.checkout.workspace
        self._reads = builder.checkout.workspace.reads[transcript.session_id]
        self._transcript = transcript
        self._queue = queue
        self._jobs = jobs
        self._started: dict[QueuedPrompt, _Progress] = {}
        self._arrivals = asyncio.Lock()  # a prompt whose attachments are slow to read must not be overtaken

    @property
    def is_running(self) -> bool:
        return bool(self._started)

    @property
    def agent(self) -> Agent | None:
        """Returns the agent of the run that is under way, or None if there is no such agent yet."""
        return next((each.agent for each in self._started.values()), None)

    def start(
        self,
        prompt: Prompt,
        sender: Sender | None = None,
        *,
        is_kept: bool = False,
        extensions: Sequence[Extension] = (),
    ) -> QueuedPrompt:
        """Adds a prompt to the queue and returns its entry. The entry's `job` ends with the run's last event, once that
        event is sent. The `extensions` take part in that run alone.
        """
        entry = QueuedPrompt(
            prompt, "queued" if self._jobs.is_busy else "starting", is_kept, sender=sender or self._sender.now
        )
        self._queue.add(entry)
        self._schedule(entry)
        self._started[entry].extensions = extensions
        return entry

    async def send(self, prompt: Prompt, sender: Sender, *, may_steer: bool) -> tuple[Outcome, QueuedPrompt]:
        """Steers the current run with the prompt if that is allowed and possible, and otherwise queues the prompt. If
        nothing is ahead of the prompt, this returns only once its run has begun or has failed to begin.

        Raises `UsageError` for an unknown slash command, or `RunError`.
        """
        async with self._arrivals:
            is_command = await self._is_command(prompt.text)
            if may_steer and not is_command and self.agent and not self._queue.having("starting"):
                return "steering", await self._steer(prompt, sender, can_be_held=True)
            entry = self.start(prompt, sender, is_kept=True)
        if entry.status == "queued":
            return "queued", entry
        await entry.has_left_line.wait()
        if entry.has_begun:
            return "started", entry
        return "unsent" if self.withdraw([entry.id]) else "withdrawn", entry

    async def steer(self, prompt: Prompt, sender: Sender | None = None) -> None:
        """Adds the prompt to the current run before its next turn, or starts a run if there is none. Raises
        `RunError`.
        """
        async with self._arrivals:
            await self._steer(prompt, sender or self._sender.now)

    def withdraw(self, ids: Collection[str] | None) -> list[QueuedPrompt]:
        """Takes the prompts `ids` off the queue and returns them. If `ids` is None, it takes all prompts except those
        that were added by `steer`. A prompt whose run has begun is skipped.
        """
        entries = self._queue.entries
        usual = [each.id for each in entries if each.status != "steering" or each.can_be_held]
        wanted = set(usual if ids is None else ids)
        chosen = [each for each in entries if each.id in wanted]
        self._queue.remove(*chosen)
        for entry in chosen:
            if entry.job:
                entry.job.cancel()
        return chosen

    def resume(self, ids: Collection[str] | None, sender: Sender) -> None:
        """Queues the held prompts `ids` again as the prompts of `sender`, or all held prompts if `ids` is None."""
        for entry in self._queue.having("held"):
            if ids is None or entry.id in ids:
                entry.sender = sender
                self._schedule(entry)

    async def _steer(self, prompt: Prompt, sender: Sender, *, can_be_held: bool = False) -> QueuedPrompt:
        entry = QueuedPrompt(prompt, "steering", True, sender=sender, can_be_held=can_be_held)
        entry.composed = composed = await self._compose(entry)
        if self._builder.settings.reload().settings.hooks:
            entry.composed = replace(composed, message=await self._builder.checkout.hooks.admitted(composed.message))
        self._queue.add(entry)
        if not self.is_running:
            self._schedule(entry, was_steering=True)
        return entry

    async def _is_command(self, text: str) -> bool:
        if not (typed := slash_command.split(text)):
            return False
        if code_review.base_in(text) is not None or await self._command(text):
            return True
        if slash_command.is_path(typed[0]):
            return False
        raise UsageError(
            f"There is no command /{visible(typed[0][:80])}. /help lists them. To send it as text, put it in quotes."
        )

    def _schedule(self, entry: QueuedPrompt, *, was_steering: bool = False) -> None:
        self._queue.mark(entry, "queued" if self._jobs.is_busy else "starting")
        self._started[entry] = _Progress()
        entry.job = self._jobs.start(
            partial(self._run, entry, was_steering), partial(self._finish, entry, was_steering)
        )

    async def _run(self, entry: QueuedPrompt, was_steering: bool, wait_for_turn: WaitForTurn) -> Event | None:
        """Runs one prompt when its turn comes. Returns the run's last event instead of sending it, so that exactly one
        last event is sent, whatever goes wrong.
        """
        progress = self._started[entry]
        try:
            # Attachments are taken now, while a selection still means what the user selected.
            composed = entry.composed = entry.composed or await self._compose(entry)
            await wait_for_turn()
            self._sender.switch_to(entry.sender or self._sender.now)
            self._queue.mark(entry, "starting")
            base = code_review.base_in(entry.prompt.text)
            command = await self._command(entry.prompt.text) if base is None else None
            forward, narrowing = partial(self._forward, progress), command.narrowing if command else None
            agent = progress.agent = await self._builder.build(forward, narrowing, *progress.extensions)
            message = await self._expanded(composed, command) if base is None else composed.message
            if self._isolation and (said := await set_up(self._isolation.copy, self._builder.checkout)):
                message = replace(message, parts=(*message.parts, Text(said)))
            if self._builder.settings.current.hooks and not was_steering:
                message = await self._builder.checkout.hooks.admitted(message)
            await self._builder.budget.admit(message, Run(agent, self._transcript))
            if base is not None:
                agent = await code_review.reviewing_agent(base, self._builder, agent, forward)
            self._queue.remove(entry)
            self._reads.take_over(composed.reads)
            entry.has_begun = True
            entry.has_left_line.set()
            return await agent.run(message, self._transcript)
        except asyncio.CancelledError:
            return progress.end
        except RunError as error:
            return ErrorEvent(self._transcript.session_id, error.code, str(error))
        except Exception as error:
            _log.error("The run failed: %s", self._workspace.secrets.mask(traceback.format_exc()))
            return ErrorEvent(self._transcript.session_id, "internal", f"{type(error).__name__}: {error}")
        finally:
            if entry.has_begun:
                with suppress(asyncio.CancelledError):
                    await uninterrupted(self._builder.checkout.record_commands.idle())

    def _forward(self, progress: _Progress, event: Event) -> None:
        if isinstance(event, ResultEvent | ErrorEvent):
            progress.end = event
        else:
            self._events.emit(event)

    def _finish(self, entry: QueuedPrompt, was_steering: bool, end: Event | None) -> WireEvent | None:
        """Updates the queue after a prompt's job has ended, and sends and returns the last event if one is due. `end`
        is None for a prompt that was stopped before it began.
        """
        del self._started[entry]
        is_silent = entry.is_kept and not end and not was_steering and entry.status != "starting"
        entry.job = None
        entry.has_left_line.set()
        if entry in self._queue.entries:
            if entry.is_kept:
                self._queue.mark(entry, "steering" if was_steering and not end else "held")
            else:
                self._queue.remove(entry)
        if isinstance(end, ErrorEvent):  # the queued prompts may depend on the prompt that failed
            for later in self._queue.having("queued"):
                if later.is_kept and later.job:
                    later.job.cancel()
        if not self._started:
            self._keep_steering(end)
        return (
            None if is_silent else self._events.emit(end or ResultEvent(self._transcript.session_id, "cancelled", ""))
        )

    def _keep_steering(self, end: Event | None) -> None:
        """Deals with the steering prompts that came too late for the run. After a completed run, they start the next
        run. After any other end, each is held if it can be, and is otherwise added to the transcript for the next run.
        """
        if (late := self._queue.having("steering")) and isinstance(end, ResultEvent) and end.status == "completed":
            self._schedule(late[0], was_steering=True)
            return
        for entry in late:
            if entry.can_be_held:
                self._queue.mark(entry, "held")
        with suppress(RunError):  # if storing fails, the next run takes the steering from the queue
            self._builder.steering.take(self._record)

    def _record(self, message: UserMessage) -> None:
        self._builder.recorder.record(message)
        self._transcript.messages.append(message)
        for event in message_events(message):
            self._events.emit(event)

    async def _compose(self, entry: QueuedPrompt) -> Composed:
        if entry.prompt.mentions:
            self._builder.settings.reload()  # the config's deny rules decide what a mention may attach
        if self._isolation:
            await self._isolation.make()
        original = self._isolation.original.files if self._isolation else None
        composed = await compose(entry.prompt, entry.id, self._workspace, self._reads, original)
        _, missing, withheld = composed.mentions
        for why, names in ("there is no such file", missing), ("the agent may not read it unasked", withheld):
            if listed := visible(", ".join(f"@{name}" for name in [*dict.fromkeys(names)][:5])):
                self._events.emit(NoticeEvent("warning", f"Not attached, since {why}: {listed}"))
        if entry.prompt.mentions and (servers := self._builder.checkout.programs.mcp.servers()):
            parts = await mentions.attached(entry.prompt.text, servers, self._builder.settings.current.deny.tools)
            message = masked(
                replace(composed.message, parts=(*composed.message.parts, *parts)), self._workspace.secrets
            )
            return replace(composed, message=message)
        return composed

    async def _command(self, text: str) -> SlashCommand | None:
        typed = slash_command.split(text)
        return await (await self._builder.fresh_addons()).command(typed[0]) if typed else None

    async def _expanded(self, composed: Composed, command: SlashCommand | None) -> UserMessage:
        """Returns the prompt's message. If the prompt starts with a slash command, the command's text and the files
        that this text names are added. Raises `RunError`.
        """
        prompt = composed.message
        if not (typed := slash_command.split(prompt.text)):
            return prompt
        if command:
            text = await command.expand(typed[1])
            more = await compose(Prompt(text, mentions=command.source == "command"), "", self._workspace, self._reads)
            composed.reads.take_over(more.reads)
            parts, receipts = (*prompt.parts, *more.message.parts), (*prompt.receipts, *more.message.receipts)
            if command.source == "skill":
                receipts += (in_use(command.name, more.message.text),)
            return replace(prompt, parts=parts, receipts=receipts)
        if not slash_command.is_path(typed[0]):
            name = visible(typed[0][:80])
            self._events.emit(NoticeEvent("warning", f"/{name} is no command here, so the model gets it as text."))
        return prompt
