"""This module enters in a session's journal the changes that a call was seen to make to files."""

import stat
from dataclasses import replace

from harness.workspace.changes import coarse, hunks
from harness.workspace.changes.journal import Journal
from harness.workspace.changes.records import Author, FileRecord
from harness.workspace.changes.undo import pruned
from harness.workspace.changes.writer import worked_out
from harness.workspace.files import paths
from harness.workspace.files.content import Content, text_of, utf8_text
from harness.workspace.processes.tasks import threaded_if_large
from harness.workspace.snapshots.differences import Difference
from harness.workspace.text.merge import is_reformatted
from harness.workspace.text.strings import BOM, spliced

_MAX_EARLIER = 8
_MAX_CREATED_TEXT = 1_000_000  # nobody reviews more line by line


async def enter(
    journal: Journal, found: Difference, source: str | None, author: Author, root: str, *, is_sweep: bool = False
) -> None:
    """Enters one observed difference in the journal, as a move from `source` if `source` is given. There is no telling
    which folders the call made, so an undo removes every folder that it leaves empty.

    In a sweep over many files, the first change to a file is entered as one coarse hunk.
    """
    path, old, new = found.path, found.old, found.new
    record = journal.at(source or path) if old else _deleted_for(journal, path, author)
    if record and not old:  # the same prompt deleted the file and brought it back, as a stash does
        old, record = journal.content_of(record.steps[-1]), _without_last_step(record)
    if record and old:
        if (
            source
            and _has_own_last_step(record, author)
            and (record.steps[-1].kind, record.steps[-1].path) == ("move", path)
        ):
            record = replace(_without_last_step(record), path=path)  # it has been moved back
        elif source:
            record = replace(
                journal.with_step(record, "move", author, folders=paths.folders_above(root, path)), path=path
            )
        before, after = text_of(old, record.encoding), text_of(new, record.encoding)
        if before is not None:
            record = journal.matched(record, before.removeprefix(BOM))
        if new and (changed := await _changed(journal, record, (old, before), (new, after), author, is_sweep)):
            journal.put_past(changed)
            return
        journal.put_past(journal.with_step(record, "delete", author, old))
    if new:
        text = text_of(new, "utf-8") if len(new.data) <= _MAX_CREATED_TEXT else None
        folders = paths.folders_above(root, path)
        if text is None:
            journal.put_past(journal.with_step(journal.new(path), "create", author, folders=folders, result=new.digest))
        else:
            journal.put_past(journal.with_text_created(path, text.removeprefix(BOM), folders, author))


class RoundTrips:
    """This class remembers the records of open files from before each command of the current prompt. Typing can hide
    from the hunks that a later command has only put things back, but the texts on disk still show it.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._prompt_id = ""
        self._earlier: dict[str, list[FileRecord]] = {}

    def take_back(self, found: Difference, author: Author) -> bool:
        """Puts the file's record back as it was before an earlier command, if `found` does that to the file itself.

        Returns whether it did. Call this before each difference of an open file is entered.
        """
        if author.prompt_id != self._prompt_id:
            self._prompt_id, self._earlier = author.prompt_id, {}
        if not (found.old and found.new and found.old.mode == found.new.mode):
            return False
        self._journal.adopt(now := self._journal.at(found.path))
        earlier = self._earlier.setdefault(found.path, [])
        for index, record in enumerate(earlier):
            is_by_commands = all(now.authors[id].title for id in now.authors.keys() - record.authors.keys())
            is_same_file = (record.number, record.steps, record.kept) == (now.number, now.steps, now.kept)
            if is_by_commands and is_same_file and record.text == utf8_text(found.new):
                self._journal.put_past(record)
                del earlier[index:]
                return True
        if (text := utf8_text(found.old)) is not None and now.encoding == "utf-8":
            earlier[:] = [*earlier[-_MAX_EARLIER:], self._journal.matched(now, text)]
        return False


async def _changed(
    journal: Journal,
    record: FileRecord,
    old: tuple[Content, str | None],
    new: tuple[Content, str | None],
    author: Author,
    is_sweep: bool,
) -> FileRecord | None:
    """Returns `record` with the change from `old` to `new` entered. Returns None if the file has become another kind of
    file, such as a binary file that is now text.
    """
    (was, before), (now, after) = old, new
    is_whole = any(step.result for step in record.steps)
    if before is not None and after is not None and not is_whole and before.startswith(BOM) == after.startswith(BOM):
        record = await _with_text(journal, record, after.removeprefix(BOM), author, is_sweep)
    elif not is_whole and (before is not None or after is not None):
        return None
    elif was.digest != now.digest:
        return journal.with_step(record, "replace", author, was, result=now.digest)
    if was.mode != now.mode and not now.is_link:
        record = journal.with_step(record, "mode", author, Content(b"", was.mode), new_mode=stat.S_IMODE(now.mode))
    return record


async def _with_text(journal: Journal, known: FileRecord, text: str, author: Author, is_sweep: bool) -> FileRecord:
    if text == known.text:
        return known
    if is_sweep and known.is_empty:
        return journal.with_whole_edit(known, text, author)
    record, is_layout = await threaded_if_large(
        len(text), lambda: (_without_round_trips(known, text, author), is_reformatted(known.text, text))
    )
    _, splices = await worked_out(lambda: text, record.text)
    return journal.with_edit(record, splices, author._replace(is_layout=is_layout))


def _without_round_trips(record: FileRecord, text: str, author: Author) -> FileRecord:
    """Returns `record` without the changes of the prompt's earlier commands that the new `text` takes back, as the pop
    of a stash does. So such a pair is no change at all, whoever made its halves.
    """
    if not (record.is_coarse and record.pieces[0].hunk.old == text):
        record = coarse.refined(record)
    fixed = record.kept | {step.id for step in record.steps}
    own = {id for id, each in record.authors.items() if each.title and each.prompt_id == author.prompt_id} - fixed
    if not own:
        return record
    last_call = {id for id in own if record.authors[id].call_id == record.authors[max(own)].call_id}
    for ids in own, last_call:
        if (earlier := _undone(record, ids)).text == text:
            return earlier
    moved = hunks.caught_up(record.pieces, record.text, text)
    staying = {hunk.id for start, end, hunk in moved if text[start:end] != hunk.old}
    return _undone(record, own.intersection(each.hunk.id for each in moved) - staying)


def _undone(record: FileRecord, ids: set[int]) -> FileRecord:
    pieces, splices, _ = hunks.undone(record.pieces, record.text, ids)
    return pruned(replace(record, text=spliced(record.text, splices), pieces=pieces))


def _deleted_for(journal: Journal, path: str, author: Author) -> FileRecord | None:
    record = journal.last_deleted(path)
    return record if record and _has_own_last_step(record, author) else None


def _has_own_last_step(record: FileRecord, author: Author) -> bool:
    """Returns whether a command of the same prompt made the record's last step, and that is not kept."""
    if not record.steps or (last := record.steps[-1].id) in record.kept:
        return False
    return record.authors[last].prompt_id == author.prompt_id and bool(record.authors[last].title)


def _without_last_step(record: FileRecord) -> FileRecord:
    authors = {id: each for id, each in record.authors.items() if id != record.steps[-1].id}
    return replace(record, steps=record.steps[:-1], authors=authors)
