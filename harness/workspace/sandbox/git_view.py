"""This module lets git's read-only commands work in the sandbox. Everything here blocks."""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from harness import atomic
from harness.environment import Environment
from harness.workspace.files.stamps import stamp
from harness.workspace.snapshots.git import GitError
from harness.workspace.snapshots.repository import Repository


class MaskedIndex:
    """This class keeps a copy of git's index in which the files that the sandbox hides are marked as unchanged.

    With the real index, git would show those files as rewritten.
    """

    def __init__(self, folder: str, environment: Environment) -> None:
        self._environment = environment
        self._folder = folder
        self._index = ""
        self._made_for: object = None
        self._marked: Collection[str] = ()
        self._stand_ins: dict[str, str] = {}

    def stand_ins(self, git: str, top: str, hidden: Collection[str]) -> dict[str, str]:
        """Returns a mapping from the path of the real index to the path of its copy, renewing the copy if it is stale.

        The mapping is empty if git tracks none of the `hidden` paths, or if the copy cannot be made.
        """
        if self._made_for != (top, hidden, stamp(self._index)):
            shutil.rmtree(self._folder, ignore_errors=True)
            self._stand_ins = {}
            with suppress(GitError, OSError):
                self._copy(git, top, hidden)
        return self._stand_ins

    def mark_in_place(self, git: str, top: str, hidden: Collection[str]) -> None:
        """Marks the `hidden` files in the index itself, once, for a repository in which commands may commit."""
        index = os.path.join(top, ".git", "index")
        if self._marked != hidden and os.path.isfile(index) and not os.path.islink(index):
            self._marked = hidden
            with suppress(OSError):
                if copy := self.stand_ins(git, top, hidden).get(index):
                    atomic.write(index, Path(copy).read_bytes())

    def _copy(self, git: str, top: str, hidden: Collection[str]) -> None:
        if repository := Repository.find(git, top, self._folder, self._environment):
            self._index = os.path.join(repository.git_folder, "index")
            self._made_for = top, hidden, stamp(self._index)
            named = [f":(literal){os.path.relpath(path, top)}" for path in hidden]
            if held := repository.start("ls-files", "-z", "--", *named).output():
                marking = "update-index", "--no-split-index", "--skip-worktree", "-z", "--stdin"
                repository.start(*marking, given=held).output()
                self._stand_ins = {self._index: os.path.join(self._folder, "index")}
