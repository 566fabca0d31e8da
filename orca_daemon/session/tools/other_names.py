"""This module lets a model call a tool by the name that another coding agent gives that tool."""

from collections.abc import Sequence
from dataclasses import replace

from harness.kernel import Call, Json, Tool, ToolContext, ToolError, ToolResult, ToolSpec

_OTHERS = {
    "ask_user": "askuserquestion request_user_input",
    "edit_file": "edit multiedit str_replace",
    "fetch": "webfetch web_fetch",
    "glob": "glob",
    "grep": "grep",
    "read_file": "read",
    "shell": "bash exec_command shell_command run_shell_command",
    "subagent": "task agent",
    "todo": "update_plan todowrite todo_write",
    "write_file": "write create_file",
}
_OURS = {other: ours for ours, others in _OTHERS.items() for other in others.split()}


class OtherToolNames:
    """This `ToolSource` redirects other agents' tool names to our tools. It lists no specs, so a search for tools never
    finds these names.
    """

    def find(self, name: str) -> Tool | None:
        return _Renaming(name) if _OURS.get(name.lower(), name) != name else None

    async def specs(self) -> Sequence[ToolSpec]:
        return ()

    def describe(self) -> str:
        return ""


class _Renaming(Tool):
    def __init__(self, name: str) -> None:
        self.spec = ToolSpec(name, "", {}, deferred=True)

    def resolve(self, call: Call) -> Call:
        return replace(call, name=_OURS[call.name.lower()])

    async def run(self, arguments: Json, context: ToolContext) -> ToolResult:
        raise ToolError(f"Call {_OURS[self.spec.name.lower()]} instead.")
