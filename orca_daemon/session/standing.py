"""This module says in one word what a session needs from the user, for the lists of sessions."""

from collections.abc import Mapping
from typing import Literal

from orca_daemon.session.session import Session
from orca_daemon.storage.marks import Marks
from orca_daemon.storage.store import SessionStore

Standing = Literal["waiting", "working", "failed", "unapplied", "unreviewed", "finished", "serving", "done"]


def standing_of(
    session_id: str,
    session: Session | None,
    copies: Mapping[str, str],
    store: SessionStore,
    is_serving: bool = False,
    is_dormant: bool = False,
) -> tuple[Standing, str]:
    """Returns a session's standing and the label to show for it. `session` is None unless the session is open in this
    daemon. `copies` says what the copy of each closed session holds.
    One that `is_serving` has a background process in another daemon. The changes of one that `is_dormant` are not in
    the files now.
    """
    mark = session.activity if session and session.activity != "idle" else Marks(store).of(session_id)
    match mark:
        case "waiting":
            return "waiting", "waiting for you"
        case "working" if not session or session.activity != "idle":
            return "working", "working"
        case "failed" | "cut off":
            return "failed", mark
    if session:
        has_unapplied = bool(session.copy_work and session.copy_work.isolation.unapplied_count)
    else:
        has_unapplied = copies.get(session_id) == "files"
    if has_unapplied:
        return "unapplied", "done, with work to apply"
    if session.changes.count() if session else store.is_unreviewed(session_id) and not is_dormant:
        return "unreviewed", "done, with changes to review"
    if mark == "finished":
        return "finished", "done, and not seen yet"
    if is_serving or (session and session.process_count):
        return "serving", "done, with a process running"
    return "done", "done, with commits in its copy" if copies.get(session_id) == "commits" else ""
