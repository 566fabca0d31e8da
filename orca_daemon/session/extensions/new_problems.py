"""This module tells the model of the problems that its changes have caused, in any file."""

import asyncio
import os
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePath
from typing import cast

from harness.kernel import Call, Extension, Run, ToolContext, ToolError
from harness.tools.base import WritingTool
from harness.workspace.files.editor import Buffer
from harness.workspace.processes.tasks import threaded_if_large
from harness.workspace.recording.calls import RecordedCall
from harness.workspace.signals import Signal
from harness.workspace.text.strings import Splice
from orca_daemon.common.notices import notice
from orca_daemon.language.comparing import FileState, broken_names, changed_lines, new_problems, open_brackets, uses_any
from orca_daemon.language.definitions import family_of
from orca_daemon.language.language import Language, listing
from orca_daemon.language.source import Problem, ProblemReport
from orca_daemon.language.typing_watch import TypingWatch
from orca_daemon.session.extensions.record_commands import is_recorded

WAIT_SECONDS = 3.0
MAX_NEW = 20
MAX_FILES = 30

_LATE_TURNS = 2
_MAY_BE_OLDER = " [not checked before, so it may be older]"


@dataclass(slots=True)
class _Changes:
    """This records what one batch of calls has changed, which is needed to tell whether the batch caused a problem."""

    old: dict[str, str] = field(default_factory=dict)
    new: dict[str, str] = field(default_factory=dict)
    """This maps each changed file to its text after the batch. Files that are gone are left out."""
    names: set[str] = field(default_factory=set)
    callers: list[str] = field(default_factory=list)
    """These other files use one of the `names`, whose definitions have changed or gone."""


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
    typing: TypingWatch = field(default_factory=TypingWatch)
    callers: dict[str, list[Problem]] = field(default_factory=dict)
    """This has the last known problems of the files that the editor checks only when it is asked to."""


class NewProblems(Extension):
    """This extension compares the language servers' problems before and after each batch of calls, and tells the
    model of the new ones.

    An editor is asked before a batch and after it. The daemon's own servers are shown the old texts and then the new
    texts after the batch, so that no edit waits for them to start. A report that comes late is passed on at a later
    turn.

    It listens to two signals: `recorded` for the changes that commands make, and `typed` for the user's keystrokes.
    `jobs` holds the comparisons that have not been reported yet, and outlasts a run.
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
            watch.typing.note_unsaved(path, self._files.buffer(path))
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
            gone = [path for path in changes.old if path not in changes.new]
            rows = await self._from_editor(watch, [*changes.new, *changes.callers], gone)
            unserved = [
                path for path in (*changes.old, *changes.callers) if watch.known and path in watch.known.unserved
            ]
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
        changes.callers = await self._callers(changes)
        return changes

    async def _callers(self, changes: _Changes) -> list[str]:
        """Returns the files in the languages of the changed ones that use their names, the nearest first."""
        languages, users = set(map(family_of, changes.old)), set[str]()
        with suppress(ToolError):
            found = await self._language.uses(sorted(changes.names)[:50]) if changes.names else []
            users = {path for path, _, line in found if uses_any(line, changes.names)}
        own = self._language.own
        others = (
            each for each in users - changes.old.keys() if family_of(each) in languages or (own and own.takes(each))
        )
        near = set(PurePath(next(iter(changes.old), "")).parents)
        return sorted(others, key=lambda path: (-len(near.intersection(PurePath(path).parents)), path))[:MAX_FILES]

    async def _from_editor(self, watch: _Watch, files: list[str], gone: Sequence[str] = ()) -> list[str]:
        """Asks the editor for its problems, and returns a row for each problem that is new since the editor was last
        asked.
        """
        assert self._language.editor
        before, was_open, after = watch.known, watch.was_open, None
        with suppress(TimeoutError):
            after = await asyncio.wait_for(self._language.editor.look(files, gone=gone), WAIT_SECONDS + 0.5)
        if after is None:
            return []
        held = {}
        for path, first in (await self._unfinished(watch)).items():
            if before and path in before.problems:  # from there on, the model hears of its own part later
                held[path] = [each for each in after.problems.get(path, ()) if each.line < first]
                held[path] += (each for each in before.problems[path] if each.line >= first)
        watch.known = replace(after, problems=after.problems | held)
        watch.was_open = set(self._files.editor.paths() if self._files.editor else ())
        if before is None:
            return []
        # The earlier problems of a file are unknown if it has been opened since, or the editor had not checked it.
        callers = set(watch.latest.callers)
        unknown = ({*watch.was_open} - {*was_open}) | watch.latest.old.keys() | callers
        known = {path: list[Problem]() for path in after.problems if path not in unknown}
        known |= {path: watch.callers[path] for path in callers & watch.callers.keys()} | before.problems
        watch.callers |= {path: after.problems[path] for path in callers & after.problems.keys()}
        return await self._rows(watch, watch.latest, known, after.problems)

    async def _from_own(self, watch: _Watch, changes: _Changes, files: list[str]) -> list[str]:
        own = self._language.own
        assert own
        files = [*dict.fromkeys([*files, *filter(own.takes, changes.callers)])]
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
        rows, unfinished = list[str](), await self._unfinished(watch)
        for path in sorted(after, key=lambda path: (path not in changes.old, path)):
            source = moved.get(changes.new.get(path, ""), path)
            if after[path] and after[path] != before.get(source) and self._language.may_show(path):
                lines, old = await self._language.lines(path), changes.old.get(source)
                changed = () if old is None else await threaded_if_large(len(old), partial(changed_lines, old, lines))
                file = FileState(lines, changed, watch.typing.lines.get(path, ()), bool(unfinished))
                clear = [each for each in after[path] if each.line < unfinished.get(path, sys.maxsize)]
                found = new_problems(before.get(source), clear, file, changes.names)
                doubt = _MAY_BE_OLDER if old is None and source not in before else ""
                rows += (row + doubt for row in self._language.problem_rows(path, found))
        return rows

    async def _unfinished(self, watch: _Watch) -> dict[str, int]:
        """Returns the files in which the user has left a bracket open, each with the first line that this may upset."""
        found = {}
        for path in watch.typing.suspects():
            if open_brackets("".join(lines := await self._language.lines(path))):
                found[path] = watch.typing.first_upset(path, lines)
        return found

    async def _text(self, path: str) -> str | None:
        with suppress(ToolError):
            return document.text if (document := await self._files.find(path)) else None
        return None


def _typist(watch: _Watch) -> Callable[[str, Buffer, Splice, Buffer], None]:
    def take(path: str, before: Buffer, splice: Splice, after: Buffer) -> None:
        if after.unsaved or path not in watch.old:  # or else the editor has reloaded what a command wrote
            watch.typing.take(path, before, splice, after)

    return take


def _ready(rows: list[str]) -> "asyncio.Task[list[str]]":
    return asyncio.create_task(asyncio.sleep(0, rows))
