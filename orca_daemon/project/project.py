"""This module defines a project, which is one checkout and everything that its sessions share."""

import asyncio
import os
import threading
from collections.abc import Callable, Mapping
from functools import cached_property, partial

from harness.kernel import ToolError
from harness.workspace.copies.copy import Copy
from harness.workspace.files import paths
from harness.workspace.files.editor import Editor
from harness.workspace.files.files import Files
from harness.workspace.files.history import BufferHistory
from harness.workspace.processes.children import Processes
from harness.workspace.processes.confinement import UNCONFINED, Confinement
from harness.workspace.recording.observer import Observer
from harness.workspace.sandbox.sandbox import Limits, ProjectSandbox
from harness.workspace.sandbox.session_sandbox import SessionSandbox
from harness.workspace.sandbox.walls import SandboxError
from harness.workspace.search.search import Search
from harness.workspace.signals import Signal
from orca_daemon.addons import plugins
from orca_daemon.common.notices import visible
from orca_daemon.config import Config
from orca_daemon.language.own_servers import ServerPool
from orca_daemon.mcp.pool import McpPool, server_variables
from orca_daemon.mcp.server import McpServer
from orca_daemon.project.file_finder import FileFinder
from orca_daemon.project.watcher import Watcher
from orca_daemon.services.services import Services


class Project:
    """A project owns the files, their snapshots, the watcher, and the MCP and language servers of one folder.

    `open_folders` returns the folders that the editor has open. Without `is_watched`, files are checked only before a
    turn. `history` is that of the editor's open files, which all of the editor's projects share. If the
    folder is a copy, `copy_of` gives the original project and the `Copy`.
    """

    def __init__(
        self,
        root: str,
        services: Services,
        editor: Editor | None = None,
        *,
        open_folders: Callable[[], list[str]] = list,
        is_watched: bool = False,
        history: BufferHistory | None = None,
        copy_of: "tuple[Project, Copy] | None" = None,
    ) -> None:
        self.root = root
        self._services = services
        self.original: Project | None = copy_of and copy_of[0]
        self.copy: Copy | None = copy_of and copy_of[1]
        self.home: str = self.original.home if self.original else root
        """This is the user's own folder, whose settings, trust, grants and notes apply here. It differs from `root`
        only in a copy.
        """
        self.files = Files(root, services.environment, editor, history)
        self.touched: Signal[[str]] = Signal()
        """This signal sends the path of a file that may have changed."""
        self.warned: Signal[[str]] = Signal()
        self.files.merges.overlapped.connect(self._warn_of_overlap)
        self.watcher = Watcher(self.touched.send, self.warned.send) if is_watched else None
        store = os.path.join(self.copy.folder, "snapshots") if self.copy else self._services.folders.snapshots
        left_out = store if self.copy else os.path.realpath(self._services.folders.state)
        self.observer = Observer(self.files, store, left_out, is_private=self.copy is not None)
        self.observer.warned.connect(self.warned.send)
        self.mcp = McpPool(services.secrets, root)
        self.mcp_off: list[str] = []
        """These are the names of the MCP servers that the user has turned off."""
        self._processes = Processes(services.keys.variables, services.secrets, services.environment)
        self._sandbox: ProjectSandbox | None = None
        self._making_sandbox = threading.Lock()
        self._language_servers: ServerPool | None = None
        self._server_sandboxes: list[SessionSandbox] = []
        self._variables = partial(server_variables, services.secrets, services.environment)
        self._open_folders = open_folders
        self._given_servers: dict[str, object] = {}

    @cached_property
    def finder(self) -> FileFinder:

        return FileFinder(self.files, Search(self.files, self._processes, lambda path: False), self.roots)

    def roots(self) -> list[str]:
        """Returns `root`, followed by the editor's other open folders. A project that lies outside all of the open
        folders gets only `root`.
        """
        folders = self._open_folders()
        is_open = any(paths.is_within(folder, self.root) for folder in folders)
        return list(dict.fromkeys([self.root, *folders])) if is_open else [self.root]

    def copies(self) -> list[Copy]:
        """Returns the chain of copies between this project and the user's own folder, starting with this project's
        copy. The list is empty if the project is not a copy.
        """
        return [self.copy, *self.original.copies()] if self.copy and self.original else []

    def adjust_variables(self, variables: dict[str, str]) -> dict[str, str]:
        """Returns the environment for commands. In a copy, each path in `variables` that leads into the original is
        redirected into the copy.
        """
        for copy in reversed(self.copies()):
            variables = {
                name: os.pathsep.join(map(copy.moved, each.split(os.pathsep))) for name, each in variables.items()
            }
        return variables

    def sandbox(self) -> ProjectSandbox:
        """Returns the project's sandbox, and creates it on first use. This may be called from any thread."""
        with self._making_sandbox:
            store = os.path.realpath(self._services.folders.state / "sandbox")
            self._sandbox = self._sandbox or ProjectSandbox(self.root, store, self._services.environment, self.home)
            return self._sandbox

    async def sandbox_problem(self) -> SandboxError | None:
        """Returns the error that keeps any command from being confined here, whatever the settings, or None if the
        sandbox works.
        """

        if self._sandbox and self._sandbox.has_passed:
            return None
        try:
            await asyncio.to_thread(lambda: self.sandbox().check())
        except SandboxError as error:
            return error
        return None

    def language_servers(self) -> ServerPool:

        self._language_servers = self._language_servers or ServerPool(self.files, self._variables, self.warned.send)
        return self._language_servers

    async def confine_server(self, limits: Callable[[], Limits]) -> Confinement:
        """Returns a read-only confinement for a server process that outlasts sessions. Where the sandbox does not work,
        the process runs unconfined, as it does in the modes that do not confine.

        Raises `ToolError`.
        """

        self._server_sandboxes.append(sandbox := SessionSandbox(self.sandbox(), self.observer, limits))
        try:
            return UNCONFINED if await self.sandbox_problem() else (await sandbox.prepare("read")).confinement
        except SandboxError as error:
            raise ToolError(f"it cannot be confined: {error}") from None

    def add_servers(self, servers: Mapping[str, object]) -> None:
        """Adds the MCP servers that a client supplies. They start with the next `update_servers`, and are never
        stored.
        """
        self._given_servers.update(servers)

    def update_servers(self, config: Config, warn: Callable[[str], object]) -> list[McpServer]:
        """Starts the MCP servers that are new in the config, in the background, and stops the servers that it no longer
        names.
        """
        wanted, self.mcp_off = plugins.all_servers(
            self.root, config, warn, self._services.launch, self._given_servers, self.home
        )
        return self.mcp.update(wanted)

    def settled(self, path: str) -> None:
        """Takes note that the buffer of `path` no longer has unsaved text."""
        self.files.history.note_clean(path)
        self.touched.send(path)

    async def prepare_save(self, path: str) -> None:
        """Merges into a buffer what the agent has changed in its file on disk, so that saving the buffer overwrites
        none of those changes.
        """
        if self.files.editor and self.files.editor.disk_changed(path):
            await self.observer.catch_up(path)
            await self.files.merges.before_save(path)
        self.files.merges.expect_save(path)

    async def close(self) -> None:
        self._processes.close()
        await self.observer.close()
        await self.files.merges.close()
        await self.mcp.close()
        if self._language_servers:
            await self._language_servers.close()
        for sandbox in self._server_sandboxes:
            await sandbox.close()
        if self.watcher:
            await self.watcher.close()

    def _warn_of_overlap(self, path: str) -> None:
        self.warned.send(
            f"The agent changed lines of {visible(self.files.label(path))} that have unsaved typing. The typing stays, "
            "and that part of the change is only on disk, until the next save."
        )
