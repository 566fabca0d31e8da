"""This module loads the old and new bytes of the files that a snapshot found changed. All I/O here blocks."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from harness.kernel.frozen import frozen
from harness.workspace.files.content import Content, is_same, kind_of
from harness.workspace.snapshots.git import GitError
from harness.workspace.snapshots.head import HeadMove
from harness.workspace.snapshots.repository import Blob
from harness.workspace.snapshots.snapshot import Look, TreeSnapshot
from harness.workspace.snapshots.versions import IN_GIT, NOT_KEPT, Version
from harness.workspace.text.merge import merged

MAX_FILES = 10_000
MAX_BYTES = 256_000_000
"""`MAX_FILES` and `MAX_BYTES` limit how much of one call's changes is recorded."""

_CONFLICT = re.compile(rb"(?m)^<{7} ")
_CLOCK_TICK_NS = 20_000_000

_Key = tuple[str, Version]


@frozen
class Difference:
    """A difference holds the old and the new content of one file. None means that the file does not exist."""

    path: str
    old: Content | None
    new: Content | None
    is_certain: bool = False
    """This is true if the call is known to have made the change."""
    needs_naming: bool = False
    """This is true if undoing the change could take the user's work, as with a file that came in from elsewhere."""
    is_disposable: bool = False
    """This is true if a traced command made the old file, so that it need not be listed if git ignores it."""
    is_by_switch: bool = False
    """This is true if git overwrote uncommitted work as it moved HEAD."""
    moved_from: str = ""
    """The file was seen to be moved here from this path."""


@dataclass(slots=True)
class Outcome:
    """An outcome is what a call was found to have done, whether by tracing or by comparing."""

    differences: list[Difference] = field(default_factory=list)
    """A file has several of these, oldest first, if somebody else wrote it in between."""
    switched: set[str] = field(default_factory=set)
    """Git changed these files along with its own state."""
    passed_through: set[str] = field(default_factory=set)
    """These files are as they were, but the editor may have loaded another state of them in between."""
    not_covered: list[str] = field(default_factory=list)
    """These files or folders changed, but their old or their new bytes are not available."""
    refused: dict[str, str] = field(default_factory=dict)
    """This maps each file that the call was not allowed to change to the reason why it could not be kept."""
    moves: list[HeadMove] = field(default_factory=list)
    new_repositories: list[str] = field(default_factory=list)


def outcome_of(snapshot: TreeSnapshot, look: Look) -> Outcome:
    outcome = Outcome(not_covered=list(look.not_covered), moves=look.moves, new_repositories=look.new_repositories)
    moves = {path: move for move in look.moves for path in move.files}
    moved = {path: move.files[path] for path, move in moves.items()}
    pairs = dict(look.changed)
    for path in moved.keys() & pairs.keys():
        (old, new), (old_blob, new_blob) = pairs[path], moved[path]
        is_gits = _is_at(old, old_blob) and (_is_at(new, new_blob) or path in moves[path].conflicted)
        if is_gits or snapshot.is_filtered(path):
            outcome.switched.add(path)
            del pairs[path]
    names = sorted(pairs, key=lambda path: (pairs[path][0] is None, path))  # old files first: they can be lost
    wanted = [(path, each) for path in names[:MAX_FILES] for each in pairs[path] if each]
    wanted += [(path, _as_version(blob)) for path in names[:MAX_FILES] for blob in moved.get(path, ()) if blob]
    loaded = _load(snapshot, wanted)
    for path in names:
        if any(each and (path, each) not in loaded for each in pairs[path]):
            if pairs[path][0] or not snapshot.is_ignored(path):
                outcome.not_covered.append(path)
            continue
        before, after = (each and loaded[path, each] for each in pairs[path])
        found = Difference(path, before, after, needs_naming=not before and is_older(path, look.since_ns))
        if path in moved:
            outcome.switched.add(path)
            was, is_now = (blob and loaded.get((path, _as_version(blob))) for blob in moved[path])
            found = _apart_from_switch(found, moves[path], was, is_now)
        if found.old != found.new:
            outcome.differences.append(found)
    return outcome


def is_older(path: str, time_ns: int) -> bool:
    """Returns whether the file was last written before `time_ns`. A new file like that was moved or unpacked there."""
    with suppress(OSError):
        written = os.lstat(path).st_mtime_ns
        return written + (_CLOCK_TICK_NS if written % 10**9 else 2 * 10**9) < time_ns  # a coarse clock rounds down
    return False


def difference_at(snapshot: TreeSnapshot, path: str) -> Difference | None:
    """Looks at one file, and returns its old and new content, which are alike if the file has not changed. Returns None
    if the bytes of either version are not available.
    """
    versions = snapshot.look_at(path)
    loaded = _load(snapshot, [(path, each) for each in versions if each])
    if any(each and (path, each) not in loaded for each in versions):
        return None
    old, new = (each and loaded[path, each] for each in versions)
    return Difference(path, old, new)


def _load(snapshot: TreeSnapshot, wanted: Iterable[_Key]) -> dict[_Key, Content]:
    loaded: dict[_Key, Content] = {}
    in_git: defaultdict[str, list[_Key]] = defaultdict(list)
    room = MAX_BYTES
    for path, version in wanted:
        if version.offset == IN_GIT and (repository := snapshot.repository_of(path)):
            in_git[repository.root].append((path, version))
        elif version.offset not in (IN_GIT, NOT_KEPT) and version.size <= room:
            if (copy := snapshot.versions.read(version)) is not None:
                loaded[path, version] = Content(copy, version.mode)
            room -= version.size
    for repository in (each for each in snapshot.repositories if each.root in in_git):
        keys = in_git[repository.root]
        with suppress(GitError):
            unsized = [path for path, version in keys if version.size < 0]
            wait_for_sizes = repository.sizes_on_disk(unsized) if unsized else None
            blobs = repository.read({version.id for _, version in keys}, room)
            sizes = wait_for_sizes() if wait_for_sizes else {}
            for path, version in keys:
                size = version.size if version.size >= 0 else sizes.get(path)
                if (data := _as_on_disk(blobs.get(version.id), size)) is not None:
                    mode = version.mode
                    if version.size < 0 and not repository.is_on("filemode") and os.path.isfile(path):
                        mode = os.lstat(path).st_mode  # git does not track modes in this repository
                    loaded[path, version] = Content(data, mode)
    return loaded


def _as_on_disk(blob: bytes | None, size: int | None) -> bytes | None:
    """Returns the blob with the line endings that give it `size`, the size of the file on disk. Returns None if neither
    its own line endings nor CRLF give that size.
    """
    if blob is None or not size or size == len(blob):
        return blob
    return with_crlf if len(with_crlf := blob.replace(b"\n", b"\r\n")) == size else None


def _as_version(blob: Blob) -> Version:
    return Version(blob.id, blob.mode, IN_GIT, 0)


def _is_at(version: Version | None, blob: Blob | None) -> bool:
    return (version and version.id) == (blob and blob.id)


def _apart_from_switch(found: Difference, move: HeadMove, was: Content | None, is_now: Content | None) -> Difference:
    """Returns the change `found` without the part that git's `move` explains, which took the file from `was` to
    `is_now`.
    """
    old, new = found.old, found.new
    if any(each and b"\r\n" in each.data for each in (old, new)):
        was, is_now = (each and _with_crlf(each) for each in (was, is_now))
    if is_now and new and kind_of(is_now.mode) == kind_of(new.mode):
        is_now = is_now._replace(mode=new.mode)
    if move.had_operation and old and _CONFLICT.search(old.data):
        return replace(found, old=new)
    if is_same(old, was):
        return replace(found, old=is_now, needs_naming=False)
    if old and new and was and is_now:
        carried, accepted = merged(*(each.data.decode("utf-8", "surrogateescape") for each in (was, old, is_now)))
        if accepted is None and carried.encode("utf-8", "surrogateescape") == new.data:
            return replace(found, old=new)  # git has carried the uncommitted work along
    return replace(found, needs_naming=move.had_operation, is_by_switch=True)


def _with_crlf(blob: Content) -> Content:
    is_plain = b"\0" not in blob.data and b"\r" not in blob.data
    return blob._replace(data=blob.data.replace(b"\n", b"\r\n")) if is_plain else blob
