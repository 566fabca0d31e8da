"""This module appends to one session's file, and holds the file's lock."""

import json
import os
from contextlib import suppress
from pathlib import Path

from harness.kernel import RunError
from harness.platform import system
from harness.workspace.files import disk
from orca_daemon.storage.records import Record


class Log:
    """A log is the open file of one session. Records are written unbuffered, so they outlive the process, but they are
    not synced to the disk.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None
        self._size = 0
        self._backlog = b""
        self._is_behind = False
        self._is_closed = False

    @property
    def has_records(self) -> bool:
        return self._size > 0

    def open(self) -> None:
        """Opens and locks an existing file, without changing it. Raises `RunError` if the file cannot be opened or is
        locked.
        """
        try:
            descriptor = os.open(self.path, system.APPEND_FLAGS)
        except OSError as error:
            raise self._failure(error) from error
        if not system.try_lock(descriptor):
            os.close(descriptor)
            message = f"Session {self.path.stem} is open in another window. Close it there, or go on in a fork of it."
            raise RunError(message, code="locked")
        self._descriptor, self._size = descriptor, os.lseek(descriptor, 0, os.SEEK_END)
        if self._size:
            os.lseek(descriptor, -1, os.SEEK_END)
            # A half-written last line is ended first, so that it does not damage the next record.
            self._backlog = b"" if os.read(descriptor, 1) == b"\n" else b"\n"

    def write(self, *records: Record) -> None:
        """Appends `records`, or raises `RunError` and writes none. Call this before the step that the records
        describe.
        """
        self._flush(b"".join(map(line, records)))

    def note(self, record: Record, *, now: bool = True) -> None:
        """Appends a record of something that has already happened, and never raises.

        If the write fails, or `now` is false, the record is kept and goes out with the next write.
        """
        self._backlog += line(record)
        self._is_behind |= now
        if now:
            self.catch_up()

    def catch_up(self) -> None:
        """Tries again to write the records that `note` failed to write."""
        if self._is_behind and self._descriptor is not None:
            with suppress(RunError):
                self._flush(b"")

    def close(self) -> None:
        self.catch_up()
        self._is_closed = True
        if self._descriptor is not None:
            system.unlock(self._descriptor)
            os.close(self._descriptor)
            self._descriptor = None
            if not self._size:  # its very first write failed
                with suppress(OSError):
                    self.path.unlink()

    def _flush(self, data: bytes) -> None:
        if self._is_closed:
            raise RunError(f"Session {self.path.stem} is closed.", code="storage")
        rest = memoryview(self._backlog + data)
        try:
            if self._descriptor is None:
                self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
                self._descriptor = os.open(self.path, system.APPEND_FLAGS | os.O_CREAT | os.O_EXCL, 0o600)
                system.try_lock(self._descriptor)
            size = self._size + len(rest)
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
        except OSError as error:
            with suppress(OSError):
                if self._descriptor is not None:
                    os.ftruncate(self._descriptor, self._size)
            raise self._failure(error) from error
        self._size, self._backlog, self._is_behind = size, b"", False

    def _failure(self, error: OSError) -> RunError:
        comfort = " What it held before is safe." if self._size else ""
        return RunError(f"Cannot write the session to {self.path}: {error.strerror}.{comfort}", code="storage")


def is_held(path: Path) -> bool:
    """Returns whether any process has the session's file at `path` open to write it."""
    with suppress(OSError):
        return disk.is_locked(path)
    return False


def line(record: Record) -> bytes:
    """Encodes `record` as a line of JSON, in ASCII so that text which is not valid Unicode is read back unchanged."""
    return _ENCODER.encode(record).encode() + b"\n"


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=str)
