"""The `read_tool_result` tool pages through output that was cut short."""

import asyncio
from typing import ClassVar

from pydantic import Field

from harness.kernel import ToolContext, ToolMessage, ToolResult
from harness.tools.base import Arguments, WorkspaceTool
from harness.workspace.processes.outputs import MAX_STORED_BYTES


class PageArguments(Arguments):
    id: str
    offset: int = Field(1, ge=0, description="First line, from 1")
    column: int = Field(0, ge=0, le=MAX_STORED_BYTES)


class ReadToolResult(WorkspaceTool[PageArguments]):
    name = "read_tool_result"
    verb = "Read output"
    kind = "read"
    description = "Read more of a result that was cut short."
    arguments = PageArguments
    other_names: ClassVar = {"id": "call_id tool_call_id", "offset": "start_line line", "": "limit"}
    read_only = True

    async def execute(self, arguments: PageArguments, context: ToolContext) -> ToolResult:
        place = context.session_id, arguments.id, max(arguments.offset, 1), arguments.column
        # What compaction took out of the context is still in the transcript.
        results = (m for m in reversed(context.run.transcript.messages) if isinstance(m, ToolMessage))
        recorded = next((message.result.text for message in results if message.call_id == arguments.id), None)
        return ToolResult(await asyncio.to_thread(self.workspace.outputs.page, *place, recorded))
