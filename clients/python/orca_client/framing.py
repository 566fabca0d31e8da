"""This module cuts a stream of bytes into the messages of the Language Server Protocol, and frames messages for one."""

from collections.abc import Iterator
from enum import Enum

_MAX_HEADER_BYTES = 4096


class BadFrame(Enum):
    """A bad frame stands in the place of a message that could not be read."""

    NO_LENGTH = "no length"
    TOO_LARGE = "too large"


class FrameReader:
    """A frame reader takes the bytes of a stream in pieces of any size, and does no I/O.

    After a bad frame, it goes on from the next `Content-Length` header. It never holds a body of over `max_bytes`.
    """

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._unread = bytearray()
        self._length: int | None = None
        self._has_header = False
        self._is_in_body = False
        self._bytes_to_skip = 0

    def feed(self, data: bytes) -> Iterator[bytes | BadFrame]:
        """Yields the body of each message that `data` completes."""
        self._unread += data
        while self._unread or (self._is_in_body and self._length == 0):
            if self._bytes_to_skip:
                self._bytes_to_skip -= len(self._take(self._bytes_to_skip))
            elif self._is_in_body:
                assert self._length is not None
                if len(self._unread) < self._length:
                    return
                body, self._length, self._is_in_body = self._take(self._length), None, False
                yield body
            elif (line := self._take_line()) is None:
                return
            elif problem := self._read_header(line):
                yield problem

    def _read_header(self, line: bytes) -> BadFrame | None:
        if line.strip():
            _, found, value = line.lower().rpartition(b"content-length:")
            if found and value.strip().isdigit():
                self._length = int(value.strip()[:18])
            self._has_header = True
            return None
        had_header, self._has_header = self._has_header, False
        if self._length is None:
            return BadFrame.NO_LENGTH if had_header else None
        if self._length > self._max_bytes:
            self._bytes_to_skip, self._length = self._length, None
            return BadFrame.TOO_LARGE
        self._is_in_body = True
        return None

    def _take_line(self) -> bytes | None:
        if end := self._unread.find(b"\n", 0, _MAX_HEADER_BYTES) + 1:
            return self._take(end)
        return self._take(_MAX_HEADER_BYTES) if len(self._unread) >= _MAX_HEADER_BYTES else None

    def _take(self, count: int) -> bytes:
        taken = bytes(self._unread[:count])
        del self._unread[:count]
        return taken


def frame(body: bytes) -> bytes:
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
