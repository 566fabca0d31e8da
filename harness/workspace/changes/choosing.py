"""This module decides which hunks and steps an undo takes. It reads folders, but changes nothing."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress

from harness.platform import system
from harness.workspace.changes.listing import Change
from harness.workspace.changes.records import Author, FileRecord


def named(changes: Iterable[Change], change_ids: Collection[int]) -> set[int]:
    """Returns the ids that `change_ids` stand for. The id of a change stands for all of it, and the id of a later part
    for that part and all that came after it. The changes to the ignored files of a folder are never taken apart.
    """
    found = set[int]()
    for change in changes:
        if (first := min((id for id in change.ids if id in change_ids), default=None)) is not None:
            found.update(id for id in change.ids if id >= first or change.id in change_ids or change.kind == "ignored")
    return found


def in_bulk(
    records: Sequence[FileRecord],
    changes: Iterable[Change],
    is_wanted: Callable[[FileRecord, int], bool],
    held_back: Collection[int],
    *,
    with_uncertain: bool,
) -> set[int]:
    """Returns the ids that Undo All or a rewind takes, of those that `is_wanted` and that are not `held_back`.

    A formatter's work inside a change goes with the change, whoever ran the formatter.
    """
    ids = {
        id
        for record in records
        for id, author in record.authors.items()
        if is_wanted(record, id) and id not in held_back and (with_uncertain or not author.is_uncertain)
    }
    made = {record.path for record in records for step in record.steps if step.kind == "create" and step.id in ids}
    for change in changes:
        if change.path in made or not ids.isdisjoint(change.ids):
            first = 0 if change.path in made else min(ids & change.ids)
            ids.update(id for id in change.ids if id > first and id in change.authors and change.authors[id].is_layout)
    return ids


def only_by_name(root: str, records: Sequence[FileRecord], is_wanted: Callable[[FileRecord, int], bool]) -> set[int]:
    """Returns the wanted ids that only an undo which names them may take. This function blocks.

    Those are the changes that could cost the user's work, the changes that reach the whole of a file in use, and what
    commands did to the ignored files of a folder, unless they just removed or moved some and the others there have not
    changed since.
    """
    found = set[int]()
    by_folder: defaultdict[str, dict[int, Author]] = defaultdict(dict)
    harmless, places = set[int](), defaultdict[str, set[str]](set)
    for record in records:
        if any(is_wanted(record, step.id) for step in record.steps) and _is_in_use(record.path):
            found.update(id for id in record.authors if is_wanted(record, id))
        for id, author in record.authors.items():
            if author.needs_naming and is_wanted(record, id):
                found.add(id)
            elif author.ignored_in and is_wanted(record, id):
                by_folder[author.ignored_in][id] = author
                places[author.ignored_in] |= {record.path, *(step.path for step in record.steps)}
        harmless.update(step.id for step in record.steps if step.kind in ("delete", "move"))
    ours = {record.path for record in records if not record.is_empty}
    for folder, authors in by_folder.items():
        since = min(author.recorded_at for author in authors.values())
        if not harmless.issuperset(authors) or _has_ignored_file_changed(root, places[folder], ours, since):
            found.update(authors)
    return found


def _is_in_use(path: str) -> bool:
    """Returns whether a program is writing the file or, as SQLite does, has committed work in a log beside it."""
    with suppress(OSError):
        if os.path.getsize(f"{path}-wal"):
            return True
    return system.is_open_for_writing(path)


def _has_ignored_file_changed(root: str, beside: Collection[str], ours: Collection[str], since: float) -> bool:
    from harness.workspace.files.ignoring import IgnoredPaths  # the library that it uses is slow to import

    ignored = IgnoredPaths(root)
    for folder in set(map(os.path.dirname, beside)):
        with suppress(OSError), os.scandir(folder) as entries:
            newer = (each.path for each in entries if each.is_file() and each.stat().st_mtime > since)
            if any(path not in ours and ignored.folder_of(path) for path in newer):
                return True
    return False
