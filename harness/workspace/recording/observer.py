"""This module finds out what the running calls of a project do to its files, and has their sessions record that."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace

from harness.kernel import ToolError
from harness.workspace.files import paths
from harness.workspace.files.files import Files
from harness.workspace.processes.tasks import uninterrupted
from harness.workspace.recording.calls import RecordedCall, is_among
from harness.workspace.recording.comparing import Comparing, Shares
from harness.workspace.recording.tracing import Tracing
from harness.workspace.signals import Signal
from harness.workspace.snapshots.differences import Difference
from harness.workspace.snapshots.folder import SnapshotFolder

_GATHERING_SECONDS = 0.2


class Observer:
    """A project has one observer. It keeps its files in a folder of `store`, and never looks into `left_out`.

    With `is_private`, the project is a copy in which nobody but the agent works.
    """

    def __init__(self, files: Files, store: str, left_out: str, *, is_private: bool = False) -> None:
        self.warned: Signal[[str]] = Signal()
        self.store = store
        self.left_out = left_out
        self.is_private = is_private
        self._files = files
        self._folder: SnapshotFolder | None = None
        self._lock = asyncio.Lock()
        self._tracing = Tracing(files, self._own_folder, self._take_news_soon)
        self._comparing = Comparing(
            files, self._own_folder, left_out, self._take_traced, self.warned.send, is_private=is_private
        )
        self._renames: list[tuple[str, str]] = []
        """The user has renamed these files and folders since the running calls began."""
        self._marks: dict[str, object] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._is_closed = False

    @property
    def problem(self) -> str:
        """Returns why untraced calls cannot be recorded, or "" if they can."""
        return self._comparing.problem

    def get_ready(self, is_to_be_traced: Callable[[], Awaitable[bool]]) -> None:
        """Starts what the first call needs, while the model is still writing that call."""

        async def prepare() -> None:
            for_tracing = await is_to_be_traced()
            async with self._lock:
                if for_tracing:
                    with suppress(OSError):
                        await self._tracing.start()
                elif not self._comparing.snapshot:
                    await self._comparing.refresh()

        if not self._is_closed and ("ready" not in self._tasks or self._tasks["ready"].done()):
            self._tasks["ready"] = asyncio.create_task(prepare())

    async def begin(self, call: RecordedCall, also: Iterable[str] = ()) -> None:
        """Returns when the call may start. A comparison then covers the files `also`, whatever the limits.

        Raises `ToolError` if the call is to be traced, and cannot be.
        """
        async with self._lock:
            await uninterrupted(self._take_traced())
            if call.is_traced:
                try:
                    await self._tracing.begin(call)
                except OSError as error:
                    raise ToolError(f"The command did not run, since it could not be traced: {error}.") from None
            else:
                await self._deliver(await self._comparing.begin(call, also))
            if not call.is_background:
                self._files.running_calls += 1
            self._update_marks()

    async def end(self, call: RecordedCall) -> None:
        """Has the call's session record what the call has done. A cancellation waits for that.

        A traced process that outlives its call stays traced, and its later changes are that call's too.
        """
        ended_at = time.monotonic()

        async def end() -> None:
            async with self._lock:
                try:
                    if call.is_traced:
                        await self._take_traced(ending=call)
                    elif self._comparing.look_began_at <= ended_at:  # of calls that end together, one looks for all
                        await self._deliver(await self._comparing.look(call))
                finally:
                    call.has_ended = True
                    if call in self._comparing.running:
                        self._comparing.running.remove(call)
                    if not call.is_background:
                        self._files.running_calls -= 1
                    self._update_marks()

        await uninterrupted(end())

    async def catch_up(self, path: str | None = None) -> None:
        """Has all that running calls and processes have done so far recorded, or at least what they did to `path`."""

        async def catch_up() -> None:
            async with self._lock:
                await self._take_traced()
                if self._comparing.running and path is None:
                    await self._deliver(await self._comparing.look(None))
                elif self._comparing.running and path and paths.is_within(self._files.root, path):
                    await self._deliver(await self._comparing.look_at(path))
                self._update_marks()

        if self._tracing.traces or self._comparing.running:
            await uninterrupted(catch_up())

    def note_new_turn(self) -> None:
        """Notes that a turn begins. Only the calls of one batch may share a look at the files."""
        self._comparing.forget_last_look()

    def note_user_operation(self, source: str | None, target: str | None) -> None:
        """Notes that the user has made, renamed or deleted something in the editor. None stands for the missing end."""
        self._comparing.note_user_operation(source, target)
        if source and target and self._marks:
            self._renames.append((source, target))

    async def can_compare(self) -> bool:
        """Returns whether untraced calls can be recorded. If not, `problem` says why."""
        async with self._lock:
            if not self._comparing.snapshot:
                await self._comparing.refresh()
        return self._comparing.snapshot is not None

    async def beyond_undo(self, named: Collection[str] | None = None) -> list[str] | None:
        """Returns the files and folders that no undo could bring back after an untraced call, or None if that goes for
        the whole project. If the call changes only the places `named`, the rest is left out.
        """
        async with self._lock:
            await self._comparing.refresh()
            if (snapshot := self._comparing.snapshot) is None:
                return None
            places = [*snapshot.uncopied(), *snapshot.unkept()]
            if named is None:
                return places
            places += (os.path.join(each.top, ".git") for each in snapshot.repositories)
            return [each for each in places if is_among(each, named) or any(is_among(path, [each]) for path in named)]

    async def close(self) -> None:
        self._is_closed = True
        if news := self._tasks.get("news"):
            news.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        async with self._lock:
            await self._tracing.close()
            self._comparing.close()
            self._comparing.running.clear()
            self._update_marks()
            if self._folder:
                self._folder.close()

    async def _take_traced(self, ending: RecordedCall | None = None) -> None:
        if not self._tracing.traces:
            return
        async with self._tracing.news() as shares:
            for each in (each for _, outcome in shares for each in outcome.differences):
                self._comparing.note_write(each.path, each.old and each.old.data, each.new and each.new.data)
            disposable = await self._deliver(shares)
            if ending:
                ending.has_ended = True
        await self._tracing.dispose_of(disposable)

    def _take_news_soon(self) -> None:
        """Records what processes do after their calls have ended. During a traced call, its end does that."""

        async def take() -> None:
            await asyncio.sleep(_GATHERING_SECONDS)
            del self._tasks["news"]
            if not self._is_closed and all(each.call.has_ended for each in self._tracing.traces.values()):
                async with self._lock:
                    await self._take_traced()
                    self._update_marks()

        if "news" not in self._tasks and not self._is_closed:
            self._tasks["news"] = asyncio.create_task(take())

    async def _deliver(self, shares: Shares) -> list[str]:
        """Has each call's session record its share. Returns the ignored files that they have no use for."""
        disposable: list[str] = []
        for call, outcome in shares:
            if self._renames:
                outcome.differences = [*map(self._where_it_is_now, outcome.differences)]
            disposable += await call.owner.take(outcome, call)
        return disposable

    def _where_it_is_now(self, found: Difference) -> Difference:
        path = found.path
        for source, target in self._renames if found.new and not os.path.lexists(path) else ():
            path = target + path[len(source) :] if paths.is_within(source, path) else path
        return replace(found, path=path)

    def _update_marks(self) -> None:
        """Stores which calls of each session are being recorded, so that they can be found if this process dies."""
        marks: dict[str, dict[str, object]] = {}
        for call in reversed(self._comparing.running):
            marks.setdefault(call.owner.session_id, {})["compared"] = call.author
        for number, trace in self._tracing.traces.items():
            marks.setdefault(trace.call.owner.session_id, {})[str(number)] = trace.call.author
        for session_id in self._marks.keys() | marks.keys() if self._folder else ():
            assert self._folder
            if session_id not in marks:
                self._folder.unmark(session_id)
            elif marks[session_id] != self._marks.get(session_id):
                with suppress(OSError):
                    self._folder.mark(session_id, marks[session_id])
        self._marks = dict(marks)
        if not marks:
            self._renames.clear()

    def _own_folder(self) -> str:
        self._folder = self._folder or SnapshotFolder.new(self.store)
        return self._folder.path
