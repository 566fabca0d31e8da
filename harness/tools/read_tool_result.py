"""The `read_tool_result` tool pages through output that was cut short, and fetches what has left the context."""

import asyncio
from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from harness import recap, rewrites
from harness.kernel import AssistantMessage, Message, Text, ToolContext, ToolMessage, ToolResult, UserMessage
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
        # What a compaction took out of the context is still in the transcript.
        messages = context.run.transcript.messages
        named, message = _find(messages, arguments.id)
        recorded = (_text(message) or "(no output)") if message else None
        if named == recap.WHOLE_CONVERSATION:
            recorded = recap.as_text(messages)
        place = context.session_id, named, max(arguments.offset, 1), arguments.column
        text = await asyncio.to_thread(self.workspace.outputs.page, *place, recorded)
        if message is None or arguments.offset > 1 or arguments.column:
            return ToolResult(text)
        if not _arguments(context.run.request.messages, named) and (given := _arguments(messages, named)):
            text = f"[The call's arguments:]\n{given}\n[Its result:]\n{text}"
        return ToolResult(text, images=tuple(rewrites.images_of(message)))


def _find(messages: Sequence[Message], given: str) -> tuple[str, ToolMessage | UserMessage | None]:
    """Returns the full id of the result or the prompt that `given` names, and that message if there is one."""
    for message in reversed(messages):
        if not isinstance(message, AssistantMessage):
            full_id = message.call_id if isinstance(message, ToolMessage) else message.prompt_id
            if full_id and given in (full_id, recap.short_id(full_id)):
                return full_id, message
    return given, None


def _text(message: ToolMessage | UserMessage) -> str:
    if isinstance(message, ToolMessage):
        return message.result.text
    return "\n".join(part.text for part in message.parts if isinstance(part, Text))


def _arguments(messages: Sequence[Message], call_id: str) -> str:
    """Returns the arguments of the call with this id as text, or "" if `messages` do not have the call."""
    calls = (call for each in reversed(messages) if isinstance(each, AssistantMessage) for call in each.calls)
    return recap.argument_lines(next((call.arguments for call in calls if call.id == call_id), {}))
