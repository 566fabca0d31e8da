"""This module brings the work done in a copy into the project, as changes that can be reviewed and undone."""

import asyncio
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from harness.kernel import ToolError
from harness.kernel.frozen import frozen
from harness.workspace.changes.records import Author
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.copies.copy import Copy
from harness.workspace.copies.merging import Carried, Side, Work, carried
from harness.workspace.files import content
from harness.workspace.files.content import Content, is_same, kind_of, utf8_text
from harness.workspace.files.documents import Document
from harness.workspace.files.files import Files
from harness.workspace.recording.moves import in_order
from harness.workspace.snapshots.differences import Difference
from harness.workspace.text import diff

_OVERLAP = "it overlaps what was done in the project"


@frozen
class CopyChange:
    """This is a change that a copy proposes to one file of the project. `old` or `new` is None if the file does not
    exist or is not text.
    """

    path: str
    old: str | None
    new: str | None
    note: str = ""
    """This note says what changes, in cases where the two texts cannot show the change."""
    problem: str = ""
    """This is the reason why the change cannot be applied. It is empty if there is none.

    If it is an overlap, `old` has the user's side of it and `new` has the agent's, and both have the rest of the work.
    """
    base: str | None = None
    """For an overlap, this is the text that both sides began with."""

    @property
    def overlaps(self) -> bool:
        return self.problem == _OVERLAP

    def lines(self) -> list[int]:
        """Returns the number of the line at which each overlap begins."""
        if not (self.overlaps and self.old and self.new):
            return []
        return sorted({self.old.count("\n", 0, each.start) + 1 for each in diff.hunks(self.old, self.new)})

    def diff(self, label: str) -> str:
        problem = f"{self.problem}; - is the project's side, + is the copy's" if self.overlaps else self.problem
        remark = "; ".join(filter(None, [self.note, problem and f"not applied: {problem}"]))
        heading = f"--- {label}\n+++ {label}"
        if remark:
            heading += f" ({remark})"
        return f"{heading}\n{diff.unified(self.old or '', self.new or '')}".rstrip("\n")


@dataclass(slots=True)
class Applied:
    paths: list[str] = field(default_factory=list)
    left: list[CopyChange] = field(default_factory=list)
    """These changes were not applied, and stay in the copy."""


def unsaved_texts(files: Files) -> dict[str, str]:
    return {path: buffer.text for path, buffer in files.unsaved().items()}


def proposals(copy: Copy, unsaved: Mapping[str, str]) -> list[CopyChange]:
    """Returns the changes that `apply` would bring into the project, and the changes that it would leave in the copy.
    Blocks, and raises `RunError`.
    """
    return [each for work in copy.unapplied(unsaved) for each in _proposals(copy, work, copy.present(work, unsaved))]


async def apply(
    copy: Copy,
    writer: ChangeWriter,
    author: Author,
    is_denied: Callable[[str], bool],
    winner: Callable[[str], Side | None] = lambda path: None,
) -> Applied:
    """Brings the copy's work into the project through `writer`, which is the project's journal, and skips the paths
    that are denied. `winner` says which side settles the overlaps in a file. The caller must not cancel this coroutine.
    Raises `RunError`.
    """
    applied, versions = Applied(), {}
    works, applied.paths = await _with_moves(copy, await asyncio.to_thread(copy.work), writer, author, is_denied)
    try:
        # Deletions go first, because a name has to be free before a file or a folder can take it.
        for work in sorted(works, key=lambda each: each.latest is not None):
            path, problem = copy.original_path(work.name), _OVERLAP
            taken, overruled = work.versions[-1], None
            try:
                if not work.is_readable:
                    raise ToolError("it is too large")
                if is_denied(path):
                    raise ToolError("your config denies writing it")
                (_, taken, overruled), has_written = await _bring(copy, work, writer, author, winner(path))
                if has_written:
                    applied.paths.append(path)
            except ToolError as error:
                problem = error.problem.rstrip(".")
            if work.is_readable:
                versions[work.name] = [*work.versions, overruled] if overruled else list(work.versions)
                if not is_same(taken, versions[work.name][-1]):
                    versions[work.name].append(taken)
            if not (work.is_readable and is_same(taken, work.latest)):
                rest = work._replace(versions=[taken])
                if problem == _OVERLAP:
                    present = await asyncio.to_thread(copy.present, work, unsaved_texts(writer.files))
                    applied.left.append(await asyncio.to_thread(_overlap, path, rest, present))
                else:
                    applied.left.append(_proposal(path, taken, work.latest, problem))
    finally:
        if copy.is_made:
            await asyncio.to_thread(copy.note_versions, versions)
    applied.paths = list(dict.fromkeys(applied.paths))
    return applied


async def catch_up(
    copy: Copy, left: list[CopyChange], project: Files, writer: ChangeWriter, author: Author
) -> list[CopyChange]:
    """Gives the copy the project's version of each file in `left` whose work overlaps, and returns the proposals that
    were thereby removed from the copy.

    `writer` is the copy's journal, and keeps what is replaced. Raises `RunError` or `ToolError`.
    """
    overlapping = {each.path: each for each in left if each.overlaps}
    for work in await asyncio.to_thread(copy.work):
        if copy.original_path(work.name) in overlapping:
            today = await asyncio.to_thread(copy.present, work, unsaved_texts(project))
            await _put(writer, copy.checkout.path(work.name), work.latest, today, author)
            await asyncio.to_thread(copy.note_versions, {work.name: [today]})
    return list(overlapping.values())


async def _with_moves(
    copy: Copy, works: list[Work], writer: ChangeWriter, author: Author, is_denied: Callable[[str], bool]
) -> tuple[list[Work], list[str]]:
    """Moves the files in the project that were moved in the copy, so that the user's edits and open tabs follow them.

    Returns the work that is left to apply, and the new paths of the moved files.
    """
    by_name, moved = {each.name: each for each in works}, []
    changes = [Difference(each.name, each.versions[-1], each.latest) for each in works if each.is_readable]
    for found, source, _ in in_order(changes):
        if not source:
            continue
        old, new = copy.original_path(source), copy.original_path(found.path)
        if not any(is_denied(path) or content.is_behind_link(path) for path in (old, new)):
            try:
                await writer.move(old, new, author)
            except ToolError:
                continue
            moved.append(new)
            for name, version in (source, None), (found.path, found.old):
                by_name[name] = by_name[name]._replace(versions=[*by_name[name].versions, version])
    return list(by_name.values()), moved


async def _bring(
    copy: Copy, work: Work, writer: ChangeWriter, author: Author, winner: Side | None
) -> tuple[Carried, bool]:
    """Brings the work on one file into the project. Returns what was carried over, and whether the project's file has
    changed. Raises `ToolError`.
    """
    files, path = writer.files, copy.original_path(work.name)
    await files.refresh(path)
    unsaved = {path: buffer.text} if (buffer := files.buffer(path)) and buffer.unsaved else {}
    present = await asyncio.to_thread(copy.present, work, unsaved)
    result = await asyncio.to_thread(carried, work, present, winner)
    if is_same(result.content, present):
        return result, False
    if content.is_behind_link(path):
        raise ToolError("a folder on the way to it is a link in the project")
    if not (present and result.content and _is_edit(present, result.content)):
        await _put(writer, path, present, result.content, author)
        return result, True
    mark, mode = content.mark_of(present.data), present.mode

    def change(document: Document) -> str:
        nonlocal result
        now = Content(mark + document.text.encode("utf-8", "surrogateescape"), mode)
        if not ((result := carried(work, now, winner)).content and _is_edit(now, result.content)):
            result = Carried(now, work.versions[-1])
        return utf8_text(result.content) or ""

    before, text = await writer.write(path, "utf-8", change, author)
    if result.content and kind_of(result.content.mode) != kind_of(mode):
        await writer.set_mode(path, result.content.mode, author)
        return result, True
    return result, not before or before.text != text


async def _put(writer: ChangeWriter, path: str, old: Content | None, new: Content | None, author: Author) -> None:
    if old and new and _is_edit(old, new):
        await writer.write(path, "utf-8", lambda document: utf8_text(new) or "", author)
    elif old and new and not (old.is_link or new.is_link) and utf8_text(old) is utf8_text(new) is None:
        await writer.replace(path, old, new.data, author)
    else:
        if old:
            await writer.delete(path, author, old)
        if new:
            await writer.create(path, new, author, utf8_text(new))
        return
    if kind_of(old.mode) != kind_of(new.mode):
        await writer.set_mode(path, new.mode, author)


def _is_edit(old: Content, new: Content) -> bool:
    has_same_mark = content.mark_of(old.data) == content.mark_of(new.data)
    return has_same_mark and utf8_text(old) is not None and utf8_text(new) is not None


def _proposals(copy: Copy, work: Work, present: Content | None) -> Iterator[CopyChange]:
    path, result = copy.original_path(work.name), carried(work, present)
    if not work.is_readable:
        yield CopyChange(path, None, None, problem="it is too large")
        return
    if not is_same(present, result.content):
        yield _proposal(path, present, result.content)
    if not is_same(result.taken, work.latest):
        yield _overlap(path, work._replace(versions=[result.taken]), result.content)


def _overlap(path: str, rest: Work, present: Content | None) -> CopyChange:
    """Returns both sides of the work that is left once `present` has all that merges cleanly."""
    sides = _proposal(path, present, carried(rest, present, "theirs").content, _OVERLAP)
    return replace(sides, base=utf8_text(rest.versions[-1]))


def _proposal(path: str, old: Content | None, new: Content | None, problem: str = "") -> CopyChange:
    notes = []
    if new and not old:
        notes.append("new")
    if old and not new:
        notes.append("deleted")
    if (shown := new or old) and utf8_text(shown) is None:
        notes.append(f"link to {os.fsdecode(shown.data)}" if shown.is_link else "binary")
    if old and new and kind_of(old.mode)[1] != kind_of(new.mode)[1]:
        notes.append("now executable" if kind_of(new.mode)[1] else "no longer executable")
    return CopyChange(path, utf8_text(old), utf8_text(new), ", ".join(notes), problem)
