"""This module looks after the user's typing for the length of a run, and settles what commands have done to it."""

import asyncio
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from harness.kernel import ToolError
from harness.workspace.changes import lost_typing
from harness.workspace.changes.lost_typing import Missing, Settlement
from harness.workspace.changes.records import Author, Remark
from harness.workspace.changes.undo import pruned
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files import paths
from harness.workspace.files.history import TextVersion
from harness.workspace.processes.tasks import threaded_if_large
from harness.workspace.recording.calls import RecordedCall
from harness.workspace.recording.history_log import HistoryLog
from harness.workspace.recording.overwritten_changes import OverwrittenChanges
from harness.workspace.signals import Signal
from harness.workspace.text import matching
from harness.workspace.text.strings import with_lf


class TypingGuard:
    """This class holds the history of open files during one session's runs, and stores it in case the daemon dies.

    The history of a file for which `conceals` is true is never stored.
    """

    def __init__(self, session_id: str, writer: ChangeWriter, conceals: Callable[[str], bool]) -> None:
        self.remarked: Signal[[str]] = Signal()
        """This signal sends a sentence for both the user and the model about each file that needed settling."""
        self.revised: Signal[[]] = Signal()
        """This signal says that settling a file may have altered the list of changes."""
        self.overwritten_changes = OverwrittenChanges(session_id, writer.files, self.remarked.send)
        self._session_id = session_id
        self._journal = writer.journal
        self._files = writer.files
        self._history = writer.files.history
        self._conceals = conceals
        self._log = HistoryLog(writer.journal.folder and os.path.join(writer.journal.folder, "typing.jsonl"))
        self._holds = 0
        self._listening = ExitStack()
        self._last_call: RecordedCall | None = None

    def begin(self) -> None:
        """Starts to keep the history. Each call needs a call of `settle`."""
        self._history.hold()
        self._holds += 1
        if self._holds == 1:
            self._listening.callback(self._history.added.connect(self._store))
            self._listening.callback(self._history.saved.connect(self.overwritten_changes.check))
            self._listening.callback(self._history.overwritten.connect(self._blame_last_call))

    def note_call(self, call: RecordedCall) -> None:
        self._last_call = call if self._holds else None

    async def settle(self) -> None:
        """Puts back or lists the typing that the session's commands have removed. This waits for merges, and so for a
        pause in the typing. If it is cancelled, the history stays stored, and `recover` finishes the work.
        """
        try:
            if self._last_call:
                await self._files.merges.expected_saves()
            touched = [
                path
                for path, versions in self._history.items()
                if any(map(self._is_own, versions)) or (self._last_call and self._files.merges.is_due(path))
            ]
            await asyncio.gather(*map(self._settle, touched))
            if touched:
                await self._journal.sync()  # the rows of missing text take the place of the stored history
            if self._holds == 1:
                self._log.delete()
        finally:
            self._holds -= 1
            if not self._holds:
                self._listening.close()
                self._last_call = None
            self._history.release()

    def recover(self) -> None:
        """Does what `begin` does, with the history that was stored when an earlier daemon ended."""
        for path, versions in self._log.read().items():
            self._history.restore(path, versions)
        self.begin()

    def _is_own(self, version: TextVersion) -> bool:
        return version.session_id == self._session_id

    def _concerns(self, path: str) -> bool:
        return paths.is_within(self._files.root, path) or bool(self._files.among_open([path]))

    def _blame_last_call(self, path: str, saved: str, now: str) -> None:
        """Notes that the last call may have written over a save, which over a slow link we hear of only afterwards."""
        if self._last_call and self._concerns(path):
            prompt_id, call_id, title, *_ = self._last_call.author
            version = TextVersion("command", now, saved, self._session_id, (prompt_id, call_id, title))
            self._history.note_command(path, version, follows_buffer=False)

    def _store(self, path: str, version: TextVersion) -> None:
        is_news = version.source != "loaded" or self._log.has(path)
        if is_news and self._concerns(path) and not (self._conceals(path) or path.startswith(paths.UNTITLED)):
            self._log.add(path, [version] if self._log.has(path) else self._history.of(path))

    async def _settle(self, path: str) -> None:
        files, missing = self._files, None
        is_unsaved = (buffer := files.buffer(path)) is not None and buffer.unsaved
        if not is_unsaved and all(each.source in ("loaded", "tool", "command") for each in self._history.of(path)):
            self._history.forget_commands(path, self._session_id)  # nothing was typed, so no merge needs waiting for
            return
        await files.merges.finished(path)
        await files.merges.expected_saves()  # one may have ended that wait
        if await self.overwritten_changes.finished():
            await files.merges.finished(path)
        with suppress(ToolError):
            async with files.holding(path, may_write=False):
                if files.editor and files.editor.can_edit(path) and files.buffer(path) and os.path.isfile(path):
                    _, missing, typed = await self._put_back(path)
                    await self._forget_removals_of_typing(path, typed)
        if missing is None:
            self._history.note_buffer(path)
            buffer = files.buffer(path)
            if not (buffer and buffer.unsaved and files.editor and files.editor.can_edit(path)):
                self._history.note_disk(path)
            missing = lost_typing.settled(self._history.of(path), self._session_id, may_put_back=False).missing
        self._history.forget_commands(path, self._session_id)
        self._list(path, missing)
        self.revised.send()

    async def _put_back(self, path: str) -> Settlement:
        """Puts typing back into the file's buffer, and returns the settlement that it has carried out."""
        async for document in self._files.attempts(path, "utf-8"):
            self._history.note_buffer(path)
            versions = list(self._history.of(path))
            size = sum(len(each.text) for each in versions)
            settlement = await threaded_if_large(size, partial(lost_typing.settled, versions, self._session_id))
            if settlement.text == with_lf(document.text):
                return settlement
            if self._files.buffer(path) is document.buffer and await self._files.type_in(document, settlement.text):
                after = matching.overwritten(document.text, settlement.text)
                self._journal.note_returned_typing(path, document.text, after)
                await self._forget_reverted_changes(path)
                self.remarked.send(f"A command removed typing from {self._files.label(path)}. It is back, unsaved.")
                return settlement
        raise AssertionError("the attempts end by raising")

    async def _forget_reverted_changes(self, path: str) -> None:
        """Drops the changes that did nothing but remove typing, now that it is back."""
        if self._journal.knows(path):
            known, document = self._journal.at(path), await self._files.read(path)
            record = self._journal.matched(known, document.text)
            kept = tuple(each for each in record.dormant if not record.authors[each.hunk.id].title)
            self._journal.put_past(replace(record, dormant=kept))

    async def _forget_removals_of_typing(self, path: str, typed: str) -> None:
        """Drops the changes that only removed typing, also where the user has typed on in it since."""
        if self._journal.knows(path):
            record = self._journal.matched(self._journal.at(path), (await self._files.read(path)).text)
            calls = {each.call[1] for each in self._history.of(path) if self._is_own(each)}
            own = (each.hunk for each in record.pieces if record.authors[each.hunk.id].call_id in calls)
            if ids := lost_typing.took_only_typing(self._history.of(path)[0].text, typed, own):
                pieces = tuple(each for each in record.pieces if each.hunk.id not in ids)
                self._journal.put_past(pruned(replace(record, pieces=pieces)))
            else:
                self._journal.adopt(record)  # the count of changes goes by the last look

    def _list(self, path: str, missing: list[Missing]) -> None:
        for command, lines, place in missing:
            author = Author(*command.call, is_uncertain=not command.is_certain)
            remark = Remark(self._journal.next_id(), "typing", author, lines, path, place=place)
            self._journal.put_remark(remark, is_stored=not self._conceals(path))
        if missing:
            label = self._files.label(path)
            self.remarked.send(f"Typing in {label} was changed or removed while a command ran. See “Your text”.")
