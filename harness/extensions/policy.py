"""This module asks a policy whether each tool call may run."""

from collections.abc import Awaitable, Callable

from harness.kernel import Call, Extension, ToolContext, ToolResult
from harness.kernel.messages import Denial


class ToolPolicy(Extension):
    """This extension calls `objection` before each tool call. `objection` returns None to let the call run, or a reason
    for denying it, which the model reads.

    `objection` may wait, for example to ask a person. If it raises an exception, the call does not run.
    """

    def __init__(self, objection: Callable[[Call, ToolContext], Awaitable[str | Denial | None]]) -> None:
        self._objection = objection

    async def before_tool(self, call: Call, context: ToolContext) -> ToolResult | None:
        reason = await self._objection(call, context)
        return None if reason is None else ToolResult.denied(reason)
