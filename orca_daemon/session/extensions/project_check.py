"""This module ends a run whose project folder has been deleted or renamed."""

from harness.kernel import Call, Extension, Run, ToolContext
from harness.workspace.files.files import Files


class ProjectCheck(Extension):
    """This extension checks before each turn and each call that the project folder still exists. Without the check, a
    search would find nothing, and a write would create the folder again.
    """

    def __init__(self, files: Files) -> None:
        self._files = files

    async def before_turn(self, run: Run) -> None:
        self._files.require_root()

    async def before_tool(self, call: Call, context: ToolContext) -> None:
        self._files.require_root()
