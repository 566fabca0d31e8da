"""The `write_file` tool creates a file, or replaces a file that the model has seen whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from harness.kernel import ToolContext, ToolError, ToolResult
from harness.tools import habits
from harness.tools.base import Arguments, FilePath, ProposedChange, WritingTool
from harness.workspace.guard import UnseenContentError

_WORTH_KEEPING = 500  # characters
_MAX_KEPT = 20


class WriteArguments(Arguments):
    path: FilePath
    content: str


class WriteFile(WritingTool[WriteArguments]):
    name = "write_file"
    verb = "Write"
    kind = "edit"
    description = "Create a file, or replace one that you have read in full."
    arguments = WriteArguments
    other_names: ClassVar = {
        "path": habits.PATH,
        "content": "contents text file_text file_content new_content data body",
    }

    def targets(self, arguments: WriteArguments) -> list[str]:
        return [self.workspace.resolve(arguments.path)]

    async def preview(self, arguments: WriteArguments, context: ToolContext) -> list[ProposedChange]:
        with self._keeping_if_refused(arguments, context):
            texts = await self.workspace.editing(arguments.path, context).preview_write(arguments.content)
        return [ProposedChange(self.workspace.resolve(arguments.path), *texts)]

    async def execute(self, arguments: WriteArguments, context: ToolContext) -> ToolResult:
        with self._keeping_if_refused(arguments, context):
            return await self.workspace.write_text(arguments.path, arguments.content, context)

    @contextmanager
    def _keeping_if_refused(self, arguments: WriteArguments, context: ToolContext) -> Iterator[None]:
        """Keeps the content of an overwrite that the guard refuses, and tells the model how to use it later."""
        try:
            yield
        except UnseenContentError as error:
            if (
                len(arguments.content) < _WORTH_KEEPING
                or not {"write_again", "call_tool"} <= context.run.agent.tools.keys()
            ):
                raise
            kept = self.workspace.refused_writes
            kept[context.call_id] = arguments.model_dump()
            if len(kept) > _MAX_KEPT:
                del kept[next(iter(kept))]
            again = f'call_tool(name="write_again", arguments={{"id": "{context.call_id}"}})'
            raise ToolError(
                f"{error} If your content is still right after the read, do not resend it: {again}."
            ) from None
