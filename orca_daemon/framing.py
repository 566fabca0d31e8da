"""This module cuts a byte stream into LSP messages, and frames the messages that are sent."""

from collections.abc import Iterator
from typing import BinaryIO

from orca_daemon.stdio import MAX_MESSAGE_BYTES

_MAX_HEADER_BYTES = 4096


class BadFrame(str):
    """This string says why a message could not be read."""


def read_frames(stream: BinaryIO) -> Iterator[bytes | BadFrame]:
    """Yields the body of each message until the stream ends, or a `BadFrame` for a message that cannot be read. After a
    bad frame, reading goes on from the next `Content-Length` header.
    """
    length, stray = None, False
    while line := stream.readline(_MAX_HEADER_BYTES):
        if line.strip():
            _, found, value = line.lower().rpartition(b"content-length:")
            if found and value.strip().isdigit():
                length = int(value.strip()[:18])
            stray = True
        elif length is None:
            if stray:
                yield BadFrame("a message needs a Content-Length header")
            stray = False
        else:
            if length > MAX_MESSAGE_BYTES:
                yield BadFrame(f"a message may have at most {MAX_MESSAGE_BYTES:,} bytes")
                while length and (skipped := stream.read(min(length, 1 << 20))):
                    length -= len(skipped)
            elif len(body := stream.read(length)) == length:
                yield body
            length, stray = None, False


def frame(body: bytes) -> bytes:
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
