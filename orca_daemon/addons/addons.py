"""This module gathers a session's add-ons, such as MCP servers, instructions, skills and packages."""

from collections.abc import Awaitable, Callable, Collection, Sequence

from harness.kernel import Extension, NoticeEvent, Tool, ToolContext, ToolSource
from harness.workspace import Workspace
from orca_daemon.addons import commands, skills
from orca_daemon.addons.agents import Agents
from orca_daemon.addons.commands import INIT
from orca_daemon.addons.finder import Finder, SearchFolder
from orca_daemon.addons.instructions import Instructions
from orca_daemon.addons.packages import Packages
from orca_daemon.addons.skill_tools import SkillTools
from orca_daemon.addons.skills import Skill
from orca_daemon.common.launch import Folders
from orca_daemon.common.slash_command import SlashCommand
from orca_daemon.config import Config
from orca_daemon.config.schema import Rules
from orca_daemon.mcp.server import McpServer
from orca_daemon.mcp.source import McpSource
from orca_daemon.policy.approval import NO_ANSWER, Answer, Question
from orca_daemon.policy.rules import denied_tool

OWN_PREFIX = "project:"


class Addons:
    """This class gathers the tools, extensions, commands and system prompt text that add-ons give one session.

    `servers` returns the project's MCP servers. A package's tools must avoid the `built_in` names. `ask` puts a
    server's question to the user, and is None if no user is there to answer.
    """

    def __init__(
        self,
        workspace: Workspace,
        servers: Callable[[], Sequence[McpServer]],
        built_in: Collection[str],
        warn: Callable[[str | NoticeEvent], object],
        folders: Folders,
        ask: Callable[[Question], Awaitable[Answer | None]] | None = None,
    ) -> None:
        async def ask_for(context: ToolContext, title: str, choices: Sequence[str]) -> str | None:
            question = Question(context.session_id, context.call, workspace.secrets.mask(title), answers=(*choices,))
            answer = (ask and await ask(question)) or NO_ANSWER
            if answer.said:
                context.run.emit(NoticeEvent("info", f"You answered: {answer.said}"))
            return None if answer.decision == "deny" else answer.said

        self.mcp = McpSource(servers, warn, lambda: self._may_overlap, ask_for)
        self._may_overlap = False
        self._workspace = workspace
        self.finder = Finder(workspace, warn, folders)
        self.instructions = Instructions(self.finder)
        self.agents = Agents(self.finder)
        self.skills: list[Skill] = []
        self.command_files: dict[str, tuple[str, SlashCommand]] = {}
        self._skill_tools = SkillTools(workspace)
        self._packages = Packages(workspace, built_in, warn)
        self.tools: list[Tool] = []
        # Skills are never among `tools`: the system prompt names `tools`, and would change with each new skill.
        self.sources: list[ToolSource] = [self.mcp, self._skill_tools, self.agents]
        self.extensions: list[Extension] = [self.instructions]
        self._instructions_text = ""
        self.places: list[SearchFolder] = []
        self._system: str | None = None
        self._first_denials: Rules | None = None

    async def refresh(self, config: Config) -> None:
        """Looks for instructions, skills, agents and packages again."""

        def scan() -> None:
            self.places = places = self.finder.begin()
            self.skills = skills.find(self.finder, places, self.instructions.refresh(places))
            self.agents.refresh(places)

        await self.finder.in_thread(scan)
        self._first_denials = self._first_denials or config.settings.deny
        self._may_overlap = config.settings.parallel_commands
        self._skill_tools.offer(self.skills)
        lists = {"skills": self._skill_tools.listing(), "agents": self.agents.listing()}
        self._instructions_text = self.instructions.system_text(lists)
        self.tools, extensions = self._packages.parts(config.settings.packages)
        self.extensions = [self.instructions, *extensions]

    def system(self) -> str:
        """Returns the add-ons' part of the system prompt, fixed at the first call.

        Later changes are sent as notices.
        """
        if self._system is None:
            # Masked again, because a key from the keyring is known only after the files were read.
            text = "\n".join(filter(None, [self.mcp.line(), self._instructions_text]))
            self._system = self._workspace.secrets.mask(text)
        return self._system

    def offers(self, name: str) -> bool:
        """Returns whether to offer the tool `name` to the model, which is so unless a rule denied the tool at the first
        `refresh`.

        Later rules are ignored here, since changing the tool list would lose the provider's cache.
        """
        return not (self._first_denials and denied_tool(self._first_denials, name))

    async def commands(self, starting: str = "") -> list[SlashCommand]:
        """Returns the slash commands of skills, command files and MCP prompts.

        The skills and the folders that are searched date from the last `refresh`. A skill wins over a command file with
        the same name. If `starting` begins with `SERVER:`, this waits for that MCP server's prompts.
        """

        self.command_files = await self.finder.in_thread(lambda: commands.find(self.finder, self.places))
        of_skills = self._skill_tools.commands()
        for name in self.command_files.keys() & {each.name for each in of_skills}:
            self.finder.unused[self.command_files.pop(name)[0]] = "a skill has the same name"
        return [*of_skills, *(each for _, each in self.command_files.values()), *await self.mcp.commands(starting)]

    async def command(self, name: str) -> SlashCommand | None:
        """Returns the slash command called `name`, in any letter case, or None.

        `/project:NAME` reaches a command whose name a built-in command has taken. `/PLUGIN:NAME` needs no
        prefix if no other command has that name.
        """

        found = {each.name.lower(): each for each in reversed([*await self.commands(name), INIT])}
        prefixed = [each for whole, each in found.items() if whole.endswith(f":{name.lower()}")]
        only = prefixed[0] if len(prefixed) == 1 else None
        return found.get(name.lower()) or found.get(name.lower().removeprefix(OWN_PREFIX)) or only
