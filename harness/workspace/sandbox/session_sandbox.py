"""This module confines the commands of one session."""

import asyncio
import os
import threading
from collections.abc import Callable, Collection
from functools import partial

from harness.kernel.frozen import frozen
from harness.workspace.changes.observer import Observer
from harness.workspace.files import paths
from harness.workspace.files.checkouts import top_of
from harness.workspace.processes.confinement import Access, Confinement
from harness.workspace.sandbox import git_view, toolchains
from harness.workspace.sandbox.sandbox import Limits, ProjectSandbox
from harness.workspace.sandbox.self_test import new_enclosure
from harness.workspace.sandbox.survey import Mark
from harness.workspace.sandbox.walls import SandboxBackend, SandboxError, Walls
from harness.workspace.snapshots.folder import SnapshotFolder


@frozen
class Prepared:
    """This value holds the confinement of one command, with the walls and marked paths that it was made from."""

    confinement: Confinement
    walls: Walls
    marked: dict[str, Mark]


class SessionSandbox:
    """This class prepares the confinement of each command in one session.

    `limits` is called again for each command, in a thread.
    """

    def __init__(self, sandbox: ProjectSandbox, observer: Observer, limits: Callable[[], Limits]) -> None:
        self._sandbox = sandbox
        self._observer = observer
        self._limits = limits
        self._lock = threading.Lock()
        self._own: tuple[SnapshotFolder, SandboxBackend, git_view.MaskedIndex] | None = None
        self._checking: asyncio.Task[SandboxError | None] | None = None
        self._failure: SandboxError | None = None

    def forget_failure(self) -> None:
        """Forgets a failed check or a failed `prepare`, so that the next check tries again."""
        if self._failure or (self._checking and self._checking.done() and self._checking.result()):
            self._checking = self._failure = None

    def start_check(self, *, expects_commands: bool = False) -> "asyncio.Task[SandboxError | None]":
        """Starts to check whether commands can be confined, unless a check has begun already, and returns the task."""
        self._checking = self._checking or asyncio.create_task(asyncio.to_thread(self._check, expects_commands))
        return self._checking

    async def problem(self, *, for_writing: bool) -> SandboxError | None:
        """Returns the reason why commands cannot be confined, or None if they can be.

        With `for_writing`, it is also a problem if the changes that commands make cannot be recorded.
        """
        if problem := self._failure or await asyncio.shield(self.start_check()):
            return problem
        if for_writing and not await self._observer.covers():
            return SandboxError(f"what commands change could not be undone ({self._observer.problem})")
        return None

    async def prepare(self, access: Access) -> Prepared:
        """Builds the confinement for one command, or raises `SandboxError`.

        Call this method only after the observer has begun to record the command.
        """
        try:
            limits, marked = await asyncio.to_thread(self._survey)
            unrecorded = [] if access == "read" else await self._observer.keep(partial(self._uncovered, limits))
            if unrecorded is None:
                raise SandboxError(f"what commands change could not be undone ({self._observer.problem})")
            return await asyncio.to_thread(self._prepare, access, limits, marked, unrecorded)
        except (SandboxError, OSError) as error:
            self._failure = error if isinstance(error, SandboxError) else SandboxError(str(error))
            raise self._failure from None

    async def created(self, before: Prepared) -> list[str]:
        """Returns the protected and denied paths that have appeared since `before` was prepared."""
        try:
            _, now = await asyncio.to_thread(self._survey)
        except SandboxError:  # the next command runs into the same error, and reports it
            return []
        return [
            path for path, mark in now.items() if mark != "secret" and path not in before.marked and _is_stored(path)
        ]

    async def close(self) -> None:
        """Ends every process that commands have left running, and deletes the session's temporary folder."""
        if self._checking:
            await asyncio.wait([self._checking])
        if self._own:
            await asyncio.to_thread(self._close)

    def _check(self, expects_commands: bool) -> SandboxError | None:
        try:
            self._sandbox.check()
            limits, marked = self._survey()
            if expects_commands:  # start the enclosure now, so that the first command need not wait for it
                self._prepare("read", limits, marked, ())
        except SandboxError as error:
            return error
        except OSError as error:
            return SandboxError(str(error))
        return None

    def _survey(self) -> tuple[Limits, dict[str, Mark]]:
        limits = self._limits()
        return limits, self._sandbox.marked(limits)

    def _uncovered(self, limits: Limits, coverage: object, covers: Callable[[str], bool]) -> dict[str, list[str]]:
        given_up = [*map(os.path.realpath, limits.writable)]
        return self._sandbox.uncovered(
            (coverage, given_up), lambda path: covers(path) or any(paths.is_within(each, path) for each in given_up)
        )

    def _prepare(
        self, access: Access, limits: Limits, marked: dict[str, Mark], unrecorded: Collection[str]
    ) -> Prepared:
        root = self._sandbox.root
        walls = self._sandbox.walls(access, limits, marked, unrecorded)
        with self._lock:
            folder, enclosure, index = self._own = self._own or self._open()
            top = top_of(root, self._sandbox.environment.real_home) or ""
            hidden = [path for path, right in walls.boundaries() if right == "none" and paths.is_within(top, path)]
            if top and hidden and (git := self._sandbox.environment.find_program("git", [root])):
                walls.stand_ins = {
                    path: copy
                    for path, copy in index.stand_ins(git, top, hidden).items()
                    if walls.right_at(path) == "read"
                }
            walls.stand_ins |= toolchains.npm_stand_in(
                walls, os.path.join(folder.path, "npmrc"), self._sandbox.environment
            )
            prefix = enclosure.prefix(walls, root)
        variables = partial(
            toolchains.variables,
            caches=self._sandbox.caches,
            temporary=enclosure.temporary,
            has_network=walls.has_network,
            environment=self._sandbox.environment,
        )
        return Prepared(Confinement(access, tuple(prefix), variables), walls, marked)

    def _open(self) -> tuple[SnapshotFolder, SandboxBackend, git_view.MaskedIndex]:
        folder = SnapshotFolder.new(os.path.join(self._sandbox.store, "sessions"))
        return (
            folder,
            new_enclosure(folder.path, [self._sandbox.root], self._sandbox.environment),
            git_view.MaskedIndex(f"{folder.path}/git", self._sandbox.environment),
        )

    def _close(self) -> None:
        with self._lock:
            if self._own:
                (folder, enclosure, _), self._own = self._own, None
                enclosure.close()
                folder.close()


def _is_stored(path: str) -> bool:
    """Returns whether `path` is a file, a folder or a link, and so not a socket or a pipe."""
    return os.path.isfile(path) or os.path.isdir(path) or os.path.islink(path)
