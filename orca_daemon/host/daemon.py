"""This module holds the projects and sessions of one process, and closes each when nobody needs it any more."""

import asyncio
import gc
import logging
import os
from collections.abc import Awaitable, Mapping
from contextlib import ExitStack
from functools import partial

from harness.kernel import NoticeEvent
from harness.workspace.files import disk, paths
from harness.workspace.files.history import with_edits_only
from harness.workspace.signals import Signal
from harness.workspace.text.matching import overwritten
from harness.workspace.text.strings import with_lf
from orca_daemon.common.launch import Launch
from orca_daemon.common.showing import visible
from orca_daemon.host.windows import Windows
from orca_daemon.models.keys import KnownKeys
from orca_daemon.project.project import Project
from orca_daemon.services.services import Services
from orca_daemon.session.client import Client
from orca_daemon.session.sender import Sender
from orca_daemon.session.session import Session
from orca_daemon.session.state import StatePublisher
from orca_daemon.storage import copies
from orca_daemon.storage.history import History
from orca_daemon.storage.log import Log

_log = logging.getLogger(__name__)


class Daemon:
    """A daemon serves any number of clients, or else only the client `alone`.

    One rule decides how long things last. A session stays open while a client shows it or it is not at rest. A sender
    stays while its client is there or a session needs it. A project and its programs stay while a sender or a session
    that stays uses them.
    """

    def __init__(self, alone: Client | None = None) -> None:
        self.is_shared = alone is None
        self.sessions: dict[str, Session] = {}
        """These are the open sessions, by id. The most recently used session comes last."""
        self.projects: dict[str, Project] = {}
        self.awaiting_saves: set[str] = set()
        """The copies of these closed sessions stay only because their applied work is still in unsaved buffers."""
        self.tidied: Signal[[]] = Signal()
        self._is_watched = alone is None or alone.stays_open
        self.known_keys = KnownKeys()
        self._windows = Windows(self.projects.values(), alone)
        self._senders: dict[Sender, ExitStack] = {}
        self._users: dict[str, set[Sender]] = {}
        """These senders have used the project at each root."""
        self._publishers: dict[str, StatePublisher] = {}
        self._closing: dict[str, asyncio.Task[None]] = {}
        self._sweeping: tuple[asyncio.Task[None], list[str]] | None = None
        self._tidying: asyncio.Task[None] | None = None
        self._is_untidy = self._is_ending = False
        disk.remove_stray_copies()

    def join(self, launch: Launch, client: Client) -> Sender:
        sender = Sender(client, Services(launch, self.known_keys, has_setup="provider" in client.commands))
        self._senders[sender] = self._windows.add(client)
        return sender

    def leave(self, sender: Sender) -> None:
        """Takes a client out of all its sessions, which go on."""
        sender.is_present = False
        for session in self.sessions.values():
            session.subscribers.remove(sender)
        self._senders[sender].close()
        self.tidy_soon()

    def rescue_edits(self, leaving: Sender) -> set[str]:
        """Writes to the disk each edit of a running session that only the buffers of the `leaving` client have, and
        returns the paths of those files.
        """
        rescued = set[str]()
        for session in [each for each in self.sessions.values() if each.is_running]:
            files, journal = session.workspace.files, session.checkout.writer.journal
            for path in filter(journal.knows, files.history.with_unsaved_edits()):
                if not self._windows.has_truth(leaving.client, path) or path.startswith(paths.UNTITLED):
                    continue
                if files.write_unsaved_edits(path):
                    rescued.add(path)
                else:
                    said = f"An edit of {files.label(path)} builds on unsaved text in an editor that has gone."
                    session.events.emit(NoticeEvent("warning", visible(f"{said} The file lacks that edit.")))
        return rescued

    def conceals(self, path: str) -> bool:
        """Returns whether any open session is kept from reading the file."""
        return any(each.workspace.conceals(path) for each in self.sessions.values())

    def with_edits(self, path: str, text: str) -> str:
        """Returns `text` with the edits that file tools have made to the file's buffer since it was last on disk."""
        return overwritten(text, with_edits_only(self._windows.history.of(path), with_lf(text))[0])

    def project(self, root: str, user: Sender) -> Project:
        users = self._users.setdefault(root := os.path.realpath(root), set())
        users.add(user)
        if root not in self.projects:
            editor = self._windows.editor_for(root, lambda window: any(each.client.editor is window for each in users))
            self.projects[root] = project = Project(
                root, user.services.launch, editor, is_watched=self._is_watched, history=self._windows.history
            )
            project.warned.connect(partial(self._warn, project))
        return self.projects[root]

    def open(
        self,
        project: Project,
        sender: Sender,
        stored: tuple[Log, History] | None = None,
        chosen: Mapping[str, object] | None = None,
        *,
        is_isolated: bool = False,
    ) -> Session:
        """Opens a new or a `stored` session, with `sender` as its subscriber. Raises `RunError`."""
        log, history = stored or (None, None)
        onlookers = partial(self._onlookers, project.root)
        session = Session(project, sender, log, history, chosen, is_isolated=is_isolated, onlookers=onlookers)
        self.sessions[session.id] = session
        self.awaiting_saves.discard(session.id)
        self._publishers[session.id] = StatePublisher(session, outlives_clients=self.is_shared)
        session.changed.connect(self.tidy_soon)
        session.attend_to(sender)
        session.restore()
        return session

    def state_of(self, session: Session, sender: Sender) -> dict[str, object]:
        return self._publishers[session.id].state(sender)

    async def close_session(self, session: Session, *, discard: bool = False) -> None:
        """Stops and closes a session. With `discard`, an isolated session's copy is removed even if it holds work."""
        if self.sessions.get(session.id) is session:
            del self.sessions[session.id]
            self._closing[session.id] = asyncio.create_task(self._close_session(session, discard))
        await self.released(session.id)

    async def released(self, session_id: object) -> None:
        """Waits until neither a closing nor a sweep of copies can be holding the session's locks."""
        if isinstance(session_id, str) and (closing := self._closing.get(session_id)):
            await asyncio.shield(closing)
        if self._sweeping and not self._sweeping[0].done() and session_id in self._sweeping[1]:
            await asyncio.wait([self._sweeping[0]])

    async def closings_done(self) -> None:
        if self._closing:
            await asyncio.wait(self._closing.values())

    def sweep_copies(self, launch: Launch) -> None:
        """Starts to remove the copies that a killed daemon has left behind and that hold no work."""
        if not self._sweeping and (ids := copies.ids(launch)):
            self._sweeping = asyncio.create_task(asyncio.to_thread(copies.sweep, launch)), ids

    def tidy_soon(self) -> None:
        """Starts to close all that nobody needs any more."""
        self._is_untidy = True
        if self._tidying is None or self._tidying.done():
            self._tidying = asyncio.create_task(self._tidy())

    async def tidy(self) -> None:
        self.tidy_soon()
        assert self._tidying
        await asyncio.shield(self._tidying)

    async def close_sessions(self) -> None:
        self._is_ending = True
        await _close_all(*map(self.close_session, list(self.sessions.values())), *self._closing.values())

    async def close(self) -> None:
        """Stops every session, and ends every child."""
        await self.close_sessions()
        if self._sweeping:
            await self._sweeping[0]
        for sender in self._senders:
            sender.is_present = False
        await self.tidy()

    async def _close_session(self, session: Session, discard: bool) -> None:
        try:
            await session.close(discard=discard)
        finally:
            del self._closing[session.id]
            self._publishers.pop(session.id).close()
            self.tidy_soon()
        if session.copy_work and session.copy_work.isolation.waits_for_save:
            self.awaiting_saves.add(session.id)
        if watcher := session.project.watcher:
            needed = ((*each.reads.files, *each.comments.followed_paths) for each in self.sessions.values())
            watcher.keep_only(set[str]().union(*needed))
        for other in self.sessions.values() if session.comments.followed_paths else ():
            other.comments.announce()  # its next listing takes over the comments that were left waiting

    async def _tidy(self) -> None:
        while self._is_untidy:
            self._is_untidy = False
            unneeded = [each for each in self.sessions.values() if each.is_at_rest and not each.subscribers.watchers]
            if unneeded:
                await _close_all(*map(self._close_if_unneeded, unneeded))
            has_dropped = not self._closing and await self._drop_senders()
            if self._is_watched and not self._is_ending and (unneeded or has_dropped):
                gc.collect()  # a session is full of cycles, and the daemon seldom collects by itself
        self.tidied.send()

    async def _close_if_unneeded(self, session: Session) -> None:
        if session.is_at_rest and not session.subscribers.watchers:
            await self.close_session(session)

    async def _drop_senders(self) -> bool:
        """Closes what belongs only to senders that are no longer needed, and returns whether there was any."""
        needed = {each for session in self.sessions.values() for each in session.senders()}
        needed.update(each for each in self._senders if each.is_present)
        if not (dropped := self._senders.keys() - needed) and all(each <= needed for each in self._users.values()):
            return False
        closings: list[Awaitable[None]] = [each.services.models.aclose() for each in dropped]
        for sender in dropped:
            self._senders.pop(sender).close()
        for root, users in list(self._users.items()):
            users &= needed
            if users or any(each.project.root == root for each in self.sessions.values()):
                closings.append(self.projects[root].close_programs([each.services for each in needed]))
            else:
                del self._users[root]
                closings.append(self.projects.pop(root).close())
        await _close_all(*closings)
        return True

    def _onlookers(self, root: str) -> list[Sender]:
        present = (each for each in self._senders if each.is_present and each.client.stays_open and self.is_shared)
        return [each for each in present if any(paths.is_within(folder, root) for folder in each.folders)]

    def _warn(self, project: Project, message: str) -> None:
        if latest := next((each for each in reversed(self.sessions.values()) if each.project is project), None):
            latest.events.warn_once(message)


async def _close_all(*closings: Awaitable[None]) -> None:
    """Awaits all of `closings`. One that fails is logged, and keeps no other from its end."""
    for error in filter(None, await asyncio.gather(*closings, return_exceptions=True)):
        _log.error("Something could not be closed.", exc_info=error)
