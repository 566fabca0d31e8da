"""This module hears from Linux which entries of a project's folders have come or gone, so that none need
be searched.
"""

import os
import sys
import weakref
from contextlib import suppress
from pathlib import Path

assert sys.platform == "linux"

from harness.tracer import watching
from harness.tracer.seccomp import libc

_NEW_MODE, _MOVED, _CREATED, _DELETED, _ITSELF_GONE = 0x4, 0xC0, 0x100, 0x200, 0xC00
_SHARE_OF_WATCHES = 8
"""A project may take one in so many of the user's watches, which their editor needs too."""


class FolderWatch:
    """A watch follows some folders. Its methods raise `OSError` if it cannot be relied on to miss nothing."""

    def __init__(self) -> None:
        self._most = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // _SHARE_OF_WATCHES
        self._folders: dict[int, str] = {}
        self._descriptor = int(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        if self._descriptor < 0:
            raise OSError("no more can be watched")
        weakref.finalize(self, os.close, self._descriptor)

    def add(self, folder: str, device: int) -> None:
        if not os.major(device):  # it is on no local disk, and may be changed by another machine
            raise OSError("its changes may not be reported")
        wanted = _NEW_MODE | _MOVED | _CREATED | _DELETED | _ITSELF_GONE
        number = libc.inotify_add_watch(self._descriptor, os.fsencode(folder), wanted)
        if number < 0 or len(self._folders) >= self._most:
            raise OSError("no more can be watched")
        self._folders[number] = folder

    def changed(self) -> set[str] | None:
        """Returns the paths that have come, gone or got a new mode since the last call, or None if some are unknown."""
        found, is_complete = set[str](), True
        with suppress(BlockingIOError):
            while True:
                for number, name in watching.events_in(os.read(self._descriptor, 65536)):
                    if name and number in self._folders:
                        found.add(os.path.join(self._folders[number], name))
                    else:  # events were dropped, or a watched folder has itself changed
                        is_complete = False
        return found if is_complete else None
