"""This module stores the full text of tool outputs that are too large for the model's context."""

import io
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from typing import BinaryIO
from urllib.parse import quote

from harness.kernel import ToolError

MAX_RESULT_BYTES = 40_000
MAX_STORED_BYTES = 100_000_000
PAGE_BYTES = MAX_RESULT_BYTES - 4000  # leaves room for notes

_HEAD_BYTES, _TAIL_BYTES = 6000, 14_000
_CHUNK_BYTES = 1 << 20


class Outputs:
    """This class stores large outputs in files, and reads them back a page at a time.

    `folder_of` maps a session id to the folder for that session's outputs. Without `folder_of`, the outputs go to a
    temporary folder that lasts as long as this object.
    """

    def __init__(self, folder_of: Callable[[str], str] | None = None) -> None:
        self._folder_of = folder_of
        self._temporary: str | None = None

    def cap(self, session_id: str, call_id: str, text: str) -> str:
        """Returns `text` itself if it is small. Otherwise stores it, and returns an excerpt that names `call_id`."""
        if len(text) * 4 <= MAX_RESULT_BYTES or len(data := text.encode("utf-8", "replace")) <= MAX_RESULT_BYTES:
            return text
        spool = self.spool(session_id, call_id)
        spool.write(data)
        return spool.finish()

    def spool(self, session_id: str, call_id: str) -> "Spool":
        return Spool(call_id, lambda: self._create(session_id, call_id))

    def page(self, session_id: str, call_id: str, line: int, column: int, uncapped: str | None = None) -> str:
        """Returns one page of a call's output, starting at `line` and `column`. This method blocks.

        `line` counts from 1, and `column` counts bytes from 0. If nothing is stored for the call, the page is taken
        from `uncapped`. Raises `ToolError` if there is no output at that place.
        """
        is_stored = os.path.isfile(path := self._path(session_id, call_id))
        if not is_stored and uncapped is None:
            raise ToolError(f"No output is stored for {call_id!r}.")
        if not is_stored and _read_on(call_id) in (uncapped or ""):
            raise ToolError("The rest of that output is no longer stored. Make the call again.")
        with open(path, "rb") if is_stored else io.BytesIO((uncapped or "").encode("utf-8", "replace")) as file:
            _skip_lines(file, line - 1)
            file.seek(column, os.SEEK_CUR)
            data = file.read(PAGE_BYTES + 1)
        if not data:
            raise ToolError(f"The stored output ends before line {line}.")
        return _page(data, line, column)

    def _create(self, session_id: str, call_id: str) -> BinaryIO:
        path = self._path(session_id, call_id)
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        return open(path, "wb", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))

    def _path(self, session_id: str, call_id: str) -> str:
        name = f"{quote(call_id[:60], safe='', errors='replace')}.txt"
        if self._folder_of:
            return os.path.join(self._folder_of(session_id), name)
        if self._temporary is None:
            self._temporary = tempfile.mkdtemp(prefix="orca-output-")
            weakref.finalize(self, shutil.rmtree, self._temporary, ignore_errors=True)
        return os.path.join(self._temporary, f"{quote(session_id, safe='')}.d", name)


class Spool:
    """A spool collects output of any length in bounded memory. It writes to disk only once the output is too large."""

    def __init__(self, call_id: str, create: Callable[[], BinaryIO]) -> None:
        self._call_id = call_id
        self._create = create
        self._file: BinaryIO | None = None
        self._head = self._tail = b""
        self._size = self._newlines = self._stored = 0
        self._limit = ""

    def write(self, data: bytes) -> None:
        if self._size + len(data) > PAGE_BYTES:
            self._store(data if self._size > PAGE_BYTES else self._head + data)
        if len(self._head) < PAGE_BYTES:
            self._head += data[: PAGE_BYTES - len(self._head)]
        self._tail = (self._tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        self._size += len(data)
        self._newlines += data.count(b"\n")

    def finish(self) -> str:
        """Returns the whole output if it is small, or else its head and tail around a line on how to read the rest."""
        if self._size <= PAGE_BYTES:
            return _text(self._head)
        if self._file:
            self._file.close()
        head, tail = self._head[:_HEAD_BYTES], self._tail
        head = head[: head.rfind(b"\n") + 1] or head
        tail = tail[tail.find(b"\n", 0, 2000) + 1 :]
        resume = head.count(b"\n") + 1
        lines = self._newlines if tail.endswith(b"\n") else self._newlines + 1
        gap = f"{self._size - len(head) - len(tail):,} bytes left out; {lines:,} lines in all"
        note = f"[{gap}. {_read_on(self._call_id)}, offset={resume}).{self._limit}]"
        return "\n".join((_text(head).removesuffix("\n"), note, _text(tail)))

    def _store(self, data: bytes) -> None:
        if self._limit:
            return
        try:
            self._file = self._file or self._create()
            rest = memoryview(data)[: MAX_STORED_BYTES - self._stored]
            if len(rest) < len(data):
                self._limit = f" Only the first {MAX_STORED_BYTES // 10**6} MB are stored."
            while rest:
                written = self._file.write(rest)
                self._stored += written
                rest = rest[written:]
        except OSError as error:
            self._limit = f" Only the first {self._stored:,} bytes are stored: {error.strerror}."


def _read_on(call_id: str) -> str:
    """Returns the start of the instruction in an excerpt that tells the model how to read the rest.

    These words also identify a text as an excerpt after the stored output has been deleted.
    """
    return f'To read on: read_tool_result(id="{call_id}"'


def _text(data: bytes) -> str:
    """Decodes `data` as UTF-8, with `?` for each invalid byte, so that the text is no larger than the data.

    The usual replacement character would take three bytes for each invalid byte.
    """
    return data.decode("utf-8", "surrogateescape").encode("utf-8", "replace").decode()


def _skip_lines(file: BinaryIO, count: int) -> None:
    while count and (chunk := file.read(_CHUNK_BYTES)):
        if (newlines := chunk.count(b"\n")) < count:
            count -= newlines
        else:
            file.seek(-len(chunk.split(b"\n", count)[-1]), os.SEEK_CUR)
            return


def _page(data: bytes, line: int, column: int) -> str:
    if len(data) <= PAGE_BYTES:
        return _text(data)
    if end := data.rfind(b"\n") + 1:
        return f"{_text(data[:end])}[More from offset={line + data.count(10)}.]"
    end = PAGE_BYTES
    while end > PAGE_BYTES - 3 and data[end] & 0xC0 == 0x80:  # do not cut inside a character
        end -= 1
    return f"{_text(data[:end])}\n[This line goes on at offset={line}, column={column + end}.]"
