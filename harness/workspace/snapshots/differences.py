"""This module loads the old and new bytes of the files that a snapshot found changed. All I/O here blocks."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from harness.kernel.frozen import frozen
from harness.workspace.files import paths
from harness.workspace.files.content import Content, is_same
from harness.workspace.snapshots.git import GitError
from harness.workspace.snapshots.head import HeadMove
from harness.workspace.snapshots.repository import Blob
from harness.workspace.snapshots.snapshot import Look, TreeSnapshot
from harness.workspace.snapshots.versions import IN_GIT, NOT_KEPT, Version
from harness.workspace.text.merge import merged

MAX_FILES = 10_000
MAX_BYTES = 256_000_000
"""`MAX_FILES` and `MAX_BYTES` limit how much of one call's changes is recorded."""

_Key = tuple[str, Version]


@frozen
class Difference:
    """A difference holds the old and the new content of one file. None means that the file does not exist."""

    path: str
    old: Content | None
    new: Content | None


@dataclass(slots=True)
class Outcome:
    differences: dict[str, Difference] = field(default_factory=dict)
    earlier: list[Difference] = field(default_factory=list)
    """These changes came before the ones in `differences`, and the editor or we have since written over them."""
    returned: list[Difference] = field(default_factory=list)
    """These files end as they began, but the user typed in their buffers after the editor had loaded an intermediate
    state.
    """
    switched: set[str] = field(default_factory=set)
    """These files changed because HEAD moved to other content."""
    not_covered: list[str] = field(default_factory=list)
    """These files changed, but their old or their new bytes are not available."""
    moves: list[HeadMove] = field(default_factory=list)
    new_repositories: list[str] = field(default_factory=list)
    by_user: set[str] = field(default_factory=set)
    """The user created, renamed or deleted these files and folders in the editor while the call ran."""


def outcome_of(snapshot: TreeSnapshot, look: Look) -> Outcome:
    outcome = Outcome(moves=look.moves, new_repositories=look.new_repositories)
    moved = {path: blobs for move in look.moves for path, blobs in move.files.items()}
    pairs = dict(look.changed)
    for path in moved.keys() & pairs.keys():
        (old, new), (old_blob, new_blob) = pairs[path], moved[path]
        if snapshot.is_filtered(path) or (_is_at(old, old_blob) and _is_at(new, new_blob)):
            outcome.switched.add(path)
            del pairs[path]
    names = sorted(pairs, key=lambda path: (pairs[path][0] is None, path))  # old files first: they can be lost
    wanted = [(path, each) for path in names[:MAX_FILES] for each in pairs[path] if each]
    wanted += [(path, _as_version(blob)) for path in names[:MAX_FILES] for blob in moved.get(path, ()) if blob]
    loaded = _load(snapshot, wanted)
    for path in names:
        if all(each is None or (path, each) in loaded for each in pairs[path]):
            found = Difference(path, *(each and loaded[path, each] for each in pairs[path]))
            if path in moved:
                outcome.switched.add(path)
                was, is_now = (blob and loaded.get((path, _as_version(blob))) for blob in moved[path])
                found = _apart_from_switch(found, was, is_now)
            if not is_same(found.old, found.new):
                outcome.differences[path] = found
        else:
            outcome.not_covered.append(path)
    for path in _no_longer_ignored(outcome.differences):
        del outcome.differences[path]
    return outcome


def difference_at(snapshot: TreeSnapshot, path: str) -> Difference | None:
    """Looks at one file, and returns its old and new content, which are alike if the file has not changed. Returns None
    if the bytes of either version are not available.
    """
    versions = snapshot.look_at(path)
    loaded = _load(snapshot, [(path, each) for each in versions if each])
    if any(each and (path, each) not in loaded for each in versions):
        return None
    return Difference(path, *(each and loaded[path, each] for each in versions))


def _load(snapshot: TreeSnapshot, wanted: Iterable[_Key]) -> dict[_Key, Content]:
    loaded: dict[_Key, Content] = {}
    in_git: defaultdict[str, list[_Key]] = defaultdict(list)
    room = MAX_BYTES
    for path, version in wanted:
        if version.offset == IN_GIT and (repository := snapshot.repository_of(path)):
            in_git[repository.root].append((path, version))
        elif version.offset not in (IN_GIT, NOT_KEPT) and version.size <= room:
            loaded[path, version] = Content(snapshot.versions.read(version), version.mode)
            room -= version.size
    for repository in (each for each in snapshot.repositories if each.root in in_git):
        keys = in_git[repository.root]
        with suppress(GitError):
            unsized = [path for path, version in keys if version.size < 0]
            asked = repository.sizes_on_disk(unsized) if unsized else dict
            blobs, sizes = repository.read({version.id for _, version in keys}, room), asked()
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


def _apart_from_switch(found: Difference, was: Content | None, is_now: Content | None) -> Difference:
    """Returns the change `found` without the part that is explained by the move of HEAD, which took the file from `was`
    to `is_now`.
    """
    old, new = found.old, found.new
    if any(each and b"\r\n" in each.data for each in (old, new)):
        was, is_now = (each and _with_crlf(each) for each in (was, is_now))
    if is_same(old, was):
        return replace(found, old=is_now)
    if old and new and was and is_now:
        carried, accepted = merged(*(each.data.decode("utf-8", "surrogateescape") for each in (was, old, is_now)))
        if accepted is None and carried.encode("utf-8", "surrogateescape") == new.data:
            return replace(found, old=new)  # git has carried the uncommitted work along
    return found


def _with_crlf(blob: Content) -> Content:
    is_plain = b"\0" not in blob.data and b"\r" not in blob.data
    return blob._replace(data=blob.data.replace(b"\n", b"\r\n")) if is_plain else blob


def _no_longer_ignored(differences: dict[str, Difference]) -> list[str]:
    """Returns the files that seem new only because an ignore file has changed. An undo must not delete these files."""
    rules = {
        each.path: each.old for each in differences.values() if each.old and each.path.endswith(os.sep + ".gitignore")
    }
    if not rules:
        return []
    from pathspec import GitIgnoreSpec

    found = set[str]()
    for path, old in rules.items():
        folder, spec = os.path.dirname(path), GitIgnoreSpec.from_lines([])
        for line in old.data.decode("utf-8-sig", "replace").splitlines():
            with suppress(ValueError):  # git skips a line that it cannot read
                spec += GitIgnoreSpec.from_lines([line])
        new = (each.path for each in differences.values() if not each.old and paths.is_within(folder, each.path))
        found.update(each for each in new if spec.match_file(paths.label(folder, each)))
    return sorted(found)
