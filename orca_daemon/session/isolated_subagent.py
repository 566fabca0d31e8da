"""This module gives a subagent a copy of the project, and merges the subagent's work into its parent's files."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace

from harness.kernel import Agent, Event, NoticeEvent, RunError, ToolContext
from harness.workspace.changes.records import Author
from harness.workspace.processes.tasks import uninterrupted
from orca_daemon.session.assembly import Assembly
from orca_daemon.session.isolation import MAX_DIFF_CHARS, Isolation
from orca_daemon.session.workplace import Workplace


@dataclass(slots=True)
class IsolatedSubagent:
    agent: Agent
    parent: Assembly
    isolation: Isolation
    place: Workplace
    author: Author
    warnings: str

    @staticmethod
    async def start(parent: Assembly, forward: Callable[[Event], object], context: ToolContext) -> "IsolatedSubagent":
        """Makes and sets up a copy of the parent's project, and builds an agent that works in the copy. Raises
        `RunError`.
        """
        services, events, above = parent.services, parent.events, parent.place
        isolation = Isolation(os.urandom(8).hex(), above.project, services, events.emit)
        place = Workplace(
            parent.session_id, isolation.project, services, parent.client, events, parent.overrides, above.policy.ask
        )
        try:
            await isolation.make()
            warnings = await isolation.set_up(place)
            agent = await replace(parent, place=place).build(forward)
        except BaseException:
            await uninterrupted(place.close())
            await uninterrupted(isolation.close(place, discard=True))
            raise
        return IsolatedSubagent(agent, parent, isolation, place, Author.of(context), warnings)

    async def finish(self) -> str:
        isolation, above, redo = self.isolation, self.parent.place, ""
        await self.place.close()
        try:
            applied = await isolation.apply(self.place, above.journal, self.author)
            said, is_whole = isolation.summary(applied), not applied.left
            if shown := [each for each in applied.left if not above.workspace.conceals(each.path)]:
                redo = (
                    f"Make these changes yourself, if they are still wanted:\n{isolation.diff(shown, MAX_DIFF_CHARS)}"
                )
        except RunError as error:
            said, is_whole = str(error), False
        # What was applied is now the parent's to keep, but the copy's commits are nowhere else.
        if await isolation.close(self.place, discard=is_whole and not await isolation.has_commits()):
            copy = isolation.copy
            message = f"A subagent's copy has work that is not in the project: {copy.root}. To remove it: "
            self.parent.events.emit(NoticeEvent("warning", f"{message}orca-daemon sessions --discard {copy.id}"))
        return "\n".join(filter(None, [self.warnings, f"[It worked in a copy. {said}]", redo]))
