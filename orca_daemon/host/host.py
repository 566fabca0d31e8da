"""The sessions of one process."""

import asyncio
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from harness.kernel import NoticeEvent, RunError
from harness.workspace import Buffer, Splice, paths
from orca_daemon.host import config
from orca_daemon.host.config import Config
from orca_daemon.host.door import Door
from orca_daemon.host.services import Services
from orca_daemon.host.session import Session
from orca_daemon.host.settings import Mode
from orca_daemon.host.watcher import Watcher


class UsageError(Exception):
    """The caller asked for something that cannot be done as asked."""


@dataclass(frozen=True, slots=True)
class Status:
    config: Config | None
    problems: list[str]


class Host:
    """`flags` are settings that win over all others."""

    def __init__(self, flags: Mapping[str, object], door: Door) -> None:
        self.sessions: dict[str, Session] = {}
        """The one that was used last comes last."""
        self.services = Services(flags, door, Watcher(self._touched, self._warn) if door.stays_open else None)

    async def status(self) -> Status:
        services = self.services
        try:
            now = config.load(services.flags, self._default_root(), services.trust)
            return Status(now, services.models.problems(now.settings, await services.keys.get(now.settings.provider)))
        except RunError as error:
            return Status(None, [str(error)])

    async def set_trust(self, root: str, trusted: bool) -> None:
        """Takes effect in mid-run too. Raises `RunError`."""
        if not trusted:
            await asyncio.to_thread(self.services.trust.withdraw, root)
        elif os.path.isdir(root):
            await asyncio.to_thread(self.services.trust.give, root, config.needing_trust(root))
        else:
            raise UsageError(f"{root} is not a folder.")
        for session in self.sessions.values():
            if session.is_running and session.desk.workspace.root == root:
                session.reload()

    def new_session(self, root: str | None = None, mode: Mode | None = None) -> Session:
        root = root or self._default_root()
        if not os.path.isdir(root):
            raise UsageError(f"{root} is not a folder.")
        session = Session(root, self.services, mode)
        self.sessions[session.id] = session
        return session

    def session(self, session_id: str) -> Session:
        if session_id not in self.sessions:
            raise UsageError(f"There is no session {session_id[:80]!r}.")
        self.sessions[session_id] = session = self.sessions.pop(session_id)
        return session

    def session_for(self, path: str | None) -> Session:
        """The latest session that works where `path` is, or else a new one."""
        root = self._root_of(path) if path and not path.startswith(paths.UNTITLED) else None
        for session in reversed(self.sessions.values()):
            if root is None or root in session.desk.workspace.roots():
                return session
        return self.new_session(root)

    def change_folders(self, added: Iterable[str], removed: Iterable[str] = ()) -> None:
        gone = set(removed)
        self.services.folders = list(dict.fromkeys([*(f for f in self.services.folders if f not in gone), *added]))

    def typed(self, path: str, before: Buffer, splice: Splice, after: Buffer) -> None:
        for session in self.sessions.values():
            session.desk.typed(path, before, splice, after)

    def settled(self, path: str) -> None:
        for session in self.sessions.values():
            session.desk.settled(path)

    async def close(self) -> None:
        await asyncio.gather(*(session.close() for session in self.sessions.values()))
        await self.services.models.aclose()
        if self.services.watcher:
            await self.services.watcher.close()

    def _touched(self, path: str) -> None:
        for session in self.sessions.values():
            session.desk.touched(path)

    def _warn(self, message: str) -> None:
        if self.sessions:
            next(reversed(self.sessions.values())).emit(NoticeEvent("warning", message))

    def _root_of(self, path: str) -> str:
        """A file outside every folder has its own folder as its root."""
        around = [folder for folder in self.services.folders if paths.is_within(folder, path)]
        return max(around, key=len, default=os.path.dirname(path))

    def _default_root(self) -> str:
        editor = self.services.door.editor
        beside_files = [os.path.dirname(path) for path in (editor.paths() if editor else ())]
        return next(filter(os.path.isdir, [*self.services.folders, *reversed(beside_files)]), None) or os.getcwd()
