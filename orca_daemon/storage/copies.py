"""This module lists and removes the copies of projects on this machine. Everything here blocks."""

import os

from harness.workspace.copies import notes, sweeping
from harness.workspace.copies.copy import Copy
from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch


def ids(launch: Launch) -> list[str]:
    """Returns the ids of the stored copies. A session's copy has the same id as the session."""
    return next(os.walk(launch.folders.copies), ("", [], []))[1]


def holdings(launch: Launch) -> dict[str, str]:
    """Returns for each copy whether it was left with `files` or `commits` that the project lacks, or with `nothing`."""
    return {id: notes.read(os.path.join(launch.folders.copies, id)).holds for id in ids(launch)}


def stored(launch: Launch) -> list[Copy]:
    return list(sweeping.stored_copies(launch.folders.copies, launch.environment))


def sweep(launch: Launch) -> None:
    sweeping.sweep(launch.folders.copies, launch.environment)


def remove(copy_id: str, launch: Launch, *, discard: bool) -> bool:
    """Removes a copy, and returns False if there is no such copy. Raises `UsageError` if the copy holds work that the
    project lacks and `discard` is false. It may also raise `RunError`.
    """
    if not (found := next((each for each in stored(launch) if each.id == copy_id), None)):
        return False
    found.lock()
    try:
        if not discard and found.holds_work({}):
            raise UsageError(
                "Its copy has work that the project does not have. Apply that, keep it as a branch, or discard it "
                f"first: /discard force in the chat, or `orca-daemon sessions --discard {copy_id}`."
            )
        found.remove()
    finally:
        found.unlock()
    return True
