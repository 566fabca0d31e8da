"""This module undoes changes. An undo stores each piece of content before replacing it, so that nothing is lost."""

import asyncio
import itertools
import os
from collections import defaultdict
from collections.abc import Awaitable, Generator, Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial

from harness.kernel import ToolError
from harness.workspace.changes import coarse, hunks
from harness.workspace.changes.records import Author, FileRecord, FileStep, Reversal
from harness.workspace.changes.storage import DamagedCopyError
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files import content, disk, paths
from harness.workspace.files.content import Content
from harness.workspace.processes.tasks import threaded_if_large, uninterrupted
from harness.workspace.text.strings import spliced

_AT_ONCE = 8
"""This many files are restored side by side, since each mostly waits for the disk."""


class Undo:
    """This class carries out one undo of the hunks and steps in `ids`. With `force`, whatever others have since done to
    those hunks and files is discarded too.
    """

    def __init__(self, writer: ChangeWriter, ids: set[int], force: bool) -> None:
        self.paths: set[str] = set()
        """These are the files that the undo has changed."""
        self.damaged: set[str] = set()
        """These files were not restored, because their stored copies are damaged."""
        self._writer = writer
        self._journal = writer.journal
        self._files = writer.files
        self._ids = ids
        self._force = force
        self._number = writer.journal.next_id()
        self._indexes = itertools.count()

    async def run(self) -> set[int]:
        """Carries out the undo, and returns the ids that could not be undone. Steps on whole files are undone before
        hunks, newest first, since each step may free a name.
        """
        left = set() if self._force else await self._ignored_that_must_stay()
        self._ids = self._ids - left
        steps = [(step, record.number) for record in self._records() for step in record.steps if step.id in self._ids]
        steps.sort(key=lambda each: -each[0].id)
        for deleting_call, run in itertools.groupby(steps, self._deleting_call):
            jobs = (self._undo_step(step, number, left) for step, number in run)
            await _run_all(jobs, _AT_ONCE if deleting_call else 1)
        await _run_all((self._undo_hunks(record, left) for record in self._records()), _AT_ONCE)
        self._journal.sync_soon()
        return left

    def _deleting_call(self, entry: tuple[FileStep, int]) -> str:
        """Returns the call that made a step if it is a deletion, or else "". One call's deletions need no order."""
        step, number = entry
        return self._journal.record(number).authors.get(step.id, Author()).call_id if step.kind == "delete" else ""

    async def _undo_step(self, step: FileStep, number: int, left: set[int]) -> None:
        try:
            async with self._files.holding(self._journal.record(number).path, step.path):
                await self._reverse_step(self._journal.record(number), step)
        except (ToolError, OSError) as error:
            left.add(step.id)
            if isinstance(error, DamagedCopyError):
                self.damaged.add(step.path)

    async def _undo_hunks(self, record: FileRecord, left: set[int]) -> None:
        try:
            left.update(await self._reverse_hunks(record))
        except ToolError:
            record = self._journal.record(record.number)
            left |= self._ids_in(record) & record.present_ids()

    def _records(self) -> list[FileRecord]:
        return [record for record in self._journal.records() if not self._ids_in(record).isdisjoint(record.authors)]

    def _ids_in(self, record: FileRecord) -> set[int]:
        """Returns the ids to undo, with those that a coarse hunk of `record` has been refined into meanwhile."""
        self._ids |= coarse.refinements(record, self._ids)
        return self._ids

    async def _ignored_that_must_stay(self) -> set[int]:
        """Returns the changes to the ignored files of each folder in which one of them cannot be undone. A database
        and its journal must match, so such files are undone together or not at all.
        """
        by_folder: defaultdict[str, set[int]] = defaultdict(set)
        blocked = set[str]()
        for record in self._records():
            own = {id: record.authors[id].ignored_in for id in self._ids & record.authors.keys()}
            if folders := set(own.values()) - {""}:
                blocked |= set() if await self._is_as_left(record) else folders
            for id, folder in own.items():
                by_folder[folder].add(id)
        return set[int]().union(*(by_folder[folder] for folder in blocked))

    async def _is_as_left(self, record: FileRecord) -> bool:
        """Returns whether nothing stands in the way of undoing the record's changes."""
        steps = [step for step in record.steps if step.id in self._ids]
        try:
            contents = [self._journal.content_of(step) for step in steps]
            if any(step.kind == "move" and content.find(step.path) for step in steps):
                return False
            if record.is_deleted:
                return bool(steps) and any(content.is_at(record.path, each) for each in (None, contents[-1].digest))
            self._writer.require_whole_file(record.path)
            if results := [step.result for step in record.steps if step.result]:
                return content.is_at(record.path, results[-1])
            if record.pieces:
                now = self._journal.matched(record, (await self._files.read(record.path, record.encoding)).text)
                return not hunks.undone(now.pieces, now.text, self._ids_in(now))[2]
        except (ToolError, OSError):
            return False
        return True

    def _store_reversal(self, reversal: Reversal, index: int | None = None) -> None:
        """Stores what is about to be replaced, so that the undo can be redone. With an `index`, the reversal takes the
        place of any that an earlier attempt has stored there.
        """
        now, index = self._files.environment.clock.now(), next(self._indexes) if index is None else index
        self._journal.put_reversal(self._number, index, reversal._replace(undone_at=now))
        self.paths.update({reversal.record.path, *([reversal.undone.path] if reversal.undone else ())})

    async def _sync_if_forced(self) -> None:
        """Syncs the journal if this undo is forced. A forced undo may replace the user's work, and then only our stored
        copy holds that work.
        """
        if self._force:
            await self._journal.sync()

    async def _reverse_hunks(self, record: FileRecord) -> set[int]:
        journal, left, has_tried, index = self._journal, set[int](), False, next(self._indexes)
        if record.is_deleted or not (record.pieces or (record.dormant and os.path.isfile(record.path))):
            return left
        await asyncio.sleep(0)
        async with self._files.holding(record.path):
            async for document in self._files.attempts(record.path, record.encoding):
                now = await journal.match(record.number, document.text)
                pieces, splices, left = hunks.undone(now.pieces, now.text, self._ids_in(now), self._force)
                done = (now.present_ids() & self._ids) - left
                steps = tuple(step for step in now.steps if step.kind != "create" or step.id not in done)
                dormant = tuple(each for each in now.dormant if each.hunk.id not in done)
                after = replace(now, text=spliced(now.text, splices), pieces=pieces, steps=steps, dormant=dormant)
                if splices or has_tried:
                    store = partial(self._store_reversal, Reversal(now, text=after.text), index)
                    await uninterrupted(threaded_if_large(len(now.text), store))
                    await self._sync_if_forced()
                    has_tried = True
                if await self._files.commit(document, splices, partial(journal.adopt, pruned(after))):
                    break
            await journal.store_held(journal.record(record.number))
        return left

    async def _reverse_step(self, record: FileRecord, step: FileStep) -> None:
        if step.kind == "create":
            await self._remove_created(record, step)
            return
        later = {each.kind for each in record.steps if each.id > step.id}
        if later & {"delete", step.kind}:
            raise ToolError("a later step stands in the way")
        before = pruned(replace(record, steps=tuple(each for each in record.steps if each is not step)))
        if step.kind == "move":
            # The file may be back already: moved by hand, or because a process died during the move or its undo.
            if os.path.lexists(record.path) or not os.path.lexists(step.path):
                self._writer.require_whole_file(record.path)
                if not paths.is_within(step.path, record.path):
                    self._writer.require_free(step.path, record.path)
                self._store_reversal(Reversal(record, step))
                await asyncio.to_thread(move, record.path, step.path)
            disk.remove_empty(step.folders)
            self._journal.put(replace(before, path=step.path))
            return
        now, old = content.find(record.path), self._journal.content_of(step)
        if step.kind == "mode":
            mode = require_plain_file(record.path, now).mode
            self._store_reversal(Reversal(record, step, self._step_with(record, Content(b"", mode))))
            os.chmod(record.path, step.mode)
        elif not content.is_at(record.path, old.digest):
            is_as_left = content.is_at(record.path, step.result or None) or (not now and self._was_begun(step))
            if not (self._force or is_as_left):
                raise ToolError("another file is there")
            store = partial(self._store_reversal, Reversal(record, step, now and self._step_with(record, now)))
            if now:
                store()  # with no pause in which the file could change before it is replaced
            else:
                await uninterrupted(asyncio.to_thread(store))
            await self._sync_if_forced()
            await put(self._writer, record.path, now, old)
        self._journal.adopt(before)
        await uninterrupted(asyncio.to_thread(self._journal.store, before))

    def _was_begun(self, step: FileStep) -> bool:
        """Returns whether an earlier undo was reversing `step` when its process died."""
        reversals = (each for number in self._journal.undos() for each in self._journal.reversals(number).values())
        return any(each.undone and each.undone.id == step.id for each in reversals)

    async def _remove_created(self, record: FileRecord, step: FileStep) -> None:
        """Removes a file that the agent created, but only if nothing of the user's is in it or the undo is forced. If
        the file stays, its hunks are undone like any others.
        """
        now = None if record.is_deleted else content.find(record.path)
        if record.is_deleted and record.steps[-1].id not in record.kept:
            raise ToolError("its deletion stays")
        if step.result and now and not content.is_at(record.path, step.result) and not self._force:
            raise ToolError("it has changed since")
        is_text = not (step.result or record.is_deleted)
        if is_text and (document := await self._files.find(record.path, record.encoding)):
            record = self._journal.matched(self._journal.record(record.number), document.text)
            _, splices, left = hunks.undone(record.pieces, record.text, self._ids)
            if document.unsaved or (not self._force and (left or spliced(record.text, splices))):
                return
            now = content.read(record.path)
        if now:
            self._store_reversal(Reversal(record, step, self._step_with(record, now)))
            await self._sync_if_forced()
            await put(self._writer, record.path, now, None)
        elif not record.is_deleted:
            raise ToolError("it is gone for now, and is listed again if it comes back")
        disk.remove_empty(step.folders)
        self._journal.put(FileRecord(record.number, record.path))

    def _step_with(self, record: FileRecord, now: Content) -> FileStep:
        """Returns a step that holds the content `now`, from which a redo can restore it."""
        return self._journal.with_content(FileStep(0, "replace", record.path), now)


async def _run_all(jobs: Generator[Awaitable[None], None, None], at_once: int) -> None:
    """Awaits the jobs, so many at a time. After an error no further job begins, and those under way are finished."""

    async def work() -> None:
        with closing(jobs):
            for job in jobs:
                await job

    if errors := [*filter(None, await asyncio.gather(*(work() for _ in range(at_once)), return_exceptions=True))]:
        raise errors[0]


async def put(writer: ChangeWriter, path: str, now: Content | None, wanted: Content | None) -> None:
    """Replaces the content `now` at `path` with `wanted`. A content of None means that there is no file."""
    if now and content.is_behind_link(path):
        raise ToolError("its folder has become a link")
    if now:
        writer.require_whole_file(path)
        os.unlink(path)
    if wanted:
        await writer.files.restore(path, wanted)


def require_plain_file(path: str, now: Content | None) -> Content:
    """Returns `now`, the content at `path`. Raises `ToolError` if the file is gone or the path leads through a link,
    since a change of mode would then reach another file.
    """
    if now is None or now.is_link or content.is_behind_link(path):
        raise ToolError("the file is gone")
    return now


def move(source: str, target: str) -> None:
    """Moves a file, also to the name of a folder that holds nothing else, or into a new folder with its own name."""
    if any(map(content.is_behind_link, (source, target))):
        raise ToolError("its folder has become a link")
    outer, inner = sorted([source, target], key=len)
    if not paths.is_within(outer, inner) or disk.is_respelling(source, target):
        disk.move(source, target)
        return
    disk.move(source, aside := f"{outer}.{os.urandom(4).hex()}.moving")
    try:
        disk.remove_empty(paths.folders_above(os.path.dirname(outer), source))
        disk.move(aside, target)
    except OSError:
        disk.move(aside, source)
        raise


def pruned(record: FileRecord) -> FileRecord:
    """Returns the record without the authors and `kept` marks of hunks and steps that are gone."""
    dormant: Iterable[set[int]] = ({each.hunk.id, *each.hunk.buried} for each in record.dormant)
    ids = record.present_ids().union(*dormant)
    return replace(record, kept=record.kept & ids, authors={id: record.authors[id] for id in ids})
