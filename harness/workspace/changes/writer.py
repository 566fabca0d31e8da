"""This module carries out one session's writes, moves and deletes, and records each before it happens."""

import asyncio
import os
import stat
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from harness.kernel import ToolError
from harness.workspace.changes.coarse import splices_between
from harness.workspace.changes.journal import Journal
from harness.workspace.changes.records import Author, FileRecord
from harness.workspace.files import content as contents
from harness.workspace.files import disk, documents, paths
from harness.workspace.files.content import Content
from harness.workspace.files.documents import Document
from harness.workspace.files.files import Files
from harness.workspace.processes.tasks import threaded_if_large, uninterrupted
from harness.workspace.signals import Signal
from harness.workspace.text.strings import BOM, Splice


class ChangeWriter:
    """A writer changes files for one session, and records the changes in its `journal`. The journal is stored in
    `folder` if one is given, and otherwise only in memory.

    `listed_in` is a file without which nobody would find the folder, so that file is synced along with the records.
    """

    def __init__(self, files: Files, folder: str | None, listed_in: str | None = None) -> None:
        self.files = files
        self.journal = Journal(folder, listed_in)
        self.written: Signal[[str]] = Signal()
        """This signal sends the path of each file that was written, moved or deleted."""

    async def write(
        self, path: str, encoding: str, change: Callable[[Document], str], author: Author, content: str | None = None
    ) -> tuple[Document | None, str]:
        """Replaces the file's text with the text that `change` returns for it. `change` may be called several times,
        and may raise.

        A file that does not exist is created with `content`, if `content` is given. Returns the previous document,
        which is None for a new file, and the new text.
        """
        journal = self.journal
        async with self.files.holding(path):
            if content is not None and await self.files.find(path, encoding) is None:
                await self._create(path, content, author)
                document, text = None, content
            else:
                async for document in self.files.attempts(path, encoding):
                    text, splices = await worked_out(partial(change, document), document.text)
                    journal.adopt(
                        before := await journal.match(journal.at(path).number, document.text, document.encoding)
                    )
                    await journal.store_held(record := journal.with_edit(before, splices, author))
                    if self.files.buffer(path):
                        journal.sync_soon()  # a wait would let the next keystroke overtake the edit
                    else:
                        await journal.sync()
                    if await self.files.commit(document, splices, partial(journal.adopt, record)):
                        break
        self.written.send(path)
        return document, text

    async def move(self, source: str, target: str, author: Author) -> None:
        async with self.files.holding(source, target):
            await self.files.refresh(source, target)
            self.require_whole_file(source)
            self.require_free(target, source)
            self.files.require_root()
            record = self.journal.with_step(
                self.journal.at(source), "move", author, folders=disk.missing_folders(target)
            )
            with self.files.explained(target):
                await self._perform(replace(record, path=target), lambda: asyncio.to_thread(disk.move, source, target))
            self.files.history.note_move(source, target)
        self.written.send(source)
        self.written.send(target)

    async def create(self, path: str, new: Content, author: Author, text: str | None) -> None:
        """Creates a file or a link with the content `new`. `text` is that content without a byte-order mark, or None if
        the content is not text.
        """
        async with self.files.holding(path):
            if not os.path.islink(path):
                disk.remove_empty(folder for folder, _, _ in os.walk(path, topdown=False))
            self.require_free(path)
            journal, folders = self.journal, disk.missing_folders(path)
            if text is None:
                record = journal.with_step(journal.new(path), "create", author, folders=folders, result=new.digest)
            else:
                record = journal.with_text_created(path, text, folders, author)
            await self._perform(record, lambda: self.files.restore(path, new))
        self.written.send(path)

    async def replace(self, path: str, old: Content, data: bytes, author: Author) -> None:
        """Replaces the bytes of a file that is not text with `data`. Raises `ToolError` unless the file still holds
        `old`.
        """
        async with self.files.holding(path):
            self.require_whole_file(path)
            result = old._replace(data=data).digest
            record = self.journal.with_step(self.journal.at(path), "replace", author, old, result=result)
            try:
                with self.files.explained(path):
                    await self._perform(record, lambda: asyncio.to_thread(disk.replace, path, old.data, data))
            except disk.ChangedMeanwhileError:
                raise ToolError(f"{self.files.label(path)} has just changed.") from None
        self.written.send(path)

    async def set_mode(self, path: str, mode: int, author: Author) -> None:
        async with self.files.holding(path):
            with self.files.explained(path):
                record = self.journal.with_step(
                    self.journal.at(path),
                    "mode",
                    author,
                    Content(b"", os.stat(path).st_mode),
                    new_mode=stat.S_IMODE(mode),
                )
                await self._perform(record, lambda: asyncio.to_thread(os.chmod, path, stat.S_IMODE(mode)))
        self.written.send(path)

    async def delete(self, path: str, author: Author, expected: Content | None = None) -> None:
        async with self.files.holding(path):
            await self.files.refresh(path)
            self.require_whole_file(path)
            with self.files.explained(path):
                if not os.path.islink(path):
                    disk.size(path, self.files.label(path))
                if (old := await asyncio.to_thread(contents.read, path)) is None:
                    raise PermissionError("it cannot be read, so it could not be brought back")
                if expected and expected.data != old.data:
                    raise ToolError(f"{self.files.label(path)} has just changed.")
                record = self.journal.at(path)
                # The hunks are brought up to date, to know whether text of somebody else goes with the file.
                if record.pieces and (text := contents.text_of(old, record.encoding)) is not None:
                    record = await self.journal.match(record.number, text.removeprefix(BOM))
                record = self.journal.with_step(record, "delete", author, old)
                await self._perform(record, lambda: asyncio.to_thread(os.unlink, path))
        self.written.send(path)

    def require_whole_file(self, path: str) -> None:
        label = self.files.label(path)
        self.files.require_saved_elsewhere(path)
        if (buffer := self.files.buffer(path)) and buffer.unsaved:
            raise ToolError(
                f"{label} has unsaved text in the editor.", advice="Ask the user to save or close it first."
            )
        if not os.path.lexists(path):
            raise paths.not_found(self.files.root, path)
        if os.path.isdir(path) and not os.path.islink(path):
            raise ToolError(f"{label} is a folder.", advice="This tool takes one file; use shell for folders.")

    def require_free(self, path: str, source: str = "") -> None:
        buffer = self.files.buffer(path)
        if path.startswith(paths.UNTITLED):
            raise ToolError(f"{path} is not open in the editor. Give the path of a file.")
        if (os.path.lexists(path) and not disk.is_respelling(source, path)) or (buffer and buffer.unsaved):
            raise ToolError(f"{self.files.label(path)} already exists, and is never replaced.")

    async def _perform(self, record: FileRecord, action: Callable[[], Awaitable[object]]) -> None:
        """Stores `record`, and then runs `action`, which makes the recorded change. If the action fails, the previous
        record is stored again.
        """
        previous = self.journal.record(record.number)

        async def attempt() -> None:
            try:
                await self.journal.sync()
                await action()
            except Exception:
                disk.remove_empty(record.steps[-1].folders)
                self.journal.store(previous)
                raise
            self.journal.adopt(record)

        self.journal.store(record)
        await uninterrupted(attempt())

    async def _create(self, path: str, content: str, author: Author) -> None:
        self.require_free(path)
        data = documents.encode(self.files.label(path), content, "utf-8")
        record = self.journal.with_text_created(path, content.removeprefix(BOM), disk.missing_folders(path), author)
        await self._perform(record, lambda: self.files.create(path, data))


async def worked_out(change: Callable[[], str], old: str) -> tuple[str, list[Splice]]:
    """Returns the text that `change` gives, and the splices that turn `old` into that text. For a large file, the work
    is done in a thread.
    """

    def work() -> tuple[str, list[Splice]]:
        new = change()
        return new, splices_between(old, new)

    return await threaded_if_large(len(old), work)
