"""This module keeps track of the client's open buffers, and edits and saves them for the workspace."""

import asyncio
import os
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from harness.kernel import ToolError
from harness.workspace.files.editor import Buffer
from harness.workspace.processes.tasks import threaded_if_large
from harness.workspace.signals import Signal
from harness.workspace.text.moved_lines import around_typing
from harness.workspace.text.strings import Splice, spliced
from orca_client.rpc import RpcError
from orca_daemon.protocol import lsp, orca
from orca_daemon.server.document import BufferVersion, OpenDocument
from orca_daemon.server.echo import BufferChange, Echo
from orca_daemon.server.left_buffers import BufferBase
from orca_daemon.server.liveness import Liveness
from orca_daemon.wire import uris
from orca_daemon.wire.rope import Rope

ANSWER_SECONDS = 30.0
CLEAN_PATIENCE_SECONDS = 2.0
UNSAVED_PATIENCE_SECONDS = 10.0

_MANY_CHANGES = 100


class OpenBuffers:
    """This class mirrors the buffers that the client has open. It calls `typed` for each change that is not one of our
    edits, and `settled` when a buffer was saved, reverted or closed. With `liveness`, an editor that does not answer is
    passed by: its clean buffers count as closed, and its unsaved ones take no edit.
    """

    def __init__(
        self,
        request: Callable[[str, object], Awaitable[Any]],
        typed: Callable[[str, Buffer, Splice, Buffer], None],
        settled: Callable[[str], None],
        *,
        can_edit: bool,
        can_save: bool,
        reloads: bool = False,
        liveness: Liveness | None = None,
    ) -> None:
        self.saved: Signal[[str, bytes | None, bytes]] = Signal()
        self.held: Signal[[str, str, str]] = Signal()
        self.changed: Signal[[str]] = Signal()
        self.unsaved_notebooks: set[str] = set()
        self._reloads = reloads
        self._can_edit = can_edit
        self._can_save = can_save
        self._liveness = liveness
        self._typed = typed
        self._on_settled = settled
        self._request = request
        self._by_uri: dict[str, OpenDocument] = {}
        self._by_path: dict[str, list[OpenDocument]] = {}
        self._echoes: dict[OpenDocument, Echo] = {}

    def can_edit(self, path: str) -> bool:
        return self._can_edit

    def can_save(self, path: str) -> bool:
        return self._can_save

    def reloads(self, path: str) -> bool:
        return self._reloads

    def is_saving(self, path: str) -> bool:
        return any(each.is_saving for each in self._by_path.get(path, ()))

    def stop_editing(self) -> None:
        """Makes no more edits or saves, because the editor may be gone and would never answer."""
        self._can_edit = self._can_save = False

    def unsaved_bases(self) -> dict[str, BufferBase]:
        return {each.path: base for each in self._by_uri.values() if (base := each.unsaved_base())}

    def resume(self, uri: str, base: BufferBase) -> bool:
        """Does what `OpenDocument.resume` does, for the buffer at `uri`."""
        return self._by_uri[uri].resume(base)

    def close_all(self) -> None:
        for uri in list(self._by_uri):
            self._forget(uri)

    def did_open(self, params: lsp.DidOpenParams) -> None:
        item = params.text_document
        self._forget(item.uri)
        if path := uris.to_path(item.uri):
            document = self._by_uri[item.uri] = OpenDocument(item.uri, path, item.text, item.version, self.saved.send)
            self._by_path.setdefault(path, []).append(document)

    def did_change(self, params: lsp.DidChangeParams) -> None:
        if (document := self._by_uri.get(params.text_document.uri)) is None:
            return
        before, version = document.now, params.text_document.version
        rope, steps, waiting = before.rope, list[BufferChange](), deque(params.content_changes)
        while waiting:
            splice = _take_run(rope, waiting) if len(waiting) > _MANY_CHANGES else _to_splice(rope, waiting.popleft())
            rope = rope.spliced(*splice)
            steps.append(
                BufferChange(steps[-1].after if steps else before, splice, BufferVersion(rope, version, before.unsaved))
            )
        document.change(rope, version)
        if steps:
            steps[-1] = steps[-1]._replace(after=document.now)
        if echo := self._echoes.get(document):
            echo.add(steps)
        else:
            self._tell(document, steps)

    def did_report_notebooks(self, params: orca.UnsavedNotebooks) -> None:
        self.unsaved_notebooks = {path for uri in params.unsaved if (path := uris.to_path(uri))}

    def did_hold(self, params: orca.HeldLines) -> None:
        if document := self._by_uri.get(params.uri):
            document.held_text = params.text
            self.held.send(document.path, params.loaded_text, params.text)

    def did_save(self, params: lsp.DocumentParams) -> None:
        if document := self._by_uri.get(params.text_document.uri):
            document.saved()
            if document.now.unsaved:
                self.changed.send(document.path)
            else:
                self._settled(document.path)

    def did_close(self, params: lsp.DocumentParams) -> None:
        self._forget(params.text_document.uri)

    def did_report(self, params: orca.EditorState) -> None:
        if (document := self._by_uri.get(params.uri)) and document.now.version == params.version:
            document.report(params.dirty)
            if not document.now.unsaved:
                self._settled(document.path)

    def uri(self, path: str) -> str:
        """Returns the URI of `path`, spelled as the client spells it if the client has the file open."""
        document = self._document(path)
        return document.uri if document else uris.to_uri(path)

    def buffer(self, path: str) -> BufferVersion | None:
        document = self._document(path)
        return document.now if document else None

    def typing_began_at(self, path: str) -> float | None:
        return max((each.typing_began_at for each in self._by_path.get(path, ()) if self._counts(each)), default=None)

    def paths(self) -> Iterable[str]:
        return [path for path in self._by_path if self.typing_began_at(path) is not None]

    def disk_changed(self, path: str) -> bool:
        document = self._document(path)
        return document is not None and document.disk_changed()

    def written(self, path: str, text: str) -> None:
        if document := self._document(path):
            document.saved(text)

    def base(self, path: str) -> str | None:
        return document.merge_base() if (document := self._document(path)) else None

    def merged(self, path: str, data: bytes, text: str) -> None:
        if document := self._document(path):
            document.merged(data, text)

    def expect_save(self, path: str) -> None:
        if document := self._document(path):
            document.expect_save()

    def allow_save(self, path: str) -> bool:
        """Keeps the editor from warning about a save of `path` that would lose nothing, by setting the file's
        modification time back. Returns whether the time has been set back.
        """
        return (document := self._document(path)) is not None and document.allow_save()

    async def apply(self, path: str, buffer: Buffer, splices: Sequence[Splice], landed: Callable[[], None]) -> bool:
        document = self._document(path)
        if document is None or document.now is not buffer:
            return False
        before = document.now
        if not await self._answers(before):
            if before.unsaved and self._can_edit:
                raise ToolError(
                    f"{os.path.basename(path)} has unsaved text in an editor that does not answer. Nothing changed.",
                    advice="Ask the user to bring that editor back, or to close it.",
                )
            return False
        base = document.base_text if before.unsaved and len(splices) > 1 else None  # a move takes two

        def as_edit() -> object:
            kept = splices if base is None else around_typing(base, before.text, splices)
            return _workspace_edit(document.uri, before, kept)

        edit = await threaded_if_large(100 * len(splices) + len(base or ""), as_edit)
        if document.now is not before:
            return False
        echo = self._echoes[document] = Echo(before.text, spliced(before.text, splices))
        try:
            answer = await self._ask("workspace/applyEdit", edit)
            if has_landed := await echo.confirm(answer.get("applied") is True):
                landed()
            return has_landed
        except ToolError:
            if self._by_uri.get(document.uri) is document:
                raise
            return False  # the buffer has gone, so the next attempt is on the disk
        finally:
            del self._echoes[document]
            self._tell(document, echo.typing)

    async def save(self, path: str, buffer: Buffer) -> bool:
        document = self._document(path)
        if document is None or not await self._answers(document.now) or document.now is not buffer:
            return False
        was_backdated = document.allow_save()
        document.expect_save()
        with suppress(ToolError):
            answer = await self._ask("orca/editor/save", {"uri": document.uri, "version": document.now.version})
            if answer.get("saved") is True:
                document.saved(buffer.text)
                return True
        if was_backdated and document.now.unsaved:
            with suppress(OSError):
                os.utime(path)  # build tools go by the time
        return False

    async def _answers(self, buffer: BufferVersion) -> bool:
        seconds = UNSAVED_PATIENCE_SECONDS if buffer.unsaved else CLEAN_PATIENCE_SECONDS
        return self._liveness is None or await self._liveness.check(seconds)

    def _counts(self, document: OpenDocument) -> bool:
        return document.now.unsaved or not (self._liveness and self._liveness.is_silent)

    async def _ask(self, method: str, params: object) -> dict[str, Any]:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                answer = await self._request(method, params)
        except TimeoutError:
            raise ToolError("The editor did not answer. Read the file to see whether the edit is there.") from None
        except RpcError as error:
            raise ToolError(f"The editor could not make the edit: {error}") from None
        return answer if isinstance(answer, dict) else {}

    def _document(self, path: str) -> OpenDocument | None:
        """Returns the open document for `path`, or None. If the file is open under several URIs, a document with
        unsaved text is preferred.
        """
        documents = self._by_path.get(path, ())
        for document in documents:
            document.refresh()
        return max(documents, key=lambda document: document.now.unsaved, default=None)

    def _tell(self, document: OpenDocument, steps: Sequence[BufferChange]) -> None:
        for step in steps:
            self._typed(document.path, *step)
        self.changed.send(document.path)

    def _settled(self, path: str) -> None:
        self._on_settled(path)
        self.changed.send(path)

    def _forget(self, uri: str) -> None:
        if document := self._by_uri.pop(uri, None):
            document.refresh()  # VS Code tells of a last save only after the close, when it replaces text in files
            self._by_path[document.path].remove(document)
            if not self._by_path[document.path]:
                del self._by_path[document.path]
                self._settled(document.path)


def _to_splice(rope: Rope, change: lsp.ContentChange) -> Splice:
    if change.range is None:
        return Splice(0, len(rope), change.text)
    start, end = sorted(rope.offset(place.line, place.character) for place in (change.range.start, change.range.end))
    return Splice(start, end, change.text)


def _take_run(rope: Rope, waiting: deque[lsp.ContentChange]) -> Splice:
    """Takes changes from the front of `waiting` while each lies before the previous one in the text, and returns them
    as one splice. Editors report a large edit in that order.
    """
    run = [_to_splice(rope, waiting.popleft())]
    while waiting and (splice := _to_splice(rope, waiting[0])).end < run[-1].start:
        run.append(splice)
        waiting.popleft()
    start, end = run[-1].start, run[0].end
    inside = [Splice(first - start, last - start, text) for first, last, text in reversed(run)]
    return Splice(start, end, spliced(rope[start:end], inside))


def _workspace_edit(uri: str, buffer: BufferVersion, splices: Sequence[Splice]) -> object:
    text, edits = buffer.text, list[Splice]()
    for start, end, new in splices:
        # No position lies between CR and LF.
        if edits and start <= edits[-1].end:
            earlier = edits.pop()
            start, new = earlier.start, earlier.text[: len(earlier.text) - (earlier.end - start)] + new
        elif text[start - 1 : start + 1] == "\r\n":
            start, new = start - 1, "\r" + new
        if text[end - 1 : end + 1] == "\r\n":
            end, new = end + 1, new + "\n"
        edits.append(Splice(start, end, new))
    ranged = [{"range": buffer.rope.range(start, end), "newText": new} for start, end, new in edits]
    change = {"textDocument": {"uri": uri, "version": buffer.version}, "edits": ranged}
    return {"edit": {"documentChanges": [change]}}
