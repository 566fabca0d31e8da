"""This module keeps oversized tool output out of the context."""

from dataclasses import replace
from typing import Protocol

from harness.kernel import Call, Extension, ToolContext, ToolResult


class OutputStore(Protocol):
    def cap(self, session_id: str, call_id: str, text: str) -> str:
        """Returns `text` itself if it is small. Otherwise stores it, and returns an excerpt that names `call_id`."""


class Truncation(Extension):
    """This extension caps the output of every tool. Pass `Workspace.outputs` as `store`, since `read_tool_result` reads
    the full output from there.
    """

    def __init__(self, store: OutputStore) -> None:
        self._store = store

    async def after_tool(self, call: Call, result: ToolResult, context: ToolContext) -> ToolResult:
        text = self._store.cap(context.session_id, call.id, result.text)
        if text is result.text:
            return result
        return replace(
            result, text=text, receipts=tuple({**each, "text": text} for each in result.receipts if "lasting" in each)
        )
