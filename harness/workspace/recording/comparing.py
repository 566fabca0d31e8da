"""This module finds out what untraced calls do, by looking at the project before and after them.

A look cannot tell who made a change. So a change is certain only if a running call has named its file, or if the folder
is a copy in which nobody else works. What the editor, the file tools and traced commands have written is known, and is
left out.
"""

import asyncio
import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from harness.workspace.files import content, paths
from harness.workspace.files.content import Content
from harness.workspace.files.files import Files
from harness.workspace.processes.tasks import uninterrupted
from harness.workspace.recording.calls import RecordedCall, is_among
from harness.workspace.snapshots.differences import Difference, Outcome, difference_at, outcome_of
from harness.workspace.snapshots.git import GitError
from harness.workspace.snapshots.limits import MAX_UNTRACKED_FILES
from harness.workspace.snapshots.snapshot import MAX_BYTES, TooLargeError, TreeSnapshot

T = TypeVar("T")

FOLDER = "snapshot"

_BACK_TO_BACK_SECONDS = 0.05
_MAX_NOTED_BYTES = 2_000_000
_EDITORS_FILE = re.compile(r"\..+\.sw[m-p]|\.#.+|#.+#")
"""This matches the swap and lock files of Vim and Emacs, which no undo should bring back or take away."""

_Write = tuple[bytes | None, bytes | None]
"""A write has the bytes that it found in a file, and the bytes that it left. None stands for no file."""

Shares = list[tuple[RecordedCall, Outcome]]


class Comparing:
    """This class compares for all sessions of one project. Its asynchronous methods must not overlap.

    `store` returns the folder for the snapshot, and `take_traced` reports the latest traced writes to `note_write`.
    """

    def __init__(
        self,
        files: Files,
        store: Callable[[], str],
        left_out: str,
        take_traced: Callable[[], Awaitable[None]],
        warn: Callable[[str], object],
        *,
        is_private: bool,
    ) -> None:
        self.problem = ""
        """This says why the last look failed. It is empty if it did not."""
        self.running: list[RecordedCall] = []
        self.snapshot: TreeSnapshot | None = None
        self.look_began_at = 0.0
        self._files = files
        self._store = store
        self._left_out = left_out
        self._take_traced = take_traced
        self._warn = warn
        self._is_private = is_private
        self._is_looking = False
        self._fresh_until = 0.0
        self._warned_of: set[str] = set()
        self._writes: dict[str, list[_Write]] = {}
        """These are the known writes to each file since the last look."""
        self._held: dict[str, bytes | None] = {}
        self._by_user: set[str] = set()
        """The user has made, moved or deleted these files and folders in the editor since the last look."""
        files.taken.connect(self._taken)
        files.released.connect(self._released)
        if files.merging:
            files.merging.saved.connect(self._saved)

    async def refresh(self) -> None:
        """Brings the snapshot up to date if no call is running, unless a look has only just been made."""
        if self.running or (self.snapshot and time.monotonic() < self._fresh_until):
            return
        self._is_looking, self._fresh_until = True, float("inf")
        try:
            self._by_user.clear()
            if not self.snapshot:
                await self._try(self._open)
            await self._with_snapshot(TreeSnapshot.renew)
            for path in list(self._writes):
                await self._look_at(path)
        finally:
            self._is_looking = False
            self._fresh_until = min(self._fresh_until, time.monotonic() + _BACK_TO_BACK_SECONDS)
        self._warn_of_unkept()

    def forget_last_look(self) -> None:
        """Makes the next call begin with a look of its own."""
        self._fresh_until = 0

    async def begin(self, call: RecordedCall, also: Iterable[str]) -> Shares:
        """Makes sure that all which changes from now on is seen, also in the files `also`. Returns what the calls that
        were running already have done so far.
        """
        if call.named:  # what happens to those files counts as certain, so not a moment before may be included
            self._fresh_until = 0
        await self.refresh()
        is_beside_own = any(each.owner is call.owner and not each.is_background for each in self.running)
        shares = await self.look(None) if self.running and (call.named or not is_beside_own) else []
        named = (path for path in call.named if os.path.isfile(path))
        await self._with_snapshot(_prepare, [*also, *named])
        call.diverged_before = frozenset(self._diverged())
        self.running.append(call)
        return shares

    async def look(self, ending: RecordedCall | None) -> Shares:
        """Returns what has changed since the last look, shared out among the running calls."""
        self.look_began_at, covered = time.monotonic(), set(self._by_user)
        self._fresh_until = float("inf")
        if (outcome := await self._with_snapshot(lambda snapshot: outcome_of(snapshot, snapshot.look()))) is None:
            return []
        await self._take_traced()
        files = self._files
        contested = [each.path for each in outcome.differences if files.buffer(each.path) or each.path in files.busy]
        shares = await self._shared_out(outcome, [*contested, *self._writes], ending)
        self._by_user -= covered
        self._fresh_until = min(self._fresh_until, time.monotonic() + _BACK_TO_BACK_SECONDS)
        return shares

    async def look_at(self, path: str) -> Shares:
        """Does what `look` does, for one file."""
        return await self._shared_out(Outcome(), [path], None, is_whole=False)

    def note_write(self, path: str, before: bytes | None, after: bytes | None) -> None:
        """Notes a write that no compared call has made."""
        self._fresh_until = 0
        if before != after and (self.running or self._is_looking):
            writes = self._writes.setdefault(path, [])
            writes.append((writes.pop()[0] if writes and writes[-1][1] == before else before, after))

    def note_user_operation(self, source: str | None, target: str | None) -> None:
        """Notes that the user has made, renamed or deleted something in the editor. None stands for the missing end."""
        self._fresh_until = 0
        if not (self.running or self._is_looking):
            return
        if target and (data := _small_data(target)) is not None:
            if source:
                self.note_write(source, data, None)
            self.note_write(target, None, data)
        else:
            self._by_user.update(filter(None, [source, target]))

    def close(self) -> None:
        if self.snapshot:
            with suppress(OSError):
                self.snapshot.close()
                shutil.rmtree(os.path.join(self._store(), FOLDER))
        self.snapshot = None

    async def _shared_out(
        self, outcome: Outcome, contested: list[str], ending: RecordedCall | None, *, is_whole: bool = True
    ) -> Shares:
        """Gives each change to one call, since two undos must not both take it back. Others may have written the
        `contested` files too. Unless the look `is_whole`, it is only at those.
        """
        by_path = {each.path: [each] for each in outcome.differences}
        for path in dict.fromkeys(contested):
            found, writes = await self._look_at(path)
            if found and path not in outcome.switched:
                by_path[path] = _unexplained(replace(by_path.get(path, [found])[0], new=found.new), writes)
        calls = [each for each in self.running if not each.is_background] or self.running
        usual = ending if ending and ending in calls else calls[0]
        shares = defaultdict[RecordedCall, Outcome](Outcome, {usual: replace(outcome, differences=[])})
        unnamed = []
        for path, differences in by_path.items():
            namer = next((each for each in calls if each.names(path)), None)
            if not is_among(path, self._by_user) and (namer or not _EDITORS_FILE.fullmatch(os.path.basename(path))):
                is_certain = self._is_private or namer is not None
                shares[namer or usual].differences += (replace(each, is_certain=is_certain) for each in differences)
                unnamed += [path] if differences and not namer else []
        if not usual.is_background:
            unchanged = (
                path for path in self._diverged() if not by_path.get(path) and path not in usual.diverged_before
            )
            shares[usual].passed_through.update(path for path in unchanged if is_whole or path in contested)
        for call in calls:
            if unnamed and call.owner is not usual.owner:
                call.owner.note_shared(unnamed, call)
        return list(shares.items())

    def _diverged(self) -> list[str]:
        """Returns the project's files that have unsaved text, and have changed on disk too."""
        files, editor = self._files, self._files.editor
        return [
            path
            for path in files.unsaved()
            if editor and paths.is_within(files.root, path) and editor.disk_changed(path)
        ]

    async def _look_at(self, path: str) -> tuple[Difference | None, list[_Write]]:
        """Looks at one file at a moment when neither the editor nor we are writing it. Also returns those writes."""
        files, writes, first, found = self._files, [], None, None
        for _ in range(20):
            while path in files.busy:
                await asyncio.sleep(0.005)
            await files.settle(path)
            writes += self._writes.pop(path, [])
            found = await self._with_snapshot(difference_at, path) if paths.is_within(files.root, path) else None
            first = first or found
            files.buffer(path)  # which has the editor notice a save
            if path not in self._writes and path not in files.busy:
                break
        return first and found and Difference(path, first.old, found.new), writes

    async def _with_snapshot(self, work: Callable[..., T], *arguments: object) -> T | None:
        return await self._try(work, self.snapshot, *arguments) if self.snapshot else None

    async def _try(self, work: Callable[..., T], *arguments: object) -> T | None:
        """Calls `work` in a thread. If it fails, says why and drops the snapshot, so that the next call starts anew."""
        try:
            return await uninterrupted(asyncio.to_thread(work, *arguments))
        except (TooLargeError, GitError, OSError) as error:
            self.problem = (isinstance(error, OSError) and error.strerror) or str(error)
            self._warn(f"What commands change in {self._files.root} cannot be reviewed or undone: {self.problem}.")
            self.close()
            return None

    def _open(self) -> None:
        root, environment = self._files.root, self._files.environment
        if paths.is_within(root, environment.real_home):
            raise TooLargeError("it holds your whole home folder")
        os.makedirs(folder := os.path.join(self._store(), FOLDER), 0o700, exist_ok=True)
        self.problem = ""
        self.snapshot = TreeSnapshot(root, folder, environment.find_program("git", [root]), self._left_out, environment)

    def _warn_of_unkept(self) -> None:
        places = [*self.snapshot.uncopied(), *self.snapshot.unkept()] if self.snapshot else []
        if new := [
            each
            for each in places
            if each not in self._warned_of and not (self.snapshot and self.snapshot.is_ignored(each))
        ]:
            self._warned_of.update(new)
            self._warn(
                f"What commands do to {paths.named(self._files.root, new)} cannot be undone: git does not hold that, "
                f"and it is unreadable, over 20 MB, or past the {MAX_BYTES // 10**6} MB or "
                f"{MAX_UNTRACKED_FILES:,} files that are copied."
            )

    def _taken(self, path: str) -> None:
        if self.running or self._is_looking:
            self._held[path] = _data(content.read(path))

    def _released(self, path: str) -> None:
        if path in self._held:
            if (before := self._held.pop(path)) != (after := _data(content.read(path))):
                self.note_write(path, before, after)
        else:
            self._fresh_until = 0

    def _saved(self, path: str, before: bytes | None, after: bytes) -> None:
        if path not in self._held:
            self.note_write(path, before, after)


def _prepare(snapshot: TreeSnapshot, also: list[str]) -> None:
    snapshot.cover(also)
    snapshot.save()


def _data(found: Content | None) -> bytes | None:
    return found.data if found else None


def _small_data(path: str) -> bytes | None:
    with suppress(OSError):
        if os.lstat(path).st_size <= _MAX_NOTED_BYTES:
            return _data(content.read(path))
    return None


def _unexplained(whole: Difference, writes: list[_Write]) -> list[Difference]:
    """Returns the parts of a file's change that the known `writes` do not explain, oldest first."""
    seen = max((index for index, (_, after) in enumerate(writes, 1) if after == _data(whole.old)), default=0)
    known, parts, mode = whole.old, [], (whole.new or whole.old or Content(b"", 0o100644)).mode
    for before, after in writes[seen:]:
        if before != _data(known):
            parts.append(
                replace(
                    whole, old=known, new=None if before is None else Content(before, known.mode if known else mode)
                )
            )
        known = None if after is None else Content(after, mode)
    return parts if known == whole.new else [*parts, replace(whole, old=known)]
