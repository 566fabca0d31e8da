"""The `move_file` tool moves or renames one file."""

from typing import ClassVar

from pydantic import Field

from harness.kernel import ToolContext, ToolResult
from harness.tools import habits
from harness.tools.base import Arguments, FilePath, ProposedChange, WritingTool
from harness.workspace import guard
from harness.workspace.changes.records import Author


class MoveArguments(Arguments):
    path: FilePath
    to: FilePath = Field(description="The new path, with the file's name")


class MoveFile(WritingTool[MoveArguments]):
    name = "move_file"
    verb = "Move"
    kind = "move"
    description = "Move or rename a file. Makes missing folders, and never replaces a file."
    arguments = MoveArguments
    other_names: ClassVar = {
        "path": f"{habits.PATH} from source src old_path source_path",
        "to": "destination dest dst target new_path new_name destination_path",
    }
    deferred = True

    def targets(self, arguments: MoveArguments) -> list[str]:
        return [self.workspace.resolve(path, follow=False) for path in (arguments.path, arguments.to)]

    def sources(self, arguments: MoveArguments) -> list[str]:
        return self.targets(arguments)[:1]

    async def preview(self, arguments: MoveArguments, context: ToolContext) -> list[ProposedChange]:
        source, target = self.targets(arguments)
        writer = self.workspace.writer(context.session_id)
        writer.require_whole_file(source)
        writer.require_free(target, source)
        return []

    async def execute(self, arguments: MoveArguments, context: ToolContext) -> ToolResult:
        source, target = self.targets(arguments)
        await self.workspace.writer(context.session_id).move(source, target, Author.of(context))
        self.workspace.reads_of(context.run).move(source, target)
        report = f"Moved {self.files.label(source)} to {self.files.label(target)}."
        return ToolResult(report, receipts=(guard.moved(target, source),))
