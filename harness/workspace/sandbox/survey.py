"""This module finds the files of a project that need more protection than the rest. Everything here blocks."""

import os
import re
import time
from collections.abc import Callable, Iterator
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
_BUILD_FOLDER = re.compile(
    r"_?build|dist|target|out|obj|coverage|htmlcov|vendor|deps|Pods|DerivedData|cmake-build-.*|.*\.egg-info"
    r"|\.(?:build|cache|dart_tool|gradle|hypothesis|next|nuxt|nyc_output|parcel-cache|svelte-kit|turbo|vite|zig-cache)"
)
_BUILD_FILE = re.compile(r".*\.(?:py[co]|[aod]|so|obj|class|tsbuildinfo|sw[op])|\.(?:coverage.*|eslintcache|DS_Store)")
_TICK_NS = 2 * 10**9


@dataclass(slots=True)
class _Listing:
    stamp: tuple[int, int] | None
    """This is the folder's inode and change time when it was listed.

    It is None if the folder had only just changed, since a further change might then leave the same stamp.
    """
    is_build: bool
    folders: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """These are the names of the folder's files that no build would make again."""
    marked: dict[str, Mark] = field(default_factory=dict)
    uncovered: list[str] | None = None


class Survey:
    """A survey walks a project's folders, and lists a folder again only when the folder has changed.

    It does not enter dependency folders, or folders for which `mark` returns a mark.
    """

    def __init__(self, root: str, mark: Callable[[str], Mark | None]) -> None:
        self._root = root
        self._mark = mark
        self._listings: dict[str, _Listing] = {}
        """This holds the last listing of each folder. A folder comes before its subfolders."""
        self._coverage: object = None

    def marked(self) -> dict[str, Mark]:
        """Walks the project as it is now, and returns each path that needs protection, with its mark.

        Raises `SandboxError` if the project has too many folders.
        """
        listings, found, waiting = {}, dict[str, Mark](), [(self._root, False)]
        for folder, is_build in waiting:
            if len(waiting) > MAX_FOLDERS:
                raise SandboxError(f"the project has over {MAX_FOLDERS:,} folders", "Open a smaller folder.")
            try:
                status = os.lstat(folder)
            except OSError:
                continue
            stamp, listing = (status.st_ino, status.st_ctime_ns), self._listings.get(folder)
            if listing is None or listing.stamp != stamp:
                is_build = is_build or (
                    folder != self._root and bool(_BUILD_FOLDER.fullmatch(os.path.basename(folder)))
                )
                listing = self._list(folder, stamp if time.time_ns() - stamp[1] > _TICK_NS else None, is_build)
            listings[folder] = listing
            if listing.marked:
                found |= listing.marked
            if listing.folders:
                waiting += [(each, listing.is_build) for each in listing.folders]
        self._listings = listings
        return found

    def uncovered(self, coverage: object, covers: Callable[[str], bool]) -> dict[str, list[str]]:
        """Returns the files that could not be restored because `covers` is false for them, as of the last `marked`.

        Each file is listed under the widest path that holds nothing but such files. Once `covers` has been true for a
        file, the file is taken to stay covered for as long as `coverage` is the same.
        """
        is_new, self._coverage = coverage != self._coverage, coverage
        for folder, listing in self._listings.items():
            if is_new or listing.uncovered is None:
                listing.uncovered = [os.path.join(folder, name) for name in listing.files]
            if listing.uncovered:
                listing.uncovered = [path for path in listing.uncovered if not covers(path)]
        if not any(listing.uncovered for listing in self._listings.values()):
            return {}
        mixed = {self._root}
        for folder, listing in reversed(self._listings.items()):
            if len(listing.uncovered or ()) < len(listing.files) or listing.is_build or folder in mixed:
                mixed |= {folder, os.path.dirname(folder)}
        groups: dict[str, list[str]] = {}
        for widest, path in self._grouped(mixed):
            groups.setdefault(widest, []).append(path)
        return groups

    def _grouped(self, mixed: set[str]) -> Iterator[tuple[str, str]]:
        widest: dict[str, str] = {}
        for folder, listing in self._listings.items():
            if folder not in mixed:
                widest[folder] = widest.get(os.path.dirname(folder), folder)
            yield from ((widest.get(folder, path), path) for path in listing.uncovered or ())

    def _list(self, folder: str, stamp: tuple[int, int] | None, is_build: bool) -> _Listing:
        listing = _Listing(stamp, is_build)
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
                elif not (is_build or _BUILD_FILE.fullmatch(entry.name)):
                    listing.files.append(entry.name)
        return listing
