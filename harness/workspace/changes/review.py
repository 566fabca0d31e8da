"""This module lists a session's changes, and keeps, undoes or redoes them."""

import asyncio
import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from harness.kernel import ToolError
from harness.workspace.changes import listing
from harness.workspace.changes.listing import Change
from harness.workspace.changes.records import FileRecord, FileStep
from harness.workspace.changes.undo import Undo, redo
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files import content, paths
from harness.workspace.signals import Signal
from harness.workspace.text.strings import Splice, spliced

_MAX_SHOWN_BYTES = 1_000_000
_FILES_AT_A_TIME = 20


class Review:
    def __init__(self, writer: ChangeWriter) -> None:
        self.reversed: Signal[[Collection[str]]] = Signal()
        """This signal sends the paths of the files that an undo or a redo has changed."""
        self._writer = writer
        self._journal = writer.journal
        self._files = writer.files
        self._listed: dict[int, tuple[FileRecord, list[Change]]] = {}
        self._counts: dict[int, tuple[FileRecord, int]] = {}

    async def changes(self, path: str | None = None, *, with_kept: bool = False) -> list[Change]:
        """Returns the changes to all files, or to the file at `path`, matched to the current text and ordered by file
        and position. No file is modified.
        """
        found = [
            listing.of_switch(each) for each in self._journal.remarks() if each.kind == "switch" and not each.is_kept
        ]
        found = found if path is None else []
        for index, record in enumerate(self._journal.records(path), 1):
            if record.authors.keys() - (frozenset() if with_kept else record.kept) and self._is_there(record):
                found += (changes := await self._changes_in(record, with_kept))
                if not with_kept:
                    self._counts[record.number] = self._journal.record(record.number), len(changes)
            if index % _FILES_AT_A_TIME == 0:
                await asyncio.sleep(0)
        return found

    def count(self) -> int:
        """Returns how many changes are listed, going by the last look at each file."""
        total = sum(each.kind == "switch" and not each.is_kept for each in self._journal.remarks())
        for record in filter(self._is_there, self._journal.records()):
            counted, count = self._counts.get(record.number, (None, 0))
            total += count if counted is record else len(self._rows(record, False))
        return total

    async def original(self, path: str) -> str | None:
        """Returns the file's current text without the listed changes, or None if the file has no listed changes."""
        changes = await self.changes(path)
        edits = [change for change in changes if change.text or (change.kind == "edit" and change.old)]
        if not edits:
            return next((change.old for change in changes if change.kind in ("delete", "create")), None)
        text = max((change.text for change in edits), key=len)
        return spliced(text, [Splice(each.start, each.start + len(each.new), each.old) for each in edits])

    async def keep(self, change_ids: Collection[int] | None = None) -> None:
        """Takes the given changes, or by default all changes, off the list. A rewind can still undo them."""
        ids = await self._ids(change_ids, with_uncertain=True)
        for remark in self._journal.remarks():
            if remark.kind == "switch" and not remark.is_kept and (change_ids is None or remark.id in ids):
                self._journal.put_remark(remark._replace(is_kept=True))
        for record in self._journal.records():
            if not ids.isdisjoint(record.authors):
                async with self._files.holding(record.path):
                    record = self._journal.record(record.number)
                    self._journal.put(replace(record, kept=record.kept | (ids & record.authors.keys())))

    async def undo(self, change_ids: Collection[int] | None = None, *, force: bool = False) -> list[int]:
        """Undoes the given changes, and returns the ids of the changes that could not be undone. By default it undoes
        all listed changes except uncertain changes and moves of git's HEAD.

        With `force`, a change is undone even if somebody has edited it since.
        """
        ids = await self._ids(change_ids, with_uncertain=False)
        left = await self._reverse(ids, force)
        return [each.id for each in await self.changes() if each.ids & left or (each.kind == "git" and each.id in ids)]

    async def rewind(self, prompt_ids: Collection[str]) -> list[int]:
        """Undoes the changes that were certainly made for the given prompts, whether or not they were kept. Returns the
        ids of the changes that could not be undone.
        """
        left = await self._reverse(self.made_for(prompt_ids, is_uncertain=False), False)
        return [change.id for change in await self.changes(with_kept=True) if change.ids & left]

    async def redo(self) -> list[str] | None:
        """Reverses the last undo or rewind. Returns the files that could not be redone, or None if there is nothing to
        redo.
        """

        if (outcome := await redo(self._writer)) is None:
            return None
        self.reversed.send(outcome[0])
        return sorted(outcome[1])

    def follow_rename(self, source: str, target: str) -> bool:
        """Moves the records along with a file or folder that the user has renamed. Returns whether there were any
        records at or under `source`.
        """
        moved = self.inside(source)
        for record in moved:
            path = target + record.path[len(source) :]
            if record.path not in self._files.busy and not self._journal.knows(path):
                self._journal.put(replace(record, path=path))
        return bool(moved)

    def inside(self, path: str) -> list[FileRecord]:
        """Returns the records of the file at `path` or, if `path` is a folder, of the files in it."""
        return [each for each in self._journal.records() if not each.is_deleted and paths.is_within(path, each.path)]

    def made_for(self, prompt_ids: Collection[str], *, is_uncertain: bool) -> set[int]:
        authors = (pair for record in self._journal.records() for pair in record.authors.items())
        return {id for id, each in authors if each.prompt_id in prompt_ids and each.is_uncertain == is_uncertain}

    async def _reverse(self, ids: set[int], force: bool) -> set[int]:

        undoing = Undo(self._writer, ids, force)
        try:
            return await undoing.run()
        finally:
            self.reversed.send(undoing.paths)

    async def _ids(self, change_ids: Collection[int] | None, *, with_uncertain: bool) -> set[int]:
        if change_ids is not None:
            return {id for change in await self.changes() if change.id in change_ids for id in change.ids}
        return {
            id
            for record in self._journal.records()
            for id, author in record.authors.items()
            if id not in record.kept and (with_uncertain or not author.is_uncertain)
        }

    def _is_there(self, record: FileRecord) -> bool:
        """Returns False if the record is for a buffer that never had a file and has been thrown away, and otherwise
        True.
        """
        return not record.path.startswith(paths.UNTITLED) or self._files.buffer(record.path) is not None

    async def _changes_in(self, record: FileRecord, with_kept: bool) -> list[Change]:
        if record.is_deleted:
            return [] if self._is_back(record) else self._rows(record, with_kept)
        document = None
        if record.pieces or record.dormant:
            with suppress(ToolError):
                document = await self._files.find(record.path, record.encoding)
        record = self._journal.record(record.number)
        if document:
            known, record = record, await self._journal.match(record.number, document.text)
            if not self._files.is_changing(record.path) and self._journal.record(record.number) is known:
                self._journal.adopt(record)
        rows = self._rows(record, with_kept)
        if document or (not record.pieces and os.path.lexists(record.path)):
            return rows
        return [] if any(each.kind == "create" for each in rows) else list(map(listing.as_missing, rows))

    def _rows(self, record: FileRecord, with_kept: bool) -> list[Change]:
        if with_kept:
            return listing.changes_in(record, frozenset(), lambda step: self._deleted_text(record, step))
        if self._listed.get(record.number, (None,))[0] is not record:
            rows = listing.changes_in(record, record.kept, lambda step: self._deleted_text(record, step))
            self._listed[record.number] = record, rows
        return self._listed[record.number][1]

    def _deleted_text(self, record: FileRecord, step: FileStep) -> str | None:
        with suppress(OSError):
            old = self._journal.content_of(step)
            if not old.is_link and len(old.data) <= _MAX_SHOWN_BYTES:
                return None if "\0" in (text := old.data.decode(record.encoding, "replace")) else text
        return None

    def _is_back(self, record: FileRecord) -> bool:
        """Returns whether somebody else has brought the record's deleted file back exactly as it was."""
        with suppress(OSError):
            if not self._journal.knows(record.path) and (now := content.read(record.path)):
                return now.digest == self._journal.content_of(record.steps[-1]).digest
        return False
