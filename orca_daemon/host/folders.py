"""Tells the model which other folders the editor has open."""

from harness.kernel import Extension, Run, Text, UserMessage
from harness.workspace import Workspace


class FolderNotice(Extension):
    """Folders come and go, and the system prompt must not change, so they travel in a notice."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._told: list[str] = []

    async def before_turn(self, run: Run) -> None:
        others = self._workspace.roots()[1:]
        if others != self._told:
            self._told = others
            run.append(
                UserMessage((Text(f"[Other folders in this workspace: {', '.join(others) or 'none'}]"),), "notice")
            )
