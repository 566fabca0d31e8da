"""This module works on sessions that are only stored: it reads their changes, and deletes them."""

import asyncio
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from functools import partial

from harness.kernel import RunError
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files.stamps import stamp
from harness.workspace.snapshots.folder import forget
from orca_daemon.project.project import Project
from orca_daemon.services.services import Services
from orca_daemon.session.prompts.draft import draft_path
from orca_daemon.session.review import comment_file
from orca_daemon.session.review.changes import Changes
from orca_daemon.storage import copies
from orca_daemon.storage.store import SessionStore


class StoredChanges:
    """This class reads the unreviewed changes of the sessions in `store` without locking them. It passes over those in
    `open_ids`, and reads a journal again only if that has changed.
    """

    def __init__(self, store: SessionStore, open_ids: Container[str], project_at: Callable[[str], Project]) -> None:
        self._store = store
        self._open_ids = open_ids
        self._project_at = project_at
        self._read: dict[str, tuple[object, Changes]] = {}
        """This maps the id of each session in the last listing to its journal's stamp and its changes."""

    async def listed(self, roots: Sequence[str]) -> list[tuple[str, Changes]]:
        """Returns the id and the changes of the latest sessions in the folders `roots` that have changes to review."""
        headings = await asyncio.to_thread(self._store.unreviewed, roots)
        self._read = {
            each.id: self._current(each.id, each.root)
            for each in headings
            if each.root and each.id not in self._open_ids
        }
        return [(id, changes) for id, (_, changes) in self._read.items()]

    def covering(self, path: str) -> list[str]:
        """Returns the sessions of the last listing that are still closed, and have changes at or below `path`."""
        return [id for id, (_, changes) in self._read.items() if id not in self._open_ids and changes.covers(path)]

    def _current(self, session_id: str, root: str) -> tuple[object, Changes]:
        now = stamp(folder := self._store.journal_folder(session_id))
        if (known := self._read.get(session_id)) and known[0] == now:
            return known
        writer = ChangeWriter(self._project_at(root).files, folder)
        return now, Changes(writer, partial(asyncio.sleep, 0), lambda event: None)


def delete_stored(services: Services, session_id: str, *, discard: bool = False) -> None:
    """Deletes a stored session with its copy, snapshots, comments and grants. A session whose copy holds work is
    deleted only with `discard`.

    Raises `UsageError`, or `RunError` if the session is open anywhere.
    """
    services.store.existing(session_id)
    copies.remove(session_id, services.launch, discard=discard)
    services.store.delete(session_id)
    forget(services.folders.snapshots, session_id)
    draft_path(services.folders.drafts, session_id).unlink(missing_ok=True)
    comment_file.delete(services.folders.comments, session_id)
    with suppress(RunError):  # a grant for a session that is gone allows nothing
        services.grants.revoke(lambda entry: entry.session == session_id)
