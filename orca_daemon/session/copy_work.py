"""This module holds the actions that the user can take on the work of an isolated session."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.kernel import NoticeEvent, RunError
from harness.workspace import Journal
from harness.workspace.changes.records import Author
from harness.workspace.copies.applying import Applied, Proposal
from orca_daemon.errors import UsageError
from orca_daemon.notices import visible
from orca_daemon.session.events import Events
from orca_daemon.session.isolation import MAX_DIFF_CHARS, Isolation
from orca_daemon.session.jobs import Jobs, WaitForTurn
from orca_daemon.session.prompt import Prompt
from orca_daemon.session.runs import Runs
from orca_daemon.session.workplace import Workplace

_REDO = "Some of your changes overlap the user's. Those files now have the user's text. Make the changes again on it."


@dataclass(frozen=True, slots=True)
class CopyWork:
    """This class lists the work in an isolated session's copy, applies it to the project, or keeps it as a branch.
    `journal` holds the changes that have been applied to the project. The methods raise `RunError` or `UsageError`.
    """

    isolation: Isolation
    place: Workplace
    journal: Journal
    jobs: Jobs
    runs: Runs
    events: Events
    last_prompt_id: Callable[[], str]

    async def proposals(self) -> list[Proposal]:
        return await self.isolation.proposals(self.place)

    async def apply(self, *, redo: bool = False) -> tuple[Applied, str]:
        """Applies the copy's work to the project, and returns the outcome and a summary for the user. With `redo`, the
        model is then asked to make again those of its changes that overlap the user's.
        """
        author = Author(self.last_prompt_id(), "", "/apply")

        async def job(wait_for_turn: WaitForTurn) -> tuple[Applied, list[Proposal]]:
            await wait_for_turn()
            applied = await self.isolation.apply(self.place, self.journal, author)
            return applied, await self.isolation.catch_up(self.place, applied.left, author) if redo else []

        self._require_idle()
        if (outcome := await self.jobs.start(job, lambda given: given, is_stoppable=False).outcome()) is None:
            raise RunError("The apply was stopped. What it has done is listed for review.", code="cancelled")
        applied, taken_out = outcome
        summary = visible(self.isolation.summary(applied))
        if not redo and any(each.overlaps for each in applied.left):
            summary += " /apply redo has the model make it again on today's text."
        self.events.emit(NoticeEvent("warning" if applied.left else "info", summary))
        if taken_out:
            shown = [
                each for each in taken_out if not self.place.workspace.conceals(self.isolation.copy.moved(each.path))
            ]
            quote = "your changes that did not go in", self.isolation.diff(shown, MAX_DIFF_CHARS)
            self.runs.start(Prompt(_REDO, quotes=[quote]), is_kept=True)
        return applied, summary

    async def keep_as_branch(self, name: str, message: str) -> str:
        """Commits the copy's work to the new branch `name`, and returns a message for the user."""
        self._require_idle()
        left_out = await self.isolation.keep_as_branch(self.place, name, message)
        said = f"The work is on the new branch {name}."
        if left_out:
            said += f" It lacks what git ignores, filters or keeps in a submodule: {', '.join(left_out[:10])}."
        return visible(said)

    def _require_idle(self) -> None:
        if self.runs.is_running:
            raise UsageError("The agent is still working. Wait for it, or stop it.")
