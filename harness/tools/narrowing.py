"""This module restricts a run, and all the subagents below it, to some of its tools."""

from collections.abc import Callable

from harness.kernel import Call, Extension, Tool, ToolContext, ToolResult
from harness.kernel.messages import Denial


class ToolRestriction(Extension):
    """This extension denies each call for which `allows` returns false, and gives `refusal` as the reason."""

    def __init__(self, allows: Callable[[Call, Tool], bool], refusal: Denial) -> None:
        self.allows = allows
        self._refusal = refusal

    async def before_tool(self, call: Call, context: ToolContext) -> ToolResult | None:
        return None if not context.tool or self.allows(call, context.tool) else ToolResult.denied(self._refusal)
