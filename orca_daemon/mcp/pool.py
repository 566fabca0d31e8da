"""This module holds the running MCP servers of one project, which its sessions share."""

import asyncio
import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from harness.workspace import Secrets
from harness.workspace.processes.children import search_path
from orca_daemon.config.providers import KEY_VARIABLES
from orca_daemon.mcp.definitions import Definition
from orca_daemon.mcp.server import Server

if TYPE_CHECKING:
    from orca_daemon.mcp.authorizing import OpenUrl


class Pool:
    def __init__(self, secrets: Secrets, root: str) -> None:
        self._root = root
        self._secrets = secrets
        self._running: dict[str, Server] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def servers(self) -> list[Server]:
        return list(self._running.values())

    def update(self, wanted: Iterable[Definition]) -> list[Server]:
        """Starts the `wanted` servers that are new and stops all others, in the background. Returns the wanted ones."""
        before = self._running
        self._running = {each.key: before.pop(each.key) if each.key in before else self._start(each) for each in wanted}
        for server in before.values():
            self._closing.add(task := asyncio.create_task(server.close()))
            task.add_done_callback(self._closing.discard)
        return self.servers()

    async def restart(self, server: Server, open_url: "OpenUrl | None" = None) -> Server:
        """Closes `server` and returns the new server that replaces it. With `open_url`, the new one may have the user
        log in.
        """
        await server.close()
        made = self._running[server.definition.key] = self._start(server.definition, open_url)
        return made

    async def close(self) -> None:
        self.update([])
        await asyncio.gather(*self._closing)

    def _start(self, definition: Definition, open_url: "OpenUrl | None" = None) -> Server:
        variables = environment(self._secrets)
        # A command can put a program of any name in the project's `.venv/bin`. So only `python` is taken from there.
        if not re.fullmatch(r"python[\d.]*", definition.entry.command):
            variables["PATH"] = os.pathsep.join(dict.fromkeys([*search_path([self._root]), *os.get_exec_path()]))
        server = Server(definition, variables, open_url)
        server.start()
        return server


def environment(secrets: Secrets) -> dict[str, str]:
    """Returns the environment for a server: this process's, without provider keys and other known secrets."""
    return {n: v for n, v in os.environ.items() if n not in KEY_VARIABLES and secrets.mask(v) == v}
