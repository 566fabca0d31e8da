"""This module manages the folder in which a process keeps its snapshot and its tracer's logs. If the process dies
during a call, the folder stays, with a mark that names the session. All I/O here blocks.
"""

import glob
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from harness import atomic
from harness.platform import system

_SETTLING_SECONDS = 60


class SnapshotFolder:
    """A snapshot folder stays locked for as long as it is open. The constructor raises `OSError` if the folder cannot
    be opened or another process holds the lock.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        os.makedirs(path, 0o700, exist_ok=True)
        self._lock = os.open(os.path.join(path, "lock"), os.O_RDWR | os.O_CREAT, 0o600)
        if not system.try_lock(self._lock):
            os.close(self._lock)
            raise BlockingIOError(path)

    @staticmethod
    def new(parent: str) -> "SnapshotFolder":
        sweep(parent)
        return SnapshotFolder(os.path.join(parent, os.urandom(8).hex()))

    def mark(self, session_id: str, about: object) -> None:
        """Records that a call of the given session is running, and stores `about` with the mark as JSON."""
        atomic.write(self._mark_path(session_id), json.dumps(about).encode())

    def read_mark(self, session_id: str) -> Any:
        """Returns the value that `mark` was given. Raises `OSError` or `ValueError`."""
        with open(self._mark_path(session_id), "rb") as file:
            return json.load(file)

    def unmark(self, session_id: str) -> None:
        with suppress(OSError):
            os.unlink(self._mark_path(session_id))

    def close(self) -> None:
        """Unlocks the folder, and deletes it unless a call is still marked as running."""
        system.unlock(self._lock)
        os.close(self._lock)
        if not glob.glob("*.running", root_dir=self.path):
            shutil.rmtree(self.path, ignore_errors=True)

    def _mark_path(self, session_id: str) -> str:
        return os.path.join(self.path, f"{session_id}.running")


def abandoned(parent: str, session_id: str) -> Iterator[SnapshotFolder]:
    """Yields the folders of processes that died during a call of the given session. The caller must close each
    folder.
    """
    for name in glob.glob(os.path.join("*", f"{glob.escape(session_id)}.running"), root_dir=parent):
        with suppress(OSError):
            yield SnapshotFolder(os.path.join(parent, os.path.dirname(name)))


def forget(parent: str, session_id: str) -> None:
    """Removes a deleted session's marks from the abandoned folders in `parent`, and deletes each folder that has no
    mark left.
    """
    for folder in abandoned(parent, session_id):
        folder.unmark(session_id)
        folder.close()


def sweep(parent: str) -> None:
    """Deletes the folders of dead processes that no session needs. A very new, empty folder is spared,
    because its process may not have locked it yet.
    """
    for name in glob.glob("*", root_dir=parent):
        with suppress(OSError):
            path = os.path.join(parent, name)
            if len(os.listdir(path)) > 1 or time.time() - os.stat(path).st_mtime > _SETTLING_SECONDS:
                SnapshotFolder(path).close()
