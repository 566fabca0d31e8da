"""This module reads named subagents from Markdown files, and offers each to the model as a deferred tool."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from harness.kernel import Call, Json, Tool, ToolContext, ToolError, ToolResult, ToolSpec
from harness.kernel.frozen import frozen
from harness.tools.subagent import Role
from orca_daemon.addons import front_matter, plugins
from orca_daemon.addons.finder import Finder, FoundFile, SearchFolder
from orca_daemon.addons.skills import MAX_DESCRIPTION_CHARS, usable_name
from orca_daemon.addons.tool_lists import Limit, ToolList
from orca_daemon.common.errors import UnusableError

MAX_CHARS = 200_000
MAX_LISTED = 12
MAX_LISTING_CHARS = 4000

_FOLDERS = ".github/agents", ".claude/agents", ".agents/agents"
_PREFIX = "agent__"
_PARAMETERS = {"type": "object", "properties": {"task": {"type": "string"}}, "required": ["task"]}
_NOT_USED = {
    "permissionmode": "a file cannot widen what is allowed",
    "hooks": "only [[hooks]] in the config run",
    "mcpservers": "a file starts no program",
    "skills": "it finds skills as its parent does",
}


@frozen
class NamedAgent:
    path: str
    description: str
    role: Role


class Agents:
    """This `ToolSource` has one tool for each named agent. A call of such a tool becomes a call of `subagent`."""

    def __init__(self, finder: Finder) -> None:
        self.found: dict[str, NamedAgent] = {}
        self._finder = finder
        self._specs: list[ToolSpec] = []

    def refresh(self, places: Sequence[SearchFolder]) -> None:
        """Reads the agent files in `places` again.

        If two agents have the same name, the one nearer to the project wins. Within one place, `.agents` wins.
        """
        finder, found = self._finder, dict[str, NamedAgent]()
        of_plugins = [file for _, file in plugins.files(finder, "agents")]
        own = [file for place in places for below in _FOLDERS for file in finder.files(place, below, ".md")]
        for file in *of_plugins, *own:
            try:
                stem = file.name.rpartition("/")[2].partition(".")[0]
                name = usable_name(front_matter.text_of(file.fields, "name"), stem).lower()
                agent = self._agent(name, file)
            except UnusableError as error:
                finder.skip(file.path, error)
                continue
            if name in found:
                finder.unused[found[name].path] = f"{file.path} has the same name"
            found[name] = agent
        self.found = found
        specs = [ToolSpec(_PREFIX + n, f"Agent: {e.description}", _PARAMETERS, True) for n, e in found.items()]
        self._specs = self._specs if specs == self._specs else specs

    def find(self, name: str) -> Tool | None:
        return next((_AgentTool(spec) for spec in self._specs if spec.name == name), None)

    async def specs(self) -> Sequence[ToolSpec]:
        return self._specs

    def describe(self) -> str:
        return f"Agents: {', '.join(spec.name for spec in self._specs[:50])}." if self._specs else ""

    def listing(self) -> str:
        """Returns the list of agents for the system prompt, or a hint to search for them if the list is too long."""
        rows = "\n".join(f"- {_PREFIX}{name}: {each.description}" for name, each in self.found.items())
        if len(self.found) > MAX_LISTED or len(rows) > MAX_LISTING_CHARS:
            return "There are agents for kinds of task. Look for one with search_tools."
        return rows and f"Agents. Hand one a `task` that fits it, with call_tool:\n{rows}"

    def _agent(self, name: str, file: FoundFile) -> NamedAgent:

        fields = file.fields
        if not (description := front_matter.text_of(fields, "description")):
            raise UnusableError("it needs a description between two lines of ---")
        allowed, denied = front_matter.list_of(fields, "tools"), front_matter.list_of(fields, "disallowedtools")
        is_planning = front_matter.text_of(fields, "permissionmode").lower() == "plan"
        tools = ToolList() if is_planning else None if allowed is None else ToolList.of(allowed)
        limit = Limit(tools, ToolList.of(denied or (), widely=True), may_read=is_planning)
        unused = _NOT_USED.keys() & fields.keys() - ({"permissionmode"} if is_planning else set())
        self._finder.unused |= {f"{key} in {file.path}": _NOT_USED[key] for key in unused}
        is_cheap = front_matter.text_of(fields, "model").lower() in ("haiku", "cheap")
        role = Role(partial(self._prompt, file), limit.narrowing(f"the agent {name}"), limit.lists, is_cheap)
        return NamedAgent(file.path, description[:MAX_DESCRIPTION_CHARS], role)

    def _prompt(self, file: FoundFile) -> str:
        try:
            text, is_whole = self._finder.read(file.path, file.boundary, MAX_CHARS)
            if not is_whole:
                raise UnusableError(f"it has more than {MAX_CHARS:,} characters")
            return plugins.with_its_folder(front_matter.body(text), file.boundary)
        except UnusableError as error:
            raise ToolError(f"Cannot read {file.path}: {error}.") from None


class _AgentTool(Tool):
    def __init__(self, spec: ToolSpec) -> None:
        self.spec = spec

    def resolve(self, call: Call) -> Call:
        return replace(
            call, name="subagent", arguments={**call.arguments, "agent": self.spec.name.removeprefix(_PREFIX)}
        )

    async def run(self, arguments: Json, context: ToolContext) -> ToolResult:
        raise ToolError("Call subagent instead.")
