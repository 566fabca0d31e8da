"""This module turns the record of one file into the changes that the user reviews. It does no I/O."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import field, replace
from typing import Literal

from harness.kernel.frozen import frozen
from harness.workspace.changes import hunks
from harness.workspace.changes.hunks import Pieces
from harness.workspace.changes.records import Author, FileRecord, FileStep, Remark
from harness.workspace.files import paths
from harness.workspace.text import diff
from harness.workspace.text.strings import shown, spliced


@frozen
class Change:
    """A change is one hunk together with any later edits of the same text, or the creation, move, deletion or
    replacement of a file.

    A change of the kind `git` is what git did to the files of the repository at `path`, and cannot be undone. One of
    the kind `ignored` is all that commands did to the ignored files in the folder `path`. One of the kind `typing`
    holds missing text of the user's in `old`, which its undo puts back.
    """

    id: int
    ids: frozenset[int]
    kind: Literal["edit", "create", "move", "delete", "git", "ignored", "typing"]
    path: str
    old: str = ""
    new: str = ""
    text: str = ""
    """This is the file's present text, in which `new` begins at `start`."""
    start: int = 0
    conflict: bool = False
    """This is true if somebody has typed over the change, or if its file is gone."""
    source: str | None = None
    """This is the path that a moved file came from."""
    note: str = ""
    """This note says what changed, in cases where `old` and `new` cannot show the change."""
    author: Author = field(default_factory=Author)
    """This is the author under whom the change is listed."""
    authors: Mapping[int, Author] = field(default_factory=dict)
    """This has the author of each of the `ids`, and may have others."""
    is_coarse: bool = False
    """If this is true, the change stands for all the hunks of its file, `start` is the first place that differs, and
    `old` and `new` are empty.
    """

    @property
    def is_remark(self) -> bool:
        return self.kind in ("git", "typing")


def changes_in(
    record: FileRecord, kept: frozenset[int], deleted_text: Callable[[FileStep], str | None]
) -> list[Change]:
    """Returns the changes in `record` that are not in `kept`, going by the record's own text. `deleted_text` returns
    the text that a step deleted, or None if there is no text to show.
    """
    steps = [step for step in record.steps if step.id not in kept]
    created = next((step for step in steps if step.kind == "create"), None)
    found = [_row(record, [step], "move", source=step.path) for step in steps if step.kind == "move"]
    whole = [step for step in steps if step.kind in ("replace", "mode")]
    if record.is_deleted:
        if record.steps[-1].id in kept or (created and not _has_text_of_others(record)):
            return [] if created else found  # a file that came and went is no change
        text = deleted_text(last := record.steps[-1])
        row = _row(record, [*whole, last], "delete", old=text or "", note=_kind_note(last) if text is None else "")
        # The edits before the deletion have no row of their own, so they are kept and undone with the deletion.
        edited = {id for _, ids in _groups(record.pieces, kept) for id in ids if not record.authors[id].is_uncertain}
        return [*found, replace(row, ids=row.ids | edited)]
    if record.is_coarse:
        edits = [] if record.coarse_id in kept else [_coarse_change(record)]
    else:
        groups = _groups(record.pieces, kept)
        edits = _without_cancelling([_hunk_change(record, *group, created.id if created else None) for group in groups])
    if created and all(change.kind != "create" for change in edits):
        return [
            *found,
            _row(record, [created, *whole], "create", note=_kind_note(created) if created.result else ""),
            *edits,
        ]
    if replaced := [step for step in whole if step.kind == "replace"]:
        found.append(_row(record, replaced, "edit", note=_kind_note(replaced[0])))
    if (modes := [step for step in whole if step.kind == "mode"]) and (note := _mode_note(modes)):
        found.append(_row(record, modes, "edit", note=note))
    return found + edits


def with_ignored_joined(changes: list[Change]) -> list[Change]:
    """Returns `changes` with all that commands did to the ignored files of one folder as one change."""
    by_folder: defaultdict[str, list[Change]] = defaultdict(list)
    for change in changes:
        by_folder["" if change.is_remark else change.author.ignored_in].append(change)
    return by_folder.pop("", []) + [_joined(folder, each) for folder, each in by_folder.items()]


def _joined(folder: str, changes: list[Change]) -> Change:
    if len(changes) == 1:
        return replace(changes[0], note=", ".join(filter(None, ["ignored by git", changes[0].note])))
    ids = frozenset[int]().union(*(each.ids for each in changes))
    authors = {id: each.authors[id] for each in changes for id in each.ids}
    verbs = {"edit": "changed", "create": "made", "move": "moved", "delete": "deleted"}
    files = {verb: {each.path: None for each in changes if each.kind == kind} for kind, verb in verbs.items()}
    note = "; ".join(f"{verb} {paths.named(folder, each, 3)}" for verb, each in files.items() if each)
    path = changes[0].path if len({each.path for each in changes}) == 1 else folder
    conflict, author = any(each.conflict for each in changes), _author(authors, ids)
    return Change(
        min(ids),
        ids,
        "ignored",
        path,
        conflict=conflict,
        note=f"ignored by git: {note}",
        author=author,
        authors=authors,
    )


def _mode_note(steps: list[FileStep]) -> str:
    """Describes what the changes of mode add up to, or returns "" if they cancel out."""
    old = steps[0].mode
    new = steps[-1].new_mode or (old ^ 0o111 if len(steps) % 2 else old)  # older journals know only this one change
    if (old ^ new) & 0o100:
        return "made executable" if new & 0o100 else "no longer executable"
    return f"mode {old:o} became {new:o}" if old != new else ""


def _has_text_of_others(record: FileRecord) -> bool:
    _, splices, left = hunks.undone(record.pieces, record.text, record.authors)
    return bool(left or spliced(record.text, splices).strip())


def of_remark(remark: Remark) -> Change:
    """Returns the change that lists a `switch` or a `typing` remark."""
    change = Change(remark.id, frozenset({remark.id}), "git", remark.folder, note=remark.text, author=remark.author)
    return change if remark.kind == "switch" else replace(change, kind="typing", old=remark.text, note="Your text")


def _kind_note(step: FileStep) -> str:
    return "link" if step.link is not None else "binary or large file"


def _row(
    record: FileRecord,
    steps: list[FileStep],
    kind: Literal["edit", "create", "move", "delete"],
    *,
    old: str = "",
    source: str | None = None,
    note: str = "",
) -> Change:
    ids = frozenset(step.id for step in steps)
    author = _author(record.authors, ids)
    return Change(
        min(ids), ids, kind, record.path, old, source=source, note=note, author=author, authors=record.authors
    )


def _author(authors: Mapping[int, Author], ids: frozenset[int]) -> Author:
    """Returns the author to list a change under: that of its first part, so that it stays with the call that made it.

    If a later part is uncertain, so is the change. A formatter's part does not count beside any other.
    """
    parts = [authors[id] for id in sorted(ids)]
    parts = [each for each in parts if not each.is_layout] or parts
    return next((each for each in parts if each.is_uncertain), parts[0])


def _groups(pieces: Pieces, kept: frozenset[int]) -> Iterator[tuple[Pieces, set[int]]]:
    """Yields the runs of pieces that belong together because they are parts of the same hunks or lie over the same
    hunks. Each run comes with the ids of those hunks.
    """
    lineages = [set() if piece.hunk.id in kept else {piece.hunk.id, *piece.hunk.buried} - kept for piece in pieces]
    last = {id: index for index, lineage in enumerate(lineages) for id in lineage}
    first, reach, ids = 0, 0, set[int]()
    for index, lineage in enumerate(lineages):
        first = first if ids else index
        ids |= lineage
        reach = max([reach, *(last[id] for id in lineage)])
        if ids and index >= reach:
            yield pieces[first : index + 1], ids
            ids = set()


def _hunk_change(record: FileRecord, pieces: Pieces, ids: set[int], created: int | None) -> Change:
    text, start = record.text, pieces[0].start
    return Change(
        min(ids),
        frozenset(ids),
        "create" if created in ids else "edit",
        record.path,
        shown(hunks.original(pieces, text, ids)),
        shown(text[start : pieces[-1].end]),
        text,
        start,
        conflict=bool(hunks.undone(pieces, text, ids)[2]),
        author=_author(record.authors, frozenset(ids)),
        authors=record.authors,
    )


def _coarse_change(record: FileRecord) -> Change:
    id, start = record.coarse_id, diff.common_prefix(record.pieces[0].hunk.old, record.text)
    author, authors = record.authors[id], record.authors
    return Change(
        id,
        frozenset({id}),
        "edit",
        record.path,
        "",
        "",
        record.text,
        start,
        author=author,
        authors=authors,
        is_coarse=True,
    )


def _without_cancelling(edits: list[Change]) -> list[Change]:
    """Returns `edits` without the edits that change nothing, either alone or together with their neighbour, as after a
    stash and its pop.
    """
    result: list[Change] = []
    for change in edits:
        last = result[-1] if result else None
        if change.kind == "create":
            result.append(change)
        elif last and last.start + len(last.new) == change.start and last.old + change.old == last.new + change.new:
            result.pop()
        elif change.old != change.new:
            result.append(change)
    return result


def as_missing(change: Change) -> Change:
    """Returns the change as it is listed when its file is gone or can no longer be read."""
    return change if change.kind == "move" else replace(change, new="", text="", start=0, conflict=True)
