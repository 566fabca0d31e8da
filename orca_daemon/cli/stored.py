"""This module finds the session that `--resume` or `--continue` refers to."""

import argparse

from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.storage.store import SessionStore


def chosen_session(options: argparse.Namespace, launch: Launch) -> str | None:
    """Returns the id of the session to resume, or of a new fork of it for `--fork`. None means a new session."""
    if not options.resume and not options.latest:
        if options.fork:
            raise UsageError("--fork needs --resume or --continue.")
        return None
    store = SessionStore(launch.folders.sessions, launch.environment.clock)
    here = launch.environment.working_folder
    if not (session_id := options.resume or _latest(store, here, is_for_chat=options.command == "chat")):
        raise UsageError("There is no session in this folder to continue.")
    store.require_in(here, session_id)
    return store.fork(session_id, None) if options.fork else session_id


def _latest(store: SessionStore, root: str, *, is_for_chat: bool) -> str | None:
    """Returns the folder's latest session. For the chat, one that a script has made comes after all others."""
    ids = [each.id for each in store.summaries() if each.root == root]
    return next((each for each in ids if not (is_for_chat and store.is_scripted(each))), ids[0] if ids else None)
