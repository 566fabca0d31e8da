"""This module keeps a worker's own copy of one commit, and makes the patch of what the task changed in the copy."""

import os
from pathlib import Path

from harness.environment import Environment
from harness.workspace.copies.checkout import GitCheckout, explained
from harness.workspace.files import paths
from orca_daemon.common.errors import UsageError
from orca_daemon.fleet.git import git


class TaskCopy:
    """A task copy is the checkout in which a worker does its task. Its methods block, and raise `RunError` or
    `UsageError`.
    """

    def __init__(self, scratch: Path, environment: Environment) -> None:
        self._environment = environment
        self._pack, self._patch = scratch / "pack", scratch / "patch"
        self._checkout = GitCheckout(str(scratch / "repository"), str(scratch / "base"), environment)
        self._base = ""

    @property
    def top(self) -> str:
        return self._checkout.top

    def receive(self, data: bytes) -> None:
        with self._pack.open("ab") as file:
            file.write(data)

    def check_out(self, commit: str, folder: str, excludes: str) -> str:
        """Checks out `commit` from the uploaded pack, and returns the path of `folder` in the copy."""
        if self._base or not self._pack.exists():
            raise UsageError("Upload a pack, and check it out once.")
        # A batch that was started from a hook has variables that lead to the user's own repository.
        for name in git(self._environment, "rev-parse", "--local-env-vars").decode().split():
            self._environment.variables.pop(name, None)
        with explained("check out the commit"):
            self._base = self._checkout.unpack(str(self._pack), commit, excludes)
        if not paths.is_within(self._checkout.top, place := os.path.realpath(self._checkout.path(folder))):
            raise UsageError("folder: it is outside the repository")
        os.makedirs(place, exist_ok=True)
        return place

    def patch(self, offset: int, count: int) -> tuple[bytes, int]:
        """Returns up to `count` bytes of the patch from `offset`, and the patch's size. An offset of 0 makes the patch
        anew.
        """
        if not self._base:
            raise UsageError("Nothing was checked out.")
        if offset == 0:
            with explained("make the patch"):
                self._checkout.write_patch(self._base, str(self._patch))
        with self._patch.open("rb") as file:
            file.seek(offset)
            return file.read(count), self._patch.stat().st_size
