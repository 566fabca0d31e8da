"""This module finds the files of a project that need more protection than the rest. Everything here blocks."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from harness.workspace.sandbox.walls import SandboxError
from harness.workspace.snapshots.repository import CACHES

Mark = Literal["secret", "hidden", "protected"]
"""A mark says how the sandbox protects a path.

A `protected` path is read-only, and a `hidden` path cannot be read. A `secret` is hidden unless the user has allowed
reading it.
"""

MAX_FOLDERS = 100_000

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


class Survey:
    """A survey walks a project's folders, and lists a folder again only when the folder has changed.

    It does not enter dependency folders, or folders for which `mark` returns a mark.
    """

    def __init__(self, root: str, mark: Callable[[str], Mark | None]) -> None:
        self._root = root
        self._mark = mark
        self._listings: dict[str, _Listing] = {}
        """This holds the last listing of each folder. A folder comes before its subfolders."""

    def marked(self) -> dict[str, Mark]:
        """Walks the project as it is now, and returns each path that needs protection, with its mark.

        Raises `SandboxError` if the project has too many folders.
        """
        listings, found, waiting = {}, dict[str, Mark](), [self._root]
        for folder in waiting:
            if len(waiting) > MAX_FOLDERS:
                raise SandboxError(f"the project has over {MAX_FOLDERS:,} folders", "Open a smaller folder.")
            try:
                status = os.lstat(folder)
            except OSError:
                continue
            stamp, listing = (status.st_ino, status.st_ctime_ns), self._listings.get(folder)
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
