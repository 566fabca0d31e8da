"""This module defines a session, which is one conversation, and everything that a client can ask of it."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Literal

from harness.context import ContextBudget
from harness.kernel import Extension, NoticeEvent, Run, RunError, Transcript, UserMessage
from harness.workspace.changes.review import Undone
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files.paths import is_within
from harness.workspace.signals import Signal
from orca_daemon.common.errors import contained
from orca_daemon.common.slash_command import SlashCommand
from orca_daemon.config.schema import Mode
from orca_daemon.policy.sandboxing import described
from orca_daemon.project.project import Project
from orca_daemon.session.attention import Attention
from orca_daemon.session.checkout.session_checkout import SessionCheckout
from orca_daemon.session.events import Events
from orca_daemon.session.extensions.briefing import ends_with_plan
from orca_daemon.session.extensions.steering import Steering
from orca_daemon.session.isolated.copy_work import CopyWork
from orca_daemon.session.isolated.isolation import Isolation
from orca_daemon.session.prompts.draft import Drafts
from orca_daemon.session.prompts.jobs import Jobs, WaitForTurn
from orca_daemon.session.prompts.prompt import Prompt
from orca_daemon.session.prompts.queue import Queue, QueuedPrompt
from orca_daemon.session.review.changes import Changes
from orca_daemon.session.review.comment_file import CommentFile
from orca_daemon.session.review.comments import Comments
from orca_daemon.session.running.agent_builder import AgentBuilder
from orca_daemon.session.running.runs import Runs
from orca_daemon.session.running.user_commands import UserCommands
from orca_daemon.session.sender import CurrentSender, Sender
from orca_daemon.session.settings import SessionSettings
from orca_daemon.session.subagents import Subagents
from orca_daemon.session.subscribers import Subscribers
from orca_daemon.session.tools.built_in import BUILT_IN_TOOLS
from orca_daemon.session.tools.todo import TodoChanges
from orca_daemon.storage import store
from orca_daemon.storage.history import History, is_prompt
from orca_daemon.storage.log import Log
from orca_daemon.storage.marks import Marks
from orca_daemon.storage.recorder import TranscriptRecorder
from orca_daemon.storage.store import SessionHeading, title_of
from orca_daemon.wire.events import WireEvent

_STAYS_APPLIED = "What was applied to the project stays there. Undo it in the review."

REPLAYED_RECORDS = 1000


class Session:
    """A session owns a transcript, the record of what its model has read, its changes, its settings and its queue.

    A stored session is built with its `log` and its `history`, and then needs a call of `restore`. A new session has no
    file until its first prompt, and starts with the settings in `chosen`. An isolated session works in a copy of
    `project`, and its `changes` are the changes that were applied to the project. The constructor raises `RunError` if
    the session cannot have a copy.
    """

    def __init__(
        self,
        project: Project,
        sender: Sender,
        log: Log | None = None,
        history: History | None = None,
        chosen: Mapping[str, object] | None = None,
        *,
        is_isolated: bool = False,
        onlookers: Callable[[], Iterable[Sender]] = tuple,
    ) -> None:
        self.id = log.path.stem if log else os.urandom(8).hex()
        self.project = project
        self.sender = CurrentSender(sender)
        services = sender.services
        self._store = services.store
        self.log = log or Log(self._store.log_path(self.id))
        self.transcript = Transcript(session_id=self.id)
        self.recorder = TranscriptRecorder(self._store, self.log, project.root, is_isolated)
        self.subscribers = Subscribers(self.id, onlookers)
        self.subagents = Subagents()
        self.events = events = Events(self.id, self.log, services.secrets, history, self._describe)
        self.settings = SessionSettings(project, self.sender, chosen or {}, events.emit)
        isolation = Isolation(self.id, self.id, project, self.sender, events.emit) if is_isolated else None
        self.checkout = checkout = SessionCheckout(
            self.id,
            isolation.project if isolation else project,
            self.sender,
            events,
            self.settings,
            lambda question: self.subscribers.approve(self.subagents.with_asker(question)),
            partial(self.configure, {"mode": "sandbox"}) if sender.client.takes_sandbox_offer else None,
        )
        self.workspace = checkout.workspace
        self.reads = checkout.workspace.reads[self.id]
        self.processes = checkout.workspace.background.of(self.id)
        self.drafts = Drafts(self.id, project.root, services)
        self._attention = Attention(self.id, Marks(self._store), self.subscribers, events, checkout.hooks.notify)
        self._queue = Queue(self._store.files_folder(self.id), services.secrets, events.warn_once)
        self.changed: Signal[[]] = Signal()
        """This signal says that the session's state, its subscribers or its processes may have changed."""
        steering, todo_changes = Steering(self._queue, self.reads), TodoChanges(self.changed.send)
        is_paced = project.watcher is not None
        budget = ContextBudget(now=services.environment.clock.now)
        stored_comments = CommentFile(services.folders, project.root, self.id)
        self.comments = Comments(stored_comments, self.workspace, project.files, checkout.writer.journal.moved_to)
        self._builder = AgentBuilder(
            self.id,
            is_paced,
            checkout,
            self.settings,
            events,
            self.recorder,
            steering,
            todo_changes,
            budget,
            self.comments,
            self.subagents,
        )
        self._jobs = Jobs()
        self.runs = Runs(self._builder, self.transcript, self._queue, self._jobs, isolation)
        self.user_commands = UserCommands(self.workspace, events, self._jobs)
        self._checkout_changes = Changes(
            checkout.writer, checkout.record_commands.idle, events.emit, is_in_copy=is_isolated
        )
        """These are the changes where the agent works. They differ from `changes` only in an isolated session."""
        self.changes = self._checkout_changes
        self.copy_work = self._copy_work(isolation) if isolation else None
        if self.copy_work:
            self.changes = Changes(self.copy_work.writer, checkout.record_commands.idle, events.emit)
        self._history = history
        self.replayed_records = REPLAYED_RECORDS
        """A summary has the steps of the runs in about this many of the latest records."""
        self._connections = self._connect()

    def restore(self) -> None:
        """Takes up a stored session where it was left. Its first subscriber should be there to hear the notices."""
        history, self._history = self._history, None
        if history is None:
            return
        self.transcript.messages, self.transcript.call_ids = history.messages(), history.call_ids
        self.checkout.external.recall(self.transcript.messages)
        self.settings.chosen_before_plan = history.mode_before_plan
        self._builder.budget.answered_at = history.written_at
        self._queue.load()
        self.checkout.record_commands.recover()
        if history.damaged:
            lines = ", ".join(map(str, history.damaged[:10]))
            if len(history.damaged) > 10:
                lines += ", ..."
            message = f"Skipped what is damaged in {self.log.path}: line {lines}. The rest of the session is whole."
            self.events.emit(NoticeEvent("warning", message), store=False)

    def heading(self, now: float) -> SessionHeading:
        """Returns the heading of a session that has no file yet, with its first waiting prompt for a title."""
        typed = self.workspace.secrets.mask(next((each.prompt.text for each in self.queue), ""))
        return SessionHeading(self.id, title_of(typed), self.project.root, now, self.copy_work is not None)

    @property
    def is_running(self) -> bool:
        return self.runs.is_running

    @property
    def activity(self) -> Literal["idle", "working", "waiting"]:
        return "waiting" if self.checkout.policy.is_asking else "working" if self._jobs.is_busy else "idle"

    @property
    def process_count(self) -> int:
        return sum(each.is_running for each in self.processes.values())

    @property
    def is_at_rest(self) -> bool:
        """Returns whether closing the session now would cut nothing short."""
        return not (self._jobs.is_busy or self.process_count or self.checkout.record_commands.is_settling)

    @property
    def prompt_count(self) -> int:
        return len(self._prompt_places())

    @property
    def queue(self) -> Sequence[QueuedPrompt]:
        return self._queue.entries

    def senders(self) -> set[Sender]:
        """Returns the senders whose environment and keys the session still needs."""
        return {self.sender.now, *filter(None, (each.sender for each in self.queue if each.status != "held"))}

    def attend_to(self, sender: Sender) -> None:
        """Subscribes `sender`, and has the session work for it unless it is busy for another."""
        if sender not in self.subscribers:
            self.subscribers.add(sender)
        if sender is not self.sender.now and not self._jobs.is_busy:
            self.sender.switch_to(sender)
            with suppress(RunError):  # the next prompt says what is wrong with the config
                self.settings.reload()

    def plan_mode(self) -> Mode | None:
        """Returns the mode in which to carry out a plan that waits for approval, which is the mode from before plan
        mode. Returns None if no plan is waiting.
        """
        is_due = self.settings.current.mode == "plan" and not self._jobs.is_busy
        return self.settings.mode_before_plan() if is_due and ends_with_plan(self.transcript) else None

    async def prompt(
        self, prompt: Prompt, sender: Sender | None = None, extensions: Sequence[Extension] = ()
    ) -> WireEvent:
        """Waits for earlier prompts, runs `prompt`, and returns its `result` or `error` event once that event is
        sent.
        """
        job = self.runs.start(prompt, sender, extensions=extensions).job
        end = job and await job.outcome()
        assert end
        return end

    def cancel(self) -> None:
        """Stops the current run. Queued prompts with `is_kept` are held, and the other queued prompts end as
        cancelled.
        """
        self._jobs.cancel()

    async def configure(self, changes: Mapping[str, object]) -> None:
        """Changes the session's own settings, also during a run: a new mode applies from the next call, and a new model
        from the next turn. Raises `RunError`.
        """
        if (model := await self.settings.change(changes)) and (agent := self.runs.agent):
            agent.model = model
        self.recorder.record_settings(self.settings.own)

    async def commands(self, *, wait: bool = False) -> list[SlashCommand]:
        """Returns the slash commands of the add-ons, such as skills and MCP servers. With `wait`, it first waits for
        servers that are still starting. Raises `RunError`.
        """
        addons = await self._builder.fresh_addons()
        if wait:
            await addons.mcp.specs()
        return await addons.commands()

    async def compact(self, focus: str = "") -> None:
        """Waits for earlier prompts, and then summarises the conversation to free the context. `focus` says what
        matters most for the summary. Raises `RunError`.
        """

        async def job(wait_for_turn: WaitForTurn) -> None:
            await wait_for_turn()
            agent = await self._builder.build(self.events.emit)
            try:
                await self._builder.budget.compact(Run(agent, self.transcript), self.workspace.secrets.mask(focus))
            except asyncio.CancelledError:
                self.events.emit(NoticeEvent("info", "Stopped. Nothing was summarised."))
                raise

        await self._jobs.start(job, lambda _: None).outcome()

    async def preview_rewind(self, keep_prompts: int) -> tuple[Undone, list[str]]:
        """Returns what `rewind` with `undo_files` would undo, and sentences that describe what it would
        leave. Raises `UsageError`.
        """
        undone, left = await self._checkout_changes.preview_rewind(set(self._prompts_after(keep_prompts)))
        return undone, left + self._left_applied()

    async def rewind(
        self, keep_prompts: int, undo_files: bool, with_uncertain: bool = False
    ) -> tuple[Undone, list[str]]:
        """Stops what is running, and drops the conversation after the first `keep_prompts` prompts. With `undo_files`,
        it also undoes the changes of the dropped prompts.

        Returns what it did to the files, and sentences that describe everything that was not undone.
        Raises `UsageError` or `RunError`.
        """

        async def job(wait_for_turn: WaitForTurn) -> tuple[Undone, list[str]]:
            await wait_for_turn()
            if not (dropped := self._prompts_after(keep_prompts)):
                return Undone(set(), []), []
            self.log.write({"type": "rewind", "keepPrompts": keep_prompts, "promptId": dropped[0]})
            del self.transcript.messages[self._cut(keep_prompts) :]
            self.checkout.external.recall(self.transcript.messages)
            self.checkout.language.forget()
            if not undo_files:
                return Undone(set(), []), []
            await self.checkout.project.observer.catch_up()
            undone, left = await self._checkout_changes.rewind(set(dropped), with_uncertain)
            return Undone(undone.paths, []) if self.copy_work else undone, left + self._left_applied()

        self._cut(keep_prompts)  # a bad count must not stop the run
        self.cancel()
        # A second press of the stop key must not leave the files half undone.
        outcome = await self._jobs.start(job, lambda left: left, is_stoppable=False).outcome()
        if outcome is None:
            raise RunError("The rewind was stopped before it was done.", code="cancelled")
        return outcome

    def replay(self, sender: Sender, ahead: History | None = None, *, is_summary: bool = False) -> list[WireEvent]:
        """Returns the events so far, for a client that builds its view. It is asked the open question again.

        `ahead` is as for `SessionStore.read`. A summary leaves out the steps of all but the latest runs.
        """
        self.log.catch_up()
        history = self._store.read(self.id, ahead) if self.log.has_records else History()
        self.subscribers.add(sender)
        self.subscribers.ask_again(sender)
        self._attention.note_seen()
        return self.events.replay(history, self.is_running, self.replayed_records if is_summary else None)

    def tell_of_rebuild(self, but: Sender) -> None:
        """Tells the subscribers other than `but` that their views of the session are out of date."""
        for each in self.subscribers.watchers:
            if each is not but:
                each.client.rebuilt(self.id)

    async def stop_processes(self) -> None:
        await asyncio.gather(*(each.stop("the user") for each in list(self.processes.values())))

    async def idle(self) -> None:
        await self._jobs.idle()

    async def close(self, *, discard: bool = False) -> None:
        """Stops all jobs and releases the session. An isolated session's copy is removed if it holds no work or
        `discard` is true.
        """
        await self._jobs.stop()
        for process in self.processes.values():
            process.stopped_by = process.stopped_by or "the end of the session"
        await self.comments.close()
        await self.checkout.close()
        self._connections.close()
        if self.copy_work:
            await self.copy_work.isolation.close(self.checkout, discard=discard)
        if self.changes.is_announcing:
            self._review_changed()
        self.drafts.flush()
        self._checkout_changes.close()
        self.changes.close()
        self.log.close()

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        """Runs `work` in the background, without holding up any prompt. The work is cancelled when the session is
        closed.
        """
        self._connections.callback(asyncio.create_task(work).cancel)

    def _copy_work(self, isolation: Isolation) -> CopyWork:
        writer = ChangeWriter(self.project.files, self._store.journal_folder(self.id), str(self.log.path))
        return CopyWork(
            isolation,
            self.checkout,
            writer,
            self._jobs,
            lambda: self.is_running,
            partial(self.runs.start, is_kept=True),
            self.events,
            lambda: ["", *self._prompts_after(0)][-1],
        )

    def _left_applied(self) -> list[str]:
        return (
            [_STAYS_APPLIED]
            if self.copy_work and not all(r.is_empty for r in self.copy_work.writer.journal.records())
            else []
        )

    def _connect(self) -> ExitStack:
        """Connects the signals between the session's parts. Closing the returned stack disconnects the session from the
        project.
        """
        checkout, project, connections = self.checkout, self.project, ExitStack()
        self.events.sent.connect(self._attention.note_event)
        self.events.sent.connect(self.subagents.note_event)
        self.events.sent.connect(self.subscribers.emit)
        self.subagents.changed.connect(self.changed.send)
        checkout.policy.line_changed.connect(self.changed.send)
        checkout.workspace.background.ended.connect(self._attention.note_ended)
        checkout.workspace.background.changed.connect(self._processes_changed)
        checkout.policy.asking_changed.connect(lambda: self._attention.note_asking(checkout.policy.is_asking))
        self.changes.changed.connect(self._review_changed)
        checkout.command_recorder.changed.connect(self._checkout_changes.observed)
        checkout.command_recorder.took.connect(self._checkout_changes.recorded)
        checkout.typing.revised.connect(self._checkout_changes.announce)
        # To the model, an undo is a change by the user.
        self._checkout_changes.reversed.connect(checkout.external.suspect)
        for part in self.changes, self.settings, self._queue, self._jobs, self.subscribers, self.workspace.background:
            part.changed.connect(self.changed.send)
        checkout.policy.asking_changed.connect(self.changed.send)
        checkout.record_commands.settled.connect(self.changed.send)
        checkout.policy.remarked.connect(lambda text: self._in_background(self.runs.steer(Prompt(text))))
        for changes in {self._checkout_changes, self.changes}:
            connections.callback(project.typed.connect(contained(changes.typed)))
        connections.callback(project.typed.connect(contained(checkout.external.typed)))
        connections.callback(project.touched.connect(contained(self.changes.touched)))
        connections.callback(project.touched.connect(contained(checkout.external.suspect)))
        self._connect_comments(connections)
        if self.copy_work and project.watcher:
            self.copy_work.isolation.changed.connect(self.changed.send)
            connections.callback(self._jobs.changed.connect(self._recount))
            connections.callback(self.changes.reversed.connect(lambda path: self._recount()))
            connections.callback(project.touched.connect(self._recount_if_in_copy))
            self._recount()
        return connections

    def _connect_comments(self, connections: ExitStack) -> None:
        comments, project = self.comments, self.project
        comments.changed.connect(self._comments_changed)
        if project.watcher:
            comments.followed.connect(project.watcher.add)
        for part in self.changes, self._checkout_changes, self._queue, self._jobs:
            part.changed.connect(comments.touched)
        connections.callback(project.typed.connect(contained(comments.typed)))
        connections.callback(project.touched.connect(comments.touched))

    def _comments_changed(self) -> None:
        for each in self.subscribers.watchers:
            each.client.comments_changed(self.id)

    def _processes_changed(self) -> None:
        for each in self.subscribers.with_onlookers():
            each.client.processes_changed(self.id)

    def _review_changed(self) -> None:
        self._store.mark_unreviewed(self.id, bool(self.changes.count()))
        for each in self.subscribers.with_onlookers():
            each.client.review_changed(self.id)

    def _recount(self) -> None:
        if self.copy_work and not self._jobs.is_busy:
            self.copy_work.isolation.recount(self.checkout)

    def _recount_if_in_copy(self, path: str) -> None:
        if self.copy_work and is_within(self.copy_work.isolation.copy.top, path):
            self._recount()

    def _describe(self, call: WireEvent, is_live: bool) -> dict[str, str]:
        tool = (agent := self.runs.agent) and agent.tools.get(call["name"])
        verb, kind = (tool.spec.verb, tool.spec.kind) if tool else BUILT_IN_TOOLS.get(call["name"], ("", "other"))
        access = self.checkout.sandboxing.expected(tool, call["arguments"]) if is_live and tool else None
        name = {"summary": self.subagents.name_for(call, is_live)} if call["name"] == "subagent" else {}
        return {"verb": verb or call["name"], "kind": kind, **name, **(described(access) if access else {})}

    def _prompt_places(self) -> list[int]:
        return list(self.transcript.places(is_prompt))

    def _cut(self, keep_prompts: int) -> int:
        return store.cut_at(self._prompt_places(), keep_prompts, len(self.transcript.messages))

    def _prompts_after(self, keep_prompts: int) -> list[str]:
        later = self.transcript.messages[self._cut(keep_prompts) :]
        return [each.prompt_id for each in later if isinstance(each, UserMessage) and is_prompt(each)]
