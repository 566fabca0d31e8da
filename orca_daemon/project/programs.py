"""This module holds the programs that are started for one project, in the environment of one kind of client."""

import asyncio
import os
import threading
from collections.abc import Callable, Mapping
from functools import cached_property, partial

from harness.kernel import ToolError
from harness.workspace.files.files import Files
from harness.workspace.processes.children import Processes
from harness.workspace.processes.confinement import UNCONFINED, Confinement
from harness.workspace.recording.observer import Observer
from harness.workspace.sandbox.sandbox import Limits, ProjectSandbox
from harness.workspace.sandbox.session_sandbox import SessionSandbox
from harness.workspace.sandbox.walls import SandboxError
from harness.workspace.search.search import Search
from orca_daemon.addons import plugins
from orca_daemon.config import Config
from orca_daemon.language.own_servers import ServerPool
from orca_daemon.mcp.pool import McpPool, server_variables
from orca_daemon.mcp.server import McpServer
from orca_daemon.project.file_finder import FileFinder
from orca_daemon.services.services import Services


class Programs:
    """This class has the MCP servers, the language servers and the sandbox of the project that `files` belongs to. They
    inherit the environment of `services`, so only clients with the same environment share them.

    `home` is the user's own folder, whose settings apply.
    """

    def __init__(
        self, files: Files, home: str, observer: Observer, services: Services, warn: Callable[[str], object]
    ) -> None:
        self.mcp = McpPool(services.secrets, files.root)
        self.mcp_off: list[str] = []
        """These are the names of the MCP servers that the user has turned off."""
        self.can_trace = False
        """This is true once `test_tracing` has found that commands can be confined and traced."""
        self._files = files
        self._root = files.root
        self._home = home
        self._observer = observer
        self._services = services
        self._warn = warn
        self._processes = Processes(services.keys.variables, services.secrets, services.environment)
        self._sandbox: ProjectSandbox | None = None
        self._making_sandbox = threading.Lock()
        self._language_servers: ServerPool | None = None
        self._server_sandboxes: list[SessionSandbox] = []
        self._variables = partial(server_variables, services.secrets, services.environment)
        self._given_servers: dict[str, object] = {}

    @cached_property
    def finder(self) -> FileFinder:
        return FileFinder(self._files, Search(self._files, self._processes, lambda path: False))

    def sandbox(self) -> ProjectSandbox:
        """Returns the sandbox, and creates it on first use. This may be called from any thread."""
        with self._making_sandbox:
            store = os.path.realpath(self._services.folders.state / "sandbox")
            self._sandbox = self._sandbox or ProjectSandbox(self._root, store, self._services.environment, self._home)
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

    async def test_tracing(self) -> None:
        """Sets `can_trace`, by the self-tests."""
        if not self.can_trace:
            problems = await asyncio.gather(
                self.sandbox_problem(), asyncio.to_thread(lambda: self.sandbox().tracing_problem())
            )
            self.can_trace = not any(problems)

    def language_servers(self) -> ServerPool:
        self._language_servers = self._language_servers or ServerPool(self._files, self._variables, self._warn)
        return self._language_servers

    async def confine_server(self, limits: Callable[[], Limits]) -> Confinement:
        """Returns a read-only confinement for a server process that outlasts sessions. Where the sandbox does not work,
        the process runs unconfined, as it does in the modes that do not confine.

        Raises `ToolError`.
        """
        self._server_sandboxes.append(sandbox := SessionSandbox(self.sandbox(), self._observer, limits))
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
            self._root, config, warn, self._services.launch, self._given_servers, self._home
        )
        return self.mcp.update(wanted)

    async def close(self) -> None:
        self._processes.close()
        await self.mcp.close()
        if self._language_servers:
            await self._language_servers.close()
        for sandbox in self._server_sandboxes:
            await sandbox.close()
