"""This module keeps the stored tool outputs of all sessions within limits of age and total size."""

import asyncio
import glob
import os
from contextlib import suppress
from pathlib import Path

from harness.environment import Clock
from harness.kernel import Extension, Run
from harness.workspace.files.stamps import stamp
from orca_daemon.storage.store import SessionStore

MAX_DAYS = 30
MAX_BYTES = 1_000_000_000


class Sweeper(Extension):
    """This extension calls `sweep` after each turn that has stored a tool output."""

    def __init__(self, session_id: str, store: SessionStore, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._folder = os.path.join(store.files_folder(session_id), "outputs")
        self._seen = stamp(self._folder)

    async def after_turn(self, run: Run) -> None:
        if (now := stamp(self._folder)) != self._seen:
            self._seen = now
            await asyncio.to_thread(sweep, self._store.folder, self._clock.now())


def sweep(folder: Path, now: float) -> None:
    """Deletes stored outputs older than `MAX_DAYS`, and the oldest beyond `MAX_BYTES` in all.

    A session keeps the excerpt that the model was shown.
    """
    found = []
    for path in glob.iglob(os.path.join(glob.escape(str(folder)), "*", "outputs", "*.txt")):
        with suppress(OSError):
            status = os.stat(path)
            found.append((status.st_mtime, status.st_size, path))
    total, oldest = 0, now - MAX_DAYS * 86_400
    for modified, size, path in sorted(found, reverse=True):
        total += size
        if total > MAX_BYTES or modified < oldest:
            with suppress(OSError):
                os.unlink(path)
