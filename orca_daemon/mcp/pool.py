"""This module holds the running MCP servers of one project, which its sessions share."""

import asyncio
import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from harness.environment import Environment
from harness.workspace.text.secrets import Secrets
from orca_daemon.config.providers import KEY_VARIABLES
from orca_daemon.mcp.definitions import McpDefinition
from orca_daemon.mcp.server import McpServer

if TYPE_CHECKING:
    from orca_daemon.mcp.authorizing import OpenUrl


class McpPool:
    def __init__(self, secrets: Secrets, root: str) -> None:
        self._root = root
        self._secrets = secrets
        self._running: dict[str, McpServer] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def servers(self) -> list[McpServer]:
        return list(self._running.values())

    def update(self, wanted: Iterable[McpDefinition]) -> list[McpServer]:
        """Starts the `wanted` servers that are new and stops all others, in the background. Returns the wanted ones."""
        before = self._running
        self._running = {each.key: before.pop(each.key) if each.key in before else self._start(each) for each in wanted}
        for server in before.values():
            self._closing.add(task := asyncio.create_task(server.close()))
            task.add_done_callback(self._closing.discard)
        return self.servers()

    async def restart(self, server: McpServer, open_url: "OpenUrl | None" = None) -> McpServer:
        """Closes `server` and returns the new server that replaces it. With `open_url`, the new one may have the user
        log in. If another restart or an update has got there first, nothing more is started.
        """
        await server.close()
        if self._running.get(key := server.definition.key) is server:
            self._running[key] = self._start(server.definition, open_url)
        return self._running.get(key, server)

    async def close(self) -> None:
        self.update([])
        await asyncio.gather(*self._closing)

    def _start(self, definition: McpDefinition, open_url: "OpenUrl | None" = None) -> McpServer:
        environment = definition.launch.environment
        variables = server_variables(self._secrets, environment)
        # A command can put a program of any name in the project's `.venv/bin`. So only `python` is taken from there.
        if not re.fullmatch(r"python[\d.]*", definition.entry.command):
            variables["PATH"] = os.pathsep.join(
                dict.fromkeys([*environment.search_path([self._root]), *environment.path_folders()])
            )
        server = McpServer(definition, variables, open_url)
        server.start()
        return server


def server_variables(secrets: Secrets, environment: Environment) -> dict[str, str]:
    """Returns the variables for a server: the client's, without provider keys and other known secrets."""
    return {n: v for n, v in environment.variables.items() if n not in KEY_VARIABLES and not secrets.has_key(v)}
