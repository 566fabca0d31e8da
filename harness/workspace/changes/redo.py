"""This module brings back what an undo replaced. All of that stays stored until it is back, or its session is gone."""

import asyncio
import itertools
import os
import stat
from contextlib import suppress
from dataclasses import replace
from functools import partial

from harness.kernel import ToolError
from harness.kernel.frozen import frozen
from harness.workspace.changes import undo
from harness.workspace.changes.journal import Journal
from harness.workspace.changes.records import FileStep, Reversal
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files import content, disk, documents, paths
from harness.workspace.files.content import Content
from harness.workspace.processes.tasks import threaded_if_large
from harness.workspace.text import diff
from harness.workspace.text.merge import merged


@frozen
class UndoneFile:
    """This value stands for all that one undo did to one file."""

    undo: int
    number: int
    """This is the number of the file's record."""
    path: str
    effect: str
    """This says what the undo did to the file, as in "deleted"."""
    undone_at: float


def undone_files(journal: Journal) -> list[UndoneFile]:
    """Returns what can still be brought back, from the newest undo to the oldest. This function blocks."""
    effects = {"create": "deleted", "delete": "restored", "move": "moved back"}
    found: dict[tuple[int, int], UndoneFile] = {}
    for number in reversed(journal.undos()):
        for record, step, _, _, undone_at in journal.reversals(number).values():
            effect = effects.get(step.kind if step else "", "changed")
            found.setdefault((number, record.number), UndoneFile(number, record.number, record.path, effect, undone_at))
    return list(found.values())


async def redo(writer: ChangeWriter, number: int, only: int | None = None) -> tuple[set[str], set[str]]:
    """Reverses the undo `number`, or its work on the record `only`. Returns the files that were changed, and those
    that had to be left. What is left stays stored, so that a later redo tries it again.
    """
    done, left = set[str](), dict[int, str]()
    for index, reversal in reversed(writer.journal.reversals(number).items()):
        record, step = reversal.record, reversal.undone
        if only not in (None, record.number) or record.number in left:
            continue
        files = [record.path, step.path] if step else [record.path]
        try:
            async with writer.files.holding(*files):
                await (_redo_step(writer, reversal, step) if step else _redo_hunks(writer, reversal))
        except (ToolError, OSError):
            left[record.number] = record.path
        else:
            writer.journal.drop_reversal(number, index)
            done.update(files)
    return done, set(left.values())


async def put_beside(writer: ChangeWriter, number: int, only: int) -> str | None:
    """Writes the file as it was before the undo `number` to a new file beside it, and returns the new path.

    Returns None if the undo replaced no content. Raises `ToolError`.
    """
    journal = writer.journal
    own = {index: each for index, each in journal.reversals(number).items() if each.record.number == only}
    with writer.files.explained(next((each.record.path for each in own.values()), "")):
        for reversal in own.values():
            if old := _replaced_content(journal, reversal):
                stem, suffix = os.path.splitext(reversal.record.path)
                names = (f"{stem}.before-undo{count if count > 1 else ''}{suffix}" for count in itertools.count(1))
                await writer.files.restore(path := next(each for each in names if not os.path.lexists(each)), old)
                for index in own:
                    journal.drop_reversal(number, index)
                return path
    return None


def _replaced_content(journal: Journal, reversal: Reversal) -> Content | None:
    record, step = reversal.record, reversal.undone
    if step is None:
        mode = stat.S_IFREG | 0o600
        with suppress(OSError):
            mode = stat.S_IFREG | stat.S_IMODE(os.stat(record.path).st_mode)
        return Content(documents.encode(record.path, record.text, record.encoding), mode)
    return journal.content_of(reversal.replaced) if reversal.replaced and step.kind != "mode" else None


async def _redo_hunks(writer: ChangeWriter, reversal: Reversal) -> None:
    journal, record = writer.journal, reversal.record
    async for document in writer.files.attempts(record.path, record.encoding):
        merge = partial(merged, reversal.text, document.text, record.text)
        text, accepted = await threaded_if_large(len(document.text), merge)
        if accepted is not None:
            raise ToolError("the text has changed since")
        splices, now = diff.hunks(document.text, text), journal.matched(journal.at(record.path), document.text)
        if now.authors.keys() <= record.authors.keys():
            after = journal.matched(replace(record, kept=record.kept | now.kept), text)
        else:  # the agent has changed the file since, so this becomes a change on top of that
            after = journal.with_edit(now, splices, record.authors[max(record.authors)])
        await journal.store_held(after)
        if await writer.files.commit(document, splices, partial(journal.adopt, after)):
            return


async def _redo_step(writer: ChangeWriter, reversal: Reversal, step: FileStep) -> None:
    journal, record = writer.journal, reversal.record
    replaced = journal.content_of(reversal.replaced) if reversal.replaced else None
    now = content.find(record.path)
    if step.kind == "move":
        writer.require_whole_file(step.path)
        await asyncio.to_thread(undo.move, step.path, record.path)
    elif step.kind == "mode" and replaced:
        undo.require_plain_file(record.path, now)
        os.chmod(record.path, stat.S_IMODE(replaced.mode))
    elif not content.is_at(record.path, None if step.kind == "create" else journal.content_of(step).digest):
        raise ToolError("the file has changed since")
    else:
        await undo.put(writer, record.path, now, replaced)
    disk.remove_empty(paths.folders_above(writer.files.root, step.path))
    journal.put(record)
