"""This module tells the model of the problems that its changes have caused, in any file."""

import asyncio
import os
from collections import deque
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import cast

from harness.kernel import Call, Extension, Run, ToolContext, ToolError
from harness.tools.base import WritingTool
from harness.workspace.files.editor import Buffer
from harness.workspace.processes.tasks import threaded_if_large
from harness.workspace.recording.calls import RecordedCall
from harness.workspace.signals import Signal
from harness.workspace.text.strings import Splice
from orca_daemon.common.notices import notice
from orca_daemon.language.comparing import FileState, broken_names, new_problems
from orca_daemon.language.language import Language, listing
from orca_daemon.language.source import Problem, ProblemReport
from orca_daemon.session.extensions.record_commands import is_recorded

WAIT_SECONDS = 3.0
MAX_NEW = 20
MAX_FILES = 30

_LATE_TURNS = 2
_MAX_TYPED = 200
_LINE_REACH = 300


@dataclass(slots=True)
class _Changes:
    """This records what one batch of calls has changed, which is needed to tell whether the batch caused a problem."""

    old: dict[str, str] = field(default_factory=dict)
    new: dict[str, str] = field(default_factory=dict)
    """This maps each changed file to its text after the batch. Files that are gone are left out."""
    names: set[str] = field(default_factory=set)


@dataclass(slots=True)
class _Watch:
    """This is the state that `NewProblems` keeps for one run."""

    old: dict[str, str] = field(default_factory=dict)
    """This maps each file that the current batch may have changed to its text before the batch."""
    call_ids: set[str] = field(default_factory=set)
    looking: asyncio.Lock = field(default_factory=asyncio.Lock)
    known: ProblemReport | None = None
    """This is the editor's latest report of problems."""
    was_open: Collection[str] = ()
    is_current: bool = False
    latest: _Changes = field(default_factory=_Changes)
    late_turns: int = 0
    typed: dict[str, deque[str]] = field(default_factory=dict)


class NewProblems(Extension):
    """This extension compares the language servers' problems before and after each batch of calls, and tells the
    model of the new ones.

    An editor is asked before a batch and after it. The daemon's own servers are shown the old texts and then the new
    texts after the batch, so that no edit waits for them to start. A report that comes late is passed on at a later
    turn.

    It listens to two signals: `recorded` for the changes that commands make, and `typed` for the user's
    keystrokes. `jobs` holds the
    comparisons that have not been reported yet, and outlasts a run.
    """

    def __init__(
        self,
        language: Language,
        recorded: Signal[[RecordedCall, str, str | None, str | None]],
        typed: Signal[[str, Buffer, Splice, Buffer]],
        jobs: "list[asyncio.Task[list[str]]]",
    ) -> None:
        self._language = language
        self._files = language.workspace.files
        self._recorded = recorded
        self._typed = typed
        self._jobs = jobs
        self._comparing = asyncio.Lock()

    async def before_turn(self, run: Run) -> None:
        watch, rows = self._watch(run), self._finished(self._jobs_of(run))
        if watch.late_turns and not watch.is_current:
            rows += await self._from_editor(watch, [])
            watch.late_turns -= 1
        watch.is_current = False
        self._tell(rows, run)

    async def before_tool(self, call: Call, context: ToolContext) -> None:
        watch, tool = self._watch(context.run), context.tool
        if not isinstance(tool, WritingTool) and not is_recorded(call, tool):
            return
        targets = tool.targets(tool.parse(call.arguments)) if isinstance(tool, WritingTool) else []
        targets = [path for path in targets[:MAX_FILES] if path not in watch.old and self._language.may_show(path)]
        is_first = not watch.call_ids
        watch.call_ids.add(call.id)
        for path in targets:
            watch.old[path] = await self._text(path) or ""
        unserved: Collection[str] = targets
        async with watch.looking:  # a call that overlaps the first must not change a file before the look has ended
            if self._language.editor and (targets or is_first):
                late = await self._from_editor(watch, targets)
                self._jobs_of(context.run).extend([_ready(late)] if late and watch.late_turns else ())
                unserved = watch.known.unserved if watch.known else ()
        if self._language.own:
            self._language.own.start_for(list(unserved))

    async def after_turn(self, run: Run) -> None:
        watch = self._watch(run)
        old, watch.old, watch.call_ids = watch.old, {}, set()
        if not (changes := await self._changes(old)).old:
            return
        rows, unserved, jobs = list[str](), list(changes.old), self._jobs_of(run)
        if self._language.editor:
            watch.latest, watch.late_turns, watch.is_current = changes, _LATE_TURNS, True
            rows = await self._from_editor(watch, list(changes.new))
            unserved = [path for path in unserved if watch.known and path in watch.known.unserved]
        if (own := self._language.own) and any(map(own.takes, unserved)):
            jobs.append(asyncio.create_task(self._from_own(watch, changes, unserved)))
            await asyncio.wait(jobs[-1:], timeout=WAIT_SECONDS)
        self._tell(rows + self._finished(jobs), run)

    def _watch(self, run: Run) -> _Watch:
        if self not in run.state:
            watch = run.state[self] = _Watch()
            connections = ExitStack()
            connections.callback(self._recorded.connect(self._recorder(watch)))
            connections.callback(self._typed.connect(_typist(watch)))
            run.at_end(connections.close)
        return cast(_Watch, run.state[self])

    def _recorder(self, watch: _Watch) -> Callable[[RecordedCall, str, str | None, str | None], None]:
        def take(call: RecordedCall, path: str, old: str | None, new: str | None) -> None:
            # If a command changed many files, only the open ones are checked, or the editor would load them all.
            if (
                call.author.call_id in watch.call_ids
                and len(watch.old) < MAX_FILES
                and (call.file_count <= MAX_FILES or self._files.buffer(path))
                and self._language.may_show(path)
            ):
                watch.old.setdefault(path, old or "")

        return take

    def _jobs_of(self, run: Run) -> "list[asyncio.Task[list[str]]]":
        return (
            cast("list[asyncio.Task[list[str]]]", run.state.setdefault((self, "jobs"), []))
            if run.parent
            else self._jobs
        )

    def _finished(self, jobs: "list[asyncio.Task[list[str]]]") -> list[str]:
        done, jobs[:] = [each for each in jobs if each.done()], [each for each in jobs if not each.done()]
        return [row for each in done if not each.cancelled() for row in each.result()]

    def _tell(self, rows: list[str], run: Run) -> None:
        if rows := list(dict.fromkeys(rows)):
            text = f"[New problems after your edits:]\n{listing(rows, MAX_NEW)}"
            run.append(notice(text, self._language.workspace.secrets))

    async def _changes(self, old: Mapping[str, str]) -> _Changes:
        changes = _Changes()
        for path, text in old.items():
            if ((now := await self._text(path)) or "") != text:
                changes.old[path] = text
                changes.new |= {} if now is None else {path: now}
        size = sum(map(len, changes.old.values()))
        changes.names = await threaded_if_large(size, lambda: broken_names(changes.old, changes.new))
        changes.names |= {
            os.path.splitext(os.path.basename(path))[0] for path in changes.old.keys() - changes.new.keys()
        }
        return changes

    async def _from_editor(self, watch: _Watch, files: list[str]) -> list[str]:
        """Asks the editor for its problems, and returns a row for each problem that is new since the editor was last
        asked.
        """
        assert self._language.editor
        before, was_open, after = watch.known, watch.was_open, None
        with suppress(TimeoutError):
            after = await asyncio.wait_for(self._language.editor.look(files), WAIT_SECONDS + 0.5)
        if after is None:
            return []
        watch.known, watch.was_open = after, set(self._files.editor.paths() if self._files.editor else ())
        if before is None:
            return []
        # The earlier problems of a file are unknown if it has been opened since, or the editor had not checked it.
        unknown = ({*watch.was_open} - {*was_open}) | watch.latest.old.keys()
        known = {path: list[Problem]() for path in after.problems if path not in unknown} | before.problems
        return await self._rows(watch, watch.latest, known, after.problems)

    async def _from_own(self, watch: _Watch, changes: _Changes, files: list[str]) -> list[str]:
        own = self._language.own
        assert own
        users = list[str]()
        with suppress(ToolError):
            users = [each[0] for each in await self._language.uses(sorted(changes.names)[:50])] if changes.names else []
        files = [*dict.fromkeys([*files, *filter(own.takes, users)])][: 2 * MAX_FILES]
        async with self._comparing:
            before = await own.look(files, changes.old)
            after = await own.look(files)
        # A server looks for deleted files on disk, whatever text it is shown, so `before` has their errors too.
        gone = changes.old.keys() - changes.new.keys()
        stems = [os.path.splitext(os.path.basename(path))[0] for path in gone]
        known = {
            path: [each for each in found if not any(stem in each.message for stem in stems)]
            for path, found in before.problems.items()
        }
        return await self._rows(
            watch, changes, {path: list[Problem]() for path in after.problems} | known, after.problems
        )

    async def _rows(
        self, watch: _Watch, changes: _Changes, before: Mapping[str, list[Problem]], after: Mapping[str, list[Problem]]
    ) -> list[str]:
        """Returns a row of text for each problem that is new in `after`. The rows of the edited files come first."""
        moved = {text: path for path, text in changes.old.items() if path not in changes.new}
        rows = list[str]()
        for path in sorted(after, key=lambda path: (path not in changes.old, path)):
            source = moved.get(changes.new.get(path, ""), path)
            if after[path] and after[path] != before.get(source) and self._language.may_show(path):
                old = frozenset(changes.old[source].splitlines()) if source in changes.old else None
                file = FileState(await self._language.lines(path), old, watch.typed.get(path, ()))
                found = new_problems(before.get(source), after[path], file, changes.names)
                rows += self._language.problem_rows(path, found)
        return rows

    async def _text(self, path: str) -> str | None:
        with suppress(ToolError):
            return document.text if (document := await self._files.find(path)) else None
        return None


def _typist(watch: _Watch) -> Callable[[str, Buffer, Splice, Buffer], None]:
    def take(path: str, before: Buffer, splice: Splice, after: Buffer) -> None:
        if len(splice.text) < 10 * _LINE_REACH and (after.unsaved or path not in watch.old):
            start, end = splice.start, splice.start + len(splice.text)
            head, tail = after[max(start - _LINE_REACH, 0) : start], after[end : end + _LINE_REACH]
            lines = (head.rpartition("\n")[2] + splice.text + tail.partition("\n")[0]).split("\n")
            was = before[max(start - _LINE_REACH, 0) : splice.end + _LINE_REACH].split("\n")
            watch.typed.setdefault(path, deque(maxlen=_MAX_TYPED)).extend(
                line.strip() for line in lines if line not in was
            )

    return take


def _ready(rows: list[str]) -> "asyncio.Task[list[str]]":
    return asyncio.create_task(asyncio.sleep(0, rows))
