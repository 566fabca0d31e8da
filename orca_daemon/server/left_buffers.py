"""This module remembers what the unsaved buffers of a closed window were based on, for when they come back."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness import atomic
from harness.environment import Clock
from harness.workspace.files import content
from harness.workspace.text.strings import with_lf
from orca_daemon.policy import sensitive_paths

FORMAT = 1

_MAX_REMEMBERED = 200
_KEPT_SECONDS = 30 * 86_400


class BufferBase(NamedTuple):
    text: str
    """This is the file's text from before the unsaved typing."""
    seen_time_ns: int | None
    """This is the file's modification time as the editor last saw it."""


class _Left(NamedTuple):
    base: BufferBase
    may_be_stored: bool


class LeftBuffers:
    """This class holds the bases in memory. When the daemon ends, those whose files have changed go into `folder`."""

    def __init__(self, folder: Path, clock: Clock) -> None:
        self._folder = folder
        self._clock = clock
        self._left: dict[str, _Left] = {}

    def put(self, path: str, base: BufferBase, *, is_concealed: bool) -> None:
        """Remembers a buffer's base. That of a secret, or of a file that `is_concealed`, is never written to disk."""
        self._left[path] = _Left(base, not (is_concealed or sensitive_paths.is_secret(path)))
        if len(self._left) > _MAX_REMEMBERED:
            del self._left[next(iter(self._left))]

    def take(self, path: str) -> BufferBase | None:
        """Returns the base of the buffer that was last left for the file, and forgets it."""
        stored = None
        with suppress(OSError, ValueError):
            data = (file := self._file(path)).read_bytes()
            file.unlink()
            match json.loads(data):
                case {"version": 1, "text": str(text), "seenTimeNs": int() | None as seen}:
                    stored = BufferBase(text, seen)
        return left.base if (left := self._left.pop(path, None)) else stored

    def store(self) -> None:
        with suppress(OSError):
            for old in self._folder.glob("*.json"):
                if self._clock.now() - old.stat().st_mtime > _KEPT_SECONDS:
                    old.unlink()
            for path, ((text, seen), may_be_stored) in self._left.items():
                now = content.utf8_text(content.read(path))
                if may_be_stored and now is not None and with_lf(now) != with_lf(text):
                    self._folder.mkdir(0o700, parents=True, exist_ok=True)
                    stored = {"version": FORMAT, "text": text, "seenTimeNs": seen}
                    atomic.write(self._file(path), json.dumps(stored).encode())

    def _file(self, path: str) -> Path:
        return self._folder / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:32]}.json"
