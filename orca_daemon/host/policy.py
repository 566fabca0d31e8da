"""Decides, from the mode, whether a call may run."""

import os
from collections.abc import Callable

from harness.kernel import Call, ToolContext
from harness.tools.base import WritingTool
from harness.workspace import Workspace, paths
from orca_daemon.host.settings import Mode

_PROTECTED = {".git", ".orca"}


class Policy:
    def __init__(self, workspace: Workspace, mode: Callable[[], Mode]) -> None:
        self._workspace = workspace
        self._mode = mode

    async def objection(self, call: Call, context: ToolContext) -> str | None:
        mode, tool = self._mode(), context.tool
        if mode == "auto" or (tool and tool.spec.read_only):
            return None
        if mode == "plan":
            return "plan mode allows only reading. Describe what you would do instead."
        targets = tool.targets(tool.parse(call.arguments)) if isinstance(tool, WritingTool) else []
        if mode == "edit" and targets and all(map(self._is_ordinary, targets)):
            return None
        return f"this call needs the user's approval in {mode} mode, and there is nobody to ask."

    def _is_ordinary(self, path: str) -> bool:
        inside = any(paths.is_within(root, path) for root in self._workspace.roots())
        return inside and not _PROTECTED & set(path.casefold().split(os.sep))
