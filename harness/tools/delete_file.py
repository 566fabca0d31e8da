"""The `delete_file` tool deletes one file. The journal keeps the file's bytes, so the model need not read it first."""

import os
from contextlib import suppress
from typing import ClassVar

from harness.kernel import ToolContext, ToolError, ToolResult
from harness.tools import habits
from harness.tools.base import Arguments, FilePath, ProposedChange, WritingTool
from harness.workspace.changes.records import Author


class DeleteArguments(Arguments):
    path: FilePath


class DeleteFile(WritingTool[DeleteArguments]):
    name = "delete_file"
    verb = "Delete"
    kind = "delete"
    description = "Delete (remove) a file, so that the user can undo it."
    arguments = DeleteArguments
    other_names: ClassVar = {"path": habits.PATH}
    deferred = True

    def targets(self, arguments: DeleteArguments) -> list[str]:
        return [self.workspace.resolve(arguments.path, follow=False)]

    async def preview(self, arguments: DeleteArguments, context: ToolContext) -> list[ProposedChange]:
        (path,) = self.targets(arguments)
        self.workspace.writer(context.session_id).require_whole_file(path)
        with suppress(ToolError):  # not text
            if not os.path.islink(path):
                return [ProposedChange(path, (await self.files.read(path)).text, "")]
        return []

    async def execute(self, arguments: DeleteArguments, context: ToolContext) -> ToolResult:
        (path,) = self.targets(arguments)
        await self.workspace.writer(context.session_id).delete(path, Author.of(context))
        self.workspace.reads_of(context.run).files.pop(path, None)
        return ToolResult(f"Deleted {self.files.label(path)}.")
