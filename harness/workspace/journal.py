"""Makes one session's writes, moves and deletes, each recorded before it happens."""

import asyncio
import os
import stat
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import cached_property

from harness.kernel import ToolError
from harness.workspace import diff, disk, hunks, paths, records
from harness.workspace.editor import Buffer
from harness.workspace.files import Document, Files, Rewrite
from harness.workspace.locks import locked
from harness.workspace.records import Record, Step
from harness.workspace.tasks import uninterrupted
from harness.workspace.text import Splice, spliced


class Journal:
    """Kept in `folder` if there is one, and otherwise only in memory."""

    def __init__(self, files: Files, folder: str | None) -> None:
        self.files = files
        self.prompt_id = ""
        """Marks what is recorded from now on."""
        self.on_write: Callable[[str], None] = lambda path: None
        """Called after the journal has changed a file."""
        self.unsaved: set[str] = set()
        """Files whose edits may be only in a buffer."""
        self.damaged = 0
        self._folder = folder
        self._last_id = 0
        self._live: dict[str, int] = {}
        self._typed: dict[int, tuple[Buffer, hunks.Pieces]] = {}

    async def write(
        self, path: str, encoding: str, change: Callable[[Document], str], content: str | None = None
    ) -> tuple[Document | None, str]:
        """Gives the file the text that `change` makes of it; `change` may be called several times, and may raise.

        A file that does not exist is created with `content`, if there is any. Returns what was there, and the new text.
        """
        text = ""

        def plan(document: Document) -> Rewrite:
            nonlocal text
            text = change(document)
            splices = diff.hunks(document.text, text)
            record = self._with_edit(self.current(path, document), splices)
            self.store(record)
            return Rewrite(splices, lambda: self.adopt(record, path))

        async with locked(path):
            if content is not None and await self.files.find(path, encoding) is None:
                await self._create(path, content)
                return None, content
            document = await self.files.rewrite(path, encoding, plan)
            if document.buffer and not path.startswith(paths.UNTITLED):
                self.unsaved.add(path)
            return document, text

    async def move(self, source: str, target: str) -> None:
        async with locked(source, target):
            self.require_whole_file(source)
            self.require_free(target, source)
            record = self._with_step(self._at(source), "move", source, disk.missing_folders(target))
            with self.files.explained(target):
                await self.perform(replace(record, path=target), lambda: asyncio.to_thread(disk.move, source, target))

    async def delete(self, path: str) -> None:
        async with locked(path):
            self.require_whole_file(path)
            with self.files.explained(path):
                link = os.readlink(path) if os.path.islink(path) else None
                if link is None:
                    disk.size(path, self.files.label(path))
                data = b"" if link else await asyncio.to_thread(disk.read, path)
                record = self._with_step(self._at(path), "delete", path, [])
                step = replace(record.steps[-1], data=data, mode=stat.S_IMODE(os.lstat(path).st_mode), link=link)
                record = replace(record, steps=(*record.steps[:-1], step))
                await self.perform(record, lambda: asyncio.to_thread(os.unlink, path))

    def follow(self, path: str, before: Buffer, splices: Sequence[Splice], after: Buffer) -> bool:
        """Follows typing. Each splice refers to the text that the one before it left.

        Returns whether it came near a hunk. The text itself is needed only then.
        """
        if (number := self._live.get(path)) is None:
            return False
        known, pieces = self._typed.get(number, (None, ()))
        if known is not before:
            record = self.record(number)
            if record.text != before.text and not before.unsaved:
                return True  # a buffer that was behind the disk; the next look at the file catches up
            pieces = hunks.caught_up(record.pieces, record.text, before.text)
        text = None
        for index, splice in enumerate(splices):
            moved = hunks.shifted(pieces, splice) if text is None else None
            if moved is None:
                if text is None:
                    text = before.text
                    for earlier in splices[:index]:
                        text = spliced(text, [earlier])
                moved, text = hunks.followed(pieces, text, [splice]), spliced(text, [splice])
            pieces = moved
        self._typed[number] = after, pieces
        return text is not None

    def numbers(self) -> list[int]:
        return list(self._records)

    def knows(self, path: str) -> bool:
        return path in self._live

    def record(self, number: int) -> Record:
        if typed := self._typed.pop(number, None):
            self._records[number] = replace(self._records[number], text=typed[0].text, pieces=typed[1])
        return self._records[number]

    def current(self, path: str, document: Document) -> Record:
        """The record of the file, matched to its present text."""
        record = self._at(path)
        pieces = record.pieces
        if record.text != document.text:
            pieces = hunks.caught_up(pieces, record.text, document.text)
        pieces = hunks.settled(pieces, document.text)
        record = replace(record, text=document.text, encoding=document.encoding, pieces=pieces)
        self.adopt(record)
        return record

    def store(self, record: Record) -> None:
        if self._folder:
            records.save(self._folder, record)

    def adopt(self, record: Record, *written: str) -> None:
        if (previous := self._records.get(record.number)) and self._live.get(previous.path) == record.number:
            del self._live[previous.path]
        self._records[record.number] = record
        self._typed.pop(record.number, None)
        if not record.is_deleted:
            self._live[record.path] = record.number
        for path in written:
            self.on_write(path)

    async def perform(self, record: Record, action: Callable[[], Awaitable[object]]) -> None:
        """Stores `record`, then does what it tells of, and takes it back if that fails."""
        previous = self.record(record.number)

        async def attempt() -> None:
            try:
                await action()
            except Exception:
                self.store(previous)
                raise
            self.adopt(record, *dict.fromkeys((previous.path, record.path)))

        self.store(record)
        await uninterrupted(attempt())

    def require_whole_file(self, path: str) -> None:
        label = self.files.label(path)
        if (buffer := self.files.buffer(path)) and buffer.unsaved:
            raise ToolError(f"{label} has unsaved text in the editor. Ask the user to save or close it first.")
        if not os.path.lexists(path):
            raise paths.not_found(self.files.root, path)
        if os.path.isdir(path) and not os.path.islink(path):
            raise ToolError(f"{label} is a folder. This tool takes one file; use shell for folders.")

    def require_free(self, path: str, source: str = "") -> None:
        buffer = self.files.buffer(path)
        if path.startswith(paths.UNTITLED):
            raise ToolError(f"{path} is not open in the editor. Give the path of a file.")
        if (os.path.lexists(path) and not disk.is_respelling(source, path)) or (buffer and buffer.unsaved):
            raise ToolError(f"{self.files.label(path)} already exists, and is never replaced.")

    async def _create(self, path: str, content: str) -> None:
        self.require_free(path)
        data = self.files.encode(path, content, "utf-8")
        record = self._with_edit(self._new(path), [Splice(0, 0, content.removeprefix("\ufeff"))])
        step = Step(self._last_id, "create", path, tuple(disk.missing_folders(path)))
        await self.perform(replace(record, steps=(step,)), lambda: self.files.create(path, data))

    def _with_edit(self, record: Record, splices: Sequence[Splice]) -> Record:
        first = self._last_id + 1
        self._last_id += len(splices)
        return replace(
            record,
            text=spliced(record.text, splices),
            pieces=hunks.recorded(record.pieces, record.text, splices, first),
            prompts=record.prompts | dict.fromkeys(range(first, self._last_id + 1), self.prompt_id),
        )

    def _with_step(self, record: Record, kind: records.StepKind, path: str, folders: Sequence[str]) -> Record:
        self._last_id += 1
        step = Step(self._last_id, kind, path, tuple(folders))
        return replace(record, steps=(*record.steps, step), prompts=record.prompts | {step.id: self.prompt_id})

    def _at(self, path: str) -> Record:
        number = self._live.get(path) if self._records else None
        return self._new(path) if number is None else self.record(number)

    def _new(self, path: str) -> Record:
        taken = self._records  # loading them moves the last id
        self._last_id += 1
        record = taken[self._last_id] = Record(self._last_id, path)
        return record

    @cached_property
    def _records(self) -> dict[int, Record]:
        """Read on first use, so that opening a session does not wait for it."""
        loaded = {}
        for record in records.load(self._folder) if self._folder else ():
            if isinstance(record, int):
                self.damaged += 1
                self._last_id = max(self._last_id, record)
                continue
            loaded[record.number] = record
            self._last_id = max(self._last_id, record.number, *record.prompts)
            if not record.is_deleted:
                self._live[record.path] = record.number
        return loaded
