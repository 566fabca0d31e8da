"""Replaces one piece of text in a file that the model has read."""

from harness.kernel import ToolContext, ToolError, ToolResult
from harness.tools.base import Arguments, FilePath, Proposal, WritingTool, diff_display
from harness.workspace import guard, matching
from harness.workspace.files import Document
from harness.workspace.text import digest


class EditArguments(Arguments):
    path: FilePath
    old_text: str
    new_text: str
    replace_all: bool = False


class EditFile(WritingTool[EditArguments]):
    name = "edit_file"
    description = "Replace old_text with new_text in a file that you have read. old_text must match exactly once."
    arguments = EditArguments

    def targets(self, arguments: EditArguments) -> list[str]:
        return [self.workspace.resolve(arguments.path)]

    async def preview(self, arguments: EditArguments, context: ToolContext) -> list[Proposal]:
        path = self.workspace.resolve(arguments.path)
        seen = guard.Seen(path, self.files.label(path), context)
        document = await self.files.read(path, seen.encoding)
        self.files.require_agreement(document)
        return [Proposal(path, document.text, _edited(document, arguments, seen))]

    async def execute(self, arguments: EditArguments, context: ToolContext) -> ToolResult:
        path = self.workspace.resolve(arguments.path)
        label, reads = self.files.label(path), self.workspace.reads_of(context.run)
        seen = guard.Seen(path, label, context)
        before, text = await self.workspace.journal(context.session_id).write(
            path, seen.encoding, lambda document: _edited(document, arguments, seen)
        )
        assert before
        report = f"Edited {label}."
        if (change := reads.change(path, before.text)) is not None:
            report += " Someone else had changed it since you last saw it" + (f":\n{change}" if change else ".")
        receipt = guard.wrote(path, seen.encoding, reads.note(path, text, seen.encoding), over=digest(before.text))
        return ToolResult(report, display=diff_display(path, before.text, text), receipts=(receipt,))


def _edited(document: Document, arguments: EditArguments, seen: guard.Seen) -> str:
    seen.require_read()
    try:
        return matching.edited(document.text, arguments.old_text, arguments.new_text, arguments.replace_all)
    except ToolError as error:
        if seen.is_current(digest(document.text)):
            raise
        raise ToolError(f"The file has changed since you read it. {error}") from None
