"""This module has each command's changes to the project recorded, and tells the model which files changed."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import replace

from harness.kernel import (
    Call,
    ErrorEvent,
    Event,
    Extension,
    NoticeEvent,
    Request,
    ResultEvent,
    Run,
    RunError,
    Tool,
    ToolContext,
    ToolError,
    ToolResult,
)
from harness.tools.base import TypedTool
from harness.tools.call_tool import CallTool
from harness.tools.process import Process
from harness.tools.shell import Shell
from harness.workspace import Workspace
from harness.workspace.changes.records import Author
from harness.workspace.files import paths
from harness.workspace.processes.confinement import Access, Confinement, TracingLauncher
from harness.workspace.recording.calls import RecordedCall
from harness.workspace.recording.observer import Observer
from harness.workspace.recording.recorder import CommandRecorder
from harness.workspace.recording.typing_guard import TypingGuard
from harness.workspace.signals import Signal
from orca_daemon.common.notices import notice
from orca_daemon.common.showing import visible
from orca_daemon.policy.sandboxing import Sandboxing
from orca_daemon.policy.shell import looking, naming

_MAX_NAMED = 10
_SETTLING_SECONDS = 2
"""The end of a run waits this long for typing to be put back. If the user types on, that happens after the run."""


class RecordCommands(Extension):
    """This extension has the observer trace or compare each call that may change files outside the journal."""

    def __init__(
        self,
        workspace: Workspace,
        observer: Observer,
        recorder: CommandRecorder,
        typing: TypingGuard,
        sandboxing: Sandboxing,
        emit: Callable[[Event], object],
    ) -> None:
        self._workspace = workspace
        self._observer = observer
        self._recorder = recorder
        self._typing = typing
        self._sandboxing = sandboxing
        self._emit = emit
        self._calls: dict[str, RecordedCall] = {}
        self._background: RecordedCall | None = None
        self._untold_calls: dict[RecordedCall, None] = {}
        self._untold: list[str] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._settling: set[asyncio.Task[None]] = set()
        self.settled: Signal[[]] = Signal()
        """This signal says that the typing of a run has been put back or listed."""
        recorder.remarked.connect(self._remarked)
        recorder.took.connect(self._note_news)
        recorder.took.connect(typing.note_call)
        typing.remarked.connect(self._settled)

    @property
    def is_settling(self) -> bool:
        """Returns whether typing that a run has removed still waits for a pause in which to be put back."""
        return bool(self._settling)

    async def before_turn(self, run: Run) -> None:
        if not run.parent and self not in run.state:
            run.state[self] = True
            self._typing.begin()
        if not self._workspace.files.running_calls:
            await self._observer.catch_up()
        self._observer.note_new_turn()
        if not run.parent:
            for call in [each for each in self._untold_calls if each.has_ended or each.is_background]:
                if said := self._report(call):
                    self._untold.append(f"[Of your earlier call `{call.author.title}`:] {said}")
            if self._untold:
                run.append(notice("\n".join(self._untold), self._workspace.secrets))
                self._untold.clear()

    async def before_model(self, request: Request, run: Run) -> Request:
        def on_call(name: str) -> None:
            if name == CallTool.name or _may_change(run.agent.tools.get(name)):
                self._observer.get_ready(self._is_to_be_traced)

        return replace(request, on_call=on_call)

    async def _is_to_be_traced(self) -> bool:
        return self._sandboxing.expects_tracing and await self._sandboxing.traces()

    async def before_tool(self, call: Call, context: ToolContext) -> ToolResult | None:
        await self._typing.overwritten_changes.finished()
        confinement, tool = Confinement.of(context), context.tool
        if call.id in self._calls or not is_recorded(call, tool) or confinement.access == "read":
            return None
        command = str(call.arguments.get("command") or "")
        author = Author.of(context)._replace(title=" ".join((command or call.name)[:200].split()))
        recorded = RecordedCall(self._recorder, author, await self._is_traced(call, context))
        if isinstance(tool, Shell) and not recorded.is_traced:
            root, environment = self._workspace.root, self._workspace.environment
            named = await asyncio.to_thread(naming.written_places, command, root, environment)
            recorded.named = named or frozenset()
        self._recorder.remark("command", author, author.title)
        try:
            await self._observer.begin(recorded, [*self._open_files(), *self._workspace.reads_of(context.run).files])
        except ToolError as error:
            return ToolResult(str(error), True)
        self._calls[call.id] = recorded
        if recorded.launcher and confinement.access != "full":
            replace(confinement, launcher=recorded.launcher).assign(context)
        return None

    async def finish(self, call: Call, result: ToolResult) -> ToolResult:
        """Ends the recording of a call, and returns its result with a note on what has changed."""
        if (recorded := self._calls.pop(call.id, None)) is None:
            return result
        await self._end(recorded)
        return replace(result, text=f"{result.text}\n{said}") if (said := self._report(recorded)) else result

    def on_result(self, call: Call, result: ToolResult, run: Run) -> None:
        """Ends the recording of a cancelled call, for which `finish` is not called. The model is told of the call's
        changes at the next turn.
        """
        if recorded := self._calls.pop(call.id, None):
            self._start(self._end(recorded))

    def on_end(self, end: ResultEvent | ErrorEvent, run: Run) -> None:
        if run.state.pop(self, None):
            self._start(self._settle_typing(set(self._tasks)))

    @asynccontextmanager
    async def recording(
        self, author: Author, access: Access, named: Collection[str] = ()
    ) -> AsyncIterator[TracingLauncher | None]:
        """Records what a command that is not the model's changes within the block, as the work of `author`.

        Yields the launcher to start it with if it is traced. The files `named` are its own. Raises `ToolError`.
        """
        if access == "read":
            yield None
            return
        is_traced = access != "full" and await self._sandboxing.traces()
        recorded = RecordedCall(self._recorder, author, is_traced, frozenset(named), is_models=False)
        await self._observer.begin(recorded, self._open_files())
        try:
            yield recorded.launcher
        finally:
            await self._end(recorded)

    def processes_changed(self) -> None:
        if self._background and not self._workspace.processes.has_untraced_leftovers:
            recorded, self._background = self._background, None
            self._start(self._observer.end(recorded))

    def recover(self) -> None:
        """Starts to record the changes of the calls that were running when an earlier daemon died."""

        async def recover() -> None:
            self._typing.recover()
            try:
                for call in await self._recorder.recover():
                    if changed := call.changed | call.uncertain:
                        named, title = paths.named(self._workspace.root, changed), visible(call.author.title)
                        message = f"The daemon ended during `{title}`. Since it began, {named} changed."
                        self._emit(NoticeEvent("warning", f"{message} That is listed for review."))
            finally:
                await self._settle_typing(set())

        self._start(recover())

    async def idle(self) -> None:
        """Waits until every change that calls have made so far is recorded."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def close(self) -> None:
        recorded, self._background = self._background, None
        self._start(self._observer.end(recorded) if recorded else self._observer.catch_up())
        await self.idle()
        for task in self._settling:
            task.cancel()
        await asyncio.gather(*self._settling, return_exceptions=True)

    async def _is_traced(self, call: Call, context: ToolContext) -> bool:
        if isinstance(tool := context.tool, Process) and call.arguments.get("action") != "start":
            process = tool.workspace.background.of(context.session_id).get(call.arguments.get("id", 0))
            return process is not None and process.confinement.launcher is not None
        return Confinement.of(context).access != "full" and await self._sandboxing.traces()

    async def _end(self, call: RecordedCall) -> None:
        if not call.is_traced and not self._background and self._workspace.processes.has_untraced_leftovers:
            self._background = RecordedCall(self._recorder, call.author, is_background=True)
            await self._observer.begin(self._background)
        await self._observer.end(call)
        if self._observer.problem and not call.is_traced:
            self._recorder.remark("not_covered", call.author, "the project")

    async def _settle_typing(self, earlier: set[asyncio.Task[None]]) -> None:
        await asyncio.gather(*earlier)
        self._settling.add(task := asyncio.create_task(self._typing.settle()))
        task.add_done_callback(self._settling.discard)
        task.add_done_callback(lambda _: self.settled.send())
        await asyncio.wait([task], timeout=_SETTLING_SECONDS)

    def _open_files(self) -> list[str]:
        editor = self._workspace.files.editor
        return [*editor.paths()] if editor else []

    def _note_news(self, call: RecordedCall) -> None:
        if call.is_models and not call.is_background:
            self._untold_calls[call] = None

    def _remarked(self, call: RecordedCall, remark: str) -> None:
        if remark not in call.remarks:
            call.remarks.append(remark)
            self._note_news(call)
            self._emit(NoticeEvent("warning", visible(remark)))

    def _settled(self, remark: str) -> None:
        self._untold.append(f"[{remark}]")
        self._emit(NoticeEvent("warning", visible(remark)))

    def _report(self, call: RecordedCall) -> str:
        """Returns the note that tells the model the news of `call`, which then counts as told."""
        root, lines = self._workspace.root, []
        if call.changed:
            lines.append(f"Changed: {_listed(root, call.changed)}.")
        if call.uncertain:
            lines.append(f"Changed while it ran, by it or by the user: {_listed(root, call.uncertain)}.")
        lines += call.remarks
        call.changed, call.uncertain, call.remarks = {}, {}, []
        self._untold_calls.pop(call, None)
        return f"[{' '.join(lines)}]" if lines else ""

    def _start(self, work: Awaitable[None]) -> None:
        async def reported() -> None:
            try:
                await work
            except RunError as error:
                self._emit(NoticeEvent("error", str(error)))

        self._tasks.add(task := asyncio.create_task(reported()))
        task.add_done_callback(self._tasks.discard)


class FinishRecording(Extension):
    """This extension ends each call's recording. It stands apart so that it can come before the hooks after a call."""

    def __init__(self, recording: RecordCommands) -> None:
        self._recording = recording

    async def after_tool(self, call: Call, result: ToolResult, context: ToolContext) -> ToolResult:
        return await self._recording.finish(call, result)


def _may_change(tool: Tool | None) -> bool:
    """Returns whether `tool` can change files without going through the journal."""
    return tool.runs_code if isinstance(tool, TypedTool) else tool is not None and not tool.spec.read_only


def is_recorded(call: Call, tool: Tool | None) -> bool:
    if isinstance(tool, Shell):
        return not looking.changes_nothing(str(call.arguments.get("command")))
    return call.arguments.get("action") not in ("list", "read") if isinstance(tool, Process) else _may_change(tool)


def _listed(root: str, changed: dict[str, str]) -> str:
    rows = [
        what if what.startswith("git ") else paths.named(root, [path]) + (f" ({what})" if what else "")
        for path, what in list(changed.items())[:_MAX_NAMED]
    ]
    return ", ".join(rows) + (f" and {len(changed) - _MAX_NAMED:,} more" if len(changed) > _MAX_NAMED else "")
