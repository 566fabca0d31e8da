"""Creates a file, or replaces one that the model has seen whole."""

from harness.kernel import ToolContext, ToolResult
from harness.tools.base import Arguments, FilePath, Proposal, WritingTool, diff_display
from harness.workspace import guard, matching
from harness.workspace.files import Document
from harness.workspace.text import digest


class WriteArguments(Arguments):
    path: FilePath
    content: str


class WriteFile(WritingTool[WriteArguments]):
    name = "write_file"
    description = "Create a file, or replace one that you have read in full."
    arguments = WriteArguments

    def targets(self, arguments: WriteArguments) -> list[str]:
        return [self.workspace.resolve(arguments.path)]

    async def preview(self, arguments: WriteArguments, context: ToolContext) -> list[Proposal]:
        path = self.workspace.resolve(arguments.path)
        seen = guard.Seen(path, self.files.label(path), context)
        if (document := await self.files.find(path, seen.encoding)) is None:
            return [Proposal(path, "", arguments.content)]
        self.files.require_agreement(document)
        return [Proposal(path, document.text, _replaced(document, arguments.content, seen))]

    async def execute(self, arguments: WriteArguments, context: ToolContext) -> ToolResult:
        path = self.workspace.resolve(arguments.path)
        label = self.files.label(path)
        seen = guard.Seen(path, label, context)
        before, text = await self.workspace.journal(context.session_id).write(
            path, seen.encoding, lambda document: _replaced(document, arguments.content, seen), arguments.content
        )
        encoding, text = seen.encoding if before else "utf-8", text.removeprefix("\ufeff")
        receipt = guard.wrote(path, encoding, self.workspace.reads_of(context.run).note(path, text, encoding))
        display = diff_display(path, before.text if before else "", text)
        return ToolResult(f"{'Wrote' if before else 'Created'} {label}.", display=display, receipts=(receipt,))


def _replaced(document: Document, content: str, seen: guard.Seen) -> str:
    if document.text:  # an empty file has nothing to lose
        seen.require_whole(digest(document.text))
    return matching.overwritten(document.text, content.removeprefix("\ufeff"))
