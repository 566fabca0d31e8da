"""This module holds the actions that the user can take on the work of an isolated session."""

import asyncio
from collections.abc import Callable, Collection

from harness.kernel import NoticeEvent, RunError
from harness.kernel.frozen import frozen
from harness.workspace.changes.records import Author
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.copies.applying import Applied, CopyChange
from harness.workspace.copies.merging import Side
from harness.workspace.files.paths import named
from orca_daemon.common.errors import UsageError
from orca_daemon.common.showing import visible
from orca_daemon.session.checkout.session_checkout import SessionCheckout
from orca_daemon.session.events import Events
from orca_daemon.session.isolated.isolation import MAX_DIFF_CHARS, Isolation
from orca_daemon.session.prompts.jobs import Jobs, WaitForTurn
from orca_daemon.session.prompts.prompt import Prompt

_REDO = "Some of your changes overlap the user's. Those files now have the user's text. Make the changes again on it."
_WAYS_TO_SETTLE = (
    " /diff shows both sides. /apply mine keeps yours, /apply theirs takes the agent's, and /apply redo has the model "
    "make its change again on your text."
)


@frozen
class CopyWork:
    """This class lists the work in an isolated session's copy, applies it to the project, or keeps it as a branch.
    `writer` holds the changes that have been applied to the project. The methods raise `RunError` or `UsageError`.
    """

    isolation: Isolation
    checkout: SessionCheckout
    writer: ChangeWriter
    jobs: Jobs
    is_running: Callable[[], bool]
    start_prompt: Callable[[Prompt], object]
    events: Events
    last_prompt_id: Callable[[], str]

    async def proposals(self) -> list[CopyChange]:
        return await self.isolation.proposals(self.checkout)

    async def apply(
        self, *, redo: bool = False, winner: Side | None = None, paths: Collection[str] = ()
    ) -> tuple[Applied, str]:
        """Applies the copy's work to the project, and returns the outcome and a summary for the user. With `redo`, the
        model is then asked to make again those of its changes that overlap the user's. A `winner` settles those
        instead, in the files at `paths` or else in all.
        """
        author = Author(self.last_prompt_id(), "", "/apply")

        async def job(wait_for_turn: WaitForTurn) -> tuple[Applied, list[CopyChange]]:
            await wait_for_turn()
            applied = await self.isolation.apply(
                self.checkout, self.writer, author, lambda path: winner if path in paths or not paths else None
            )
            return applied, await self.isolation.catch_up(self.checkout, applied.left, author) if redo else []

        self._require_idle()
        if (outcome := await self.jobs.start(job, lambda given: given, is_stoppable=False).outcome()) is None:
            raise RunError("The apply was stopped. What it has done is listed for review.", code="cancelled")
        applied, taken_out = outcome
        summary = self.isolation.summary(applied)
        if not redo and any(each.overlaps for each in applied.left):
            summary += _WAYS_TO_SETTLE
        summary = visible(f"{summary} {await self.isolation.what_stays()}".strip())
        self.events.emit(NoticeEvent("warning" if applied.left else "info", summary))
        if taken_out:
            shown = [
                each for each in taken_out if not self.checkout.workspace.conceals(self.isolation.copy.moved(each.path))
            ]
            quote = "your changes that did not go in", self.isolation.diff(shown, MAX_DIFF_CHARS)
            self.start_prompt(Prompt(_REDO, quotes=[quote]))
        return applied, summary

    async def keep_as_branch(self, name: str, message: str) -> str:
        """Commits the copy's work to the new branch `name`, and returns a message for the user."""
        self._require_idle()
        made = await self.isolation.keep_as_branch(self.checkout, name, message)
        self.isolation.recount(self.checkout)
        root, said = self.isolation.original.root, f"The work is on the new branch {name}."
        if names := sorted(made.with_users_text):
            said += f" It builds on what you had not committed, and so has that too, in: {named(root, names, 10)}."
        if names := sorted({*made.left_out, *await asyncio.to_thread(self.isolation.copy.results)}):
            said += f" It lacks what git ignores, cannot filter or keeps in a submodule: {named(root, names, 10)}."
        return visible(said)

    def _require_idle(self) -> None:
        if self.is_running():
            raise UsageError("The agent is still working. Wait for it, or stop it.")
