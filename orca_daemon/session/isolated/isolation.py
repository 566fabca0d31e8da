"""This module makes a copy of the project for an agent to work in, sets the copy up, and brings its work back."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import suppress

from harness.kernel import Event, NoticeEvent, RunError, ToolError
from harness.workspace.changes.records import Author
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.copies import applying, notes, own_repository
from harness.workspace.copies.applying import Applied, CopyChange
from harness.workspace.copies.branch import Branched, keep_as_branch
from harness.workspace.copies.copy import Copy
from harness.workspace.copies.merging import Side
from harness.workspace.files import paths
from harness.workspace.processes.tasks import uninterrupted
from harness.workspace.signals import Signal
from orca_daemon.policy.requirements import Requirement
from orca_daemon.project.project import Project
from orca_daemon.session.checkout.session_checkout import SessionCheckout
from orca_daemon.session.sender import CurrentSender

MAX_DIFF_CHARS = 30_000


class Isolation:
    """An isolation manages the copy `copy_id` of the project `original`, and holds the lock on that copy until `close`.
    The constructor and the methods raise `RunError`.
    """

    def __init__(
        self, copy_id: str, session_id: str, original: Project, sender: CurrentSender, emit: Callable[[Event], object]
    ) -> None:
        self.original = original
        self.copy = Copy(os.path.join(sender.services.folders.copies, copy_id), sender.environment, original.root)
        self.copy.lock()
        notes.change(self.copy.folder, holds="files")
        self.results_folder = os.path.join(sender.services.store.files_folder(session_id), "results")
        """When the copy is removed, the ignored files that the agent's commands have made are moved here."""
        editor, history = original.files.editor, original.files.history
        self.project = Project(
            self.copy.root, sender.services.launch, editor, history=history, copy_of=(original, self.copy)
        )
        self.project.warned.connect(original.warned.send)
        self.unapplied_count = 0
        """This is the number of files with work that the project does not have, as of the last `recount`."""
        self.waits_for_save = False
        """After `close`, this is true if the copy stays only because its applied work is still in unsaved buffers."""
        self.changed: Signal[[]] = Signal()
        self._emit = emit
        self._making = asyncio.Lock()
        self._counting: asyncio.Task[None] | None = None
        self._is_count_stale = False

    async def make(self) -> None:
        """Copies the project as the user sees it now, with unsaved buffers, unless the copy already exists."""
        async with self._making:
            if not self.copy.is_made:
                self.original.files.require_root()
                if self.original.copy:
                    own_repository.remove_links(self.original.copy.checkout.own)
                await uninterrupted(asyncio.to_thread(self.copy.make, self._unsaved()))

    async def proposals(self, checkout: SessionCheckout, *, saves_typing: bool = True) -> list[CopyChange]:
        await self._settle(checkout, saves_typing=saves_typing)
        return await asyncio.to_thread(applying.proposals, self.copy, self._unsaved())

    async def apply(
        self,
        checkout: SessionCheckout,
        writer: ChangeWriter,
        author: Author,
        winner: Callable[[str], Side | None] = lambda path: None,
    ) -> Applied:
        """Merges the copy's work into the original project. `writer` must be a journal of the original, and records
        the changes.
        """

        def is_denied(path: str) -> bool:
            return bool(checkout.permissions.denial(Requirement("write", self.copy.moved(path))))

        await self._settle(checkout)
        return await uninterrupted(applying.apply(self.copy, writer, author, is_denied, winner))

    async def catch_up(self, checkout: SessionCheckout, left: list[CopyChange], author: Author) -> list[CopyChange]:
        """Gives the copy the project's current text of each file in `left` whose work overlaps the user's changes.
        Returns the proposals that this removes from the copy.
        """
        try:
            return await uninterrupted(applying.catch_up(self.copy, left, self.original.files, checkout.writer, author))
        except ToolError as error:
            raise RunError(f"Cannot bring the copy up to date: {error.problem}", code="storage") from None

    async def keep_as_branch(self, checkout: SessionCheckout, name: str, message: str) -> Branched:
        await self.make()
        await self._settle(checkout)
        return await uninterrupted(asyncio.to_thread(keep_as_branch, self.copy, name, message))

    async def has_commits(self) -> bool:
        return bool(await asyncio.to_thread(self.copy.own_commits))

    def recount(self, checkout: SessionCheckout) -> None:
        """Starts to bring `unapplied_count` up to date in the background."""

        async def count() -> None:
            while self._is_count_stale:
                self._is_count_stale = False
                with suppress(RunError):
                    found = {each.path for each in await self.proposals(checkout, saves_typing=False)}
                    self.unapplied_count = 0 if await asyncio.to_thread(self.copy.is_on_a_branch) else len(found)
                    self.changed.send()

        self._is_count_stale = True
        if not self._counting or self._counting.done():
            self._counting = asyncio.create_task(count())

    def diff(self, proposals: Sequence[CopyChange], limit: int | None = None) -> str:
        text = "\n".join(each.diff(self.original.files.label(each.path)) for each in proposals)
        return text if limit is None or len(text) <= limit else f"{text[:limit]}\n[The rest is left out.]"

    def summary(self, applied: Applied) -> str:
        root, problems = self.original.root, dict[str, list[str]]()
        for each in applied.left:
            problems.setdefault(each.problem, []).extend(
                [f"{each.path}:{line}" for line in each.lines()] or [each.path]
            )
        left = {each.path for each in applied.left}
        whole, partly = ([path for path in applied.paths if (path in left) == is_left] for is_left in (False, True))
        sentences = [f"Applied {paths.named(root, whole)}."] if whole else []
        if partly:
            sentences.append(f"Applied part of {paths.named(root, partly)}.")
        sentences += (f"Left in the copy, since {why}: {paths.named(root, files)}." for why, files in problems.items())
        return " ".join(sentences) or "Nothing is left to apply."

    async def what_stays(self) -> str:
        """Returns sentences on what an apply never brings: the copy's commits, and ignored files."""
        commits, results = await asyncio.to_thread(lambda: (self.copy.own_commits(), self.copy.results()))
        sentences = []
        if commits:
            which = "Its commit stays" if commits == 1 else f"Its {commits} commits stay"
            sentences.append(f"{which} in the copy, until you keep the work as a branch or discard the copy.")
        if results:
            named = ", ".join(results[:5]) + (f" and {len(results) - 5} more" if len(results) > 5 else "")
            place = f"that is in {self.copy.top}, and moves to {self.results_folder} when the copy goes"
            sentences.append(f"Git ignores {named}, so it is not applied: {place}.")
        return " ".join(sentences)

    async def close(self, checkout: SessionCheckout, *, discard: bool = False) -> bool:
        """Unlocks the copy, and removes it if it holds no work or `discard` is true. Returns whether the copy still
        exists.
        """
        self._is_count_stale = False
        if self._counting:
            await self._counting
        await self.project.close()
        try:
            await self._settle(checkout)
            if discard:
                await asyncio.to_thread(self.copy.remove)
            elif await asyncio.to_thread(self.copy.holds, self._unsaved()) == "nothing" and not self._typed_in():
                await asyncio.to_thread(self.copy.move_results, self.results_folder)
                await asyncio.to_thread(self.copy.remove)
            elif self._unsaved():
                self.waits_for_save = not (await self.proposals(checkout) or self._typed_in())
        except RunError as error:
            self._emit(NoticeEvent("warning", str(error)))
        finally:
            self.copy.unlock()
        return self.copy.is_made

    async def _settle(self, checkout: SessionCheckout, *, saves_typing: bool = True) -> None:
        """Makes sure that everything the agent wrote is on the copy's disk, and that the files its tools wrote count as
        work even if git ignores them. With `saves_typing`, the same goes for what the user has typed into the copy.
        """
        await checkout.record_commands.idle()
        typed = self._typed_in() if saves_typing else []
        for path in {*self.project.files.history.with_unsaved_edits(), *typed}:
            if paths.is_within(self.copy.top, path):
                await self.project.files.save(path)
        if self.copy.is_made:
            await asyncio.to_thread(self.copy.count_in, [*_written_by_tools(checkout.writer), *typed])

    def _typed_in(self) -> list[str]:
        return [path for path in self.project.files.unsaved() if paths.is_within(self.copy.top, path)]

    def _unsaved(self) -> dict[str, str]:
        return applying.unsaved_texts(self.original.files)


def _written_by_tools(writer: ChangeWriter) -> list[str]:
    return [each.path for each in writer.journal.records() if any(not author.title for author in each.authors.values())]
