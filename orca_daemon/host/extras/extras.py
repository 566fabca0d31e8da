"""Gathers what the user and the workspace add to one session's agent."""

from collections.abc import Callable

from harness.kernel import Extension, Tool, ToolSource
from harness.workspace import Workspace
from orca_daemon.host.config import Config
from orca_daemon.host.extras.instructions import Instructions
from orca_daemon.host.extras.packages import Packages
from orca_daemon.host.extras.skill_tools import SkillTools
from orca_daemon.host.extras.skills import Skills
from orca_daemon.host.slash import SlashCommand


class Extras:
    """`system` is fixed by the first `refresh`. What changes later reaches the model as a notice."""

    def __init__(self, workspace: Workspace, warn: Callable[[str], object]) -> None:
        self._warn = warn
        self._warned: set[str] = set()
        self._instructions = Instructions(workspace, self._warn_once)
        self._skills = Skills(workspace, self._warn_once)
        self._skill_tools = SkillTools(workspace)
        self._packages = Packages(workspace, self._warn_once)
        self.system = ""
        self.tools: list[Tool] = []
        # Skills are never among `tools`: the system prompt names those, and would change when one is added.
        self.sources: list[ToolSource] = [self._skill_tools]
        self.extensions: list[Extension] = [self._instructions]
        self.commands: list[SlashCommand] = []

    def refresh(self, config: Config) -> None:
        self._skill_tools.offer(self._skills.find())
        self.commands = self._skill_tools.commands()
        self.system = self._instructions.refresh(self._skill_tools.listing())
        self.tools, extensions = self._packages.parts(config.settings.packages)
        self.extensions = [self._instructions, *extensions]

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._warn(message)
