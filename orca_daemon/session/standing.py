"""This module says in one word what a session needs from the user, for the list of sessions."""

from collections.abc import Collection
from typing import Literal

from orca_daemon.session.session import Session
from orca_daemon.storage.store import SessionStore

Standing = Literal["waiting", "working", "unapplied", "unreviewed", "done"]


def standing_of(
    session_id: str, session: Session | None, copy_ids: Collection[str], store: SessionStore
) -> tuple[Standing, str]:
    """Returns a session's standing and the label to show for it. `session` is None unless the session is open in this
    daemon. A closed session in `copy_ids` counts as unapplied, since it keeps its copy only if the copy holds work.
    """
    if session and session.activity != "idle":
        return session.activity, "waiting for you" if session.activity == "waiting" else "working"
    if session.copy_work and session.copy_work.isolation.unapplied_count if session else session_id in copy_ids:
        return "unapplied", "done, with work to apply"
    if session.changes.count() if session else store.is_unreviewed(session_id):
        return "unreviewed", "done, with changes to review"
    return "done", ""
