"""Tells the model about what can change in mid-session, and so cannot be in the system prompt."""

from collections.abc import Callable

from harness.kernel import Extension, Run
from harness.workspace import Workspace
from orca_daemon.host.masking import notice

_PLAN = "[Plan mode: you can only read. Investigate, then answer with a plan.]"
_NO_PLAN = "[Plan mode is over. You can make changes now.]"
_NO_FOLDERS = "[The workspace has no other folders any more.]"


class Briefing(Extension):
    def __init__(self, workspace: Workspace, is_planning: Callable[[], bool]) -> None:
        self._workspace = workspace
        self._is_planning = is_planning
        self._told = [_NO_FOLDERS, _NO_PLAN]

    async def before_turn(self, run: Run) -> None:
        others = ", ".join(self._workspace.roots()[1:])
        facts = [
            f"[Other folders in this workspace: {others}]" if others else _NO_FOLDERS,
            _PLAN if self._is_planning() else _NO_PLAN,
        ]
        if news := [fact for fact in facts if fact not in self._told]:
            run.append(notice("\n".join(news), self._workspace.secrets))
            self._told = facts
