"""This module lists a session's changes, and keeps, undoes or redoes them."""

import asyncio
import os
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import field, replace

from harness.kernel import ToolError
from harness.kernel.frozen import frozen
from harness.workspace.changes import choosing, coarse, listing, lost_typing, redo
from harness.workspace.changes.committed import Commits
from harness.workspace.changes.listing import Change
from harness.workspace.changes.records import FileRecord, FileStep, Remark
from harness.workspace.changes.redo import UndoneFile
from harness.workspace.changes.undo import Undo
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files import content, documents, paths
from harness.workspace.signals import Signal
from harness.workspace.text import diff, matching
from harness.workspace.text.strings import Splice, spliced, with_lf

_MAX_SHOWN_BYTES = 1_000_000
_FILES_AT_A_TIME = 20


_IsWanted = Callable[[FileRecord, int], bool]
IsShown = Callable[[str], bool]
"""This function says whether the hunks and the deleted text of the file at a path are needed."""


@frozen
class Undone:
    """This value says what an undo or a rewind did, and what it left."""

    paths: set[str]
    """These are the files that it changed."""
    conflicts: list[Change]
    """These changes could not be undone."""
    uncertain: list[Change] = field(default_factory=list)
    """These changes stay because another program may have made them. Each has the id that undoes the wanted part."""
    by_name: list[Change] = field(default_factory=list)
    """These changes stay until an undo names them."""
    damaged: set[str] = field(default_factory=set)
    """These files were not restored, because their stored copies are damaged."""
    restored: set[str] = field(default_factory=set)
    """Missing text of the user's was put back into these files."""


class Review:
    """This class lists, keeps and undoes the changes in one session's journal."""

    def __init__(self, writer: ChangeWriter) -> None:
        self.reversed: Signal[[Collection[str]]] = Signal()
        """This signal sends the paths of the files that an undo or a redo has changed."""
        self._writer = writer
        self._journal = writer.journal
        self._files = writer.files
        self._listed: dict[int, tuple[FileRecord, list[Change]]] = {}
        self._last_seen: dict[int, tuple[FileRecord, list[Change]]] = {}
        self._commits = Commits(writer.journal, writer.files)
        self._keeping = asyncio.Lock()

    async def changes(
        self, path: str | None = None, *, with_kept: bool = False, is_shown: IsShown = lambda path: True
    ) -> list[Change]:
        """Returns the changes to all files, or to the file at `path`, matched to the current text and ordered by file
        and position. No file is modified. The changes to a file that is not shown may be coarse, or lack their text.
        """
        await self.keep_committed()
        found = [listing.of_remark(each) for each in self._open_remarks() if path in (None, each.folder)]
        found = [each for each in found if not await self._has_come_back(each)]
        changes = await self._of_files(path, with_kept, is_shown)
        return found + (changes if path else listing.with_ignored_joined(changes))

    def count(self) -> int:
        """Returns how many changes are listed, going by the last look at each file."""
        rows = []
        for record in filter(self._is_there, self._journal.records()):
            seen, listed = self._last_seen.get(record.number, (None, []))
            rows += listed if seen is record else self._rows(record, False, False)
        return len(self._open_remarks()) + len({each.author.ignored_in or each.id for each in rows})

    async def original(self, path: str) -> str | None:
        """Returns the file's current text without the listed changes, or None if the file has no listed changes."""
        changes = await self._of_files(path, False)
        edits = [change for change in changes if change.text or (change.kind == "edit" and change.old)]
        if not edits:
            return next((change.old for change in changes if change.kind in ("delete", "create")), None)
        text = max((change.text for change in edits), key=len)
        return spliced(text, [Splice(each.start, each.start + len(each.new), each.old) for each in edits])

    async def keep(self, change_ids: Collection[int] | None = None) -> None:
        """Takes the given changes off the list, or by default all but the user's missing text. A rewind can still undo
        them.
        """
        if change_ids is None:
            ids = {id for record in self._journal.records() for id in record.authors}
            ids.update(each.id for each in self._open_remarks() if each.kind != "typing")
        else:
            changes, change_ids = await self._named(change_ids)
            ids = {id for change in changes if change.id in change_ids for id in change.ids}
        await self._keep(ids)

    async def keep_committed(self) -> bool:
        """Keeps the changes that have been committed since the last call, and returns whether there were any."""
        has_kept = False
        async with self._keeping:
            for move in await self._commits.moves():
                changes = await self._of_files(None, False)
                if ids := await asyncio.to_thread(self._commits.committed, changes, *move):
                    await self._keep(ids)
                    has_kept = True
        return has_kept

    async def undo(
        self, change_ids: Collection[int] | None = None, *, force: bool = False, with_uncertain: bool = False
    ) -> Undone:
        """Undoes the given changes. By default it undoes all that are listed and that the agent certainly made, or
        with `with_uncertain` also those that only happened while its commands ran.

        With `force`, a change is undone even if somebody has edited it since. The undo of missing text restores it.
        """
        if change_ids is None:
            return await self._undo_in_bulk(await self._outline(), _is_unkept, with_uncertain, force, with_kept=False)
        changes, change_ids = await self._named(change_ids)
        ids = choosing.named(changes, change_ids)
        uncertain = (id for each in self._journal.records() for id in each.kept if each.authors[id].is_uncertain)
        if unlisted := set(change_ids).intersection(uncertain):  # a rewind offers these although they were kept
            ids |= choosing.named(await self._outline(with_kept=True), unlisted)
        restored = {each.path for each in changes if each.id in ids and await self._restore_typing(each)}
        undo, left = await self._reverse(ids, force)
        stay = [each for each in await self._outline() if each.ids & left or (each.is_remark and each.id in ids)]
        return Undone(undo.paths, stay, damaged=undo.damaged, restored=restored)

    async def rewind(self, prompt_ids: Collection[str], *, with_uncertain: bool = False) -> Undone:
        """Does what `undo` does by default, for the changes of the given prompts, whether or not they were kept."""
        changes = await self._outline(with_kept=True)
        return await self._undo_in_bulk(changes, _is_for(prompt_ids), with_uncertain, False, with_kept=True)

    async def preview_rewind(self, prompt_ids: Collection[str]) -> Undone:
        """Returns what `rewind` is likely to do, and changes nothing."""
        changes, is_wanted = await self._outline(with_kept=True), _is_for(prompt_ids)
        ids, held_back = await self._choose(changes, is_wanted, False)
        chosen = [each for each in changes if each.ids & ids and not each.author.is_uncertain]
        paths = {each.path for each in chosen if not each.conflict}
        return self._with_the_rest(
            Undone(paths, [each for each in chosen if each.conflict]), changes, is_wanted, held_back
        )

    async def held_back(self) -> set[int]:
        """Returns the ids that are not kept, and that are undone only by name."""
        return await asyncio.to_thread(choosing.only_by_name, self._files.root, self._journal.records(), _is_unkept)

    async def redo(self) -> tuple[set[str], set[str]] | None:
        """Reverses the last undo or rewind. Returns the files that were redone and those that had to be left, or None
        if there is nothing to redo.
        """
        if not (undos := self._journal.undos()):
            return None
        done, left = await redo.redo(self._writer, undos[-1])
        self.reversed.send(done)
        return done, left

    async def bring_back(self, undone: UndoneFile) -> str | None:
        """Brings back what one undo replaced in one file. If the file has changed too much since, the old content goes
        into a new file beside it. Returns the path that has the content, or None if nothing could be done.
        """
        done, left = await redo.redo(self._writer, undone.undo, undone.number)
        path = await redo.put_beside(self._writer, undone.undo, undone.number) if left else undone.path
        self.reversed.send(done)
        return path

    def follow_rename(self, source: str, target: str) -> bool:
        """Moves the records along with a file or folder that the user has renamed. Returns whether there were any
        records at or under `source`.
        """
        moved = self.inside(source)
        for record in moved:
            path = target + record.path[len(source) :]
            if record.path not in self._files.busy and not self._journal.knows(path):
                self._journal.put(replace(record, path=path))
        return bool(moved)

    def inside(self, path: str) -> list[FileRecord]:
        """Returns the records of the file at `path` or, if `path` is a folder, of the files in it."""
        return [each for each in self._journal.records() if not each.is_deleted and paths.is_within(path, each.path)]

    async def _outline(self, *, with_kept: bool = False) -> list[Change]:
        """Returns all changes with no more detail than it takes to keep or undo them."""
        return await self.changes(with_kept=with_kept, is_shown=lambda path: False)

    async def _named(self, change_ids: Collection[int]) -> tuple[list[Change], set[int]]:
        """Returns all changes, and the ids among them that `change_ids` mean, whether they are of coarse hunks
        or not.
        """
        for record in coarse.to_refine(self._journal.records(), change_ids):
            await self._journal.refine(record.number)
        changes = await self._outline()
        return changes, set(change_ids).union(
            *(coarse.refinements(each, change_ids) for each in self._journal.records())
        )

    async def _undo_in_bulk(
        self, changes: list[Change], is_wanted: _IsWanted, with_uncertain: bool, force: bool, *, with_kept: bool
    ) -> Undone:
        ids, held_back = await self._choose(changes, is_wanted, with_uncertain)
        undo, left = await self._reverse(ids, force)
        changes = await self._outline(with_kept=with_kept)
        stay = [each for each in changes if each.ids & left and (with_uncertain or not each.author.is_uncertain)]
        undone = Undone(undo.paths, stay, damaged=undo.damaged)
        return self._with_the_rest(undone, changes, is_wanted, held_back)

    async def _choose(
        self, changes: list[Change], is_wanted: _IsWanted, with_uncertain: bool
    ) -> tuple[set[int], set[int]]:
        """Returns the ids that an undo in bulk takes, and the ids that it must leave until they are named."""
        records = self._journal.records()
        held_back = await asyncio.to_thread(choosing.only_by_name, self._files.root, records, is_wanted)
        return choosing.in_bulk(records, changes, is_wanted, held_back, with_uncertain=with_uncertain), held_back

    def _with_the_rest(
        self, undone: Undone, changes: list[Change], is_wanted: _IsWanted, held_back: set[int]
    ) -> Undone:
        """Returns `undone` with the wanted changes that stay although nothing conflicts with them."""
        wanted = {id for record in self._journal.records() for id in record.authors if is_wanted(record, id)}
        conflicts, uncertain, by_name = {each.id for each in undone.conflicts}, [], []
        for change in changes:
            if change.id not in conflicts and (own := change.ids & wanted):
                if own & held_back:
                    by_name.append(change)
                elif authors := [change.authors[id] for id in sorted(own) if change.authors[id].is_uncertain]:
                    uncertain.append(replace(change, id=min(own), author=authors[0]))
        return replace(undone, uncertain=uncertain, by_name=by_name)

    async def _reverse(self, ids: set[int], force: bool) -> tuple[Undo, set[int]]:
        undo = Undo(self._writer, ids, force)
        try:
            return undo, await undo.run()
        finally:
            self.reversed.send(undo.paths)

    async def _keep(self, ids: set[int]) -> None:
        for remark in self._open_remarks():
            if remark.id in ids:
                self._journal.put_remark(
                    remark._replace(is_kept=True, text="" if remark.place else remark.text, place=None)
                )
        for record in self._journal.records():
            if not ids.isdisjoint(record.authors.keys() - record.kept):
                async with self._files.holding(record.path, may_write=False):
                    record = self._journal.record(record.number)
                    kept = record.kept | (ids & record.authors.keys()) | coarse.refinements(record, ids)
                    self._journal.put(replace(record, kept=kept))

    def _open_remarks(self) -> list[Remark]:
        return [each for each in self._journal.remarks() if each.kind in ("switch", "typing") and not each.is_kept]

    async def _has_come_back(self, change: Change) -> bool:
        """Returns whether the change is missing text of the user's that is in its file again."""
        place = next((each.place for each in self._open_remarks() if each.id == change.id), None)
        with suppress(ToolError):
            document = place and await self._files.find(change.path)
            return bool(place and document and lost_typing.is_back(with_lf(document.text), change.old, place))
        return False

    async def _restore_typing(self, change: Change) -> bool:
        """Puts missing text back into its file, if that is what the change is. Returns whether it did."""
        if (place := next((each.place for each in self._open_remarks() if each.id == change.id), None)) is None:
            return False
        path, files = change.path, self._files
        try:
            async with files.holding(path):
                if await files.find(path) is None:
                    await files.create(path, documents.encode(path, change.old, "utf-8"))
                else:
                    async for document in files.attempts(path, "utf-8"):
                        text = lost_typing.with_restored(with_lf(document.text), change.old, place)
                        splices = diff.hunks(document.text, matching.overwritten(document.text, text))
                        if await files.commit(document, splices, lambda: None):
                            self._journal.note_returned_typing(path, document.text, spliced(document.text, splices))
                            break
        except ToolError:
            return False
        await self._keep({change.id})
        self.reversed.send([path])
        return True

    async def _of_files(self, path: str | None, with_kept: bool, is_shown: IsShown = lambda path: True) -> list[Change]:
        found = []
        for index, record in enumerate(self._journal.records(path), 1):
            if record.authors.keys() - (frozenset() if with_kept else record.kept) and self._is_there(record):
                found += (changes := await self._changes_in(record, with_kept, is_shown(record.path)))
                if not with_kept:
                    self._last_seen[record.number] = self._journal.record(record.number), changes
            if index % _FILES_AT_A_TIME == 0:
                await asyncio.sleep(0)
        return found

    def _is_there(self, record: FileRecord) -> bool:
        """Returns False if the record is for a buffer that never had a file and has been thrown away, and otherwise
        True.
        """
        return not record.path.startswith(paths.UNTITLED) or self._files.buffer(record.path) is not None

    async def _changes_in(self, record: FileRecord, with_kept: bool, is_shown: bool) -> list[Change]:
        if record.is_deleted:
            return [] if self._is_back(record) else self._rows(record, with_kept, is_shown)
        document = None
        if record.pieces or record.dormant:
            with suppress(ToolError):
                document = await self._files.find(record.path, record.encoding)
        if is_shown or (document and document.text != record.text):
            await self._journal.refine(record.number)
        record = self._journal.record(record.number)
        if document:
            known, record = record, await self._journal.match(record.number, document.text)
            if not self._files.is_changing(record.path) and self._journal.record(record.number) is known:
                self._journal.adopt(record)
        rows = self._rows(record, with_kept, is_shown)
        if document or (not record.pieces and os.path.lexists(record.path)):
            return rows
        if any(each.kind == "create" for each in rows):  # of a new file, only what the agent took from others matters
            rows = [each for each in rows if each.old.strip()]
        return list(map(listing.as_missing, rows))

    def _rows(self, record: FileRecord, with_kept: bool, is_shown: bool) -> list[Change]:
        kept = frozenset[int]() if with_kept else record.kept
        if record.is_deleted:
            return listing.changes_in(record, kept, lambda step: self._deleted_text(record, step) if is_shown else "")
        if with_kept:
            return listing.changes_in(record, kept, lambda step: None)
        if self._listed.get(record.number, (None,))[0] is not record:
            self._listed[record.number] = record, listing.changes_in(record, kept, lambda step: None)
        return self._listed[record.number][1]

    def _deleted_text(self, record: FileRecord, step: FileStep) -> str | None:
        with suppress(OSError):
            old = self._journal.content_of(step)
            if not old.is_link and len(old.data) <= _MAX_SHOWN_BYTES:
                return None if "\0" in (text := old.data.decode(record.encoding, "replace")) else text
        return None

    def _is_back(self, record: FileRecord) -> bool:
        """Returns whether somebody else has brought the record's deleted file back exactly as it was."""
        with suppress(OSError):
            if not self._journal.knows(record.path) and os.path.lexists(record.path):
                return content.is_at(record.path, self._journal.content_of(record.steps[-1]).digest)
        return False


def _is_unkept(record: FileRecord, id: int) -> bool:
    return id not in record.kept


def _is_for(prompt_ids: Collection[str]) -> _IsWanted:
    return lambda record, id: record.authors[id].prompt_id in prompt_ids
