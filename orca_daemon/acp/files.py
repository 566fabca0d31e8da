"""This module presents an ACP client's files as open buffers.

An ACP client reports no typing and has no document versions, so it is asked for a file's text each time.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace

from acp import RequestError

from harness.kernel import ToolError
from harness.kernel.frozen import frozen
from harness.workspace.files import disk
from harness.workspace.files.editor import Buffer
from harness.workspace.signals import Signal
from harness.workspace.text import matching
from harness.workspace.text.strings import BOM, Splice, spliced, with_lf

ANSWER_SECONDS = 30

_MAX_CLEAN = 200


@frozen
class _Copy:
    text: str
    """This is the client's text with the line endings of the file on disk, since many editors send LF whatever the file
    has.
    """
    unsaved: bool
    given: str
    """This is the text exactly as the client sent it."""
    base: str | None
    """This is the text that the disk held when the client's text last agreed with the disk."""
    disk: str | None

    def __getitem__(self, span: slice, /) -> str:
        return self.text[span]


class ClientFiles:
    def __init__(
        self, read: Callable[[str], Awaitable[str]], write: Callable[[str, str], Awaitable[object]] | None
    ) -> None:
        self.saved: Signal[[str, bytes | None, bytes]] = Signal()
        self.held: Signal[[str, str, str]] = Signal()
        """This signal is never sent, because the protocol does not report saves."""
        self.changed: Signal[[str]] = Signal()
        self._read = read
        self._write = write
        self._copies: dict[str, _Copy] = {}

    def can_edit(self, path: str) -> bool:
        return self._write is not None

    def can_save(self, path: str) -> bool:
        return False

    def reloads(self, path: str) -> bool:
        return True

    def is_saving(self, path: str) -> bool:
        return False

    async def refresh(self, path: str) -> None:
        """Asks the client for the current text of `path`. Raises `ToolError` if the client does not answer in time.

        If the client cannot read the file, or the file is not UTF-8 text, no buffer is kept and the disk is used
        instead.
        """
        try:
            await asyncio.to_thread(_disk_text, path)
            async with asyncio.timeout(ANSWER_SECONDS):
                given = await self._read(path)
            on_disk = await asyncio.to_thread(_disk_text, path)
        except TimeoutError:
            raise ToolError("The editor did not answer, so its unsaved text is unknown.") from None
        except (RequestError, ValueError, OSError, ToolError):
            self._copies.pop(path, None)
            return
        old = self._copies.pop(path, None)
        if on_disk is not None or given:  # some clients give "" for a file that does not exist
            new = _compared(given, on_disk, old)
            self._copies[path] = old if old and old == new else new
            if old != new:
                self.changed.send(path)
        for stale in [each for each, copy in self._copies.items() if not copy.unsaved][:-_MAX_CLEAN]:
            del self._copies[stale]

    def buffer(self, path: str) -> Buffer | None:
        return self._copies.get(path)

    def paths(self) -> Iterable[str]:
        return list(self._copies)

    def disk_changed(self, path: str) -> bool:
        return (copy := self._copies.get(path)) is not None and copy.disk != copy.base

    def written(self, path: str, text: str) -> None:
        if (copy := self._copies.get(path)) and copy.text == text:
            self._copies[path] = _Copy(text, False, copy.given, text, text)

    def base(self, path: str) -> str | None:
        return copy.base if (copy := self._copies.get(path)) else None

    def merged(self, path: str, data: bytes, text: str) -> None:
        if copy := self._copies.get(path):
            self._copies[path] = replace(copy, base=data.decode("utf-8-sig"))

    async def apply(self, path: str, buffer: Buffer, splices: Sequence[Splice], landed: Callable[[], None]) -> bool:
        """Writes `splices` through the client, and returns False if the text has changed or the client cannot write.

        The text is fetched once more just before the write, but a keystroke between that fetch and the write cannot be
        detected. Raises `ToolError` if the client does not answer or the write fails.
        """
        await self.refresh(path)
        if (copy := self._copies.get(path)) is not buffer or copy is None or self._write is None:
            return False
        text = spliced(copy.text, splices)
        is_plain = "\r\n" in copy.text and "\r\n" not in copy.given
        bom = BOM if copy.given.startswith(BOM) else ""
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self._write(path, bom + (with_lf(text) if is_plain else text))
        except (RequestError, TimeoutError, ConnectionError) as error:
            reason = str(error) or "it did not answer"
            raise ToolError(f"The editor could not write the file ({reason}). Read it to see what it holds.") from None
        landed()
        await self.refresh(path)
        return True

    async def save(self, path: str, buffer: Buffer) -> bool:
        return False


def _compared(given: str, on_disk: str | None, old: _Copy | None) -> _Copy:
    """Builds the record of a file from the client's text `given`, the text on disk, and the previous record `old`.

    Text that differs from the disk counts as unsaved, unless the disk held that text before and the client has not
    reloaded yet.
    """
    text = given.removeprefix(BOM)
    if on_disk and "\r\n" not in text and "\r\n" in on_disk:
        text = matching.overwritten(on_disk, text)
    base = on_disk if old is None or on_disk in (text, old.text) else old.base
    is_behind = base is not None and with_lf(text) == with_lf(base)
    return _Copy(text, text != on_disk and not is_behind, given, base, on_disk)


def _disk_text(path: str) -> str | None:
    """Returns the text of the file on disk, or None if there is no such file. Raises `ValueError` if it is not text."""
    if disk.size(path, os.path.basename(path)) is None:
        return None
    if "\0" in (text := disk.read(path).decode("utf-8-sig")):
        raise ValueError("not text")
    return text
