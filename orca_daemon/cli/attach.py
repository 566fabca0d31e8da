"""`orca-daemon attach` opens the chat on a session that is at work, or that needs the user, in whatever folder."""

import argparse
import os

from orca_daemon.cli import chat
from orca_daemon.cli.parser import flags
from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.joining import control
from orca_daemon.storage.marks import Marks
from orca_daemon.storage.store import SessionHeading, SessionStore

_URGENCY = "waiting", "working", "failed", "cut off", "finished"


def main(options: argparse.Namespace, launch: Launch) -> int:
    chat.require_terminal()
    store = SessionStore(launch.folders.sessions, launch.environment.clock)
    if options.id:
        store.existing(options.id)
        session = next(each for each in store.summaries() if each.id == options.id)
    else:
        session = _most_urgent(store, launch.environment.working_folder)
    given = flags(options)
    if session.root and os.path.isdir(session.root):
        os.chdir(session.root)
    return chat.start(given, session.id)


def _most_urgent(store: SessionStore, folder: str) -> SessionHeading:
    """Returns the session that needs the user most, or else one that a window has open. Those of `folder`
    come first.
    """
    marks, live = Marks(store), {id for daemon in control.running() for id in daemon.sessions}
    found = [(each, mark) for each in store.summaries() if (mark := marks.of(each.id)) or each.id in live]
    if not found:
        raise UsageError("No session is at work or needs you. `orca-daemon --continue` opens the latest one here.")
    return min(found, key=lambda pair: (pair[0].root != folder, (*_URGENCY, None).index(pair[1])))[0]
