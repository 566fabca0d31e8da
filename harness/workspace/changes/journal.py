"""This module holds the records of one session's changes, and keeps the records in step with the text of their
files.
"""

import asyncio
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from harness.kernel import RunError, ToolError
from harness.workspace.changes import coarse, dormancy, hunks, returned_typing
from harness.workspace.changes.records import Author, FileRecord, FileStep, Remark, Reversal, StepKind
from harness.workspace.changes.storage import DamagedCopyError, Storage
from harness.workspace.files import content
from harness.workspace.files.content import Content
from harness.workspace.files.editor import Buffer
from harness.workspace.processes.tasks import threaded_if_large, uninterrupted
from harness.workspace.signals import Signal
from harness.workspace.text.strings import Splice, spliced

_MAX_INLINE_BYTES = 64_000


class Journal:
    """A journal holds one record for each changed file. It is stored in `folder` if one is given, and otherwise only in
    memory. It touches no file of the project.

    The `with_` methods only return a new record. `store` writes a record to disk, `adopt` makes a record current, and
    `put` does both.
    """

    def __init__(self, folder: str | None, listed_in: str | None = None) -> None:
        self.folder = folder
        self.damaged: Signal[[str]] = Signal()
        """This signal sends a message for the user about each record that cannot be read."""
        self._storage = Storage(folder, listed_in) if folder else None
        self._is_sync_due = False
        self._syncing: asyncio.Task[None] | None = None
        self._last_id = 0
        self._live: dict[str, int] = {}
        self._deleted: dict[str, int] = {}
        self._typed: dict[int, tuple[Buffer, hunks.Pieces]] = {}
        self._remarks: dict[int, Remark] = {}
        self._undos: dict[int, dict[int, Reversal]] = {}
        self._unstored: dict[int, Remark | None] = {}

    def follow(self, path: str, before: Buffer, splice: Splice, after: Buffer) -> bool:
        """Moves the file's hunks to follow the user's typing, normally without building the buffer's whole text.
        Returns whether the list of changes may now differ.
        """
        if (number := self._live.get(path)) is None:
            return False
        known, pieces = self._typed.get(number, (None, ()))
        if known is not before:
            self.adopt(record := coarse.refined(self.record(number)))
            if record.text != before.text and not before.unsaved:
                return True  # a buffer that was behind the disk; the next look at the file catches up
            pieces = hunks.caught_up(record.pieces, record.text, before.text)
        moved = hunks.shifted(pieces, splice)
        self._typed[number] = after, hunks.followed(pieces, before, [splice]) if moved is None else moved
        return moved is None or any(_may_wake(each.text, splice) for each in self._records[number].dormant)

    def records(self, path: str | None = None) -> list[FileRecord]:
        """Returns the records of all files or, given `path`, of the files that are at that path or were deleted
        there.
        """
        return [self.record(number) for number, each in list(self._records.items()) if path in (None, each.path)]

    def knows(self, path: str) -> bool:
        return path in self._live

    def moved_to(self, path: str) -> str | None:
        """Returns where the file is now that was last moved away from `path`, or None if none was."""
        moves = [(s.id, r.path) for r in self._records.values() for s in r.steps if (s.kind, s.path) == ("move", path)]
        return max(moves)[1] if moves else None

    def record(self, number: int) -> FileRecord:
        if typed := self._typed.pop(number, None):
            self._records[number] = _advanced(self._records[number], typed[0].text, typed[1])
        return self._records[number]

    def at(self, path: str) -> FileRecord:
        """Returns the record of the file that is at `path`, and creates the record if there is none yet."""
        number = self._live.get(path) if self._records else None
        return self.new(path) if number is None else self.record(number)

    def last_deleted(self, path: str) -> FileRecord | None:
        """Returns the record of the file that was most recently deleted at `path`, or None if no such file is still
        deleted.
        """
        record = self._records.get(self._deleted.get(path, 0))
        return record if record and record.is_deleted and record.path == path else None

    def new(self, path: str) -> FileRecord:
        number = self.next_id()
        record = self._records[number] = FileRecord(number, path)
        return record

    def next_id(self) -> int:
        _ = self._records  # loading the records sets `_last_id`
        self._last_id += 1
        return self._last_id

    def matched(self, record: FileRecord, text: str, encoding: str | None = None) -> FileRecord:
        """Returns `record` brought up to date with `text`, and with `encoding` if one is given."""
        if record.text != text:
            record = coarse.refined(record)
            record = _advanced(record, text, hunks.caught_up(record.pieces, record.text, text))
        return record if encoding in (None, record.encoding) else replace(record, encoding=encoding or "")

    async def match(self, number: int, text: str, encoding: str | None = None) -> FileRecord:
        """Returns the current record with the given number, brought up to date with `text` as by `matched`. A large
        text does not hold up the event loop.
        """
        record = self.record(number)
        size = len(text) if (record.pieces or record.dormant) and record.text != text else 0
        return await threaded_if_large(size, lambda: self.matched(record, text, encoding))

    async def refine(self, number: int) -> None:
        """Refines the coarse hunk of a record, if it has one. A large text does not hold up the event loop."""
        if (record := self.record(number)).is_coarse:
            refined = await threaded_if_large(len(record.text), lambda: coarse.refined(record))
            if self.record(number) is record:
                self.adopt(refined)

    def with_whole_edit(self, record: FileRecord, text: str, author: Author) -> FileRecord:
        """Returns an empty `record` with the change to `text` as one coarse hunk."""
        id = -(-self.next_id() // coarse.BLOCK) * coarse.BLOCK
        self._last_id = id + coarse.MAX_HUNKS
        return coarse.with_whole_edit(record, text, id, author)

    def with_edit(self, record: FileRecord, splices: Sequence[Splice], author: Author) -> FileRecord:
        record, ids = coarse.refined(record), [self.next_id() for _ in splices]
        return replace(
            record,
            text=spliced(record.text, splices),
            pieces=hunks.recorded(record.pieces, record.text, splices, ids[0]) if ids else record.pieces,
            authors=record.authors | dict.fromkeys(ids, author),
        )

    def with_text_created(self, path: str, text: str, folders: Sequence[str], author: Author) -> FileRecord:
        record = self.with_edit(self.new(path), [Splice(0, 0, text)], author)
        return replace(record, steps=(FileStep(self._last_id, "create", path, tuple(folders)),))

    def with_step(
        self,
        record: FileRecord,
        kind: StepKind,
        author: Author,
        old: Content | None = None,
        *,
        folders: Sequence[str] = (),
        result: str = "",
        new_mode: int = 0,
    ) -> FileRecord:
        step = FileStep(self.next_id(), kind, record.path, tuple(folders), result=result, new_mode=new_mode)
        step = self.with_content(step, old)
        return replace(record, steps=(*record.steps, step), authors=record.authors | {step.id: author})

    def with_content(self, step: FileStep, old: Content | None) -> FileStep:
        """Returns `step` with the content `old` attached. Large content is stored in a separate file, which the step
        names.
        """
        if old is None:
            return step
        step = replace(step, mode=stat.S_IMODE(old.mode))
        if old.is_link:
            return replace(step, link=os.fsdecode(old.data))
        if old.file:
            if not self._storage:
                raise ToolError(f"{step.path} is too large to keep.")
            return replace(step, data=old.data, data_file=self._storage.save_file(old.file))
        if self._storage and len(old.data) > _MAX_INLINE_BYTES:
            with suppress(RunError):  # the record then holds the bytes, and storing that fails in its turn
                return replace(step, data_file=self._storage.save_bytes(old.data))
        return replace(step, data=old.data)

    def content_of(self, step: FileStep) -> Content:
        """Returns the file's content from before `step`. Raises `OSError` if the stored copy is missing or damaged."""
        if step.link is not None:
            return Content(os.fsencode(step.link), stat.S_IFLNK | step.mode)
        mode = stat.S_IFREG | step.mode
        if not (self._storage and step.data_file):
            return Content(step.data, mode)
        if not step.data:
            return Content(self._storage.read_bytes(step.data_file), mode)
        if (found := content.identify(self._storage.path_of(step.data_file))) is None or found.data != step.data:
            raise DamagedCopyError
        return found._replace(mode=mode)

    def store(self, record: FileRecord) -> None:
        if self._storage:
            self._storage.save(record)

    async def store_held(self, record: FileRecord) -> None:
        """Stores the record as `store` does, without holding up the event loop. The caller must hold the file with
        `Files.holding`, so that no other write overtakes this write.
        """
        await uninterrupted(threaded_if_large(len(record.text), lambda: self.store(record)))

    async def sync(self) -> None:
        """Waits until everything that has been stored would outlast a power cut."""
        if self._storage:
            await asyncio.to_thread(self._storage.sync)

    def sync_soon(self) -> None:
        """Starts a `sync` in the background. This is for changes that have already happened, so that nobody has to wait
        for the sync.
        """

        async def sync() -> None:
            while self._is_sync_due:
                self._is_sync_due = False
                await self.sync()

        self._is_sync_due = True
        if self._storage and (self._syncing is None or self._syncing.done()):
            self._syncing = asyncio.create_task(sync())

    def adopt(self, record: FileRecord) -> None:
        if (previous := self._records.get(record.number)) and self._live.get(previous.path) == record.number:
            del self._live[previous.path]
        self._records[record.number] = record
        self._typed.pop(record.number, None)
        (self._deleted if record.is_deleted else self._live)[record.path] = record.number

    def put(self, record: FileRecord) -> None:
        self.adopt(record)
        self.store(record)

    def put_past(self, record: FileRecord) -> None:
        """Does what `put` does, for a change that has happened already. If the record cannot be stored, it is held in
        memory until `store_the_rest` succeeds.
        """
        try:
            self.put(record)
        except RunError:
            self._unstored[record.number] = None

    def note_returned_typing(self, path: str, before: str, after: str) -> None:
        """Notes that the file's text has changed from `before` to `after`, because the user's lines were put back."""
        if self.knows(path):
            record = self.matched(self.at(path), after)
            if (joined := returned_typing.joined_to_hunks(record, before)).pieces != record.pieces:
                self.put_past(joined)

    def store_the_rest(self) -> bool:
        """Tries again to store what is only in memory, and returns whether all is stored now."""
        for number, remark in list(self._unstored.items()):
            try:
                if remark and self._storage:
                    self._storage.add_remark(remark)
                else:
                    self.store(self.record(number))
            except RunError:
                return False
            del self._unstored[number]
        return True

    def remarks(self) -> list[Remark]:
        _ = self._records
        return list(self._remarks.values())

    def put_remark(self, remark: Remark, *, is_stored: bool = True) -> None:
        """Makes the remark current. If it cannot be stored, it is held in memory as by `put_past`."""
        self._remarks[remark.id] = remark
        if self._storage and is_stored:
            self._unstored[remark.id] = remark
            self.store_the_rest()

    def put_reversal(self, undo: int, index: int, reversal: Reversal) -> None:
        if self._storage:
            self._storage.save_reversal(undo, index, reversal)
            return
        self._undos.setdefault(undo, {})[index] = reversal

    def undos(self) -> list[int]:
        """Returns the numbers of the undos that can be redone, oldest first."""
        return self._storage.undos() if self._storage else list(self._undos)

    def reversals(self, undo: int) -> dict[int, Reversal]:
        """Returns what one undo did and no redo has reversed yet, by index."""
        return dict(self._storage.reversals(undo) if self._storage else self._undos.get(undo, {}))

    def drop_reversal(self, undo: int, index: int) -> None:
        if self._storage:
            self._storage.drop_reversal(undo, index)
            return
        del self._undos[undo][index]
        if not self._undos[undo]:
            del self._undos[undo]

    @cached_property
    def _records(self) -> dict[int, FileRecord]:
        """Returns the records by number. They are read on first use, so that opening a session does not wait for
        them.
        """
        loaded: dict[int, FileRecord] = {}
        if not self._storage:
            return loaded
        self._remarks = {remark.id: remark for remark in self._storage.remarks()}
        self._last_id = max([0, *self._remarks, *self._storage.undos()])
        for record in self._storage.records():
            if isinstance(record, int):
                where = os.path.join(self._storage.folder, f"{record}.json")
                self.damaged.send(f"{where} is damaged, so the changes to one file can no longer be undone.")
                self._last_id = max(self._last_id, record)
                continue
            loaded[record.number] = record
            set_aside = record.coarse_id + coarse.MAX_HUNKS if record.coarse_id else 0
            self._last_id = max(self._last_id, record.number, set_aside, *record.authors)
            (self._deleted if record.is_deleted else self._live)[record.path] = record.number
        return loaded


def _advanced(record: FileRecord, text: str, pieces: hunks.Pieces) -> FileRecord:
    pieces, dormant = dormancy.advanced(record.text, record.pieces, record.dormant, text, pieces)
    return replace(record, text=text, pieces=pieces, dormant=dormant)


def _may_wake(text: str, splice: Splice) -> bool:
    return text.strip() in splice.text if text.strip() else splice.end - splice.start > len(splice.text)
