"""Finds out what running calls do to a project's files, and whose doing each change is."""

import asyncio
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar

from harness.workspace.changes.records import Author
from harness.workspace.files import content, paths
from harness.workspace.files.content import Content, is_same
from harness.workspace.files.files import Files
from harness.workspace.processes.tasks import uninterrupted
from harness.workspace.signals import Signal
from harness.workspace.snapshots.differences import Difference, Outcome, difference_at, outcome_of
from harness.workspace.snapshots.folder import SnapshotFolder
from harness.workspace.snapshots.git import GitError
from harness.workspace.snapshots.snapshot import MAX_BYTES, FindUncovered, TooLargeError, TreeSnapshot

T = TypeVar("T")

FRESH_SECONDS = 5.0
"""How old a look may be, and still stand for the state in which a call begins."""
HEARTBEAT_SECONDS = 0.25
_MAX_NOTED_BYTES = 2_000_000


class Owner(Protocol):
    """A session, which records what is put down to it."""

    session_id: str

    async def take(self, outcome: Outcome, activity: "Activity", is_uncertain: bool) -> None: ...

    def note_shared(self, outcome: Outcome, activity: "Activity") -> None:
        """Hears of changes that may be its call's, and that another session has recorded."""


@dataclass(slots=True, eq=False)
class Activity:
    """A running call, or a session's background processes, with what has been put down to it so far."""

    owner: Owner
    author: Author
    is_background: bool = False
    is_models: bool = True
    """False for a hook or the like, whose changes the model does not expect."""
    unseen: tuple[float, float] = (0, 0)
    """The time from its look to its start, if it began on an earlier look. What changed then is not its doing."""
    changed: dict[str, str] = field(default_factory=dict)
    """By path, a word on what happened to the file. Empty for an edit."""
    file_count: int = 0
    """Of all files that it is known to have changed, also those that are not in `changed` yet."""
    remarks: list[str] = field(default_factory=list)
    """What both the user and the model should hear."""
    merged: set[str] = field(default_factory=set)
    """The files whose buffers now hold more than the disk."""


class Observer:
    """There is one for a project. It keeps its snapshots in a folder of `store`, and leaves out `left_out`."""

    def __init__(self, files: Files, store: str, left_out: str) -> None:
        self.warned: Signal[[str]] = Signal()
        self.store = store
        self.left_out = left_out
        self.problem = ""
        """Why the last look failed. Empty if it did not."""
        self.early_look_ended = -FRESH_SECONDS
        self._files = files
        self._folder: SnapshotFolder | None = None
        self._snapshot: TreeSnapshot | None = None
        self._has_given_up = False
        self._lock = asyncio.Lock()
        self._running: list[Activity] = []
        self._looked_at = -FRESH_SECONDS
        self._early_look: asyncio.Task[None] | None = None
        self._heartbeat: asyncio.TimerHandle | None = None
        self._named: set[str] = set()
        self._writes: dict[str, list[tuple[bytes | None, bytes | None]]] = {}
        """By path, what each write of ours or the editor's since the last look found there, and left there."""
        self._held: dict[str, bytes | None] = {}
        self._diverged_before: set[str] = set()
        self._by_user: set[str] = set()
        self._renames: dict[str, str] = {}
        """By their old paths, the files that the user has renamed since the last look."""
        files.taken.connect(self._taken)
        files.released.connect(self._released)
        if files.merging:
            files.merging.saved.connect(self._saved)

    def look_early(self) -> None:
        """Starts the look that a call will need, while the model is still writing that call."""

        async def look() -> None:
            async with self._lock:
                if not self._running:
                    await self._renew()
                    self.early_look_ended = time.monotonic()

        if self._early_look is None or self._early_look.done():
            self._early_look = asyncio.create_task(look())

    async def begin(self, activity: Activity, also: Iterable[str] = (), *, may_reuse: bool = False) -> None:
        """Returns when the call may start. Looks then cover the files `also` even if they are ignored.

        With `may_reuse`, the caller knows that the last look has only just been made.
        """
        await asyncio.sleep(0)  # an early look that has not begun yet goes first
        async with self._lock:
            if self._running:
                if not any(each.owner is activity.owner for each in self._calls()):
                    await self._look(None)
            elif may_reuse and self._snapshot and time.monotonic() - self._looked_at < FRESH_SECONDS:
                activity.unseen = (now := time.time()) - (time.monotonic() - self._looked_at), now
            else:
                await self._renew()
            if not self._calls():
                self._diverged_before = set(filter(self._is_diverged, self._files.unsaved()))
            if not activity.is_background:
                await self._try(self._prepare, activity, [*also])
                self._files.running_calls += 1
                self._beat()
            self._running.append(activity)

    async def end(self, activity: Activity) -> None:
        """Has its owner record what it has done. A cancellation waits for that."""
        ended_at = time.monotonic()

        async def end() -> None:
            async with self._lock:
                try:
                    if self._looked_at <= ended_at:  # of calls that end together, one looks for all
                        await self._look(activity)
                finally:
                    self._running.remove(activity)
                    self._files.running_calls -= not activity.is_background
                    if self._folder and not any(each.owner is activity.owner for each in self._calls()):
                        self._folder.unmark(activity.owner.session_id)

        await uninterrupted(end())

    async def catch_up(self, path: str | None = None) -> None:
        """Has what running calls have done so far recorded: to all files, or to one."""
        async with self._lock:
            if self._running and path is None:
                await uninterrupted(self._look(None))
            elif self._running and path and paths.is_within(self._files.root, path):
                await uninterrupted(self._attribute(Outcome(), [path], None))

    def note_user_operation(self, source: str | None, target: str | None) -> bool:
        """Hears that the user has made, renamed or deleted something in the editor. None stands for the missing end.

        A file's new place counts as written by the editor. Of anything else, no call has certainly made the change,
        and the next look reports it. Returns whether that is so.
        """
        if not self._is_listening():
            return False
        if target is None or os.path.isdir(target) or (data := _small_data(target)) is None:
            self._by_user.update(filter(None, (source, target)))
            return bool(self._running)
        if source:
            self._note_write(source, data, None)
            self._renames = {old: target if new == source else new for old, new in self._renames.items()}
            self._renames[source] = target
        self._note_write(target, None, data)
        return False

    async def covers(self) -> bool:
        """Whether what calls do to the project can be recorded. If not, `problem` says why."""
        if not self._snapshot or self._lock.locked():
            async with self._lock:
                if not self._snapshot:
                    await self._renew()
        return self._snapshot is not None

    async def keep(self, find: FindUncovered) -> list[str] | None:
        """That of `TreeSnapshot`. None if nothing is being recorded."""
        async with self._lock:
            if len(self._calls()) > 1:  # a file that another call has just made must not pass for an ignored one
                await uninterrupted(self._look(None))
            return await self._try(TreeSnapshot.keep, find)

    async def close(self) -> None:
        if self._heartbeat:
            self._heartbeat.cancel()
        async with self._lock:
            self._has_given_up = True
            self._drop_snapshot()

    def _calls(self) -> list[Activity]:
        return [each for each in self._running if not each.is_background]

    def _is_diverged(self, path: str) -> bool:
        """Whether the file has unsaved text, and has changed on disk too."""
        editor, buffer = self._files.editor, self._files.buffer(path)
        return bool(editor and buffer and buffer.unsaved and editor.disk_changed(path))

    def _has_diverged_in_call(self, path: str) -> bool:
        return bool(self._calls()) and path not in self._diverged_before and self._is_diverged(path)

    async def _renew(self) -> None:
        self._looked_at = time.monotonic()
        self._by_user.clear()
        self._renames.clear()
        if not self._has_given_up and not self._snapshot:
            await self._try(self._open, needs_snapshot=False)
        await self._try(TreeSnapshot.renew)
        for path in list(self._writes):
            await self._look_at(path)
        self._writes.clear()
        if self._snapshot and (large := [path for path in self._snapshot.not_covered() if path not in self._named]):
            self._named.update(large)
            self.warned.send(
                f"What commands do to {paths.named(self._files.root, large)} cannot be undone: git does not hold that, "
                f"and it is unreadable, over 20 MB, or past the {MAX_BYTES // 10**6} MB that are copied in all."
            )

    async def _look(self, ending: Activity | None) -> None:
        self._looked_at, covered = time.monotonic(), set(self._by_user)
        if outcome := await self._try(lambda snapshot: outcome_of(snapshot, snapshot.look())):
            files = self._files
            is_shared = [path for path in outcome.differences if files.buffer(path) or path in files.busy]
            diverged = filter(self._has_diverged_in_call, files.unsaved())
            await self._attribute(outcome, [*is_shared, *self._writes, *diverged], ending)
        self._by_user -= covered

    async def _attribute(self, outcome: Outcome, shared: list[str], ending: Activity | None) -> None:
        """`shared` are the files that the editor or we may have written too."""
        for path in dict.fromkeys([*self._renames, *shared]):  # what happened under an old name came first
            found, writes = await self._look_at(path)
            new_path = self._renames.pop(path, path)
            if found and path not in outcome.switched:
                first = outcome.differences.pop(path, found)
                earlier, last = _between(Difference(path, first.old, found.new), writes)
                outcome.earlier += (replace(each, path=new_path) for each in earlier)
                outcome.differences |= {path: last} if last else {}
                if found.new and not last and self._has_diverged_in_call(path):
                    outcome.returned.append(Difference(path, found.new, found.new))
        outcome.by_user = set(self._by_user)
        # A change is in one session's list only, or two undos would each take it back.
        calls = self._calls()
        chosen = ending if ending in calls else (calls or self._running)[0]
        assert chosen
        others = [each for each in calls if each.owner is not chosen.owner]
        await chosen.owner.take(outcome, chosen, not calls or bool(others))
        for other in others if outcome.differences else ():
            other.owner.note_shared(outcome, other)

    async def _look_at(self, path: str) -> tuple[Difference | None, list[tuple[bytes | None, bytes | None]]]:
        """Looks at one file at a moment when neither the editor nor we are writing it. Also returns those writes."""
        files, writes, first, found = self._files, [], None, None
        for _ in range(20):
            while path in files.busy:
                await asyncio.sleep(0.005)
            await files.settle(path)
            writes += self._writes.pop(path, [])
            found = await self._try(difference_at, path) if paths.is_within(files.root, path) else None
            first = first or found
            files.buffer(path)  # which has the editor notice a save
            if path not in self._writes and path not in files.busy:
                break
        return first and found and Difference(path, first.old, found.new), writes

    async def _try(self, work: Callable[..., T], *arguments: object, needs_snapshot: bool = True) -> T | None:
        """Calls `work` in a thread, with the snapshot first. If it fails, says why, and drops the snapshot."""
        if needs_snapshot and not self._snapshot:
            return None
        try:
            return await uninterrupted(asyncio.to_thread(work, *[self._snapshot] * needs_snapshot, *arguments))
        except (TooLargeError, GitError, OSError) as error:
            self._has_given_up = isinstance(error, TooLargeError)
            self.problem = (isinstance(error, OSError) and error.strerror) or str(error)
            self.warned.send(
                f"What commands change in {self._files.root} cannot be reviewed or undone: {self.problem}."
            )
            self._drop_snapshot()
            return None

    def _open(self) -> None:
        root = self._files.root
        if paths.is_within(root, self._files.environment.real_home):
            raise TooLargeError("it holds your whole home folder")
        self._folder, self.problem = SnapshotFolder.new(self.store), ""
        self._snapshot = TreeSnapshot(
            root,
            self._folder.path,
            self._files.environment.find_program("git", [root]),
            self.left_out,
            self._files.environment,
        )

    def _prepare(self, snapshot: TreeSnapshot, activity: Activity, also: list[str]) -> None:
        """Stores all that it takes to find the call's changes if this process dies."""
        assert self._folder
        snapshot.cover(also)
        snapshot.save()
        self._folder.mark(activity.owner.session_id, activity.author)

    def _drop_snapshot(self) -> None:
        if self._snapshot:
            with suppress(OSError):
                self._snapshot.close()
        if self._folder:
            for activity in self._running:
                self._folder.unmark(activity.owner.session_id)
            self._folder.close()
        self._snapshot = self._folder = None

    def _beat(self) -> None:
        """Keeps the marks of running calls new, so that after a crash they tell when the calls ended."""

        def beat() -> None:
            self._heartbeat = None
            for activity in self._calls() if self._folder else ():
                assert self._folder
                self._folder.renew_mark(activity.owner.session_id)
                self._beat()

        self._heartbeat = self._heartbeat or asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, beat)

    def _is_listening(self) -> bool:
        return bool(self._running) or self._lock.locked() or time.monotonic() - self._looked_at < FRESH_SECONDS

    def _taken(self, path: str) -> None:
        if self._is_listening():
            self._held[path] = _data(content.read(path))

    def _released(self, path: str) -> None:
        if path in self._held:
            self._note_write(path, self._held.pop(path), _data(content.read(path)))

    def _saved(self, path: str, before: bytes | None, after: bytes) -> None:
        if self._is_listening() and path not in self._held:
            self._note_write(path, before, after)

    def _note_write(self, path: str, before: bytes | None, after: bytes | None) -> None:
        if before != after:
            writes = self._writes.setdefault(path, [])
            writes.append((writes.pop()[0] if writes and writes[-1][1] == before else before, after))


def _data(found: Content | None) -> bytes | None:
    return found.data if found else None


def _small_data(path: str) -> bytes | None:
    with suppress(OSError):
        if os.lstat(path).st_size <= _MAX_NOTED_BYTES:
            return _data(content.read(path))
    return None


def _between(
    whole: Difference, writes: list[tuple[bytes | None, bytes | None]]
) -> tuple[list[Difference], Difference | None]:
    """The parts of a file's change that `writes` do not explain: those before the last write, and the one after it."""
    seen = max((index for index, (_, after) in enumerate(writes, 1) if after == _data(whole.old)), default=0)
    known, earlier, mode = whole.old, [], (whole.new or whole.old or Content(b"", 0o100644)).mode
    for before, after in writes[seen:]:
        if before != _data(known):
            earlier.append(
                Difference(
                    whole.path, known, None if before is None else Content(before, known.mode if known else mode)
                )
            )
        known = None if after is None else Content(after, mode)
    return earlier, None if is_same(known, whole.new) else Difference(whole.path, known, whole.new)
