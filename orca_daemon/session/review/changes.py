"""This module keeps the list of a session's changes in step with the user's typing, and tells the client when the list
may have changed.
"""

import asyncio
import itertools
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

from harness.kernel import Event, FileChangedEvent, NoticeEvent, RunError, ToolError
from harness.workspace.changes.listing import Change
from harness.workspace.changes.redo import UndoneFile, undone_files
from harness.workspace.changes.review import IsShown, Review, Undone
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files.editor import Buffer
from harness.workspace.recording.calls import RecordedCall
from harness.workspace.recording.recorder import SWEEP
from harness.workspace.signals import Signal
from harness.workspace.text.strings import Splice
from orca_daemon.session.review import reports

_ANNOUNCE_SECONDS = 0.05
_QUIET_SECONDS = 0.25
MANY_FILES = 5
"""If one call changes this many files or more, they are shown as one row and are not opened."""


class Changes:
    """This class lists, keeps and undoes the changes in one journal, and announces when their list may have changed.

    `recorded` must return once every change that calls have made so far is in the journal. With `is_in_copy`, the
    client is told of a changed file only if it has that file open.
    """

    def __init__(
        self,
        writer: ChangeWriter,
        recorded: Callable[[], Awaitable[None]],
        emit: Callable[[Event], object],
        *,
        is_in_copy: bool = False,
    ) -> None:
        self._is_in_copy = is_in_copy
        self.changed: Signal[[]] = Signal()
        """This signal says that the list of changes may have changed. It is sent once for a burst of changes."""
        self.reversed: Signal[[str]] = Signal()
        """This signal sends the path of each file that an undo or a redo has changed."""
        self._files = writer.files
        self._journal = writer.journal
        self._review = Review(writer)
        self._recorded = recorded
        self._emit = emit
        self._announcement: asyncio.TimerHandle | None = None
        self._checking: asyncio.Task[None] | None = None
        writer.written.connect(self._written)
        writer.journal.damaged.connect(lambda message: emit(NoticeEvent("warning", message)))
        self._review.reversed.connect(self._reversed)

    @property
    def can_redo(self) -> bool:
        return bool(self._journal.undos())

    @property
    def is_announcing(self) -> bool:
        """Returns whether the signal `changed` is scheduled and has not been sent yet."""
        return self._announcement is not None

    def count(self) -> int:
        return self._review.count()

    async def listed(self, path: str | None = None, is_shown: IsShown = lambda path: True) -> list[Change]:
        await self._recorded()
        return await self._review.changes(path, is_shown=is_shown)

    async def in_view(self) -> IsShown:
        """Returns which files a summary has in full: all but those that only a sweeping call has changed, and that are
        not open.
        """
        await self._recorded()
        calls = {
            record.number: {author.call_id for id, author in record.authors.items() if id not in record.kept}
            for record in self._journal.records()
        }
        sweeps = {call for call, count in Counter(itertools.chain(*calls.values())).items() if count > SWEEP}
        shown = {each.path for each in self._journal.records() if not calls[each.number] <= sweeps}
        return shown.union(self._files.editor.paths() if self._files.editor else ()).__contains__

    async def original(self, path: str) -> str | None:
        return await self._review.original(path)

    async def keep(self, change_ids: Collection[int] | None) -> None:
        await self._recorded()
        await self._review.keep(change_ids)
        self.announce()

    async def undo(
        self, change_ids: Collection[int] | None, force: bool = False, with_uncertain: bool = False
    ) -> Undone:
        await self._recorded()
        return await self._review.undo(change_ids, force=force, with_uncertain=with_uncertain)

    async def held_back(self) -> set[int]:
        return await self._review.held_back()

    async def redo(self) -> tuple[set[str], set[str]] | None:
        return await self._review.redo()

    async def undone_files(self) -> list[UndoneFile]:
        return await asyncio.to_thread(undone_files, self._journal)

    async def bring_back(self, undone: UndoneFile) -> str | None:
        return await self._review.bring_back(undone)

    async def preview_rewind(self, prompt_ids: Collection[str]) -> tuple[Undone, list[str]]:
        """Returns what a rewind of these prompts would undo, and sentences that describe what it would leave."""
        await self._recorded()
        undone = await self._review.preview_rewind(prompt_ids)
        return undone, reports.left_by_rewind(self._journal, self._files, prompt_ids, undone)

    async def rewind(self, prompt_ids: Collection[str], with_uncertain: bool) -> tuple[Undone, list[str]]:
        """Undoes the changes of these prompts. Returns what it did, and sentences that describe all that it left."""
        await self._recorded()
        undone = await self._review.rewind(prompt_ids, with_uncertain=with_uncertain)
        return undone, reports.left_by_rewind(self._journal, self._files, prompt_ids, undone)

    def typed(self, path: str, before: Buffer, splice: Splice, after: Buffer) -> None:
        if not self._files.merges.is_behind(path) and self._journal.follow(path, before, splice, after):
            self.announce()

    def touched(self, path: str) -> None:
        """Takes note that the file at `path` may have changed."""
        if self._journal.knows(path):
            self.announce()

    def covers(self, path: str) -> bool:
        """Returns whether changes are recorded for the file at `path`, or for any file in the folder at `path`."""
        return bool(self._review.inside(path))

    def renamed(self, source: str, target: str) -> None:
        """Moves the recorded changes along when the user has renamed a file or a folder."""
        if self._review.follow_rename(source, target):
            self.announce()

    def observed(self, call: RecordedCall, path: str, old: str | None, new: str | None) -> None:
        """Tells the client that a command has changed a file. If the command changed many files, the client is told
        only of the open files.
        """
        if self._files.buffer(path) or (new is not None and call.file_count < MANY_FILES and not self._is_in_copy):
            self._emit(FileChangedEvent(path, "other" if call.is_background else "agent"))
        if call.file_count < MANY_FILES:
            return self.announce()
        # A client answers each announcement by listing all changes, so it hears of many files only after the last.
        if self._announcement:
            self._announcement.cancel()
        self._announcement = None
        return self.announce(_QUIET_SECONDS)

    def recorded(self, call: RecordedCall) -> None:
        """Takes note that a call may have moved HEAD, which adds a change or counts some as kept."""
        if call.has_moved_head:
            self.announce()

    def announce(self, seconds: float = _ANNOUNCE_SECONDS) -> None:
        def send() -> None:
            self._announcement = None
            self.changed.send()
            if self._checking is None or self._checking.done():
                self._checking = asyncio.create_task(self._keep_committed())

        self._announcement = self._announcement or asyncio.get_running_loop().call_later(seconds, send)

    def close(self) -> None:
        if self._announcement:
            self._announcement.cancel()
        if self._checking:
            self._checking.cancel()

    async def _keep_committed(self) -> None:
        with suppress(RunError, ToolError):
            if await self._review.keep_committed():
                self.announce()

    def _written(self, path: str) -> None:
        if self._files.buffer(path) or not self._is_in_copy:
            self._emit(FileChangedEvent(path, "agent"))
        self.announce()

    def _reversed(self, paths: Collection[str]) -> None:
        for path in paths:
            self.reversed.send(path)
            if self._files.merges.is_due(path):  # so that the editor reloads it
                self._emit(FileChangedEvent(path, "other"))
        self.announce()
