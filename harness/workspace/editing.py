"""This module edits or overwrites a file for a tool.

It checks the read-before-write guard, writes through the journal, and words the result for the model.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from harness.kernel import Json, ToolContext, ToolError, ToolResult
from harness.workspace import guard
from harness.workspace.changes.records import Author
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files.documents import Document
from harness.workspace.processes.tasks import threaded_if_large
from harness.workspace.text import diff, matching, merge, notebook
from harness.workspace.text.strings import BOM, digest, has_undecoded, shown

_MAX_DIFF_CHARS = 20_000


class Editing:
    """This class makes one tool call's changes to one file.

    A `preview_` method raises what the write would raise, and changes nothing.
    """

    def __init__(
        self,
        path: str,
        writer: ChangeWriter,
        reads: guard.Reads,
        context: ToolContext,
        is_concealed: Callable[[], bool] = lambda: False,
    ) -> None:
        self._is_concealed = is_concealed
        self._path = path
        self._writer = writer
        self._files = writer.files
        self._label = writer.files.label(path)
        self._reads = reads
        self._author = Author.of(context)
        self._seen = guard.FileGuard(path, self._label, context)

    async def edit(self, change: Callable[[str], str]) -> ToolResult:
        return await self._edit(partial(self._edited, change), self._author)

    async def edit_unseen(self, change: Callable[[str], str], title: str) -> ToolResult:
        """Applies `change` without requiring that the model has seen the file.

        This is for a change that a program has worked out from the file, such as a language server's rename.
        """
        author = self._author._replace(title=title)
        return await self._edit(lambda document: self._unmixed(document, change(document.text)), author, is_shown=False)

    async def write(self, content: str) -> ToolResult:
        self._require_valid(content)
        path, encoding = self._path, self._seen.encoding
        before, text = await self._writer.write(path, encoding, partial(self._replaced, content), self._author, content)
        encoding, text = encoding if before else "utf-8", text.removeprefix(BOM)
        receipt = guard.wrote(path, encoding, self._reads.note(path, text, encoding))
        display = await threaded_if_large(len(text), partial(diff_display, path, before.text if before else "", text))
        return ToolResult(f"{'Wrote' if before else 'Created'} {self._label}.", display=display, receipts=(receipt,))

    async def preview_edit(self, change: Callable[[str], str]) -> tuple[str, str]:
        document = await self._files.agreed(await self._files.read(self._path, self._seen.encoding))
        return document.text, self._edited(change, document)

    async def preview_write(self, content: str) -> tuple[str, str]:
        self._require_valid(content)
        if (document := await self._files.find(self._path, self._seen.encoding)) is None:
            return "", content
        document = await self._files.agreed(document)
        return document.text, self._replaced(content, document)

    async def _edit(self, change: Callable[[Document], str], author: Author, *, is_shown: bool = True) -> ToolResult:
        path, encoding = self._path, self._seen.encoding
        before, text = await self._writer.write(path, encoding, change, author)
        assert before
        report = f"Edited {self._label}."
        old, new, display = await threaded_if_large(
            len(before.text), lambda: (digest(before.text), digest(text), diff_display(path, before.text, text))
        )
        if (unseen := self._reads.change(path, before.text, old)) is not None:
            report += " Someone else had changed it since you last saw it" + (f":\n{unseen}" if unseen else ".")
        receipt = guard.wrote(path, encoding, self._reads.note(path, text, encoding, new), over=old)
        if not self._seen.has_read:
            receipt = guard.edited_unread(receipt, before.text if is_shown else text, text)
        return ToolResult(report, display=display, receipts=(receipt,))

    def _edited(self, change: Callable[[str], str], document: Document) -> str:
        seen, text = self._seen, document.text
        if not seen.has_read and self._is_concealed():  # whether an edit matches would tell what the file holds
            raise seen.unread()
        is_notebook = notebook.is_notebook(self._path)
        try:
            new = notebook.changed(text, change) if is_notebook else change(text)
        except ToolError as error:
            if not seen.has_read:
                raise seen.unread(str(error).partition(". ")[0].rstrip(".") + ".") from None
            if seen.is_current(digest(text)):
                raise
            raise ToolError(f"The file has changed since you read it. {error}") from None
        if not seen.has_read:
            seen.require_shown(text, new)
        last_seen = read.text if (read := self._reads.files.get(self._path)) else None
        if last_seen and last_seen != text and new.count("\n") > text.count("\n") and not is_notebook:
            with suppress(ToolError):
                new = merge.with_lines_whole(last_seen, text, new, change(last_seen))
        matching.require_unnumbered(text, new)
        return self._unmixed(document, new)

    def _replaced(self, content: str, document: Document) -> str:
        if document.text:  # an empty file has nothing to lose
            matching.require_unnumbered(document.text, content)
            self._seen.require_whole(digest(document.text))
        return self._unmixed(document, matching.overwritten(document.text, content.removeprefix(BOM)))

    def _unmixed(self, document: Document, new: str) -> str:
        if document.encoding == "utf-8" and has_undecoded(new):
            added = "".join(each.text for each in diff.refined(document.text, diff.hunks(document.text, new)))
            if not shown(added).replace("\ufffd", "").isascii():
                raise ToolError(
                    f"Not written: {self._label} is not UTF-8, and the new text would go in as UTF-8. Read it again "
                    'with its `encoding`, such as "cp1252" or "shift_jis", or write only ASCII.'
                )
        return new

    def _require_valid(self, content: str) -> None:
        if notebook.is_notebook(self._path):
            notebook.require_valid(content)


def diff_display(path: str, old: str, new: str) -> Json:
    if notebook.is_notebook(path):
        old, new = (notebook.as_text(each, with_outputs=False) or each for each in (old, new))
    text = diff.unified(old, new)
    if len(text) > _MAX_DIFF_CHARS:
        text = text[:_MAX_DIFF_CHARS] + "\n[the rest of the diff is not shown]"
    return {"kind": "diff", "path": path, "diff": text}
