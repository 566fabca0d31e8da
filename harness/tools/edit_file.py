"""The `edit_file` tool replaces one piece of text in a file that the model has read."""

from typing import Any, ClassVar

from harness.kernel import ToolContext, ToolError, ToolResult
from harness.tools import habits
from harness.tools.base import Arguments, FilePath, ProposedChange, WritingTool
from harness.workspace.text import matching

_NAMES = {
    "path": habits.PATH,
    "old_text": "old_string old_str old old_content search find",
    "new_text": "new_string new_str new new_content replace replacement",
    "replace_all": "all",
}


class Replacement(Arguments):
    old_text: str
    new_text: str
    replace_all: bool = False


class EditArguments(Arguments):
    path: FilePath
    old_text: str
    new_text: str
    replace_all: bool = False
    then: tuple[Replacement, ...] = ()

    def applied_to(self, text: str) -> str:
        first = Replacement(old_text=self.old_text, new_text=self.new_text, replace_all=self.replace_all)
        for number, each in enumerate([first, *self.then], 1):
            try:
                text = matching.edited(text, each.old_text, each.new_text, each.replace_all)
            except ToolError as error:
                lead = f"Nothing changed, for in edit {number}, " if self.then else ""
                raise ToolError(f"{lead}{error}") from None
        return text


class EditFile(WritingTool[EditArguments]):
    name = "edit_file"
    verb = "Edit"
    kind = "edit"
    description = (
        "Replace old_text with new_text in a file. old_text must be text that you have seen, and match exactly once."
    )
    arguments = EditArguments
    other_names: ClassVar = _NAMES
    unlisted = ("then",)

    def meant(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if arguments.get("command") == "str_replace":
            del arguments["command"]
        if isinstance(count := arguments.pop("expected_replacements", None), int) and count > 1:
            arguments["replace_all"] = True
        edits = habits.with_types(arguments, {"properties": {"edits": {"type": "array"}}}).get("edits")
        if not (edits and isinstance(edits, list) and all(isinstance(each, dict) for each in edits)):
            return arguments
        first, *then = (habits.renamed(each, self._spellings) for each in edits)
        del arguments["edits"]
        if arguments.keys() & {"old_text", "new_text"} or any("path" in each for each in (first, *then)):
            raise ToolError("Bad arguments. Call it as edit_file(path, old_text, new_text), once for each change.")
        return arguments | first | ({"then": then} if then else {})

    def targets(self, arguments: EditArguments) -> list[str]:
        return [self.workspace.resolve(arguments.path)]

    async def preview(self, arguments: EditArguments, context: ToolContext) -> list[ProposedChange]:
        texts = await self.workspace.editing(arguments.path, context).preview_edit(arguments.applied_to)
        return [ProposedChange(self.workspace.resolve(arguments.path), *texts)]

    async def execute(self, arguments: EditArguments, context: ToolContext) -> ToolResult:
        return await self.workspace.edit_text(arguments.path, arguments.applied_to, context)
