"""This module lists and removes the copies of projects on this machine. Every function blocks, and imports little if
there are no copies.
"""

import os
from typing import TYPE_CHECKING

from orca_daemon.config.folders import copies_folder
from orca_daemon.errors import UsageError

if TYPE_CHECKING:
    from harness.workspace.copies.copy import Copy


def ids() -> list[str]:
    """Returns the ids of the stored copies. A session's copy has the same id as the session."""
    return next(os.walk(copies_folder()), ("", [], []))[1]


def stored() -> "list[Copy]":
    if not ids():
        return []
    from harness.workspace.copies.copy import stored_copies

    return list(stored_copies(copies_folder()))


def sweep() -> None:
    if ids():
        from harness.workspace.copies.copy import sweep

        sweep(copies_folder())


def remove(copy_id: str, *, discard: bool) -> bool:
    """Removes a copy, and returns False if there is no such copy. Raises `UsageError` if the copy holds work that the
    project lacks and `discard` is false. It may also raise `RunError`.
    """
    if not (copy := next((each for each in stored() if each.id == copy_id), None)):
        return False
    copy.lock()
    try:
        if not discard and copy.holds_work({}):
            raise UsageError(
                "Its copy has work that the project does not have. Apply that, keep it as a branch, or discard it "
                f"first: /discard force in the chat, or `orca-daemon sessions --discard {copy_id}`."
            )
        copy.remove()
    finally:
        copy.unlock()
    return True
