"""This module describes a call whose changes to files are being recorded."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Protocol

from harness.workspace.changes.records import Author
from harness.workspace.processes.confinement import TracingLauncher
from harness.workspace.snapshots.differences import Outcome


class Owner(Protocol):
    """An owner is the session whose journal gets a call's changes."""

    session_id: str

    async def take(self, outcome: Outcome, call: "RecordedCall") -> Collection[str]:
        """Records the outcome, and returns the ignored files that it left out because a command had made them."""

    def note_shared(self, paths: Collection[str], call: "RecordedCall") -> None:
        """Notes that the call may have changed these files, which another session lists."""


@dataclass(slots=True, eq=False)
class RecordedCall:
    """This is a call, a hook or a session's untraced background processes, with what it has been found to do."""

    owner: Owner
    author: Author
    is_traced: bool = False
    named: frozenset[str] = frozenset()
    """The call names these files and folders, and does nothing else that takes time. So their changes are its own."""
    is_background: bool = False
    is_models: bool = True
    """This is false for a hook or the like, whose changes the model does not expect."""
    launcher: TracingLauncher | None = None
    """For a traced call that has begun, this starts its processes."""
    diverged_before: frozenset[str] = frozenset()
    """These files had unsaved text, and had changed on disk too, before the call began."""
    has_ended: bool = False
    has_moved_head: bool = False
    file_count: int = 0
    """This counts the files of the outcome that is being recorded, also those that are not in `changed` yet."""
    changed: dict[str, str] = field(default_factory=dict)
    """This has a word on what the call did to each file that the model has not been told of. It is empty for
    an edit.
    """
    uncertain: dict[str, str] = field(default_factory=dict)
    """This is the same for the files that changed while the call ran, perhaps by another program."""
    remarks: list[str] = field(default_factory=list)
    """The model has yet to hear these sentences."""

    def names(self, path: str) -> bool:
        return is_among(path, self.named)


def is_among(path: str, places: Collection[str]) -> bool:
    """Returns whether `path` is one of `places`, or lies inside one."""
    return bool(places) and (path in places or any(str(folder) in places for folder in PurePath(path).parents))
