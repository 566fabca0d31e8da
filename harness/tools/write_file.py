"""The `write_file` tool creates a file, or replaces a file that the model has seen whole."""

from typing import ClassVar

from harness.kernel import ToolContext, ToolResult
from harness.tools import habits
from harness.tools.base import Arguments, FilePath, ProposedChange, WritingTool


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
        texts = await self.workspace.editing(arguments.path, context).preview_write(arguments.content)
        return [ProposedChange(self.workspace.resolve(arguments.path), *texts)]

    async def execute(self, arguments: WriteArguments, context: ToolContext) -> ToolResult:
        return await self.workspace.write_text(arguments.path, arguments.content, context)
