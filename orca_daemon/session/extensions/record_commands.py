"""This module has each command's changes to the project recorded, and tells the model which files changed."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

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
    ToolResult,
)
from harness.tools.base import TypedTool
from harness.tools.call_tool import CallTool
from harness.tools.process import Process
from harness.tools.shell import Shell
from harness.workspace import Workspace
from harness.workspace.changes.observer import Activity, Observer
from harness.workspace.changes.recording import CommandRecorder
from harness.workspace.changes.records import Author
from harness.workspace.files import paths
from harness.workspace.processes.confinement import Confinement
from orca_daemon.common.notices import notice, visible
from orca_daemon.policy.shell import looking

T = TypeVar("T")

_MAX_NAMED = 10
_AT_ONCE_SECONDS = 0.05
_BACKGROUND = "a background process"


@dataclass(slots=True)
class _Turn:
    has_looked_early: bool = False
    is_fresh_until: float = 0
    """Until this monotonic time, a call that begins may reuse the observer's last look at the files, since nothing can
    have happened in between.
    """


class RecordCommands(Extension):
    """This extension has the observer look at the project before and after each call that may change files outside the
    journal. `may_save` says whether a buffer may be saved after a command's change was merged into it.
    """

    def __init__(
        self,
        workspace: Workspace,
        observer: Observer,
        command_recorder: CommandRecorder,
        may_save: Callable[[], bool],
        emit: Callable[[Event], object],
    ) -> None:
        self._workspace = workspace
        self._observer = observer
        self._command_recorder = command_recorder
        self._may_save = may_save
        self._emit = emit
        self._calls: dict[str, Activity] = {}
        self._background: Activity | None = None
        self._untold: list[str] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def before_turn(self, run: Run) -> None:
        if self._background:
            await self._observer.catch_up()
        if self._untold and not run.parent:
            run.append(notice("\n".join(self._untold), self._workspace.secrets))
            self._untold.clear()

    async def before_model(self, request: Request, run: Run) -> Request:
        turn = run.state[self] = _Turn()

        def on_call(name: str) -> None:
            if not turn.has_looked_early and (name == CallTool.name or _may_change(run.agent.tools.get(name))):
                turn.has_looked_early = True
                self._observer.look_early()

        return replace(request, on_call=on_call)

    def on_batch(self, calls: Sequence[Call], run: Run) -> None:
        if (turn := self._turn(run)).has_looked_early:
            turn.is_fresh_until = time.monotonic() + _AT_ONCE_SECONDS

    async def before_tool(self, call: Call, context: ToolContext) -> None:
        if call.id in self._calls or not is_recorded(call, context.tool) or Confinement.of(context).access == "read":
            return
        has_waited_for_look = time.monotonic() < self._observer.early_look_ended + _AT_ONCE_SECONDS
        may_reuse = has_waited_for_look or time.monotonic() < self._turn(context.run).is_fresh_until
        title = " ".join(str(call.arguments.get("command") or call.name)[:200].split())
        activity = Activity(self._command_recorder, Author.of(context)._replace(title=title))
        editor = self._workspace.files.editor
        also = [*(editor.paths() if editor else ()), *self._workspace.reads_of(context.run).files]
        self._command_recorder.remark("command", activity.author, title)
        await self._observer.begin(activity, also, may_reuse=may_reuse)
        self._calls[call.id] = activity

    async def after_tool(self, call: Call, result: ToolResult, context: ToolContext) -> ToolResult:
        if (activity := self._calls.pop(call.id, None)) is None:
            return result
        said = await self._end(activity)
        self._turn(context.run).is_fresh_until = time.monotonic() + _AT_ONCE_SECONDS
        return replace(result, text=f"{result.text}\n{said}") if said else result

    def on_result(self, call: Call, result: ToolResult, run: Run) -> None:
        """Ends the recording of a cancelled call, for which `after_tool` does not run. The model is told of the call's
        changes at the next turn.
        """
        if activity := self._calls.pop(call.id, None):
            self._start(self._end_untold(activity))

    def on_end(self, end: ResultEvent | ErrorEvent, run: Run) -> None:
        if not run.parent:
            self._start(self._forget_typing(set(self._tasks)))

    async def recorded(self, author: Author, work: Callable[[], Awaitable[T]]) -> T:
        """Runs `work`, which is not a call of the model's, and records its changes to files as made by `author`."""
        editor, activity = self._workspace.files.editor, Activity(self._command_recorder, author, is_models=False)
        await self._observer.begin(activity, editor.paths() if editor else ())
        try:
            return await work()
        finally:
            await self._end(activity)

    def processes_changed(self) -> None:
        if self._background and not self._has_background():
            activity, self._background = self._background, None
            self._start(self._observer.end(activity))

    def recover(self) -> None:
        """Starts to record the changes of a call that was running when an earlier daemon died."""

        async def recover() -> None:
            if (activity := await self._command_recorder.recover()) and activity.changed:
                named = paths.named(self._workspace.root, activity.changed)
                message = (
                    f"The daemon ended during `{visible(activity.author.title)}`. Since it began, {named} changed."
                )
                self._emit(NoticeEvent("warning", f"{message} That is listed for review."))

        self._start(recover())

    async def idle(self) -> None:
        """Waits until every change that calls have made so far is recorded."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def close(self) -> None:
        activity, self._background = self._background, None
        if activity:
            self._start(self._observer.end(activity))
        await self.idle()

    async def _end(self, activity: Activity) -> str:
        """Ends the recording of `activity`, and returns the note that tells the model what changed."""
        if self._has_background() and not self._background:
            self._background = Activity(self._command_recorder, activity.author._replace(title=_BACKGROUND), True)
            await self._observer.begin(self._background)
        await self._observer.end(activity)
        if self._observer.problem:
            self._command_recorder.remark("not_covered", activity.author, "the project")
        for path in sorted(activity.merged) if self._may_save() else ():
            await self._workspace.files.save(path)
        for remark in dict.fromkeys(activity.remarks):
            self._emit(NoticeEvent("warning", remark))
        return _report(activity, self._workspace.root)

    async def _end_untold(self, activity: Activity) -> None:
        if said := await self._end(activity):
            self._untold.append(f"[Of your call that was stopped:] {said}")

    async def _forget_typing(self, earlier: set[asyncio.Task[None]]) -> None:
        """Forgets the typing that was saved during the run, once the `earlier` tasks have ended. From the next prompt
        on, that typing is saved work like any other, which the user may ask to have discarded.
        """
        await asyncio.gather(*earlier)
        self._command_recorder.typing.forget()

    def _has_background(self) -> bool:
        return any(
            each.is_running for each in self._workspace.background.of(self._command_recorder.session_id).values()
        )

    def _turn(self, run: Run) -> _Turn:
        turn = run.state.setdefault(self, _Turn())
        assert isinstance(turn, _Turn)
        return turn

    def _start(self, work: Awaitable[None]) -> None:
        async def reported() -> None:
            try:
                await work
            except RunError as error:
                self._emit(NoticeEvent("error", str(error)))

        self._tasks.add(task := asyncio.create_task(reported()))
        task.add_done_callback(self._tasks.discard)


def _may_change(tool: Tool | None) -> bool:
    """Returns whether `tool` can change files without going through the journal."""
    return tool.runs_code if isinstance(tool, TypedTool) else tool is not None and not tool.spec.read_only


def is_recorded(call: Call, tool: Tool | None) -> bool:
    if isinstance(tool, Shell):
        return not looking.changes_nothing(str(call.arguments.get("command")))
    return call.arguments.get("action") not in ("list", "read") if isinstance(tool, Process) else _may_change(tool)


def _report(activity: Activity, root: str) -> str:
    rows = [
        what if what.startswith("git ") else paths.named(root, [path]) + (f" ({what})" if what else "")
        for path, what in list(activity.changed.items())[:_MAX_NAMED]
    ]
    more = f" and {len(activity.changed) - _MAX_NAMED:,} more" if len(activity.changed) > _MAX_NAMED else ""
    lines = [f"Changed: {', '.join(rows)}{more}."] if rows else []
    lines += dict.fromkeys(activity.remarks)
    return f"[{' '.join(lines)}]" if lines else ""
