"""This module gives a subagent a copy of the project, and merges the subagent's work into its parent's files."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from harness.kernel import Agent, RunError, ToolContext
from harness.workspace.changes.records import Author
from harness.workspace.processes.tasks import uninterrupted
from orca_daemon.common.showing import with_remedy
from orca_daemon.session.checkout.session_checkout import SessionCheckout
from orca_daemon.session.isolated.isolation import MAX_DIFF_CHARS, Isolation
from orca_daemon.session.isolated.setting_up import set_up


@dataclass(slots=True)
class IsolatedSubagent:
    agent: Agent
    above: SessionCheckout
    isolation: Isolation
    checkout: SessionCheckout
    author: Author
    warnings: str

    @staticmethod
    async def start(
        above: SessionCheckout, build: Callable[[SessionCheckout], Awaitable[Agent]], context: ToolContext
    ) -> "IsolatedSubagent":
        """Copies the checkout `above`, sets the copy up, and has `build` make an agent there. Raises `RunError`."""
        isolation = Isolation(os.urandom(8).hex(), above.session_id, above.project, above.sender, above.events.emit)
        checkout = above.for_subagent(isolation.project)
        try:
            await isolation.make()
            warnings = await set_up(isolation.copy, checkout)
            agent = await build(checkout)
        except BaseException:
            await uninterrupted(checkout.close())
            await uninterrupted(isolation.close(checkout, discard=True))
            raise
        return IsolatedSubagent(agent, above, isolation, checkout, Author.of(context), warnings)

    async def finish(self) -> str:
        isolation, above, redo = self.isolation, self.above, ""
        await self.checkout.close()
        try:
            applied = await isolation.apply(self.checkout, above.writer, self.author)
            said, is_whole = isolation.summary(applied), not applied.left
            if results := await asyncio.to_thread(isolation.copy.move_results, isolation.results_folder):
                said += f" Its ignored files are in {isolation.results_folder}: {', '.join(results[:10])}."
            if shown := [each for each in applied.left if not above.workspace.conceals(each.path)]:
                redo = (
                    f"Make these changes yourself, if they are still wanted:\n{isolation.diff(shown, MAX_DIFF_CHARS)}"
                )
        except RunError as error:
            said, is_whole = str(error), False
        # What was applied is now the parent's to keep, but the copy's commits are nowhere else.
        if await isolation.close(self.checkout, discard=is_whole and not await isolation.has_commits()):
            self._tell_of_copy("A subagent's copy has work that is not in the project")
        return "\n".join(filter(None, [self.warnings, f"[It worked in a copy. {said}]", redo]))

    async def abandon(self) -> str:
        await self.checkout.close()
        if await self.isolation.close(self.checkout):
            self._tell_of_copy("A subagent was stopped, so its half-done work was not merged. It was left in its copy")
        return "[It worked in a copy, and none of its work was merged.]"

    def _tell_of_copy(self, what: str) -> None:
        copy = self.isolation.copy
        notice = with_remedy(
            f"{what}: {copy.root}.",
            f"To remove it: orca-daemon sessions --discard {copy.id}",
            label="Remove the copy",
            command=f"/subagents discard {copy.id}",
            warning="The work in the copy is lost.",
        )
        self.above.events.emit(notice)
