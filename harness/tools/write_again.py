"""The `write_again` tool repeats an overwrite that the guard refused, so that its content need not be sent twice."""

from dataclasses import replace

from harness.kernel import Call, ToolError
from harness.tools.base import Arguments, WorkspaceTool


class AgainArguments(Arguments):
    id: str


class WriteAgain(WorkspaceTool[AgainArguments]):
    """This tool turns into the `write_file` call that it names, and never runs itself.

    Hooks, the policy and the guard all check that call anew.
    """

    name = "write_again"
    description = "Repeat a write_file call that was refused, with the same content."
    arguments = AgainArguments
    deferred = True

    def resolve(self, call: Call) -> Call:
        named = self.parse(super().resolve(call).arguments).id
        if (refused := self.workspace.refused_writes.get(named)) is None:
            raise ToolError(f"No content is kept for {named!r}. Call write_file.")
        return replace(call, name="write_file", arguments=refused)
