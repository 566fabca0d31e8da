"""This module finds the files of a project that need more protection than the rest. Everything here blocks."""

import os
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, Protocol

from harness.workspace.sandbox.walls import SandboxError
from harness.workspace.snapshots.repository import CACHES

Mark = Literal["secret", "hidden", "protected"]
"""A mark says how the sandbox protects a path.

A `protected` path is read-only, and a `hidden` path cannot be read. A `secret` is hidden unless the user has allowed
reading it.
"""

MAX_FOLDERS = 100_000
WATCHED_FROM = 300
"""A project with this many folders is watched, since a walk would cost each command a millisecond or more."""

_DEPENDENCIES = {*CACHES, "site-packages", "venv", ".tox", ".nox", "bower_components", ".pnpm-store"}
_TICK_NS = 2 * 10**9


@dataclass(slots=True)
class _Listing:
    stamp: tuple[int, int] | None
    """This is the folder's inode and change time when it was listed.

    It is None if the folder had only just changed, since a further change might then leave the same stamp.
    """
    folders: list[str] = field(default_factory=list)
    marked: dict[str, Mark] = field(default_factory=dict)


class _Watch(Protocol):
    def add(self, folder: str, device: int) -> None: ...

    def changed(self) -> set[str] | None: ...


class Survey:
    """A survey walks a project's folders, and lists a folder again only when the folder has changed.

    It does not enter dependency folders, or folders for which `mark` returns a mark. On Linux it watches a large
    project, and walks it again only after a change that could matter.
    """

    def __init__(self, root: str, mark: Callable[[str], Mark | None]) -> None:
        self._root = root
        self._mark = mark
        self._listings: dict[str, _Listing] = {}
        """This holds the last listing of each folder. A folder comes before its subfolders."""
        self._found: dict[str, Mark] | None = None
        self._watch: _Watch | None = None
        self._may_watch = True

    def marked(self) -> dict[str, Mark]:
        """Returns each path of the project that needs protection now, with its mark.

        Raises `SandboxError` if the project has too many folders.
        """
        changed = self._watch.changed() if self._watch else None
        if self._found is None or changed is None or any(map(self._matters, changed)):
            self._found = None
            self._found = self._walk(is_watch_new=self._start_watch())
        return self._found

    def _matters(self, path: str) -> bool:
        """Returns whether a change at `path` could change what a walk finds."""
        if path in (self._found or ()) or path in self._listings or self._mark(path):
            return True
        try:
            mode = os.lstat(path).st_mode
        except OSError:
            return False
        is_plain = stat.S_ISREG(mode) or stat.S_ISLNK(mode)
        return not (is_plain or (stat.S_ISDIR(mode) and os.path.basename(path) in _DEPENDENCIES))

    def _start_watch(self) -> bool:
        """Starts to watch the project if that is due, and returns whether it has."""
        if sys.platform == "linux" and self._may_watch and len(self._listings) >= WATCHED_FROM:
            from harness.tracer.folder_watch import FolderWatch  # ctypes is slow to import

            self._may_watch = False
            with suppress(OSError):
                self._watch = FolderWatch()
                return True
        return False

    def _walk(self, *, is_watch_new: bool) -> dict[str, Mark]:
        listings, found, waiting = {}, dict[str, Mark](), [self._root]
        for folder in waiting:
            if len(waiting) > MAX_FOLDERS:
                raise SandboxError(f"the project has over {MAX_FOLDERS:,} folders", "Open a smaller folder.")
            try:
                status = os.lstat(folder)
            except OSError:
                continue
            stamp, listing = (status.st_ino, status.st_ctime_ns), self._listings.get(folder)
            if self._watch and (is_watch_new or listing is None or listing.stamp != stamp):
                try:
                    self._watch.add(folder, status.st_dev)
                    stamp = status.st_ino, os.lstat(folder).st_ctime_ns  # it may have changed before it was watched
                except OSError:
                    self._watch = None
            if listing is None or listing.stamp != stamp:
                listing = self._list(folder, stamp if time.time_ns() - stamp[1] > _TICK_NS else None)
            listings[folder] = listing
            if listing.marked:
                found |= listing.marked
            waiting += listing.folders
        self._listings = listings
        return found

    def _list(self, folder: str, stamp: tuple[int, int] | None) -> _Listing:
        listing = _Listing(stamp)
        try:
            entries = list(os.scandir(folder))
        except OSError:  # a command could make the folder readable, and then find files that were not surveyed
            listing.marked[folder] = "hidden"
            return listing
        for entry in entries:
            with suppress(OSError):
                if mark := self._mark(entry.path):
                    listing.marked[entry.path] = mark
                elif entry.is_dir(follow_symlinks=False):
                    if entry.name not in _DEPENDENCIES:
                        listing.folders.append(entry.path)
                elif not (entry.is_symlink() or entry.is_file()):  # a socket would lead out of the sandbox
                    listing.marked[entry.path] = "hidden"
        return listing
