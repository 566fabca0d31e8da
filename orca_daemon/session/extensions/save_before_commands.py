"""This module makes sure that a command finds the agent's edits on disk, or else that the model is told that the
command did not see them.
"""

from dataclasses import replace

from harness.kernel import Call, Extension, ToolContext, ToolResult
from harness.tools.base import TypedTool, only_reads
from harness.workspace import Workspace
from harness.workspace.files import paths
from harness.workspace.files.files import Files


class SaveBeforeCommands(Extension):
    """This extension saves the buffers that hold the agent's edits before a call that runs code, if `enabled` is true.
    The call's result names the files that stayed unsaved.
    """

    def __init__(self, workspace: Workspace, enabled: bool) -> None:
        self._files = workspace.files
        self._enabled = enabled

    async def before_tool(self, call: Call, context: ToolContext) -> None:
        tool = context.tool
        if not self._files.behind or tool is None or only_reads(tool, call.arguments):
            return
        if isinstance(tool, TypedTool) and not tool.runs_code:
            return
        if behind := await save_edits(self._files, self._enabled):
            context.run.state[self, call.id] = ", ".join(map(self._files.label, behind))

    async def after_tool(self, call: Call, result: ToolResult, context: ToolContext) -> ToolResult:
        if (behind := context.run.state.pop((self, call.id), None)) is None:
            return result
        note = f"[The disk is behind: your edits to {behind} are unsaved in the editor, so this did not see them.]"
        return replace(result, text=f"{result.text}\n{note}")


async def save_edits(files: Files, may_save: bool) -> list[str]:
    """Saves the buffers that hold an edit of the agent's, if `may_save` is true. Returns the files whose edits are
    still not on disk.
    """
    behind = []
    for path in sorted(files.behind):
        buffer = files.buffer(path)
        is_pending = buffer and buffer.unsaved and not path.startswith(paths.UNTITLED)
        if not is_pending or (may_save and await files.save(path)):
            files.behind.discard(path)
        else:
            behind.append(path)
    return behind
