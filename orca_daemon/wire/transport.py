"""This module moves bytes to and from a client in threads, so that a slow client never stalls the event loop."""

import asyncio
import logging
import os
import queue
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from io import BufferedIOBase
from typing import TypeVar

MAX_MESSAGE_BYTES = 64_000_000
MAX_UNREAD_BYTES = 256_000_000

T = TypeVar("T")

_log = logging.getLogger(__name__)


class Transport:
    """A transport reads a client's bytes from `incoming` and writes ours to `outgoing`, each in a thread of its own."""

    def __init__(self, incoming: BufferedIOBase, outgoing: BufferedIOBase) -> None:
        self._input = incoming
        self._output = outgoing
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._queued = self._written = 0
        self._has_given_up = False
        self._has_written_all = asyncio.Event()

    def start(
        self,
        read_frames: Callable[[BufferedIOBase], Iterable[T]],
        on_frame: Callable[[T], None],
        on_end: Callable[[], None],
    ) -> None:
        """Starts the threads that read and write. `on_frame` gets each frame, and `on_end` is called when the client is
        gone. Both callbacks run in the current event loop.
        """
        self._loop, self._on_end = asyncio.get_running_loop(), on_end
        threading.Thread(target=self._write_all, daemon=True).start()
        threading.Thread(target=self._read_all, args=(read_frames(self._input), on_frame), daemon=True).start()

    def write(self, data: bytes) -> None:
        """Queues one framed message."""
        if self._has_given_up:
            return
        if self._queued - self._written > MAX_UNREAD_BYTES:
            self._has_given_up = True
            _log.error("The client has stopped reading, with %d MB waiting for it.", MAX_UNREAD_BYTES // 10**6)
            self._on_end()
            return
        self._queued += len(data)
        self._outbox.put(data)

    async def close(self, seconds: float | None = 2) -> None:
        """Stops writing, and waits up to `seconds` for the client to read the messages that are still queued."""
        self._has_given_up = True
        self._outbox.put(None)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_written_all.wait(), seconds)

    def _read_all(self, frames: Iterable[T], on_frame: Callable[[T], None]) -> None:
        with suppress(OSError, ValueError):
            for body in frames:
                self._post(on_frame, body)
        self._post(self._on_end)

    def _write_all(self) -> None:
        try:
            while (data := self._outbox.get()) is not None:
                self._output.write(data)
                self._written += len(data)
                if self._outbox.empty():
                    self._output.flush()
            self._output.flush()
        except (OSError, ValueError):  # the stream is broken, or has been closed
            self._post(self._on_end)
        self._post(self._has_written_all.set)

    def _post(self, callback: Callable[..., None], *arguments: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(callback, *arguments)


def take_stdio() -> Transport:
    """Returns a transport on standard input and output.

    The client's pipes are moved off descriptors 0 and 1, where any library or child could read or write them.
    """
    transport = Transport(open(os.dup(0), "rb"), open(os.dup(1), "wb"))  # noqa: SIM115 - they last as long as the process
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return transport
