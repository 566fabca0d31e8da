"""The `read_file` tool shows a page of a text file or notebook, or an image."""

import asyncio
import base64
import codecs
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from pydantic import Field

from harness import images
from harness.kernel import Image, Message, Receipt, Run, ToolContext, ToolError, ToolResult, UserMessage
from harness.tools import habits, pages
from harness.tools.base import Arguments, WorkspaceTool
from harness.tools.working_files import working_files
from harness.workspace import guard
from harness.workspace.files import disk, paths
from harness.workspace.processes.outputs import PAGE_BYTES
from harness.workspace.processes.tasks import threaded_if_large
from harness.workspace.text import notebook
from harness.workspace.text.strings import is_encoding

MAX_LINES = 2000
IMAGE_ENDINGS = ".png", ".jpg", ".jpeg", ".gif", ".webp"

_WORTH_A_NOTE = 1000  # characters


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
    description = (
        "Read a text file, notebook or image. Some lines start with their number, `N|`, which is not part of the file."
    )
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
            return ToolResult(pages.rest_of_line(document.text, max(arguments.offset, 1), arguments.column))
        size_to_parse = len(document.text) if notebook.is_notebook(path) else 0
        cells = await threaded_if_large(size_to_parse, partial(pages.cells_of, document))
        page = pages.page_of(document, cells, reads, max(arguments.offset, 1), arguments.limit, PAGE_BYTES)
        if earlier and len(page.text) > _WORTH_A_NOTE and guard.is_in_view(receipt := page.receipts[0], context):
            page = _unchanged(receipt)
        if self.files.is_unsaved_elsewhere(path):
            page = replace(page, text=f"{page.text}\n[The user has unsaved changes to it, which are not shown.]")
        if encoding != "utf-8" and not arguments.encoding:  # the file may have been converted since
            return replace(page, text=f"{page.text}\n[Read as {encoding}, as before. `encoding` changes that.]")
        return page

    async def working_files(self, run: Run, sent: Sequence[Message], usual: int, most: int) -> UserMessage | None:
        """Returns what `ContextBudget` shows of the files after a trim."""
        return await working_files(self.workspace, run, sent, usual, most)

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


def _unchanged(receipt: Receipt) -> ToolResult:
    """Returns the result of a read whose lines the model has before it already."""
    (first, last), total = receipt["lines"][0], receipt["total"]
    more = f" More from offset={last + 1}." if last < total else ""
    text = f"[Lines {first}-{last} of {total} are unchanged since they were shown above.{more}]"
    return ToolResult(text, receipts=(guard.repeated(receipt),))


def _codec(name: str) -> str:
    if not is_encoding(name):
        raise ToolError(f"{name!r} is not a text encoding. Use a name such as utf-8, cp1252 or utf-16-le.")
    return codecs.lookup(name).name.removesuffix("-sig")  # a byte-order mark is kept in any case
