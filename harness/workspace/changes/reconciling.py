"""Brings a command's change of one file together with the user's typing, and enters what comes of that."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

from harness.workspace.changes import observed
from harness.workspace.changes.observer import Activity
from harness.workspace.changes.records import Author, FileRecord
from harness.workspace.changes.saved_typing import SavedTyping
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files import content, disk
from harness.workspace.files.content import Content, utf8_text
from harness.workspace.snapshots.differences import Difference
from harness.workspace.text.merge import merged
from harness.workspace.text.strings import BOM


class _Stash(NamedTuple):
    before: FileRecord
    ids: set[int]
    """Those in the file's record after the stash."""
    left: str
    """The file's text after the stash."""


class Reconciler:
    """Hold the file while any of its methods runs."""

    def __init__(self, writer: ChangeWriter, typing: SavedTyping) -> None:
        self._journal = writer.journal
        self._files = writer.files
        self._typing = typing
        self._stashes: dict[str, _Stash] = {}

    async def take(
        self, found: Difference, source: str | None, activity: Activity, author: Author, has_stashed: bool
    ) -> None:
        """For the last change of a file, which was moved from `source` if there is one."""
        path, old, new = found.path, utf8_text(found.old), utf8_text(found.new)
        if old is None or new is None or source:
            accepted = await self.merge(path, None, activity, not has_stashed) if found.new else None
            await self._enter(found, source, author, accepted)
            self._tell_of_stranded_typing(found, source, activity)
        elif has_stashed:
            await self._follow_stash(path, old, new, activity)
            await self._enter_stash(found, old, new, author)
        elif stash := self._popped(path, new):
            await self._take_pop(found, stash.left, old, new, activity, author)
        elif (wanted := self._typing.restored(path, old, new)) != new:
            await self._enter(found, None, author, await self._put_back(path, new, wanted, activity, True))
        else:
            await self._enter(found, None, author, await self.merge(path, None, activity, True))

    async def take_earlier(self, found: Difference, activity: Activity, author: Author, has_stashed: bool) -> None:
        """For a change that the editor has reloaded, and then saved more typing over, while the call ran."""
        path, old, new = found.path, utf8_text(found.old), utf8_text(found.new)
        if old is None or new is None:
            await self._enter(found, None, author, None)
        elif has_stashed:
            await self._enter_stash(found, old, new, author)
        else:
            wanted = self._typing.restored(path, old, new, was_saved_over=True)
            result = None if wanted == new else await self._put_back(path, new, wanted, activity, True)
            await self._enter(found, None, author, result)

    async def take_returned(self, found: Difference, activity: Activity, author: Author) -> None:
        """For a file that is again as it was. What its buffer cannot take back is listed, so that it is not lost."""
        if (accepted := await self.merge(found.path, None, activity, True, is_users=True)) is not None:
            await self._enter(replace(found, old=found.new), None, author, accepted)

    async def merge(
        self, path: str, text: str | None, activity: Activity, may_save: bool, *, is_users: bool = False
    ) -> str | None:
        """Takes and returns what `Files.take_in` does."""
        if (accepted := await self._files.take_in(path, text, is_users=is_users)) is not None:
            label = self._files.label(path)
            activity.remarks.append(f"The command changed lines of {label} that had unsaved typing. The typing stayed.")
        if may_save and (buffer := self._files.buffer(path)) and buffer.unsaved:
            self._files.behind.add(path)
            activity.merged.add(path)
        return accepted

    async def _enter(self, found: Difference, source: str | None, author: Author, text: str | None) -> None:
        """`text`, if any, is what came of the change once it had met the user's typing."""
        found = replace(found, new=_with_text(found.new, text)) if found.new and text is not None else found
        await observed.enter(self._journal, found, source, author, self._files.root)

    def _tell_of_stranded_typing(self, found: Difference, source: str | None, activity: Activity) -> None:
        path, label = found.path, self._files.label
        if (gone := source or (not found.new and path)) and (buffer := self._files.buffer(gone)) and buffer.unsaved:
            what = f"moved {label(gone)} to {label(path)}" if source else f"deleted {label(gone)}"
            activity.remarks.append(f"The command {what}. Unsaved typing is still in the editor, under the old name.")
        elif not found.new and path in self._typing.saved_by_user:
            activity.remarks.append(f"The command deleted {label(path)}, with typing in it. An undo brings it back.")

    async def _follow_stash(self, path: str, old: str, new: str, activity: Activity) -> None:
        """Git refuses the pop once the file is saved again, so nothing is done that would lead to a save."""
        buffer, merging = self._files.buffer(path), self._files.merging
        if buffer and buffer.unsaved:
            self._files.ahead.add(path)  # it is merged only if the user saves before the pop
        elif buffer:
            stays_out = path in self._typing.saved_by_user or (merging is not None and merging.reloads)
            if stays_out or (wanted := self._typing.restored(path, old, new)) == new:
                await self.merge(path, None, activity, False)
            else:
                await self._put_back(path, new, wanted, activity, False)

    async def _enter_stash(self, found: Difference, old: str, new: str, author: Author) -> None:
        self._journal.adopt(before := self._journal.at(found.path))
        await self._enter(found, None, author, None)
        if before.encoding == "utf-8":  # as `old` is
            ids = set(self._journal.at(found.path).authors)
            self._stashes[found.path] = _Stash(self._journal.matched(before, old), ids, new)

    async def _take_pop(
        self, found: Difference, base: str, old: str, new: str, activity: Activity, author: Author
    ) -> None:
        """To get the pop through, a model may first have discarded what was saved since the stash left `base`."""
        wanted, accepted = merged(base, old, new, theirs_first=True)
        if old == base or (wanted == new and accepted is None):
            await self.take_returned(found, activity, author)
            return
        # Where the two overlap the pop stays, and the typing is listed as what it replaced.
        fitting = wanted if accepted is None else merged(base, new, old).text
        result = await self._put_back(found.path, new, fitting, activity, True)
        await self._enter(replace(found, old=found.old and _with_text(found.old, wanted)), None, author, result)

    def _popped(self, path: str, text: str) -> _Stash | None:
        """The stash, if the file is as it was before that. So is its record then: the two are no change."""
        if (stash := self._stashes.pop(path, None)) is None or (before := stash.before).text != text:
            return None
        now = self._journal.record(before.number)
        if now.path != path or not now.authors.keys() <= stash.ids:
            return None
        self._journal.put(replace(before, kept=before.kept | (now.kept & before.authors.keys())))
        return stash

    async def _put_back(self, path: str, left: str, wanted: str, activity: Activity, may_save: bool) -> str:
        """Brings back typing that is in `wanted`, and not in what the command `left`.

        Returns `left` with as much as came back. The rest is then listed as a change, so that an undo brings it.
        """
        files, on_disk = self._files, content.read(path)
        if on_disk is None or (now := utf8_text(on_disk)) is None:
            return left
        text, accepted = merged(left, now, wanted, theirs_first=True)
        if text != now:
            # On the disk, since a reload would take it out of a clean buffer, and an editor may be on its way out.
            try:
                if may_save:
                    await asyncio.to_thread(disk.replace, path, on_disk.data, _with_text(on_disk, text).data)
            except (disk.ChangedMeanwhileError, OSError):
                accepted = left
            in_buffer = await self.merge(path, None if may_save else text, activity, may_save, is_users=True)
            accepted = accepted if in_buffer is None else in_buffer if now == left else left
        if text != now or accepted is not None:
            how = "It is back in the editor" if accepted is None else "Undoing its change brings back what is missing"
            activity.remarks.append(f"The command removed typing from {files.label(path)}. {how}.")
        return wanted if accepted is None else accepted


def _with_text(found: Content, text: str) -> Content:
    mark = BOM * found.data.startswith(BOM.encode())
    return found._replace(data=(mark + text).encode("utf-8", "surrogateescape"))
