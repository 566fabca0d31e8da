"""This module finds the moves among a call's differences, and the order in which to enter them. It does no I/O."""

import itertools
import os
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePath

from harness.workspace.files import paths
from harness.workspace.recording.ignored import Entry
from harness.workspace.snapshots.differences import Difference

_MAX_COMPARED = 100
_COMPARED_BYTES = 100_000


def in_order(differences: list[Difference]) -> list[Entry]:
    """Returns the differences in the order in which to enter them, with the two ends of each move as one entry.

    A file has several differences if somebody else has written it in between. All but its last keep their order.
    """
    last = {each.path: index for index, each in enumerate(differences)}
    earlier = {index: Entry(each) for index, each in enumerate(differences) if last[each.path] != index}
    remaining, deletions = set(last.values()), defaultdict[str, list[int]](list)
    for index, each in enumerate(differences):
        if not each.new:
            deletions[each.path].append(index)
    for index, each in enumerate(differences):
        if not each.old and (found := deletions.get(each.moved_from)) and (found[0] in earlier or index in earlier):
            ends = found.pop(0), index
            remaining.difference_update(ends)
            earlier.pop(min(ends), None)
            earlier[max(ends)] = _as_move(differences[ends[0]], each)
    return [*map(earlier.__getitem__, sorted(earlier)), *_with_moves([differences[each] for each in sorted(remaining)])]


def _with_moves(differences: Collection[Difference]) -> list[Entry]:
    """Does what `in_order` does, for differences of which no two are of one file.

    Where no move was traced, a deleted and a created file count as one if they have the same bytes, the same name,
    or most of their lines in common.
    """
    gone = {each.path: each.old for each in differences if each.old and not each.new}
    traced = {each.moved_from: each.path for each in differences if not each.old and each.moved_from in gone}
    sources = {path: source for source, path in traced.items()}
    by_data: defaultdict[bytes, list[str]] = defaultdict(list)
    for path, old in gone.items():
        if path not in traced:
            by_data[old.data].append(path)
    created = [(each.path, each.new) for each in differences if each.new and not each.old and each.path not in sources]
    for path, new in created:
        if alike := by_data[new.data]:
            twin = next((each for each in alike[:100] if os.path.basename(each) == os.path.basename(path)), None)
            if source := twin or (new.data and alike[0]):
                alike.remove(source)
                sources[path] = source
    by_name: defaultdict[str, list[str]] = defaultdict(list)
    for path in gone.keys() - set(sources.values()):
        by_name[os.path.basename(path)].append(path)
    for path, _ in created:
        if path not in sources and len(namesakes := by_name[os.path.basename(path)]) == 1:
            sources[path] = namesakes.pop()
    unmoved = {path: gone[path].data for names in by_name.values() for path in names}
    sources |= _changed_on_the_way(unmoved, {path: new.data for path, new in created if path not in sources})
    holding = {folder for path in gone for folder in map(str, PurePath(path).parents)} if sources else set()
    for path, source in list(sources.items()):  # two moves that need each other's names could not be undone
        if (path in holding and not paths.is_within(path, source)) or any(
            each in gone and each != source for each in map(str, PurePath(path).parents)
        ):
            del sources[path]
    moved, by_path = set(sources.values()), {each.path: each for each in differences}
    entries = [
        _as_move(by_path[sources[each.path]], each) if each.path in sources else Entry(each)
        for each in differences
        if each.path not in moved
    ]
    # Deletions go first, because a name has to be free before a file or a folder can take it.
    return sorted(
        entries, key=lambda each: (bool(each.difference.new), each.difference.old is None, each.difference.path)
    )


def _changed_on_the_way(gone: dict[str, bytes], created: dict[str, bytes]) -> dict[str, str]:
    """Returns, for each created file that shares over half of its lines with a deleted one, the path of that one."""
    if not 0 < len(gone) * len(created) <= _MAX_COMPARED:
        return {}
    lines = {path: set(data[:_COMPARED_BYTES].splitlines()) - {b""} for path, data in (gone | created).items()}
    sources = dict[str, str]()
    for path, source in itertools.product(created, gone):
        is_alike = 2 * len(lines[path] & lines[source]) > max(len(lines[path]), len(lines[source]))
        if is_alike and path not in sources and source not in sources.values():
            sources[path] = source
    return sources


def _as_move(gone: Difference, created: Difference) -> Entry:
    is_certain = gone.is_certain and created.is_certain
    return Entry(replace(gone, path=created.path, new=created.new, is_certain=is_certain), gone.path)
