"""This module finds the Markdown files with which people set up agents.

It looks in the home folder, and in each folder from the top of the repository down to the project.
"""

import asyncio
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from harness.kernel.frozen import frozen
from harness.workspace import Workspace
from harness.workspace.processes.tasks import uninterrupted
from orca_daemon.addons import reading
from orca_daemon.addons.field_cache import FieldCache
from orca_daemon.addons.front_matter import Fields
from orca_daemon.common.errors import UnusableError
from orca_daemon.common.launch import Folders

T = TypeVar("T")

MAX_DEPTH = 6
MAX_ENTRIES = 20_000

_SKILL_FILE = "skill.md"


@frozen
class SearchFolder:
    """A place is a folder that may have instructions, skills, commands or agent files below it."""

    folder: str
    boundary: str | None
    """Links in this place must not lead outside this folder. It is None for the user's own files."""


@frozen
class FoundFile:
    path: str
    """This is the file's full path, with links not resolved."""
    name: str
    """This is the file's path relative to the folder that was searched, with `/` as the separator."""
    fields: Fields
    boundary: str | None


class Finder:
    """A finder searches for add-on files and reads them.

    A file that cannot be used is skipped without affecting the others. The user is warned, and the file stays in
    `unused` until the next `begin`.
    """

    def __init__(self, workspace: Workspace, warn: Callable[[str], object], folders: Folders) -> None:
        self.folders = folders
        self.workspace = workspace
        self.unused: dict[str, str] = {}
        """This maps the path or name of each thing that was found but is not used to the reason."""
        self._warn = warn
        self._scanning = asyncio.Lock()
        self._caches: dict[str, FieldCache] = {}

    async def in_thread(self, scan: Callable[[], T]) -> T:
        """Runs `scan` in a thread, one scan at a time, so that keystrokes do not wait. Its warnings follow it."""
        async with self._scanning:
            warn, warnings = self._warn, list[str]()
            self._warn = warnings.append
            try:
                return await uninterrupted(asyncio.to_thread(scan))
            finally:
                self._warn = warn
                for warning in warnings:
                    warn(warning)

    def begin(self) -> list[SearchFolder]:
        """Starts a new search, which empties `unused`, and returns the places to look in.

        The places are ordered from the home folder to the project's own folder.
        """
        self.unused, self._caches = {}, {}  # another finder may have added to the caches on disk
        home, folders = self.workspace.environment.real_home, _from_the_top(self.workspace.root)
        return [SearchFolder(home, None), *(SearchFolder(each, folders[0]) for each in folders if each != home)]

    def skip(self, path: str, reason: object) -> None:
        self.unused[path] = str(reason)
        self._warn(f"Skipped {path}: {reason}.")

    def warn(self, message: str) -> None:
        self._warn(message)

    def read(self, path: str, boundary: str | None, limit: int) -> tuple[str, bool]:
        """Returns up to `limit` characters of a file, with keys masked, and whether that is the whole file.

        Raises `UnusableError` if the file is unreadable, secret, hidden by a deny rule, or outside `boundary`.
        """
        text, is_whole = reading.read(reading.permitted(self.workspace, path, boundary), limit)
        return self.workspace.secrets.mask(text), is_whole

    def files(self, place: SearchFolder, below: str, *endings: str, depth: int = MAX_DEPTH) -> list[FoundFile]:
        """Returns the files in the subfolder `below` of `place` whose names have one of `endings`, in any letter case.

        Without `endings`, it returns the `SKILL.md` of each skill.
        """
        folder = os.path.join(place.folder, *below.split("/"))
        if not os.path.lexists(folder):
            return []

        if folder not in self._caches:
            self._caches[folder] = FieldCache(folder, self.workspace.secrets, self.folders)
        cache, found = self._caches[folder], []
        for path, real in self._walk(folder, place.boundary, endings, depth):
            try:
                fields = cache.fields(reading.visible(self.workspace, path, real))
                found.append(FoundFile(path, path[len(folder) + 1 :].replace(os.sep, "/"), fields, place.boundary))
            except UnusableError as error:
                self.skip(path, error)
        cache.save()
        return found

    def _walk(self, top: str, boundary: str | None, endings: tuple[str, ...], depth: int) -> Iterator[tuple[str, str]]:
        """Yields the path of each matching file under `top`, and the real path that it leads to.

        Only links are resolved, which saves some milliseconds at startup.
        """

        def resolved(path: str) -> str:
            return reading.inside(boundary, path) if boundary else os.path.realpath(path)

        waiting, seen, room = [(top, "", 0)], set[str](), MAX_ENTRIES
        while waiting:
            folder, real, level = waiting.pop()
            try:
                if (real := real or resolved(folder)) in seen:
                    continue
                seen.add(real)
                entries = sorted(os.scandir(real), key=lambda entry: entry.name)
                if (room := room - len(entries)) < 0:
                    return self.skip(folder, f"there are over {MAX_ENTRIES:,} files in {top}")
            except (OSError, UnusableError) as error:
                self.skip(folder, getattr(error, "strerror", error))
                continue
            if endings:
                wanted = [each for each in entries if each.name.lower().endswith(endings) and not each.is_dir()]
            else:
                wanted = [each for each in entries if each.name.lower() == _SKILL_FILE and level][:1]
            for entry in wanted:
                path = os.path.join(folder, entry.name)
                try:
                    yield path, resolved(path) if _is_link(entry) else entry.path
                except UnusableError as error:
                    self.skip(path, error)
            if level < depth and (endings or not wanted):
                inner = [each for each in entries if each.is_dir() and each.name not in (".git", "node_modules")]
                for each in reversed(inner):
                    waiting.append((os.path.join(folder, each.name), "" if _is_link(each) else each.path, level + 1))
        return None


def _is_link(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() or os.name == "nt"  # on Windows, any entry may be a junction


def _from_the_top(root: str) -> list[str]:
    """Returns the folders from the top of the repository down to `root`, or only `root` outside a repository."""
    folders = [Path(root), *Path(root).parents]
    top = next((n for n, folder in enumerate(folders) if os.path.exists(folder / ".git")), 0)
    return [str(folder) for folder in folders[top::-1]]
