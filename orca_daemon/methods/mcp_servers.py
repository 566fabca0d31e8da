"""This module lets a client log in to an MCP server, restart the server, and turn it off or on."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from orca_daemon.common.errors import UsageError
from orca_daemon.common.showing import visible
from orca_daemon.config.loading import workspace_file
from orca_daemon.config.mcp_files import WORKSPACE_FILES, Input, read_inputs
from orca_daemon.host.host import Host
from orca_daemon.mcp.choices import Choices
from orca_daemon.mcp.server import McpServer
from orca_daemon.methods.table import Method
from orca_daemon.protocol import orca
from orca_daemon.wire import uris

_START_SECONDS = 15


def described(server: McpServer, root: str) -> orca.McpServer:
    ids = server.definition.inputs
    declared = read_inputs(root) if ids else {}
    return orca.McpServer(
        name=server.name,
        state=server.state,
        tool_count=server.catalogue.tool_count if server.catalogue else 0,
        last_error=visible(server.error) or None,
        last_output=visible(server.last_output) or None,
        file=_file_naming(server, root),
        set_aside=server.catalogue.set_aside if server.catalogue else [],
        can_log_in=bool(server.definition.entry.url),
        inputs=[orca.McpInput(id=each, description=declared.get(each, Input()).description or each) for each in ids],
    )


async def control(host: Host, params: orca.McpControlParams) -> orca.McpControlled:
    session, name, action = host.session(params.session_id), params.name, params.action
    programs = session.checkout.programs
    await session.commands()  # which brings the servers up to date with the config
    server = next((each for each in programs.mcp.servers() if each.name == name), None)
    choices = Choices(session.project.home, host.services.folders)
    if not server and name not in programs.mcp_off:
        raise UsageError(f"There is no MCP server {name[:80]!r}.")
    if action in ("off", "on"):
        await asyncio.to_thread(choices.turn, name, is_on=action == "on")
    elif not server:
        raise UsageError(f"{name} is turned off.")
    elif action == "inputs":
        await asyncio.to_thread(choices.give, {k: v for k, v in params.values.items() if k in server.definition.inputs})
    elif action == "restart":
        await programs.mcp.restart(server)
    elif not server.definition.entry.url:
        raise UsageError(f"{name}: {server.definition.problem or 'it has no address to log in at'}.")
    else:
        url: asyncio.Future[str] = asyncio.Future()

        async def open_url(address: str) -> None:
            if url.done():
                raise ConnectionError("it needs a login")
            url.set_result(address)

        settled = asyncio.create_task((await programs.mcp.restart(server, open_url)).settled())
        either: list[asyncio.Future[Any]] = [url, settled]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        settled.cancel()
        url.cancel()
        return orca.McpControlled(url=None if url.cancelled() else url.result())
    await session.commands()
    return orca.McpControlled(url=None, message=await _failure(programs.mcp.servers(), name))


async def _failure(servers: list[McpServer], name: str) -> str | None:
    """Waits a little for a server that is starting, and returns why it has failed, or None if it has not."""
    if not (server := next((each for each in servers if each.name == name), None)):
        return None
    with suppress(TimeoutError):
        await asyncio.wait_for(server.settled(), _START_SECONDS)
    return None if server.state in ("ready", "starting") else visible(f"{name} did not start: {server.error}")


def _file_naming(server: McpServer, root: str) -> str | None:
    """Returns the URI of the settings file that has the server's name in it, and that wins over any other."""
    files = [
        workspace_file(root),
        *(Path(root, each) for each in reversed(WORKSPACE_FILES)),
        server.definition.launch.folders.config_file,
    ]
    as_key = re.compile(rf"""[."'\s]{re.escape(server.name)}["']?\s*[]:=.]""")
    for file in files:
        with suppress(OSError):
            if file.is_file() and as_key.search(file.read_text("utf-8", "replace")):
                return uris.to_uri(str(file))
    return None


METHODS = {"orca/mcp/control": Method(orca.McpControlParams, control)}
