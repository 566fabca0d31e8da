"""The sessions of one process."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import dataclass

from orca_daemon.host import config
from orca_daemon.host.assembly import Models
from orca_daemon.host.door import Door
from orca_daemon.host.session import Session
from orca_daemon.host.settings import Settings


class UsageError(Exception):
    """The caller asked for something that cannot be done as asked."""


@dataclass(frozen=True, slots=True)
class Status:
    settings: Settings | None
    problems: list[str]


class Host:
    """`flags` are settings that win over all others."""

    def __init__(self, flags: Mapping[str, object], door: Door) -> None:
        self.folders: list[str] = []
        self.sessions: dict[str, Session] = {}
        self._flags = flags
        self._door = door
        self._models = Models()

    def status(self) -> Status:
        try:
            settings = config.load(self._flags, self._default_root()).settings
        except config.ConfigError as error:
            return Status(None, [str(error)])
        return Status(settings, self._models.problems(settings))

    def new_session(self, root: str | None = None, mode: str | None = None) -> Session:
        root = root or self._default_root()
        if not os.path.isdir(root):
            raise UsageError(f"{root} is not a folder.")
        session = Session(root, {**self._flags, **({"mode": mode} if mode else {})}, self._models, self._door)
        self.sessions[session.id] = session
        return session

    def session(self, session_id: str) -> Session:
        if session_id not in self.sessions:
            raise UsageError(f"There is no session {session_id[:80]!r}.")
        return self.sessions[session_id]

    async def close(self) -> None:
        await asyncio.gather(*(session.close() for session in self.sessions.values()))
        await self._models.aclose()

    def _default_root(self) -> str:
        return self.folders[0] if self.folders else os.getcwd()
