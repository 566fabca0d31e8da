"""The `apply_patch` tool changes all the files that a patch names, or none of them."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from harness.kernel import ToolContext, ToolError, ToolResult
from harness.tools.base import Arguments, ProposedChange, WritingTool
from harness.tools.delete_file import DeleteArguments, DeleteFile
from harness.tools.move_file import MoveArguments, MoveFile
from harness.workspace.files.files import Files
from harness.workspace.processes.tasks import uninterrupted
from harness.workspace.text import patch
from harness.workspace.text.patch import FilePatch

_MAX_DIFF_CHARS = 20_000


class PatchArguments(Arguments):
    input: str
    folder: str = ""
    skipped: str = ""
    """This is a command that followed the patch in a `shell` call. It is not run, and the result says so."""


class ApplyPatch(WritingTool[PatchArguments]):
    name = "apply_patch"
    verb = "Patch"
    kind = "edit"
    description = (
        "Change lines that you have seen, in all files or none. input: *** Begin Patch, then *** Add File: / "
        "*** Delete File: / *** Update File: PATH (*** Move to: PATH), @@ chunks of ' ', '-' and '+' lines, "
        "*** End Patch."
    )
    arguments = PatchArguments
    deferred = True
    other_names: ClassVar = {"input": "patch patch_text diff text content", "folder": "workdir cwd"}
    unlisted = "folder", "skipped"

    def targets(self, arguments: PatchArguments) -> list[str]:
        return [path for each in self._parts(arguments) for path in (each.path, each.moved_to) if path]

    def sources(self, arguments: PatchArguments) -> list[str]:
        return [each.path for each in self._parts(arguments) if each.moved_to]

    async def preview(self, arguments: PatchArguments, context: ToolContext) -> list[ProposedChange]:
        found = []
        for part in self._parts(arguments):
            await asyncio.sleep(0)  # reading a small file never yields, so keystrokes would wait for all the files
            try:
                found += await self._preview(part, context)
            except ToolError as error:
                raise ToolError(f"Nothing changed. In {self.files.label(part.path)}: {error}") from None
        return found

    async def execute(self, arguments: PatchArguments, context: ToolContext) -> ToolResult:
        await self.preview(arguments, context)
        result = joined(await uninterrupted(self._apply_all(self._parts(arguments), context)), self.files)
        if not arguments.skipped:
            return result
        skipped = f"\n[What came after the patch has NOT run. Run it now: {arguments.skipped[:500]}]"
        return replace(result, text=result.text + skipped)

    def _parts(self, arguments: PatchArguments) -> list[FilePatch]:
        """Parses the patch, and returns one part for each file, with resolved paths."""

        parts: dict[str, FilePatch] = {}
        for part in patch.parse(arguments.input):
            is_whole = part.action == "Delete" or bool(part.moved_to)
            part.path = self.workspace.resolve(os.path.join(arguments.folder, part.path), follow=not is_whole)
            if part.moved_to:
                part.moved_to = self.workspace.resolve(os.path.join(arguments.folder, part.moved_to), follow=False)
                if part.chunks and os.path.islink(part.path):
                    raise ToolError(f"Nothing changed: {self.files.label(part.path)} is a link. Edit it, then move it.")
            earlier = parts.get(part.path)
            if earlier and earlier.action == part.action == "Update" and not (earlier.moved_to or part.moved_to):
                earlier.chunks += part.chunks
            elif earlier and (earlier.action, part.action) != ("Delete", "Add"):
                raise ToolError(f"Nothing changed: the patch names {self.files.label(part.path)} twice.")
            else:
                parts[part.path] = part
        return list(parts.values())

    async def _preview(self, part: FilePatch, context: ToolContext) -> list[ProposedChange]:
        if part.action == "Delete":
            return await DeleteFile(self.workspace).preview(DeleteArguments(path=part.path), context)
        if part.moved_to:
            await MoveFile(self.workspace).preview(MoveArguments(path=part.path, to=part.moved_to), context)
        editing = self.workspace.editing(part.path, context)
        if part.action == "Add":
            return [ProposedChange(part.path, *await editing.preview_write(part.content))]
        return [ProposedChange(part.path, *await editing.preview_edit(part.applied_to))] if part.chunks else []

    async def _apply_all(self, parts: list[FilePatch], context: ToolContext) -> list[ToolResult]:
        """Applies the parts in order. If a part fails, tries to undo the earlier parts and raises `ToolError`.

        A part can fail although its preview passed, as when the user has typed in its lines since then.
        """
        results = []
        for part in parts:
            try:
                results += await self._apply(part, context)
            except ToolError as error:
                outcome = (
                    "Nothing changed." if await self.workspace.take_back(context) else "Some earlier parts have stayed."
                )
                raise ToolError(f"{outcome} In {self.files.label(part.path)}: {error}") from None
        return results

    async def _apply(self, part: FilePatch, context: ToolContext) -> list[ToolResult]:
        if part.action == "Delete":
            return [await DeleteFile(self.workspace).execute(DeleteArguments(path=part.path), context)]
        if part.action == "Add":
            return [await self.workspace.write_text(part.path, part.content, context)]
        results = [await self.workspace.edit_text(part.path, part.applied_to, context)] if part.chunks else []
        if part.moved_to:
            results.append(
                await MoveFile(self.workspace).execute(MoveArguments(path=part.path, to=part.moved_to), context)
            )
        return results


def joined(results: Sequence[ToolResult], files: Files) -> ToolResult:
    """Combines the results of changing several files into the single result of the call."""
    shown = [each.display for each in results if each.display]
    diffs = [f"@@ {files.label(each['path'])}\n{each['diff']}" if len(shown) > 1 else each["diff"] for each in shown]
    kind = {"kind": "diff", "path": shown[0]["path"]} if len(shown) == 1 else {"kind": "patch"}
    return ToolResult(
        "\n".join(each.text for each in results),
        display={**kind, "diff": "\n".join(diffs)[:_MAX_DIFF_CHARS]} if shown else None,
        receipts=tuple(receipt for each in results for receipt in each.receipts),
    )
