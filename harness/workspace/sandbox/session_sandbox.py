"""This module confines the commands of one session."""

import asyncio
import os
import socket
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from harness.kernel.frozen import frozen
from harness.workspace.files import paths
from harness.workspace.files.checkouts import top_of
from harness.workspace.processes.confinement import Access, Confinement, TracingLauncher
from harness.workspace.recording.observer import Observer
from harness.workspace.sandbox import git_view, settings_files, variables
from harness.workspace.sandbox.open_ports import OpenPorts
from harness.workspace.sandbox.outbound import Gate
from harness.workspace.sandbox.proxy import Proxy
from harness.workspace.sandbox.sandbox import Limits, ProjectSandbox
from harness.workspace.sandbox.self_test import new_backend
from harness.workspace.sandbox.survey import Mark
from harness.workspace.sandbox.walls import SandboxBackend, SandboxError, Walls
from harness.workspace.snapshots.folder import SnapshotFolder

_MAX_OPEN_PORTS = 16


@frozen
class Prepared:
    """This value holds the confinement of one command, with the walls and marked paths that it was made from."""

    confinement: Confinement
    walls: Walls
    marked: dict[str, Mark]


@dataclass(slots=True)
class _Own:
    """This is what a session has once its first command has been confined."""

    folder: SnapshotFolder
    backend: SandboxBackend
    index: git_view.MaskedIndex
    settings: settings_files.SettingsFiles
    listener: socket.socket | None = None


class SessionSandbox:
    """This class prepares the confinement of each command in one session.

    `limits` is called again for each command, in a thread. With a `gate`, commands that may write get a proxy.
    """

    def __init__(
        self, sandbox: ProjectSandbox, observer: Observer, limits: Callable[[], Limits], gate: Gate | None = None
    ) -> None:
        self._sandbox = sandbox
        self._observer = observer
        self._limits = limits
        self._lock = threading.Lock()
        self._gate = gate
        self._own: _Own | None = None
        self._proxy: Proxy | None = None
        self._open_ports: OpenPorts | None = None
        self._checking: asyncio.Task[SandboxError | None] | None = None
        self._checking_tracer: asyncio.Task[str] | None = None
        self._failure: SandboxError | None = None

    def use(self, sandbox: ProjectSandbox) -> None:
        """Has later commands confined by `sandbox`, which is for the same project and another environment."""
        if sandbox is not self._sandbox:
            self._sandbox, self._checking, self._checking_tracer, self._failure = sandbox, None, None, None

    def forget_failure(self) -> None:
        """Forgets a failed check or a failed `prepare`, so that the next check tries again."""
        if self._failure or (self._checking and self._checking.done() and self._checking.result()):
            self._checking = self._failure = None

    def start_check(self, *, expects_commands: bool = False) -> "asyncio.Task[SandboxError | None]":
        """Starts to check whether commands can be confined, unless a check has begun already, and returns the task."""
        self._checking = self._checking or asyncio.create_task(asyncio.to_thread(self._check, expects_commands))
        return self._checking

    async def problem(self) -> SandboxError | None:
        """Returns the reason why commands cannot be confined, or None if they can be."""
        return self._failure or await asyncio.shield(self.start_check())

    def start_tracing_check(self) -> "asyncio.Task[str]":
        """Starts to find out why commands cannot be traced, unless that has begun already, and returns the task."""
        self._checking_tracer = self._checking_tracer or asyncio.create_task(
            asyncio.to_thread(self._sandbox.tracing_problem)
        )
        return self._checking_tracer

    async def prepare(self, access: Access, launcher: TracingLauncher | None = None) -> Prepared:
        """Builds the confinement for one command, or raises `SandboxError`.

        Call this method only after the observer has begun to record the command. Unless the command has a `launcher`
        that traces it, whatever no undo could bring back is made read-only.
        """
        try:
            limits, marked = await asyncio.to_thread(self._survey)
            unrecorded = [] if access == "read" or launcher else await self._observer.beyond_undo()
            if unrecorded is None:
                raise SandboxError(f"what commands change could not be undone ({self._observer.problem})")
            prepared = await asyncio.to_thread(self._prepare, access, limits, marked, unrecorded, launcher)
            await self._serve_proxy()
            return prepared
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

    def open_servers(self) -> dict[int, int]:
        """Makes the servers that commands have started reachable from this machine. Returns the port outside for each
        port inside. Raises `OSError`.
        """
        if not self._own:
            return {}
        self._open_ports = self._open_ports or OpenPorts(self._own.backend)
        return {port: self._open_ports.open(port) for port in sorted(self._own.backend.servers())[:_MAX_OPEN_PORTS]}

    async def close(self) -> None:
        """Ends every process that commands have left running, and deletes the session's temporary folder."""
        for check in filter(None, [self._checking, self._checking_tracer]):
            await asyncio.wait([check])
        for part in filter(None, [self._proxy, self._open_ports]):
            await part.close()
        if self._own:
            await asyncio.to_thread(self._close)

    async def _serve_proxy(self) -> None:
        old, listener = self._proxy, self._own and self._own.listener
        if old and old.listener is listener:
            old.environment = self._sandbox.environment
        elif listener and self._gate:
            self._proxy = Proxy(listener, self._gate, self._sandbox.environment)
            if old:
                await old.close()

    def _check(self, expects_commands: bool) -> SandboxError | None:
        try:
            self._sandbox.check()
            limits, marked = self._survey()
            if expects_commands:  # start the backend now, so that the first command need not wait for it
                self._prepare("confined", limits, marked, (), None)
        except SandboxError as error:
            return error
        except OSError as error:
            return SandboxError(str(error))
        return None

    def _survey(self) -> tuple[Limits, dict[str, Mark]]:
        limits = self._limits()
        return limits, self._sandbox.marked(limits)

    def _prepare(
        self,
        access: Access,
        limits: Limits,
        marked: dict[str, Mark],
        unrecorded: Collection[str],
        launcher: TracingLauncher | None,
    ) -> Prepared:
        root, environment = self._sandbox.root, self._sandbox.environment
        given_up = [*map(os.path.realpath, limits.writable)]
        unrecorded = [path for path in unrecorded if not any(paths.is_within(each, path) for each in given_up)]
        walls = self._sandbox.walls(access, limits, marked, unrecorded)
        walls.is_traced = launcher is not None
        if launcher and not all(paths.is_within(root, each) for each in given_up):
            launcher.allow_imports()
        with self._lock:
            own = self._own = self._own or self._open()
            self._mask_index(own, walls)
            own.settings.show(walls, self._sandbox.settings_files(limits, marked))
            pointers = ({}, {}) if own.backend.shows_stand_ins else settings_files.redirect(walls, environment)
            if has_proxy := access == "confined" and self._gate is not None:
                own.listener = own.backend.proxy_listener()
            prefix = own.backend.prefix(walls, root)
        changed = partial(
            variables.confined,
            caches=self._sandbox.caches,
            temporary=own.backend.temporary,
            has_network=walls.has_network,
            proxy_port=own.listener.getsockname()[1] if own.listener and has_proxy else None,
            home=environment.home,
        )
        confinement = Confinement(
            access, tuple(prefix), lambda usual: variables.with_more(changed(usual), *pointers), launcher
        )
        return Prepared(confinement, walls, marked)

    def _mask_index(self, own: _Own, walls: Walls) -> None:
        """Keeps git from taking the placeholders of hidden files for their content."""
        root, environment = self._sandbox.root, self._sandbox.environment
        top = top_of(root, environment.real_home) or ""
        hidden = [path for path, right in walls.boundaries() if right == "none" and paths.is_within(top, path)]
        if top and hidden and (git := environment.find_program("git", [root])):
            if walls.right_at(os.path.join(top, ".git")) == "write":
                own.index.mark_in_place(git, top, hidden)
            elif own.backend.shows_stand_ins:
                found = own.index.stand_ins(git, top, hidden)
                walls.stand_ins = {path: copy for path, copy in found.items() if walls.right_at(path) == "read"}

    def _open(self) -> _Own:
        folder, environment = (
            SnapshotFolder.new(os.path.join(self._sandbox.store, "sessions")),
            self._sandbox.environment,
        )
        return _Own(
            folder,
            new_backend(folder.path, [self._sandbox.root], environment),
            git_view.MaskedIndex(f"{folder.path}/git", environment),
            settings_files.SettingsFiles(f"{folder.path}/settings"),
        )

    def _close(self) -> None:
        with self._lock:
            if self._own:
                own, self._own = self._own, None
                if own.listener:
                    own.listener.close()
                own.backend.close()
                own.folder.close()


def _is_stored(path: str) -> bool:
    """Returns whether `path` is a file, a folder or a link, and so not a socket or a pipe."""
    return os.path.isfile(path) or os.path.isdir(path) or os.path.islink(path)
