"""This module gives one session the tools, commands and instructions of the project's MCP servers."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.context import view
from harness.kernel import Extension, NoticeEvent, Run, Text, Tool, ToolMessage, ToolSpec, UserMessage
from orca_daemon.common.showing import with_remedy
from orca_daemon.common.slash_command import SlashCommand
from orca_daemon.mcp import prompts
from orca_daemon.mcp.catalogue import Catalogue
from orca_daemon.mcp.server import McpServer
from orca_daemon.mcp.tool import AskFor, McpTool

_MAX_NAMES_BYTES = 140
_LISTABLE = re.compile(r"[A-Za-z0-9_-]{1,64}")


class McpSource(Extension):
    """This `ToolSource` offers the tools of MCP servers. As an extension, it also warns the user of a server's errors.

    A server's instructions reach the model when the model first finds or calls one of that server's tools.
    """

    def __init__(
        self,
        servers: Callable[[], Sequence[McpServer]],
        warn: Callable[[str | NoticeEvent], object],
        may_overlap: Callable[[], bool],
        ask: AskFor,
    ) -> None:
        self._ask = ask
        self._may_overlap = may_overlap
        self._servers = servers
        self._warn = warn
        self._specs: tuple[list[Catalogue | None], list[ToolSpec]] = [], []
        self._promoted: dict[str, ToolSpec] = {}

    def line(self) -> str:
        """Returns the line of the system prompt that names the servers. It stays short, however many there are."""
        names = ", ".join(server.name for server in self._servers()).encode()
        shown = (
            names.decode()
            if len(names) <= _MAX_NAMES_BYTES
            else f"{names[:_MAX_NAMES_BYTES].rpartition(b',')[0].decode()}, ..."
        )
        return f"MCP servers, through search_tools: {shown}" if names else ""

    def find(self, name: str) -> Tool | None:
        owners = [server for server in self._servers() if name.startswith(f"{server.name}__")]
        tools = [McpTool(server, name[len(server.name) + 2 :], self._may_overlap(), self._ask) for server in owners]
        return max(tools, key=lambda tool: bool(tool.spec.parameters), default=None)

    async def specs(self) -> Sequence[ToolSpec]:
        now = await asyncio.gather(*(server.known() for server in self._servers()))
        if list(map(id, now)) != list(map(id, self._specs[0])):
            self._specs = now, [spec for each in now if each for spec in each.specs.values()]
        return self._specs[1]

    def describe(self) -> str:
        states = (
            f"{s.name} ({s.catalogue.tool_count if s.catalogue else 0} tools, {s.state})" for s in self._servers()
        )
        return f"MCP servers: {listed}." if (listed := ", ".join(states)) else ""

    async def promoted(self, name: str) -> Tool | None:
        """Returns the tool `name` as one that is listed in every request, or None if it cannot be listed.

        The tool keeps the schema that it had when it was first promoted.
        """
        if name not in self._promoted:
            await asyncio.gather(*(s.known() for s in self._servers() if name.startswith(f"{s.name}__")))
        tool = self.find(name)
        if tool is None or not (name in self._promoted or (tool.spec.parameters and _LISTABLE.fullmatch(name))):
            return None
        tool.spec = self._promoted.setdefault(name, replace(tool.spec, deferred=False))
        return tool

    async def commands(self, starting: str = "") -> list[SlashCommand]:
        """Returns the servers' prompts as slash commands. Waits only for the server that `starting` names as
        `SERVER:`.
        """
        await asyncio.gather(*(s.known() for s in self._servers() if starting.startswith(f"{s.name}:")))
        return [command for server in self._servers() for command in prompts.commands(server)]

    async def before_turn(self, run: Run) -> None:
        waiting = {
            s.name: s.catalogue.instructions for s in self._servers() if s.catalogue and s.catalogue.instructions
        }
        if not waiting:
            return
        messages, (index, plan) = run.transcript.messages, view.latest(run.transcript.messages)
        met = list(self._promoted)
        for message in messages[max(index - plan.whole, 0) :]:
            if isinstance(message, ToolMessage):
                met.append(message.result.text if message.name == "search_tools" else message.name)
        due = [name for name in waiting if any(f"{name}__" in each for each in met)]
        told = view.lasting(run.transcript) if due else {}
        for name in due:
            if f"server {name}" not in told:
                said = f"[The MCP server {name} says of its tools:]\n{waiting[name]}"
                run.append(
                    UserMessage((Text(said),), "notice", receipts=({"lasting": f"server {name}", "text": said},))
                )

    async def after_turn(self, run: Run) -> None:
        for server in self._servers():
            if server.error:
                said = f"MCP server {server.name}: {server.error}"
                self._warn(with_remedy(said, "", label="See the servers", command="/mcp"))
            if server.catalogue and (odd := server.catalogue.set_aside):
                more = ", ..." if len(odd) > 5 else ""
                self._warn(f"MCP server {server.name}: set aside {', '.join(odd[:5])}{more}")
