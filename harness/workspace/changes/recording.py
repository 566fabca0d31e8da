"""Records what one session's commands do."""

import asyncio
import os
from contextlib import suppress
from functools import cached_property
from pathlib import PurePath

from harness.environment import Environment
from harness.workspace.changes import observed
from harness.workspace.changes.observer import HEARTBEAT_SECONDS, Activity, Observer
from harness.workspace.changes.reconciling import Reconciler
from harness.workspace.changes.records import Author, Remark, RemarkKind
from harness.workspace.changes.saved_typing import SavedTyping
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files import paths
from harness.workspace.files.content import utf8_text
from harness.workspace.signals import Signal
from harness.workspace.snapshots import folder as folders
from harness.workspace.snapshots.differences import Difference, Outcome, outcome_of
from harness.workspace.snapshots.git import GitError
from harness.workspace.snapshots.snapshot import TooLargeError, TreeSnapshot

_CLOCK_SLACK = 0.02  # seconds by which the time on a file can lag behind the clock


class CommandRecorder:
    """`changed` sends each file that a call has changed, with its text before and after if it is text."""

    def __init__(self, session_id: str, writer: ChangeWriter, observer: Observer) -> None:
        self.session_id = session_id
        self.changed: Signal[[Activity, str, str | None, str | None]] = Signal()
        self.typing = SavedTyping(writer)
        self._journal = writer.journal
        self._files = writer.files
        self._observer = observer
        self._writer = writer

    def remark(self, kind: RemarkKind, author: Author, text: str, folder: str = "") -> None:
        self._journal.put_remark(Remark(self._journal.next_id(), kind, author, text, folder))

    async def take(self, outcome: Outcome, activity: Activity, is_uncertain: bool) -> None:
        """Raises `RunError` if the journal cannot be written."""
        author = activity.author._replace(is_uncertain=is_uncertain)
        has_stashed = any(move.has_stashed for move in outcome.moves)
        if not activity.is_background:
            self._remark_on(outcome, activity)
        activity.file_count += len(outcome.differences) + len(outcome.earlier)
        for found in outcome.earlier:
            is_users = _is_among(found.path, outcome.by_user)
            await self._take_earlier(
                found, activity, author._replace(is_uncertain=is_uncertain or is_users), has_stashed
            )
        for found, source in observed.with_moves(outcome.differences.values()):
            is_early = activity.unseen[0] < _changed_at(found.path) < activity.unseen[1] - _CLOCK_SLACK
            is_users = any(_is_among(each, outcome.by_user) for each in (found.path, source) if each)
            own = author._replace(is_uncertain=True) if is_early or is_users else author
            await self._take(found, source, activity, own, has_stashed)
            await asyncio.sleep(0)
        if outcome.earlier or outcome.differences:
            self._journal.sync_soon()
        if has_stashed and (stashed := [path for path in activity.changed if self._files.buffer(path)]):
            activity.remarks.append(f"Uncommitted work on {paths.named(self._files.root, stashed)} is in git's stash.")
        for found in outcome.returned:
            async with self._files.holding(found.path):
                await self._reconciler.take_returned(found, activity, author)
        for path in outcome.switched - outcome.differences.keys():
            if self._files.buffer(path):
                async with self._files.holding(path):
                    await self._reconciler.merge(path, None, activity, True)
            self.changed.send(activity, path, None, None)

    def note_shared(self, outcome: Outcome, activity: Activity) -> None:
        self.remark("shared", activity.author, paths.named(self._files.root, outcome.differences))

    async def recover(self) -> Activity | None:
        """Records what a call had done when the process that ran it died. Returns that call, if there was one.

        What has changed since its death is recorded as uncertain.
        """
        for folder in folders.abandoned(self._observer.store, self.session_id):
            try:
                with suppress(OSError, ValueError, LookupError, TypeError, GitError, TooLargeError):
                    about, died_at = folder.read_mark(self.session_id)
                    outcome = await asyncio.to_thread(
                        _outcome_in, folder.path, self._observer.left_out, self._files.environment
                    )
                    activity = Activity(self, Author(*about))
                    late = [path for path in outcome.differences if _changed_at(path) > died_at + 2 * HEARTBEAT_SECONDS]
                    since = Outcome({path: outcome.differences.pop(path) for path in late})
                    await self.take(outcome, activity, False)
                    await self.take(since, activity, True)
                    return activity
            finally:
                folder.unmark(self.session_id)
                folder.close()
        return None

    @cached_property
    def _reconciler(self) -> Reconciler:
        """Loaded when a command first changes a file, since a start does not need it."""

        return Reconciler(self._writer, self.typing)

    def _remark_on(self, outcome: Outcome, activity: Activity) -> None:
        author, root = activity.author, self._files.root
        for move in outcome.moves:
            for commit in move.commits:
                self.remark("commit", author, commit, move.folder)
            if move.files:
                count = f"{len(move.files):,} file{'s' * (len(move.files) > 1)}"
                self.remark("switch", author, f"{move.switch} ({count})", move.folder)
                activity.changed[move.folder] = f"git moved HEAD, which changed {count}"
                if move.switch.startswith("reset") and move.left:
                    named = paths.named(root, move.files)
                    activity.remarks.append(
                        f"No undo takes back git's reset of {named}. The old text is in {move.left}."
                    )
        for files, what in (
            (outcome.not_covered, "Too large or unreadable"),
            (outcome.new_repositories, "A new repository"),
        ):
            if files:
                self.remark("not_covered", author, paths.named(root, files))
                activity.remarks.append(f"{what}, so this change cannot be undone: {paths.named(root, files)}.")

    async def _take(
        self, found: Difference, source: str | None, activity: Activity, author: Author, has_stashed: bool
    ) -> None:
        path = found.path
        async with self._files.holding(path, *filter(None, [source])):
            await self._reconciler.take(found, source, activity, author, has_stashed)
        if source:
            activity.changed[path] = f"moved from {self._files.label(source)}"
            self.changed.send(activity, source, None, None)
        else:
            activity.changed[path] = "deleted" if not found.new else "" if found.old else "new"
        self.changed.send(activity, path, utf8_text(found.old), utf8_text(found.new))

    async def _take_earlier(self, found: Difference, activity: Activity, author: Author, has_stashed: bool) -> None:
        async with self._files.holding(found.path):
            await self._reconciler.take_earlier(found, activity, author, has_stashed)
        activity.changed.setdefault(found.path, "")
        self.changed.send(activity, found.path, utf8_text(found.old), utf8_text(found.new))


def _is_among(path: str, places: set[str]) -> bool:
    """Whether it is one of them, or inside one."""
    return bool(places) and not places.isdisjoint([path, *map(str, PurePath(path).parents)])


def _outcome_in(folder: str, left_out: str, environment: Environment) -> Outcome:
    snapshot = TreeSnapshot.load(folder, left_out, environment)
    try:
        return outcome_of(snapshot, snapshot.look())
    finally:
        snapshot.close()


def _changed_at(path: str) -> float:
    """When the file last changed; for one that is gone, when its nearest folder did."""
    while not os.path.lexists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    with suppress(OSError):
        status = os.lstat(path)
        return max(status.st_ctime, status.st_mtime) + 2 * (
            status.st_ctime_ns % 10**9 == 0
        )  # a coarse clock rounds down
    return 0
