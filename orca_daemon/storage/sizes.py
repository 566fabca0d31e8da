"""This module measures how much disk space sessions, snapshots and copies take. The measuring blocks."""

import os
from contextlib import suppress

from harness.kernel.frozen import frozen
from harness.workspace.files.disk import tree_size
from orca_daemon.common.launch import Folders
from orca_daemon.storage.store import SessionStore

WARNING_BYTES = 5 * 10**9


@frozen
class Sizes:
    """These are the total sizes of all sessions, snapshots and copies, in bytes."""

    sessions: int
    snapshots: int
    copies: int

    def __str__(self) -> str:
        sessions, snapshots, copies = map(megabytes, (self.sessions, self.snapshots, self.copies))
        return f"Sessions take {sessions}, snapshots {snapshots} and copies {copies}."

    def warning(self) -> str | None:
        if self.sessions + self.snapshots + self.copies <= WARNING_BYTES:
            return None
        return f"{self} `orca-daemon sessions --sizes` shows the largest, and `--prune DAYS` deletes the old ones."


def measure(folders: Folders) -> Sizes:
    return Sizes(*map(tree_size, (str(folders.sessions), folders.snapshots, folders.copies)))


def of_session(session_id: str, store: SessionStore, folders: Folders) -> int:
    """Returns the bytes that one session takes, with its file, its journal, its outputs and its copy."""
    size = tree_size(store.files_folder(session_id)) + tree_size(os.path.join(folders.copies, session_id))
    with suppress(OSError):
        size += store.log_path(session_id).stat().st_size
    return size


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
