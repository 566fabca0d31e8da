"""This module records what one session's commands have done, whether that was found by tracing or by comparing."""

import asyncio
import glob
import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from harness.kernel import RunError, ToolError
from harness.tool_folders import ToolFolders
from harness.tracer.log import LogReader
from harness.workspace.changes.committed import note_start
from harness.workspace.changes.records import Author, Remark, RemarkKind
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files import content, paths
from harness.workspace.files.checkouts import top_of
from harness.workspace.files.content import Content, utf8_text
from harness.workspace.files.history import TextVersion
from harness.workspace.recording import comparing, entering, ignored, moves, trace_log, tracing
from harness.workspace.recording.calls import RecordedCall
from harness.workspace.recording.ignored import Entry
from harness.workspace.recording.observer import Observer
from harness.workspace.signals import Signal
from harness.workspace.snapshots import folder as folders
from harness.workspace.snapshots.differences import Difference, Outcome, outcome_of
from harness.workspace.snapshots.git import GitError
from harness.workspace.snapshots.snapshot import TooLargeError, TreeSnapshot
from harness.workspace.text import matching
from harness.workspace.text.merge import merged
from harness.workspace.text.strings import with_lf

MAX_NEW_FILES = 20_000
SWEEP = 50
"""Nobody looks at every change to more files than this, so their hunks are worked out and sent only on demand."""

_GIT = re.compile(r"\b(git|gh)\b")
"""If a command line does not match this, a move of HEAD may well be the user's doing."""


class CommandRecorder:
    """This class enters the changes of commands in one session's journal, and merges them into open buffers."""

    def __init__(self, session_id: str, writer: ChangeWriter, observer: Observer) -> None:
        self.session_id = session_id
        self.changed: Signal[[RecordedCall, str, str | None, str | None]] = Signal()
        """This signal sends each file that a call has changed, with its text before and after if it is text."""
        self.remarked: Signal[[RecordedCall, str]] = Signal()
        """This signal sends each sentence that both the user and the model should hear about a call."""
        self.took: Signal[[RecordedCall]] = Signal()
        """This signal sends a call after news of it has been recorded."""
        self._journal = writer.journal
        self._files = writer.files
        self._observer = observer
        self._round_trips = entering.RoundTrips(writer.journal)

    def remark(self, kind: RemarkKind, author: Author, text: str, folder: str = "") -> None:
        self._journal.put_remark(Remark(self._journal.next_id(), kind, author, text, folder))

    async def take(self, outcome: Outcome, call: RecordedCall) -> Collection[str]:
        if not call.is_background:
            self._note_gits_work(outcome, call)
        entries, disposable = await self._entries(outcome)
        call.file_count, recorded_at = len({each.difference.path for each in entries}), time.time()
        last = {each.difference.path: each for each in entries}
        for entry in entries:
            found = entry.difference
            author = call.author._replace(
                is_uncertain=not found.is_certain, needs_naming=found.needs_naming, is_by_switch=found.is_by_switch
            )
            if entry.ignored_in:
                author = author._replace(ignored_in=entry.ignored_in, recorded_at=recorded_at)
            try:
                await self._enter(entry, call, author, is_last=last[found.path] is entry)
            except (ToolError, RunError, OSError):
                outcome.not_covered.append(found.path)
            await asyncio.sleep(0)
        for path in outcome.switched:
            await self._follow_switch(path, call, has_difference=path in last)
        for path in outcome.passed_through - outcome.switched:
            await self._follow_return(path, call)
        self._tell_of_trouble(outcome, call)
        if entries:
            self._journal.sync_soon()
        self.took.send(call)
        return disposable

    def note_shared(self, shared: Collection[str], call: RecordedCall) -> None:
        self.remark("shared", call.author, paths.named(self._files.root, shared))

    async def recover(self) -> list[RecordedCall]:
        """Records what calls had done when the process that ran them died, and returns those calls."""
        calls = []
        for folder in folders.abandoned(self._observer.store, self.session_id):
            try:
                with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, GitError, TooLargeError):
                    authors = {key: Author(*each) for key, each in folder.read_mark(self.session_id).items()}
                    for key, outcome in await asyncio.to_thread(list, self._outcomes_in(folder.path, authors)):
                        calls.append(RecordedCall(self, authors[key]))
                        await self.take(outcome, calls[-1])
            finally:
                folder.unmark(self.session_id)
                folder.close()
        return calls

    def _outcomes_in(self, folder: str, keys: Collection[str]) -> Iterator[tuple[str, Outcome]]:
        for logs in sorted(glob.glob(os.path.join(glob.escape(folder), f"{tracing.FOLDER_PREFIX}*"))):
            for log in LogReader.all_in(logs):
                outcomes = trace_log.read(log, self._files.root, ToolFolders(self._files.root), {}, {}).outcomes
                yield from ((str(number), each) for number, each in outcomes.items() if str(number) in keys)
        if "compared" in keys:
            place = os.path.join(folder, comparing.FOLDER)
            snapshot = TreeSnapshot.load(place, self._observer.left_out, self._files.environment)
            try:
                outcome = outcome_of(snapshot, snapshot.look())
            finally:
                snapshot.close()
            outcome.differences = [replace(each, is_certain=self._observer.is_private) for each in outcome.differences]
            yield "compared", outcome

    async def _entries(self, outcome: Outcome) -> tuple[list[Entry], list[str]]:
        if not outcome.differences:
            return [], []
        records = [each for each in self._journal.records() if not each.is_empty]
        edited = {each.path for each in records if any(not author.title for author in each.authors.values())}
        root, environment, known = self._files.root, self._files.environment, {each.path for each in records}
        entries, disposable = await asyncio.to_thread(
            lambda: ignored.sorted_out(moves.in_order(outcome.differences), root, environment, known, edited)
        )
        new = [each for each in entries if not each.difference.old]
        outcome.not_covered += (each.difference.path for each in new[MAX_NEW_FILES:])
        left_out = set(map(id, new[MAX_NEW_FILES:]))
        return [each for each in entries if id(each) not in left_out], disposable

    async def _enter(self, entry: Entry, call: RecordedCall, author: Author, *, is_last: bool) -> None:
        found, source, files = entry.difference, entry.source, self._files
        path, old, new = found.path, utf8_text(found.old), utf8_text(found.new)
        if source:
            files.history.note_move(source, path)
        elif old is not None:
            self._note_in_history(path, call, TextVersion("command", new or "", old, is_certain=found.is_certain))
        if files.buffer(path) or (source and files.buffer(source)):
            async with files.holding(path, *filter(None, [source]), may_write=False):
                shown = self._as_in_buffer(found, call)
                if source or not self._round_trips.take_back(shown, author):
                    await entering.enter(self._journal, shown, source, author, files.root)
                if is_last:
                    await self._merge(entry, call)
        else:
            while path in files.busy or source in files.busy:
                await asyncio.sleep(0.005)
            await entering.enter(self._journal, found, source, author, files.root, is_sweep=call.file_count > SWEEP)
        told = call.changed if found.is_certain else call.uncertain
        told[path] = f"moved from {files.label(source)}" if source else _kind_of(found)
        if source:
            self.changed.send(call, source, None, None)
        self.changed.send(call, path, old, new)

    async def _merge(self, entry: Entry, call: RecordedCall) -> None:
        found, source, files = entry.difference, entry.source, self._files
        path, label = found.path, files.label
        if (gone := source or (not found.new and path)) and (buffer := files.buffer(gone)) and buffer.unsaved:
            what = f"was moved to {label(path)}" if source else "was deleted"
            self.remarked.send(
                call, f"{label(gone)} {what}. Unsaved typing is still in the editor, under the old name."
            )
        if not found.new:
            return
        await files.merges.take_in(path, partial(self._tell_of_overlap, call, path))
        old, new, now = map(utf8_text, (found.old, found.new, content.read(path)))
        if old and new and now and now != new and merged(old, now, new).text != now:
            what = "the command's change" if found.is_certain else "a change that was made while the command ran"
            self.remarked.send(call, f"{label(path)} was written over, and no longer has {what}.")

    async def _follow_switch(self, path: str, call: RecordedCall, *, has_difference: bool) -> None:
        if self._files.history.of(path):
            self._note_in_history(path, call, TextVersion("command", utf8_text(content.read(path)) or ""))
        if not has_difference:
            if self._files.buffer(path):
                async with self._files.holding(path, may_write=False):
                    await self._files.merges.take_in(path, partial(self._tell_of_overlap, call, path))
            self.changed.send(call, path, None, None)

    async def _follow_return(self, path: str, call: RecordedCall) -> None:
        """Merges a file that is as it was into a buffer that has loaded a state in between, and has been typed in."""
        files, merging = self._files, self._files.merging
        if merging and files.editor and files.editor.disk_changed(path) and (base := merging.base(path)) is not None:
            self._note_in_history(path, call, TextVersion("command", base, utf8_text(content.read(path)) or ""))
            self._note_in_history(path, call, TextVersion("command", utf8_text(content.read(path)) or "", base))
            async with files.holding(path, may_write=False):
                await files.merges.take_in(path, partial(self._tell_of_overlap, call, path))

    def _as_in_buffer(self, found: Difference, call: RecordedCall) -> Difference:
        """Returns `found` with the line endings of the file's unsaved buffer, since an edit cannot change those."""
        buffer, old, new = self._files.buffer(found.path), utf8_text(found.old), utf8_text(found.new)
        if not (buffer and buffer.unsaved and found.old and found.new and old and new and "\n" in buffer.text):
            return found
        if ("\r\n" in old) != ("\r\n" in new) and ("\r\n" in new) != ("\r\n" in buffer.text):
            self.remarked.send(
                call,
                f"The line endings of {self._files.label(found.path)} changed on disk. Its unsaved buffer keeps the "
                "old ones, and a save will bring them back.",
            )
        before, after = (
            matching.overwritten(buffer.text, with_lf(text)) if ("\r\n" in text) != ("\r\n" in buffer.text) else text
            for text in (old, new)
        )
        return replace(found, old=_with_text(found.old, before), new=_with_text(found.new, after))

    def _note_in_history(self, path: str, call: RecordedCall, version: TextVersion) -> None:
        prompt_id, call_id, title, *_ = call.author
        self._files.history.note_command(
            path, version._replace(session_id=self.session_id, call=(prompt_id, call_id, title))
        )

    def _tell_of_overlap(self, call: RecordedCall, path: str) -> None:
        self.remarked.send(
            call,
            f"The command changed lines of {self._files.label(path)} that have unsaved typing. The typing stays, and "
            "that part of the change is only on disk, until the next save.",
        )

    def _note_gits_work(self, outcome: Outcome, call: RecordedCall) -> None:
        root, is_own = self._files.root, self._observer.is_private or bool(_GIT.search(call.author.title))
        author = call.author._replace(is_uncertain=not is_own)
        for move in outcome.moves:
            call.has_moved_head |= bool(move.commits or move.switch)
            if top := top_of(move.folder, self._files.environment.real_home):
                note_start(self._journal, top, move)
            for commit in move.commits:
                self.remark("commit", author, commit, move.folder)
            if files := [path for path in move.files if path in outcome.switched]:
                count = f"{len(files):,} files" if len(files) > 1 else "1 file"
                self.remark("switch", author, f"{move.switch} ({count})", move.folder)
                (call.changed if is_own else call.uncertain)[move.folder] = f"git changed {count}"
                if move.switch.startswith("reset") and move.left:
                    named = paths.named(root, files)
                    self.remarked.send(
                        call, f"No undo takes back git's reset of {named}. The old text is in {move.left[:7]}."
                    )

    def _tell_of_trouble(self, outcome: Outcome, call: RecordedCall) -> None:
        root = self._files.root
        for files, why in (
            (outcome.not_covered, "No copy of it could be kept"),
            (outcome.new_repositories, "It is a new repository"),
        ):
            if files:
                self.remark("not_covered", call.author, paths.named(root, files))
                self.remarked.send(call, f"What happened to {paths.named(root, files)} cannot be undone. {why}.")
        if outcome.refused:
            self.remarked.send(
                call,
                f"The sandbox did not let the command change {paths.named(root, outcome.refused)}, since the old "
                f'content could not be kept: {next(iter(outcome.refused.values()))}. With access: "full" it can ask.',
            )
        if not self._journal.store_the_rest():
            self.remarked.send(
                call,
                f"The changes are listed, but cannot be stored in {self._journal.folder}. Free some space before the "
                "session ends, or they can no longer be undone.",
            )


def _kind_of(found: Difference) -> str:
    """Returns the word for a change that is more than an edit, or else ""."""
    if not found.new:
        return "deleted"
    return "" if found.old else "new"


def _with_text(found: Content, text: str) -> Content:
    return found._replace(data=content.mark_of(found.data) + text.encode("utf-8", "surrogateescape"))
