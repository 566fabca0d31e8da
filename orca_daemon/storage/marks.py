"""This module stores in one word what each session is doing, or has done unseen, so that any process can tell."""

from contextlib import suppress
from pathlib import Path
from typing import Literal, cast, get_args

from orca_daemon.storage.log import is_held
from orca_daemon.storage.store import SessionStore

Mark = Literal["working", "waiting", "failed", "finished"]
"""A session is `waiting` for an answer. It stays `failed` or `finished` until somebody has seen that."""


class Marks:
    """This class reads and writes the marks of the sessions in `store`. A mark that cannot be stored is left out."""

    def __init__(self, store: SessionStore) -> None:
        self._store = store

    def put(self, session_id: str, mark: Mark | None) -> None:
        path = self._path(session_id)
        with suppress(OSError):
            if mark is None:
                path.unlink()
            elif self._store.log_path(session_id).exists():
                path.write_text(mark, "ascii")

    def of(self, session_id: str) -> Mark | Literal["cut off"] | None:
        """Returns the session's mark. A session is `cut off` if the process that ran it has died during a run."""
        try:
            mark = self._path(session_id).read_text("ascii")
        except (OSError, ValueError):
            return None
        if mark in ("working", "waiting") and not is_held(self._store.log_path(session_id)):
            return "cut off"
        return cast(Mark, mark) if mark in get_args(Mark) else None

    def is_running(self, session_id: str) -> bool:
        return self.of(session_id) in ("working", "waiting")

    def _path(self, session_id: str) -> Path:
        return self._store.log_path(session_id).with_suffix(".mark")
