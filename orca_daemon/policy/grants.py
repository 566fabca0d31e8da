"""This module stores the permissions that the user has granted for a session or a workspace, outside every
workspace.
"""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, astuple
from typing import Any

from harness.kernel.frozen import frozen
from harness.workspace.files import paths
from harness.workspace.files.checkouts import in_main_worktree
from orca_daemon.common.launch import Launch
from orca_daemon.config.state_file import StoredFile
from orca_daemon.policy.shell import families

_WORDS = {
    "command": "`{}` with any arguments",
    "exact": "exactly `{}`",
    "edits": "edits in this workspace",
    "write": "writing {}",
    "read": "reading {}",
    "folder": "reading in {}, but for secrets",
    "tool": "any call of {}",
    "input": "any input to `{}`",
    "host": "fetching from {}",
    "connection": "connecting to {} from the sandbox",
    "notes": "changing the notes for {}",
}
_ACCESS_WORDS = {
    "network": ", with the network",
    "full": ", outside the sandbox",
    "project": ", outside the sandbox, also where it runs the project's code",
}
_COVERED = {"network": ("network",), "full": ("", "network", "full"), "project": ("", "network", "full", "project")}


@frozen
class Grant:
    kind: str
    subject: str
    access: str = ""
    """This says how far the grant lifts the sandbox: `network`, `full` or `project`.

    A grant with an empty access counts only where commands are not confined.
    """

    def covers(self, other: "Grant") -> bool:
        if self.kind != other.kind or other.access not in _COVERED.get(self.access, (self.access,)):
            return False
        return self.subject == other.subject or (self.kind == "folder" and paths.is_within(self.subject, other.subject))

    def __str__(self) -> str:
        words = _WORDS.get(self.kind, "{}").format(self.subject)
        if self.kind == "command" and families.has_discarding_uses(self.subject):
            words += " that discard no work"
        elif self.kind == "command" and self.subject.startswith("curl "):
            words = f"`curl` to {self.subject.removeprefix('curl ')}"
        return words + _ACCESS_WORDS.get(self.access, "")


@frozen
class StoredGrant:
    workspace: str
    session: str | None
    """This is the id of the session that the grant is for, or None if it holds for every session in the workspace."""
    kind: str
    """This is the grant's kind, followed by `+` and its access if it has an access, as in `command+network`."""
    subject: str

    @property
    def grant(self) -> Grant:
        kind, _, access = self.kind.partition("+")
        return Grant(kind, self.subject, access)

    @property
    def id(self) -> str:
        return hashlib.sha256(ascii(astuple(self)).encode()).hexdigest()[:8]


class Grants:
    """This class reads and writes the file of stored grants. Its methods raise `RunError` if that fails."""

    def __init__(self, launch: Launch) -> None:
        self._environment = launch.environment
        self._file = StoredFile(
            launch.folders.state / "grants.json", "grants", _decode, lambda all: [*map(asdict, all)]
        )

    def entries(self) -> list[StoredGrant]:
        return self._file.read()

    def holding(self, workspace: str, session: str) -> list[StoredGrant]:
        return [each for each in self.of_workspace(workspace) if each.session in (None, session)]

    def of_workspace(self, workspace: str) -> list[StoredGrant]:
        """Returns the grants that are stored for `workspace`. The worktrees of a repository share their grants."""
        folders = (
            (workspace, in_main_worktree(workspace, self._environment.real_home)) if (entries := self.entries()) else ()
        )
        return [each for each in entries if each.workspace in folders]

    def held(self, workspace: str, session: str) -> list[Grant]:
        return [each.grant for each in self.holding(workspace, session)]

    def add(self, grants: Iterable[Grant], workspace: str, session: str | None) -> None:
        workspace = in_main_worktree(workspace, self._environment.real_home)
        new = [
            StoredGrant(workspace, session, f"{each.kind}+{each.access}".rstrip("+"), each.subject) for each in grants
        ]
        self._file.update(lambda entries: list(dict.fromkeys([*entries, *new])))

    def revoke(self, chosen: Callable[[StoredGrant], bool]) -> int:
        if count := sum(map(chosen, self.entries())):
            self._file.update(lambda entries: [entry for entry in entries if not chosen(entry)])
        return count


def _decode(listed: Any) -> list[StoredGrant]:
    entries = [StoredGrant(**each) for each in ([] if listed is None else listed)]
    if not all(isinstance(value, str) for e in entries for value in (e.workspace, e.session or "", e.kind, e.subject)):
        raise TypeError("a grant holds something other than text")
    return entries
