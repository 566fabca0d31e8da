"""This module offers each skill to the model as a deferred tool, and to the user as a slash command."""

import asyncio
import os
from collections.abc import Sequence

from harness.kernel import Json, Receipt, RunError, Tool, ToolContext, ToolError, ToolResult, ToolSpec
from harness.workspace import Workspace
from orca_daemon.addons import front_matter, plugins, reading
from orca_daemon.addons.skills import Skill
from orca_daemon.addons.templates import filled
from orca_daemon.common.errors import UnusableError
from orca_daemon.common.slash_command import SlashCommand

MAX_LISTED = 12
MAX_LISTING_CHARS = 4000
MAX_FILE_CHARS = 200_000

_PREFIX = "skill__"
_PARAMETERS = {
    "type": "object",
    "properties": {"file": {"type": "string", "description": "Another file of the skill, relative to its folder"}},
}


class SkillTools:
    """This `ToolSource` has one deferred tool for each skill that the model may use."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._skills: list[Skill] = []
        self._all: list[SkillTool] = []
        self._tools: dict[str, SkillTool] = {}
        self._specs: list[ToolSpec] = []

    def offer(self, skills: list[Skill]) -> None:
        if skills != self._skills:
            self._skills, self._all = skills, [SkillTool(skill, self._workspace) for skill in skills]
            self._tools = {tool.spec.name: tool for tool in self._all if tool.skill.is_for_model}
            self._specs = [tool.spec for tool in self._tools.values()]

    def find(self, name: str) -> Tool | None:
        return self._tools.get(name)

    async def specs(self) -> Sequence[ToolSpec]:
        return self._specs

    def describe(self) -> str:
        names = list(self._tools)
        more = ", ..." if len(names) > 50 else ""
        return f"Skills: {', '.join(names[:50])}{more}." if names else ""

    def listing(self) -> str:
        """Returns the list of skills for the system prompt, or a hint to search for them if the list is too long."""
        rows = "\n".join(f"- {name}: {tool.skill.description}" for name, tool in self._tools.items())
        if len(self._tools) > MAX_LISTED or len(rows) > MAX_LISTING_CHARS:
            return "There are skills, which are instructions for kinds of task. Look for one with search_tools first."
        return rows and f"Skills. When one fits the task, first get its instructions with call_tool:\n{rows}"

    def commands(self) -> list[SlashCommand]:
        return [
            SlashCommand(each.skill.name, each.skill.description, "skill", each.expand, each.skill.hint)
            for each in self._all
            if each.skill.is_for_user
        ]


class SkillTool(Tool):
    def __init__(self, skill: Skill, workspace: Workspace) -> None:
        self.skill = skill
        self._workspace = workspace
        description = f"Skill: {skill.description}"
        self.spec = ToolSpec(_PREFIX + skill.name, description, _PARAMETERS, True, read_only=True, idempotent=True)

    async def run(self, arguments: Json, context: ToolContext) -> ToolResult:
        file = arguments.get("file") or ""
        if not isinstance(file, str) or "\0" in file or any(arguments[name] for name in arguments.keys() - {"file"}):
            raise ToolError(f"Bad arguments. Call it as {self.spec.name}(file?), with no file for its instructions.")
        try:
            text = await asyncio.to_thread(lambda: self._file(file) if file else self._instructions())
        except UnusableError as error:
            raise ToolError(f"Cannot read {file or self.skill.path}: {error}.") from None
        return ToolResult(text, receipts=() if file else (in_use(self.skill.name, text),))

    async def expand(self, typed: str) -> str:
        """Returns the skill's instructions for its slash command, with what was typed in the place of `$ARGUMENTS`."""

        try:
            return filled(await asyncio.to_thread(self._instructions), typed, is_skill=True)
        except UnusableError as error:
            raise RunError(f"Cannot read {self.skill.path}: {error}.", code="skill") from None

    def _instructions(self) -> str:
        skill = self.skill
        body = front_matter.body(self._read(reading.permitted(self._workspace, skill.path, skill.boundary)))
        folder = os.path.dirname(skill.path)
        body = plugins.with_its_folder(body.replace("${CLAUDE_SKILL_DIR}", folder), skill.boundary)
        return f"[Follow the skill {skill.name}. Its files are in {folder}; {self.spec.name}(file) reads one.]\n{body}"

    def _file(self, name: str) -> str:
        folder, boundary = os.path.dirname(self.skill.path), self.skill.boundary
        folder = reading.inside(boundary, folder) if boundary else os.path.realpath(folder)
        path = reading.permitted(self._workspace, os.path.join(folder, name), folder)
        if os.path.isdir(path):
            return "\n".join(sorted(f"{each.name}/" if each.is_dir() else each.name for each in list(os.scandir(path))))
        return self._read(path)

    def _read(self, path: str) -> str:
        text, is_whole = reading.read(path, MAX_FILE_CHARS)
        return self._workspace.secrets.mask(text) + ("" if is_whole else f"\n[The rest of {path} is not shown.]")


def in_use(name: str, instructions: str) -> Receipt:
    """Returns the receipt that keeps a skill's instructions in the context, however that is trimmed."""
    return {"lasting": f"skill {name}", "text": instructions}
