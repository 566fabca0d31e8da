"""The `read_file` tool shows a page of a text file or notebook, or an image."""

import asyncio
import base64
import codecs
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from pydantic import Field

from harness import images
from harness.kernel import Image, ToolContext, ToolError, ToolResult
from harness.tools import habits
from harness.tools.base import Arguments, WorkspaceTool
from harness.workspace import guard
from harness.workspace.files import disk, paths
from harness.workspace.files.documents import Document
from harness.workspace.guard.reads import Reads
from harness.workspace.processes.outputs import PAGE_BYTES
from harness.workspace.processes.tasks import threaded_if_large
from harness.workspace.text import notebook
from harness.workspace.text.strings import has_undecoded, is_encoding, shown, with_lf

MAX_LINES = 2000
MAX_LINE_CHARS = 8000
IMAGE_ENDINGS = ".png", ".jpg", ".jpeg", ".gif", ".webp"
_CUT_LINE_CHARS = 1000

_Cells = tuple[str, bool, str]
"""This tuple holds a notebook's text, whether that text is all that an overwrite would lose, and a note for the
model.
"""


class ReadArguments(Arguments):
    path: str
    offset: int = Field(1, ge=0, description="First line, from 1")
    limit: int = Field(MAX_LINES, ge=1, description=f"Lines, default {MAX_LINES}")
    column: int = Field(0, ge=0)
    encoding: str = ""


class ReadFile(WorkspaceTool[ReadArguments]):
    name = "read_file"
    verb = "Read"
    kind = "read"
    description = "Read a text file, notebook or image. Each line starts with `N|`, which is not part of the file."
    arguments = ReadArguments
    other_names: ClassVar = {
        "path": habits.PATH,
        "offset": "start_line line_start start from_line first_line line",
        "limit": "max_lines num_lines n_lines line_count count",
        "end": "end_line line_end to_line last_line",
        "span": "view_range range line_range",
    }
    read_only = True

    def meant(self, arguments: dict[str, Any]) -> dict[str, Any]:
        numbers = {"properties": {"end": {"type": "integer"}, "span": {"type": "array"}}}
        arguments = habits.with_types(arguments, numbers)
        if (
            isinstance(span := arguments.get("span"), list)
            and len(span) == 2
            and not arguments.keys() & {"offset", "end"}
        ):
            arguments["offset"], arguments["end"] = arguments.pop("span")
        first, last = arguments.get("offset", 1), arguments.get("end")
        if isinstance(first, int) and isinstance(last, int) and "limit" not in arguments:
            del arguments["end"]
            arguments |= {"limit": last - max(first, 1) + 1} if last > 0 else {}
        return {name: value for name, value in arguments.items() if (name, value) != ("limit", 0)}

    def path_read(self, arguments: ReadArguments) -> str:
        return arguments.path

    async def execute(self, arguments: ReadArguments, context: ToolContext) -> ToolResult:
        path, reads = self.workspace.resolve(arguments.path), self.workspace.reads_of(context.run)
        if path.lower().endswith(IMAGE_ENDINGS) and (picture := await self._picture(path)):
            return picture
        earlier = reads.files.get(path)
        encoding = _codec(arguments.encoding) if arguments.encoding else earlier.encoding if earlier else "utf-8"
        document = await self.files.read(path, encoding)
        if arguments.column > 1:
            return ToolResult(_rest_of_line(document.text, max(arguments.offset, 1), arguments.column))
        size_to_parse = len(document.text) if _is_notebook(document) else 0
        cells = await threaded_if_large(size_to_parse, partial(_cells, document))
        page = _page(document, cells, reads, max(arguments.offset, 1), arguments.limit, PAGE_BYTES)
        if self.files.is_unsaved_elsewhere(path):
            page = replace(page, text=f"{page.text}\n[The user has unsaved changes to it, which are not shown.]")
        if encoding != "utf-8" and not arguments.encoding:  # the file may have been converted since
            return replace(page, text=f"{page.text}\n[Read as {encoding}, as before. `encoding` changes that.]")
        return page

    async def _picture(self, path: str) -> ToolResult | None:
        """Returns a result that shows the image at `path`.

        Returns None if the file is not an image, as when git-lfs has left a pointer in its place.
        """
        with self.files.explained(path):
            if disk.size(path, label := self.files.label(path)) is None:
                raise paths.not_found(self.files.root, path)
            data = await asyncio.to_thread(disk.read, path)
        if (header := await asyncio.to_thread(images.read_header, data)) is None:
            return None
        picture = Image(header.mime_type, base64.b64encode(data).decode())
        return ToolResult(f"[{label}: an image of {header.width} by {header.height} pixels.]", images=(picture,))


def read_page(document: Document, reads: Reads, first: int, limit: int, budget: int = PAGE_BYTES) -> ToolResult:
    """Returns up to `limit` numbered lines, from line `first`, that fit in `budget` bytes.

    The result has a receipt for the lines that are shown whole.
    """
    return _page(document, _cells(document), reads, first, limit, budget)


def _page(document: Document, cells: _Cells | None, reads: Reads, first: int, limit: int, budget: int) -> ToolResult:
    text = with_lf(document.text) if cells is None else cells[0]
    total = text.count("\n")
    if text and not text.endswith("\n"):
        total += 1
    if first > max(total, 1):
        raise ToolError(f"offset is {first}, but the file has only {total} lines.")
    start = _line_start(text, first)
    limit = min(limit, total - first + 1)
    lines = shown(text[start : start + budget + MAX_LINE_CHARS + 1]).split("\n", limit)[:limit]
    rows, cut = _rows(lines, first, budget)
    last = first + len(rows) - 1
    spans = [[low + 1, high - 1] for low, high in zip([first - 1, *cut], [*cut, last + 1], strict=True)]
    digest = reads.note(document.path, document.text, document.encoding)
    receipt = guard.shown_lines(document.path, document.encoding, digest, spans, total)
    if cells and not cells[1]:
        receipt = guard.in_part(receipt)
    if last < total:
        rows.append(f"[Lines {first}-{last} of {total}. More from offset={last + 1}.]")
    return ToolResult("\n".join([*rows, *_notes(document), *(cells[2:] if cells else ())]), receipts=(receipt,))


def _is_notebook(document: Document) -> bool:
    return document.path.lower().endswith(".ipynb")


def _cells(document: Document) -> _Cells | None:
    if not _is_notebook(document):
        return None

    text = notebook.as_text(document.text)
    return (text, not notebook.has_outputs(document.text), notebook.HOW_TO_EDIT) if text else None


def _rest_of_line(text: str, number: int, column: int) -> str:
    if number > text.count("\n") + 1:
        raise ToolError(f"offset is {number}, but the file has fewer lines.")
    line = text[_line_start(text, number) :].partition("\n")[0].removesuffix("\r")
    if column > len(line):
        raise ToolError(f"Line {number} has only {len(line):,} characters.")
    end = column - 1 + MAX_LINE_CHARS
    row = f"{number}|[...]{shown(line[column - 1 : end])}"
    return row + _goes_on(number, end) if end < len(line) else row


def _goes_on(number: int, shown_chars: int) -> str:
    return f"[... cut: the line goes on at offset={number}, column={shown_chars + 1}]"


def _rows(lines: list[str], first: int, budget: int) -> tuple[list[str], list[int]]:
    """Returns the numbered lines that fit in `budget` bytes, and the numbers of the lines that were cut short."""
    rows: list[str] = []
    cut, used = [], 0
    for number, line in enumerate(lines, first):
        # A line counts in full even if it is cut, so the budget runs out before the partial last line of `lines`.
        used += (len(line) if line.isascii() else len(line.encode())) + len(str(number)) + 2
        if used > budget and rows:
            break
        if len(line) > MAX_LINE_CHARS:
            line = line[:_CUT_LINE_CHARS] + _goes_on(number, _CUT_LINE_CHARS)
            cut.append(number)
        rows.append(f"{number}|{line}")
    return rows, cut


def _line_start(text: str, number: int) -> int:
    position, skip, block = 0, number - 1, 65536
    while skip and (newlines := text.count("\n", position, position + block)) < skip and position < len(text):
        position, skip = position + block, skip - newlines
    for _ in range(skip):
        position = text.index("\n", position) + 1
    return position


def _notes(document: Document) -> list[str]:
    notes = []
    if not document.text:
        notes.append("[The file is empty.]")
    if has_undecoded(document.text):
        notes.append(
            f"[Some bytes are not valid {document.encoding} and show as \ufffd. Edits keep them. To see them, read "
            'again with `encoding`, such as "cp1252".]'
        )
    if document.diverged:
        notes.append(
            "[This is the editor's unsaved text. The file has changed on disk too; the user must reconcile them.]"
        )
    return notes


def _codec(name: str) -> str:
    if not is_encoding(name):
        raise ToolError(f"{name!r} is not a text encoding. Use a name such as utf-8, cp1252 or utf-16-le.")
    return codecs.lookup(name).name.removesuffix("-sig")  # a byte-order mark is kept in any case
