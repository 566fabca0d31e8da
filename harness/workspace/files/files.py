"""This module reads and changes each file where its current text is: in an unsaved buffer, or else on disk."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial

from harness.environment import Environment
from harness.kernel import RunError, ToolError
from harness.workspace.files import content, disk, documents, paths
from harness.workspace.files.documents import Document
from harness.workspace.files.editor import Buffer, Editor, MergingEditor, NotebookEditor, PolledEditor, SeveralEditors
from harness.workspace.files.history import BufferHistory, with_edits_only
from harness.workspace.files.locks import locked
from harness.workspace.files.merging import BufferMerges
from harness.workspace.files.stamps import stamp
from harness.workspace.processes.tasks import uninterrupted
from harness.workspace.signals import Signal
from harness.workspace.text import diff, matching
from harness.workspace.text.strings import Splice, spliced, with_lf

RACE_SECONDS = 120.0
"""An edit is retried for this long while the file keeps changing. If the editor answers more slowly than the user
types, an edit succeeds only when the typing pauses.
"""
REFUSAL_SECONDS = 10.0
"""An edit is retried for this long when it fails although the text stays the same."""

_QUIET_SECONDS = 0.15
_SAVE_SECONDS = 1.0

INLINE_BYTES = 256_000  # below this, a thread costs more than the work


class Files:
    """This class reads and writes the files of one project, for all of its sessions. A session's writes come here
    through its `ChangeWriter`.

    Projects that share an editor should share its `history` too, since each project can edit the other's files.
    """

    def __init__(
        self, root: str, environment: Environment, editor: Editor | None = None, history: BufferHistory | None = None
    ) -> None:
        self.environment = environment
        self.root = root
        self.editor = editor
        self.history = history or BufferHistory(editor)
        self.merges = BufferMerges(editor, self.history, partial(self.holding, may_write=False))
        self.busy: set[str] = set()
        """The agent is changing these files right now."""
        self.running_calls = 0
        """This is the number of running calls that may change any file."""
        self.taken: Signal[[str]] = Signal()
        self.released: Signal[[str]] = Signal()
        """The signals `taken` and `released` send the path of a file before and after we change the file ourselves."""
        self.merging = editor if isinstance(editor, MergingEditor) else None
        self._notebooks = editor if isinstance(editor, NotebookEditor) else None
        self._several = editor if isinstance(editor, SeveralEditors) else None
        self._polled = editor if isinstance(editor, PolledEditor) else None

    def require_root(self) -> None:
        if not os.path.isdir(self.root):
            message = f"The folder {self.root} is gone: it was deleted or renamed. Open the project where it is now."
            raise RunError(message, code="workspace")

    @asynccontextmanager
    async def holding(self, *files: str, may_write: bool = True) -> AsyncIterator[None]:
        """Keeps other calls, sessions and daemons from changing `files` until the block ends.

        With `may_write`, whatever happens to the files on disk meanwhile counts as the caller's work.
        """
        async with locked(*files):
            self.busy.update(files)
            for path in files if may_write else ():
                self.taken.send(path)
            try:
                yield
            finally:
                self.busy.difference_update(files)
                for path in files if may_write else ():
                    self.released.send(path)

    def is_changing(self, path: str) -> bool:
        """Returns whether the file's present content may lack work of the agent's, or have some that is
        not recorded.
        """
        return path in self.busy or self.running_calls > 0 or self.merges.is_behind(path)

    def label(self, path: str) -> str:
        return paths.label(self.root, path)

    def buffer(self, path: str) -> Buffer | None:
        return self.editor.buffer(path) if self.editor else None

    def is_unsaved_elsewhere(self, path: str) -> bool:
        """Returns whether the file is a notebook with unsaved changes in the editor, which we can neither read nor
        merge.
        """
        return self._notebooks is not None and path in self._notebooks.unsaved_notebooks

    def require_saved_elsewhere(self, path: str) -> None:
        if self.is_unsaved_elsewhere(path):
            raise ToolError(
                f"{self.label(path)} has unsaved cells in the editor.", advice="Ask the user to save it first."
            )

    def unsaved(self) -> dict[str, Buffer]:
        buffers = ((path, self.buffer(path)) for path in (self.editor.paths() if self.editor else ()))
        return {path: buffer for path, buffer in buffers if buffer and buffer.unsaved}

    def among_open(self, files: Iterable[str]) -> list[str]:
        """Returns those of `files` that are open for this project. The history also has other projects' files."""
        opened = set(self.editor.paths() if self.editor else ())
        return [path for path in files if path in opened]

    async def refresh(self, *files: str) -> None:
        if self._polled:
            for path in files:
                await self._polled.refresh(path)

    async def read(self, path: str, encoding: str = "utf-8") -> Document:
        if (document := await self.find(path, encoding)) is None:
            raise paths.not_found(self.root, path)
        return document

    async def find(self, path: str, encoding: str = "utf-8") -> Document | None:
        """Returns the file's current text as a `Document`, or None if there is no such file. Raises `ToolError` if the
        file is not text.
        """
        while True:
            await self.refresh(path)
            buffer = self.buffer(path)
            if self.editor and buffer and buffer.unsaved:
                return Document(path, buffer.text, encoding, buffer=buffer, diverged=self.editor.disk_changed(path))
            with self.explained(path):
                if path.startswith(paths.UNTITLED) or (size := disk.size(path, self.label(path))) is None:
                    return None
                data = disk.read(path) if size < INLINE_BYTES else await asyncio.to_thread(disk.read, path)
            if self.buffer(path) is buffer:
                return documents.decode(path, self.label(path), data, encoding, buffer)

    async def attempts(self, path: str, encoding: str) -> AsyncIterator[Document]:
        """Yields the file as it is now, and again each time that the caller continues the loop because its `commit`
        failed.

        Raises `ToolError` when there is no point in trying again.
        """
        started = changed = time.monotonic()
        document = await self.read(path, encoding)
        while True:
            document = await self.agreed(document)
            yield document
            # The best time to try again is right after a keystroke. Without one, ask ever less often.
            is_typed_in = self.buffer(path) is not document.buffer
            await asyncio.sleep(0 if is_typed_in else min(0.005 + (time.monotonic() - changed) / 10, 0.2))
            tried, document, now = document, await self.read(path, encoding), time.monotonic()
            changed = now if document.text != tried.text else changed
            if now > changed + REFUSAL_SECONDS:
                raise ToolError(
                    f"The editor refuses the edit of {self.label(path)}. Nothing changed.",
                    advice="The user may be in the middle of a search or a command there: do other work first, "
                    "then make the same edit again.",
                )
            if now > started + RACE_SECONDS:
                raise ToolError(f"{self.label(path)} keeps changing, so the edit was not made.")

    async def agreed(self, document: Document) -> Document:
        """Returns an up-to-date document once the file's unsaved buffer is based on the text on disk. Raises
        `ToolError` if another program has changed the file under the buffer.
        """
        path, started = document.path, time.monotonic()
        while document.diverged and time.monotonic() - started < 2 * _SAVE_SECONDS:
            await self.settle(path)
            if self.merges.is_due(path):
                await self.merges.take_in(path)
            document = await self.read(path, document.encoding)
            if time.time() - (stamp(path) or (0,) * 4)[3] / 1e9 > _SAVE_SECONDS:
                break  # no save takes this long to be reported
            await asyncio.sleep(0.01 if document.diverged else 0)
        self._require_agreement(document)
        return document

    async def commit(self, document: Document, splices: Sequence[Splice], landed: Callable[[], None]) -> bool:
        """Applies the splices to the buffer or to the file on disk. Returns False if typing or another program changed
        the text first.

        Calls `landed` as soon as the splices are applied, before any later typing is reported.
        """
        if not splices:
            landed()
            return True
        with self.explained(document.path):
            return await uninterrupted(self._commit(document, splices, landed))

    async def type_in(self, document: Document, text: str) -> bool:
        """Changes the buffer to `text` and leaves it unsaved, as if the user had typed that. Returns False if the user
        typed first. Raises `ToolError` if the file has no buffer that can be edited.
        """
        editor, buffer = self.editor, document.buffer
        if not (
            editor and editor.can_edit(document.path) and buffer and with_lf(buffer.text) == with_lf(document.text)
        ):
            raise ToolError(f"{self.label(document.path)} is not open in the editor.")
        splices = diff.refined(buffer.text, diff.hunks(buffer.text, matching.overwritten(buffer.text, text)))
        return not splices or await uninterrupted(editor.apply(document.path, buffer, splices, lambda: None))

    async def create(self, path: str, data: bytes, mode: int | None = None) -> None:
        self.require_root()
        with self.explained(path):
            await asyncio.to_thread(disk.create, path, data, mode)
        await self.merges.take_in(path)

    async def restore(self, path: str, old: content.Content) -> None:
        """Recreates a file or a link from its old content. Raises `ToolError` if something else is at `path`."""
        self.require_root()
        with self.explained(path):
            await asyncio.to_thread(content.create, path, old)
        await self.merges.take_in(path)

    async def settle(self, path: str) -> None:
        """Waits while the file under an unsaved buffer may be half written, as it is in the middle of a save."""
        started = time.monotonic()
        while self.editor and (buffer := self.buffer(path)) and buffer.unsaved and self.editor.disk_changed(path):
            _, size, _, changed_at = stamp(path) or (0, 1, 0, 0)
            patience = _SAVE_SECONDS if size % 4096 == 0 else _QUIET_SECONDS  # a save writes the file in blocks
            if time.time() - changed_at / 1e9 > patience or time.monotonic() - started > _SAVE_SECONDS:
                return
            await asyncio.sleep(0.01)

    async def save(self, path: str) -> bool:
        """Saves the file's buffer, so that a command finds its unsaved text, unless saving would overwrite a change on
        disk. Returns False if the text stays unsaved.
        """
        for _ in range(20):  # each try fails only if a keystroke got in first
            buffer = self.buffer(path)
            if not (self.editor and buffer and buffer.unsaved):
                return True
            await self.settle(path)
            if self.buffer(path) is not buffer or not buffer.unsaved:
                continue
            if not self.editor.can_save(path) or self.editor.disk_changed(path):
                return False
            if await self.editor.save(path, buffer):
                self.history.note_save_for_command(path, buffer.text)
                return True
            if self.buffer(path) is buffer:
                return not buffer.unsaved  # an auto-save may have come first
        return False

    def write_unsaved_edits(self, path: str) -> bool:
        """Writes the file tools' edits that only the file's buffer has to the disk, without the user's typing. Call
        this just before the buffer goes away. Returns whether all of the edits could be made without that typing.
        """
        return self.rewrite_on_disk(path, partial(with_edits_only, self.history.of(path)))

    def rewrite_on_disk(self, path: str, change: Callable[[str], tuple[str, bool]]) -> bool:
        """Changes the file on disk, whatever its buffer holds. `change` gets the text with LF line endings, and returns
        the new text and whether that has all that it should. Returns whether it has, and was written.
        """
        self.taken.send(path)
        try:
            data = disk.read(path)
            document = documents.decode(path, self.label(path), data, "utf-8", None)
            text, is_whole = change(with_lf(document.text))
            if (text := matching.overwritten(document.text, text)) != document.text:
                disk.replace(path, data, documents.encode_like(document, self.label(path), text))
        except (OSError, ToolError, disk.ChangedMeanwhileError):
            return False
        finally:
            self.released.send(path)
        return is_whole

    def _require_agreement(self, document: Document) -> None:
        self.require_saved_elsewhere(document.path)
        if self._several and self._several.is_contested(document.path):
            raise ToolError(
                f"{self.label(document.path)} has unsaved text in two editors. Neither was touched.",
                advice="Ask the user to save or close one.",
            )
        if document.diverged:
            raise ToolError(
                f"{self.label(document.path)} has unsaved text in the editor, and has changed on disk too. Neither "
                "was touched.",
                advice="Ask the user to save or reload it.",
            )

    @contextmanager
    def explained(self, path: str) -> Iterator[None]:
        try:
            yield
        except FileExistsError:
            raise ToolError(f"{self.label(path)}, or a file on the way to it, already exists.") from None
        except OSError as error:
            raise ToolError(f"{self.label(path)}: {error.strerror or error}. Nothing changed.") from error

    async def _commit(self, document: Document, splices: Sequence[Splice], landed: Callable[[], None]) -> bool:
        path, buffer, editor = document.path, document.buffer, self.editor
        text = spliced(document.text, splices)
        data = b"" if document.unsaved else documents.encode_like(document, self.label(path), text)
        if not (editor and editor.can_edit(path) and buffer and buffer.text == document.text):
            if document.unsaved:
                raise ToolError(f"{self.label(path)} has unsaved text, and the editor takes no edits. Ask for a save.")
            if not await self._replace(document, data):
                return False
            landed()
            await self.merges.take_in(path)
            return True

        def noted() -> None:
            self.history.note_tool(path, text)
            landed()

        self.history.note_buffer(path)
        if not await editor.apply(path, buffer, diff.refined(document.text, splices), noted):
            return False
        if not document.unsaved and await self._keep_clean(document, text, data):
            self.history.note_clean(path)
        return True

    async def _keep_clean(self, document: Document, text: str, data: bytes) -> bool:
        """Brings an edit of a buffer that had no unsaved text to the disk, without anything that the user has typed
        since. Returns whether the edit reached the disk.
        """
        editor, path = self.editor, document.path
        assert editor
        if editor.can_save(path):
            buffer = self.buffer(path)
            if buffer and buffer.text == text and not editor.disk_changed(path):
                await editor.save(path, buffer)
            if buffer := self.buffer(path):  # writing to disk ourselves would make the editor's next save a conflict
                return not buffer.unsaved
        with suppress(OSError):  # the edit is in the buffer, which then counts as unsaved
            if await self._replace(document, data):
                editor.written(path, text)
                return True
        return False

    async def _replace(self, document: Document, data: bytes) -> bool:
        assert document.data is not None
        try:
            await asyncio.to_thread(disk.replace, document.path, document.data, data)
        except disk.ChangedMeanwhileError:
            return False
        return True
