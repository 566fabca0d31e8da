"""This module hears from the kernel, through inotify, when anybody has finished with a file."""

import os
import struct
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress

assert sys.platform == "linux"

from harness.tracer.seccomp import libc

_CLOSED_AFTER_WRITING, _MOVED_FROM, _MOVED_TO, _DELETED, _ONLY_WHILE_LINKED = 0x8, 0x40, 0x80, 0x200, 0x4000000
_WATCHED = _CLOSED_AFTER_WRITING | _MOVED_FROM | _MOVED_TO | _DELETED | _ONLY_WHILE_LINKED
_EVENT = struct.Struct("iIII")


class FolderEvents:
    """This class reports each time that anybody closes a written file, or moves or deletes one, in a watched folder.

    If the system has no more watches to give, it reports nothing, and `descriptor` may be negative.
    """

    def __init__(self) -> None:
        self.descriptor = int(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        self._folders: dict[int, str] = {}
        self._arrived: list[str] = []

    @property
    def has_untaken(self) -> bool:
        """Returns whether `peek` has read events that are still to be taken. The descriptor does not tell of those."""
        return bool(self._arrived)

    def watch(self, folder: str) -> None:
        if (number := libc.inotify_add_watch(self.descriptor, os.fsencode(folder), _WATCHED)) >= 0:
            self._folders[number] = folder

    def keep_only(self, folders: Collection[str]) -> None:
        for number in [number for number, folder in self._folders.items() if folder not in folders]:
            libc.inotify_rm_watch(self.descriptor, number)
            del self._folders[number]

    def take(self) -> list[str]:
        """Returns what `peek` does, and forgets those events."""
        taken, self._arrived = self.peek(), []
        return taken

    def peek(self) -> list[str]:
        """Returns the path of each event that has arrived since the last `take`, without waiting."""
        with suppress(OSError):
            while data := os.read(self.descriptor, 65536):
                named = ((self._folders.get(number), name) for number, name in events_in(data))
                self._arrived += (os.path.join(folder, name) for folder, name in named if folder)
        return self._arrived


def events_in(data: bytes) -> Iterator[tuple[int, str]]:
    """Yields the number of the watch and the name of the entry for each event that was read from inotify."""
    offset = 0
    while offset < len(data):
        number, _, _, length = _EVENT.unpack_from(data, offset)
        offset += _EVENT.size + length
        yield number, os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
