"""This module works out which paths the confined commands of one project may read and write."""

import hashlib
import os
import sys
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from harness.environment import Environment
from harness.kernel.frozen import frozen
from harness.workspace.files import paths
from harness.workspace.files.checkouts import linked_folder, top_of
from harness.workspace.files.virtual_environment import environments_in
from harness.workspace.processes.confinement import Access
from harness.workspace.sandbox import settings_files, toolchains, variables
from harness.workspace.sandbox.self_test import self_test, tracing_self_test
from harness.workspace.sandbox.survey import Mark, Survey
from harness.workspace.sandbox.walls import SandboxError, Walls

MAX_BOUNDARIES = 1000


@frozen
class Limits:
    """Limits say what the user's settings have the sandbox hide, protect and open. All paths are absolute."""

    mark: Callable[[str], Mark | None]
    """This function returns the protection that a path needs, and is called for each path in the project.

    Its answers are cached for as long as later limits have a `mark` that compares equal.
    """
    conceals: Callable[[str], bool] = lambda path: True
    """This function returns whether the secret file at a path must stay hidden."""
    other_roots: Sequence[str] = ()
    private: Sequence[str] = ()
    """These folders are hidden, except for the paths in them that are opened by name, as in `readable`."""
    readable: Sequence[str] = ()
    writable: Sequence[str] = ()
    protected: Sequence[str] = ()
    hidden: Sequence[str] = ()
    """These paths are hidden. `hidden` and `protected` override every other setting."""
    own_git: str = ""
    """Commands may write in this `.git`, which is that of a copy, except for what is `protected`."""


class ProjectSandbox:
    """A sandbox works out the walls for the commands of one project, and keeps its files under `store`.

    Its methods block, and raise `SandboxError`. If the project is a copy, it shares the caches of its `original`.
    """

    def __init__(self, root: str, store: str, environment: Environment, original: str = "") -> None:
        self.environment = environment
        self.root = root
        self.store = store
        self.caches = os.path.join(store, "caches", hashlib.sha256(os.fsencode(original or root)).hexdigest()[:16])
        self._lock = threading.Lock()
        self._outside: Walls | None = None
        self._settings_files: list[str] = []
        self._surveys: dict[str, Survey] = {}
        self._surveyed_with: object = None
        self._testing_tracer = threading.Lock()
        self._tracing_problem: str | None = None

    @property
    def has_passed(self) -> bool:
        return self._outside is not None

    def check(self) -> None:
        """Runs the self-test and finds the user's toolchains, unless the self-test has passed before."""
        with self._lock:
            if self._outside:
                return
            self._require_small()
            try:
                self_test([self.root], self.environment)
            except OSError as error:
                raise SandboxError(f"the self-test failed: {error}") from None
            walls = toolchains.system_walls()
            for path in toolchains.installed([self.root], self.environment):
                walls.open(path, "read")
            self._settings_files = settings_files.of_user(self.root, self.environment)
            self._outside = walls

    def marked(self, limits: Limits) -> dict[str, Mark]:
        """Surveys the project as it is now, and returns each path that needs protection, with its mark."""
        self._require_small()
        roots = dict.fromkeys([self.root, *self._beside(limits)])
        with self._lock:
            if limits.mark != self._surveyed_with:
                self._surveyed_with, self._surveys = limits.mark, {}
            self._surveys = {root: self._surveys.get(root) or Survey(root, limits.mark) for root in roots}
            found = {path: mark for survey in self._surveys.values() for path, mark in survey.marked().items()}
        if len(found) > MAX_BOUNDARIES:
            fix = "Write deny rules that name folders, or open a smaller folder."
            raise SandboxError(f"the project has over {MAX_BOUNDARIES:,} secret, denied or protected paths", fix)
        return found

    def tracing_problem(self) -> str:
        """Returns why confined commands cannot be traced, or "" if they can. The first call runs a self-test."""
        with self._testing_tracer:
            if self._tracing_problem is None:
                self._tracing_problem = tracing_self_test([self.root], self.environment)
            return self._tracing_problem

    def walls(self, access: Access, limits: Limits, marked: dict[str, Mark], unrecorded: Collection[str]) -> Walls:
        """Returns the walls for one command that runs with `access`.

        The `unrecorded` paths are made read-only, since nothing could restore them if the command changed them.
        """
        if len(unrecorded) > MAX_BOUNDARIES:
            fix = "Move them into a few folders, or name their folder under [sandbox] writable."
            raise SandboxError(f"over {MAX_BOUNDARIES:,} ignored paths are too large to keep a copy of", fix)
        walls = self._around(access, limits)
        walls.open(self.root, "read" if access == "read" else "write")
        opened = [path for path in map(os.path.realpath, limits.readable) if paths.is_within(self.root, path)]
        for path, mark in marked.items():
            is_open = mark == "secret" and (_is_in(opened, path) or not limits.conceals(path))
            walls.limit(path, "read" if mark == "protected" or is_open else "none")
        for path in *unrecorded, *(each for each in (sys.prefix,) if paths.is_within(self.root, each)):
            walls.limit(path, "read")
        self._open_named(walls, access, limits)
        for path in limits.private:
            walls.open(path, "none")
        os.makedirs(self.caches, 0o700, exist_ok=True)
        walls.open(self.caches, "write")
        if os.path.isfile(os.path.join(self.root, "Cargo.toml")):
            variables.seed_cargo(self.caches, self.environment)
        if limits.own_git and access != "read":
            walls.open(limits.own_git, "write")
        for path in limits.protected:
            walls.limit(path, "read")
        for path in limits.hidden:
            walls.limit(path, "none")
        return walls

    def settings_files(self, limits: Limits, marked: dict[str, Mark]) -> list[str]:
        """Returns the settings of git and of package managers that commands may see, without their passwords."""
        files = [*self._settings_files]
        if top := top_of(self.root, self.environment.real_home):
            files += settings_files.of_checkout(top)
        secret = (path for path, mark in marked.items() if mark == "secret" and limits.conceals(path))
        files += (path for path in secret if os.path.basename(path) == ".npmrc" and not os.path.islink(path))
        hidden = [*map(os.path.realpath, limits.hidden)]
        found = filter(os.path.isfile, files)
        return [each for each in found if limits.mark(each) != "hidden" and not _is_in(hidden, os.path.realpath(each))]

    def _require_small(self) -> None:
        if paths.is_within(self.root, self.environment.real_home):
            raise SandboxError("the project holds your whole home folder", "Open a smaller folder.")

    def _around(self, access: Access, limits: Limits) -> Walls:
        """Returns walls that open for reading everything outside the project that a command may read."""
        assert self._outside
        walls = self._outside.copy()
        walls.has_network = access == "network"
        readable = self._beside(limits)
        for folder in environments_in(self.root):
            readable += toolchains.python_of(folder, self.environment)
        if (top := top_of(self.root, self.environment.real_home)) and (linked := linked_folder(top)):
            readable.append(linked)
        for path in readable:
            walls.open(path, "read")
        return walls

    def _beside(self, limits: Limits) -> list[str]:
        """Returns the other folders that commands may read: the rest of the checkout, and the editor's other folders.

        Changes in these folders are not recorded.
        """
        home = self.environment.real_home
        folders = [*filter(None, [top_of(self.root, self.environment.real_home)]), *limits.other_roots]
        return [each for each in folders if not paths.is_within(self.root, each) and not paths.is_within(each, home)]

    def _open_named(self, walls: Walls, access: Access, limits: Limits) -> None:
        for path in limits.readable:
            if walls.right_at(os.path.realpath(path)) == "none":
                walls.open(path, "read")
        for path in limits.writable:
            walls.open(path, "read" if access == "read" else "write")
        named = [*map(os.path.realpath, (*limits.readable, *limits.writable))]
        for folder in (each for each in named if not paths.is_within(self.root, each)):
            with suppress(OSError):
                for path in (entry.path for entry in os.scandir(folder) if entry.path not in named):
                    if mark := limits.mark(path):
                        walls.limit(path, "read" if mark == "protected" else "none")


def _is_in(folders: Collection[str], path: str) -> bool:
    return any(paths.is_within(folder, path) for folder in folders)
