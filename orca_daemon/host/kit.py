"""What a session has beyond the core tools: MCP servers, instructions, skills and packages."""

from collections.abc import Callable
from dataclasses import replace

from harness.kernel import Event, NoticeEvent, Text, UserMessage
from harness.workspace import Workspace
from orca_daemon.host.config import Config
from orca_daemon.host.extras.extras import Extras
from orca_daemon.host.masking import masked
from orca_daemon.host.mcp.pool import Pool
from orca_daemon.host.mcp.source import McpSource
from orca_daemon.host.policy.rules import denied_tool
from orca_daemon.host.settings import Rules
from orca_daemon.host.slash import SlashCommand


class Kit:
    def __init__(self, workspace: Workspace, pool: Pool, emit: Callable[[Event], object]) -> None:
        self.extras = Extras(workspace, self.warn)
        self.mcp = McpSource(lambda: pool.servers(workspace.root), self.warn)
        self._workspace = workspace
        self._pool = pool
        self._emit = emit
        self._system: str | None = None
        self._first_denials: Rules | None = None
        self._warned: set[str] = set()

    def refresh(self, config: Config) -> None:
        self._first_denials = self._first_denials or config.settings.deny
        self.extras.refresh(config)
        self._pool.update(self._workspace.root, config, self.warn)

    def system(self) -> str:
        """Its part of the system prompt, which stays as it was at the first prompt."""
        if self._system is None:
            # Masked again, because a key from the keyring is known only after the files were read.
            self._system = self._workspace.secrets.mask("\n".join(filter(None, [self.mcp.line(), self.extras.system])))
        return self._system

    def offers(self, name: str) -> bool:
        """A tool that is denied is not worth its tokens. A later rule changes no request, which keeps the cache."""
        return not (self._first_denials and denied_tool(self._first_denials, name))

    async def commands(self, starting: str = "") -> list[SlashCommand]:
        return [*self.extras.commands, *await self.mcp.commands(starting)]

    async def expanded(self, prompt: UserMessage) -> UserMessage:
        """With the text of the slash command that it starts with. Any other slash may be a path. Raises `RunError`."""
        if not prompt.text.startswith("/"):
            return prompt
        name, *typed = prompt.text.split(maxsplit=1)
        for command in await self.commands(name[1:]):
            if command.name == name[1:]:
                text = await command.expand("".join(typed).strip())
                return masked(replace(prompt, parts=(*prompt.parts, Text(text))), self._workspace.secrets)
        return prompt

    def warn(self, message: str) -> None:
        """Once for each message."""
        if message not in self._warned:
            self._warned.add(message)
            self._emit(NoticeEvent("warning", message))
