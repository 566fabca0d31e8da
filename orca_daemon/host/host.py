"""This module is what one client's requests go through, to reach the daemon's projects and sessions."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

from harness.kernel import NoticeEvent, RunError, ToolError
from harness.workspace.files import paths
from orca_daemon import config
from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.config import Config
from orca_daemon.config.schema import Mode
from orca_daemon.host.daemon import Daemon
from orca_daemon.host.stored_sessions import StoredChanges, delete_stored
from orca_daemon.mcp.server import McpServer
from orca_daemon.project.programs import Programs
from orca_daemon.project.project import Project
from orca_daemon.session.client import Client
from orca_daemon.session.review.changes import Changes
from orca_daemon.session.session import Session
from orca_daemon.storage import copies
from orca_daemon.storage.history import History
from orca_daemon.storage.log import Log
from orca_daemon.storage.store import SessionHeading

_FEW_CHANGES = 200


class Host:
    """A host finds, opens and closes projects and sessions for the client that `launch` describes. Without a shared
    `daemon`, it has one of its own, which ends with it.
    """

    def __init__(self, launch: Launch, client: Client, daemon: Daemon | None = None) -> None:
        self.daemon = daemon or Daemon(client)
        self.sender = self.daemon.join(launch, client)
        self.services = self.sender.services
        self.store = self.services.store
        self.client = client
        self._stored_changes = StoredChanges(self.store, self.daemon.sessions, self.project)

    @property
    def sessions(self) -> dict[str, Session]:
        """Returns the sessions that this client has open, by id. The most recently used session comes last."""
        return {id: each for id, each in self.daemon.sessions.items() if self.sender in each.subscribers}

    async def headings(self) -> list[SessionHeading]:
        """Returns a heading for each session, newest first. One whose first prompt is still being prepared, as while
        its copy is made, has no file yet, but is listed too. The ephemeral run of another client is not.
        """
        stored = await asyncio.to_thread(lambda: list(self.store.summaries()))
        now, known = self.sender.services.environment.clock.now(), {each.id for each in stored}
        ours = (each for each in self.daemon.sessions.values() if each.log.path.parent == self.store.folder)
        starting = (each for each in ours if each.id not in known and each.is_running)
        return [*(each.heading(now) for each in starting), *stored]

    @property
    def folders(self) -> list[str]:
        return self.sender.folders

    def project(self, root: str) -> Project:
        return self.daemon.project(root, self.sender)

    def programs(self, root: str) -> Programs:
        return self.project(root).programs(self.services)

    def state_of(self, session: Session) -> dict[str, Any]:
        return self.daemon.state_of(session, self.sender)

    async def prepare_save(self, path: str) -> None:
        for project in list(self.daemon.projects.values()):
            await project.prepare_save(path)

    async def merge_into_buffer(self, path: str) -> None:
        files = self.project(self._root_of(path)).files
        with suppress(ToolError):
            async with files.holding(path, may_write=False):
                await files.merges.take_in(path)

    async def set_trust(self, root: str, trusted: bool, *, only_if_new: bool = False) -> None:
        """Gives or withdraws trust in the folder `root`. The change also takes effect in runs that are under way.
        Raises `RunError`, or `UsageError` if the path to trust is not a folder.
        """
        if only_if_new and trusted == (root in self.services.trust.folders()):
            return
        if not trusted:
            await asyncio.to_thread(self.services.trust.withdraw, root)
        elif os.path.isdir(root):
            settings = config.needing_trust(root)
            await asyncio.to_thread(self.services.trust.give, root, settings, were_shown=not only_if_new)
        else:
            raise UsageError(f"{root} is not a folder.")
        for session in self.daemon.sessions.values():
            if session.project.root == root and (session.is_running or not only_if_new):
                session.settings.reload()
        if (project := self.daemon.projects.get(root)) and project.programs(self.services).mcp.servers():
            self.configured(project)

    def new_session(self, root: str | None = None, mode: Mode | None = None, *, is_isolated: bool = False) -> Session:
        """Creates and returns a session. An isolated session makes its copy at its first prompt, at the latest. Raises
        `UsageError` or `RunError`.
        """
        root = root or self.default_root()
        if not os.path.isdir(root):
            raise UsageError(f"{root} is not a folder.")
        chosen = {"mode": mode} if mode else {}
        session = self.daemon.open(self.project(root), self.sender, chosen=chosen, is_isolated=is_isolated)
        if mode:
            session.recorder.record_settings(session.settings.own)
        if self.client.stays_open and not is_isolated:
            with suppress(RunError):  # MCP servers can start while the user is typing
                self.configured(session.project)
        return session

    def unapplied_copies(self) -> dict[str, str]:
        """Returns what `copies.holdings` does, without the copies that only wait for a buffer to be saved."""
        return {
            id: held
            for id, held in copies.holdings(self.services.launch).items()
            if id not in self.daemon.awaiting_saves
        }

    def session(self, session_id: str, ahead: History | None = None) -> Session:
        """Returns the session with this id, and subscribes the client to it. A session that is only stored is opened,
        with the history that has been read `ahead`, if there is one.

        Raises `UsageError` if there is no such session, or `RunError` if it is locked or its format is too new.
        """
        if (session := self.daemon.sessions.pop(session_id, None)) is None:
            return self._open(session_id, ahead)
        self.daemon.sessions[session_id] = session
        session.attend_to(self.sender)
        return session

    @asynccontextmanager
    async def looking_at(self, session_id: str) -> AsyncIterator[Session]:
        """Yields a session for a request that changes nothing in it. A session that is only stored is not locked, and
        is closed again afterwards.
        """
        if live := self.daemon.sessions.get(session_id):
            yield live
            return
        history, log = self.store.read(session_id), Log(self.store.existing(session_id))
        session = Session(self._project_of(history), self.sender, log, chosen=history.settings)
        try:
            yield session
        finally:
            await session.close()

    async def unreviewed(self) -> list[tuple[str, Changes]]:
        """Returns the id and the changes of each open session, and of the latest stored sessions that have unreviewed
        changes in the open folders. The stored sessions stay unlocked.
        """
        stored = await self._stored_changes.listed(self.roots())
        live = reversed(self.daemon.sessions.values())
        held = [(each.id, each.changes) for each in live if self.sender in each.subscribers.with_onlookers()]
        return held + stored

    async def with_nothing_to_show(self) -> set[str]:
        """Returns the stored sessions whose unreviewed changes are all out of the files now, as on another branch. One
        with very many changes is taken to have some left.
        """
        stored = await self._stored_changes.listed(self.roots())
        return {id for id, each in stored if each.count() <= _FEW_CHANGES and not await each.listed()}

    def note_user_operation(self, source: str | None, target: str | None) -> None:
        """Takes note that the user has created, renamed or deleted a file or a folder in the editor."""
        for project in self.daemon.projects.values():
            project.observer.note_user_operation(source, target)
        if source and target:
            self._follow_rename(source, target)

    def _follow_rename(self, source: str, target: str) -> None:
        """Moves the recorded changes of a renamed file or folder to its new path, in open and in stored sessions."""
        for session_id in self._stored_changes.covering(source):
            with suppress(RunError, UsageError):  # another window may hold it
                self.session(session_id)
                self.hide(session_id)
        for session in self.daemon.sessions.values():
            session.changes.renamed(source, target)
            session.comments.renamed(source, target)

    def hide(self, session_id: str) -> None:
        """Notes that the client no longer shows the session. It is closed once it is at rest, unless another does."""
        if session := self.sessions.get(session_id):
            session.subscribers.add(self.sender, is_watching=False)

    def fork(self, session_id: str, keep_prompts: int | None) -> str:
        """Forks a session and returns the id of the fork. It also works on a session that another window holds."""
        self._make_stored(session_id, "")
        held = self.daemon.sessions.get(session_id)
        return self.store.fork(session_id, keep_prompts, is_running=bool(held and held.runs.agent))

    def rename(self, session_id: str, title: str) -> None:
        self._make_stored(session_id, title)
        self.store.rename(session_id, title)

    async def close_session(self, session_id: str) -> None:
        """Stops and closes a session, so that other daemons can open it. If another client shows the session, this
        client only leaves it.
        """
        if (session := self.daemon.sessions.get(session_id)) is None:
            self.store.existing(session_id)
        elif self._is_shown_elsewhere(session):
            session.subscribers.remove(self.sender)
        else:
            await self.daemon.close_session(session)

    async def discard(self, session_id: str) -> None:
        """Throws an isolated session's copy away. The session's next prompt starts from the project as it is at that
        time.
        """
        self._make_stored(session_id, "")
        others = (old := self.session(session_id)).subscribers.watchers
        await self.daemon.close_session(old, discard=True)
        session = self.session(session_id)
        for each in others:
            session.subscribers.add(each)
        session.events.emit(NoticeEvent("info", "The copy and its work are gone."))
        with suppress(RunError):  # until then its state would name the default mode, and no model
            await session.settings.look_up_model()

    async def delete(self, session_id: str, *, discard: bool = False) -> None:
        if (session := self.daemon.sessions.get(session_id)) is None:
            self.store.existing(session_id)
        elif self._is_shown_elsewhere(session):
            raise RunError(f"Session {session_id} is open in another window. Close it there first.", code="locked")
        else:
            session.drafts.set(None, "", [])
            await self.daemon.close_session(session, discard=discard)
        if self.store.log_path(session_id).exists():
            await asyncio.to_thread(delete_stored, self.services, session_id, discard=discard)

    def roots(self) -> list[str]:
        return self.folders or [os.path.realpath(self.default_root())]

    def session_for(self, path: str | None) -> Session:
        """Returns the most recently used session that works in the folder of `path` and is not isolated, or else a new
        session.
        """
        root = self._root_of(path) if path and not path.startswith(paths.UNTITLED) else None
        for session in reversed(self.sessions.values()):
            if not session.copy_work and (root is None or root in session.project.roots(self.folders)):
                return session
        return self.new_session(root)

    def change_folders(self, added: Iterable[str], removed: Iterable[str] = ()) -> None:
        gone = set(removed)
        self.sender.folders = list(dict.fromkeys([*(f for f in self.folders if f not in gone), *added]))

    def default_root(self) -> str:
        """Returns the folder in which a new session works by default.

        This is the first open folder that exists, or the first open folder if all are gone. With no open folder, it is
        the folder of the file that was opened last, or else the folder in which the daemon started.
        """
        if self.folders:
            return next(filter(os.path.isdir, self.folders), self.folders[0])
        editor = self.client.editor
        beside_files = [os.path.dirname(path) for path in (editor.paths() if editor else ())]
        return next(filter(os.path.isdir, reversed(beside_files)), self.services.environment.working_folder)

    def configured(self, project: Project) -> tuple[Config, list[McpServer]]:
        """Loads a project's config, starts and stops its MCP servers to match, and returns the config and the servers.
        Raises `RunError`.
        """
        project.files.require_root()
        now, warnings = self.services.load_config(project.root), list[str]()
        servers = project.programs(self.services).update_servers(now, warnings.append)
        return replace(now, warnings=(*now.warnings, *warnings)), servers

    async def close(self) -> None:
        """Takes the client away from a shared daemon, or ends a daemon of its own."""
        if self.daemon.is_shared:
            self.daemon.leave(self.sender)
        else:
            await self.daemon.close()

    def _open(self, session_id: str, ahead: History | None) -> Session:
        log = Log(self.store.existing(session_id))
        log.open()
        try:
            history = self.store.read(session_id, ahead)
            return self.daemon.open(
                self._project_of(history),
                self.sender,
                (log, history),
                history.settings,
                is_isolated=history.is_isolated,
            )
        except BaseException:
            log.close()
            raise

    def _is_shown_elsewhere(self, session: Session) -> bool:
        return any(each is not self.sender for each in session.subscribers.watchers)

    def _project_of(self, history: History) -> Project:
        """Returns the project of a stored session. If the session's folder has moved, the session goes on in the folder
        that is open now.
        """
        root = str(history.header.get("root"))
        return self.project(root if os.path.isabs(root) and os.path.isdir(root) else self.default_root())

    def _make_stored(self, session_id: str, title: str) -> None:
        if session := self.daemon.sessions.get(session_id):
            session.recorder.begin(title)

    def _root_of(self, path: str) -> str:
        """Returns the innermost open folder that contains `path`. For a file outside every open folder, returns the
        file's own folder.
        """
        around = [folder for folder in self.folders if paths.is_within(folder, path)]
        return max(around, key=len, default=os.path.dirname(path))
