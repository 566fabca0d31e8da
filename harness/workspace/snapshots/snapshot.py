"""This module remembers the state of a folder's files as of the last look at them. All I/O here blocks."""

import itertools
import json
import os
import shutil
import stat
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from harness import atomic
from harness.environment import Environment
from harness.workspace.files import content, disk, paths
from harness.workspace.snapshots import head
from harness.workspace.snapshots.head import HeadMove
from harness.workspace.snapshots.repository import CACHES, Blob, Repository
from harness.workspace.snapshots.versions import (
    IN_GIT,
    NOT_KEPT,
    Version,
    Versions,
    blob_id,
    is_crlf_of,
    is_same_version,
)

FORMAT = 1
MAX_FILES = 50_000
MAX_BYTES = 256_000_000
"""`MAX_FILES` and `MAX_BYTES` limit the files that git does not hold, and that therefore have to be copied."""
MAX_REPOSITORIES = 100
MAX_IGNORED_FILES = 2000
MAX_IGNORED_BYTES = 100_000_000

FindUncovered = Callable[[object, Callable[[str], bool]], dict[str, list[str]]]
"""A function of this type finds the files that a snapshot does not cover. It is given a token, and a test of whether a
file is covered; a file that passes the test keeps passing while the token stays the same. It returns the files that
fail the test, grouped under paths that hold no other files.
"""

_TICK_NS = 2 * 10**9  # the coarsest clock of a file system in use
_SLOW_SECONDS = 0.05
_STALE_FILES = 100


class TooLargeError(Exception):
    pass


@dataclass(slots=True)
class Look:
    """A look reports what has changed in the folder since the previous look."""

    changed: dict[str, tuple[Version | None, Version | None]] = field(default_factory=dict)
    moves: list[HeadMove] = field(default_factory=list)
    new_repositories: list[str] = field(default_factory=list)


class TreeSnapshot:
    """A snapshot tracks the files under `root`. It keeps its copies in `folder`, and never looks into the folder
    `left_out`.

    Its methods raise `TooLargeError`, `GitError` or `OSError`.
    """

    def __init__(
        self, root: str, folder: str, git_program: str | None, left_out: str, environment: Environment
    ) -> None:
        self._environment = environment
        self._left_out = left_out
        self.root = root
        self.repositories: list[Repository] = []
        """These are the repositories that the snapshot uses. A nested repository comes after the one that contains
        it.
        """
        self._folder = folder
        self._git = git_program
        self._generation = 0
        self._versions: Versions | None = None
        self._filtered: set[str] = set()
        self._with_crlf: set[tuple[str, str]] = set()
        self._nested: set[str] = set()
        self._stamps: dict[str, list[object]] = {}
        self._size_at_start = 0
        self._ignored_files = self._ignored_bytes = 0
        self._needs_new_start = True
        self._survey_seconds = 0.0
        self._is_refreshed = False

    @staticmethod
    def load(folder: str, left_out: str, environment: Environment) -> "TreeSnapshot":
        """Returns the snapshot that another process last saved in `folder`. Raises `OSError`, or `ValueError` if the
        saved state is not usable.
        """
        with open(os.path.join(folder, "state.json"), encoding="ascii") as file:
            state = json.load(file)
        if state["version"] != FORMAT:
            raise ValueError(f"it is in format {state['version']}")
        loaded = TreeSnapshot(state["root"], folder, None, left_out, environment)
        loaded.repositories = [Repository(**each, environment=environment) for each in state["repositories"]]
        loaded._nested = set(state["nested"])
        loaded._versions = Versions(os.path.join(folder, str(state["generation"])))
        loaded._versions.load()
        return loaded

    @property
    def versions(self) -> Versions:
        assert self._versions
        return self._versions

    def save(self) -> None:
        self.versions.save()
        state = {"version": FORMAT, "root": self.root, "generation": self._generation, "nested": sorted(self._nested)}
        repositories = [each.stored() for each in self.repositories]
        atomic.write(
            os.path.join(self._folder, "state.json"), json.dumps(state | {"repositories": repositories}).encode()
        )

    def close(self) -> None:
        if self._versions:
            self._versions.close()

    def renew(self) -> None:
        """Brings the snapshot up to the present state of the files, without reporting what has changed."""
        if not self._needs_new_start:
            self._follow_heads()
        if not (self._needs_new_start or self._is_refreshed) and self._survey_seconds > _SLOW_SECONDS:
            self._is_refreshed = all(repository.refresh() for repository in self.repositories)
        if self._needs_new_start or self.look().new_repositories:
            self._start_anew()

    def look(self) -> Look:
        look = Look(moves=self._follow_heads())
        held = {path: new for move in look.moves for path, (_, new) in move.files.items()}
        began = time.monotonic()
        listed, nested = self._survey(self.repositories, self._needs_walk())
        self._survey_seconds = time.monotonic() - began
        look.new_repositories = sorted(nested - self._nested)
        self._needs_new_start |= bool(look.new_repositories)
        self._nested |= nested
        look.changed = self._update(self.versions.known.keys() | listed.keys(), listed, held)
        self._needs_new_start |= self.versions.stored_bytes > max(2 * self._size_at_start, MAX_BYTES // 4)
        return look

    def look_at(self, path: str) -> tuple[Version | None, Version | None]:
        """Looks at one file, and returns its previous and its current version. Later looks include the file even if it
        is ignored.
        """
        listed = {} if path in self.versions.known else {path: self._blob_of(path)}
        before = self._before(path, listed)
        self._update([path], listed, {})
        return before, self.versions.known.get(path)

    def cover(self, files: Iterable[str]) -> None:
        """Makes later looks include `files`, even if they are ignored."""
        for path in files:
            if path not in self.versions.known and paths.is_within(self.root, path) and not self._blob_of(path):
                self.look_at(path)

    def keep(self, find: FindUncovered) -> list[str]:
        """Makes later looks include the groups of ignored files that `find` names, smallest group first, as far as
        there is room.

        Returns the paths that an undo still could not bring back.
        """
        left = []
        groups = find((self._folder, self._generation), self._covers)
        for place, files in sorted(groups.items(), key=lambda each: len(each[1])):
            if self._ignored_files + len(files) <= MAX_IGNORED_FILES:
                size = sum(status.st_size for path in files if (status := _status(path)))
                if self._ignored_bytes + size <= MAX_IGNORED_BYTES:
                    self._ignored_files, self._ignored_bytes = (
                        self._ignored_files + len(files),
                        self._ignored_bytes + size,
                    )
                    self._update(files, dict.fromkeys(files), {})
                    continue
            left.append(place)
        if len(left) < len(groups):
            self.save()
        return left + self.not_covered()

    def not_covered(self) -> list[str]:
        return sorted(path for path, each in self.versions.known.items() if each and each.offset == NOT_KEPT)

    def is_filtered(self, path: str) -> bool:
        return path in self._filtered

    def repository_of(self, path: str) -> Repository | None:
        return next((each for each in reversed(self.repositories) if paths.is_within(each.root, path)), None)

    def _covers(self, path: str) -> bool:
        return path in self.versions.known or any(path in each.tracked for each in self.repositories)

    def _follow_heads(self) -> list[HeadMove]:
        moves = []
        for repository in self.repositories:
            if (stamps := repository.stamps()) != self._stamps.get(repository.root):
                self._stamps[repository.root], before = stamps, repository.head
                moves.append(head.follow(repository))
                # Without a new copy of the index, files that git now holds as clean would be checked one by one.
                self._needs_new_start |= repository.head != before or len(self.versions.known) > _STALE_FILES
        return moves

    def _start_anew(self) -> None:
        """Takes a new copy of each repository's index, and drops the copies of files that are no longer needed."""
        self.close()
        shutil.rmtree(os.path.join(self._folder, str(self._generation)), ignore_errors=True)
        self._generation += 1
        self._is_refreshed = False
        self._ignored_files = self._ignored_bytes = 0
        os.makedirs(folder := os.path.join(self._folder, str(self._generation)), 0o700)
        self._versions, self.repositories, self._filtered, self._nested = Versions(folder), [], set(), set()
        listed: dict[str, Blob | None] = {}
        waiting = [self.root]
        while waiting:
            if repository := self._open_repository(root := waiting.pop(), folder):
                found, nested = self._survey([repository], False)
                found, nested = found | self._doubtful(repository), nested | set(repository.unusual()[1])
            else:
                found, nested = self._survey([], root == self.root)
            listed |= found
            waiting += (each for each in nested if os.path.lexists(os.path.join(each, ".git")))
            self._nested |= nested
        self._update(listed.keys(), listed, {})
        self._size_at_start, self._needs_new_start = self.versions.stored_bytes, False

    def _open_repository(self, root: str, folder: str) -> Repository | None:
        if len(self.repositories) >= MAX_REPOSITORIES:
            raise TooLargeError(f"it holds over {MAX_REPOSITORIES} repositories")
        own_folder = os.path.join(folder, f"git-{os.urandom(4).hex()}")
        found = (
            Repository.find(self._git, root, own_folder, self._environment)
            if self._git and _is_under_git(root)
            else None
        )
        if found is None or (found.top != root and (root != self.root or found.is_empty)):
            return None  # the enclosing repository may well ignore this whole folder
        self.repositories.append(found)
        self._stamps[root] = found.stamps()
        return found

    def _doubtful(self, repository: Repository) -> dict[str, Blob | None]:
        """Returns the tracked files whose bytes may differ from their blob although git considers them unmodified."""
        filtered, resized = repository.converted()
        self._filtered |= filtered
        doubtful = {*filtered, *filter(os.path.lexists, repository.unusual()[0])}
        for path, blob in resized.items():
            if (path, blob.id) in self._with_crlf or ((now := content.read(path)) and is_crlf_of(now.data, blob.id)):
                self._with_crlf.add((path, blob.id))
            else:
                doubtful.add(path)
        return dict.fromkeys(doubtful)

    def _needs_walk(self) -> bool:
        return not self.repositories or self.repositories[0].root != self.root

    def _survey(self, repositories: list[Repository], walks: bool) -> tuple[dict[str, Blob | None], set[str]]:
        """Returns the files that may have changed, each with its blob if it has one, and the untracked folders that are
        repositories.
        """
        listed: dict[str, Blob | None] = {}
        nested: set[str] = set()
        if walks:
            listed = dict.fromkeys(itertools.islice(self._walk(nested), MAX_FILES + 1))
        for repository in repositories:
            if os.path.isdir(repository.root):
                found, inside = repository.survey()
                listed |= found
                nested.update(inside)
        if sum(blob is None for blob in listed.values()) > MAX_FILES:
            raise TooLargeError(f"it has over {MAX_FILES:,} files that git does not hold")
        return listed, nested

    def _walk(self, nested: set[str]) -> Iterator[str]:
        from harness.workspace.search.scan import walk  # the library that it uses is slow to import

        def enters(folder: str) -> bool:
            if self._git and os.path.isdir(os.path.join(folder, ".git")):
                nested.add(folder)
            return folder not in nested and os.path.basename(folder) not in CACHES

        return (entry.path for entry in walk(self.root, enters))

    def _update(
        self, files: Collection[str], listed: dict[str, Blob | None], held: dict[str, Blob | None]
    ) -> dict[str, tuple[Version | None, Version | None]]:
        """Rereads each of `files` whose stamp has changed, smallest first, and returns the old and new version of each
        file that differs. `held` gives further blobs that the files may now equal, which saves copying them.
        """
        unsure: list[tuple[str, Version | None, os.stat_result | None]] = []
        for path in files:
            before, status = self._before(path, listed), _status(path)
            if not (before and status and before.stamp == _stamp(status)) and not paths.is_within(self._left_out, path):
                unsure.append((path, before, status))
        changed = {}
        for path, before, status in sorted(unsure, key=lambda each: each[2].st_size if each[2] else 0):
            now = status and self._read(path, status, before, held.get(path) or listed.get(path))
            self.versions.put(path, now)
            if not is_same_version(before, now):
                changed[path] = before, now
        return changed

    def _before(self, path: str, listed: dict[str, Blob | None]) -> Version | None:
        if path in self.versions.known:
            return self.versions.known[path]
        return (blob := listed.get(path)) and Version(blob.id, blob.mode)

    def _read(self, path: str, status: os.stat_result, before: Version | None, blob: Blob | None) -> Version | None:
        if content.is_behind_link(path):
            return None
        if status.st_size > disk.MAX_FILE_BYTES or (now := content.read(path)) is None:
            return Version("", status.st_mode, NOT_KEPT, status.st_size, _stamp(status))
        is_settled = time.time_ns() - max(status.st_ctime_ns, status.st_mtime_ns) > _TICK_NS
        id = blob_id(now.data, len(blob.id) if blob else len(before.id) if before and before.id else 40)
        version = Version(id, now.mode, IN_GIT, len(now.data), _stamp(status) if is_settled else ())
        if before and before.offset >= 0 and before.id == id:
            return version._replace(offset=before.offset)
        if blob and (id == blob.id or is_crlf_of(now.data, blob.id)):
            return version._replace(id=blob.id)
        if before and before.offset == IN_GIT and before.size == len(now.data) and _is_blob(now.data, before.id):
            return version._replace(id=before.id)
        if self.versions.stored_bytes + len(now.data) > MAX_BYTES + (
            0 if self._needs_new_start else self._size_at_start
        ):
            return Version("", status.st_mode, NOT_KEPT, status.st_size, _stamp(status))
        return version._replace(offset=self.versions.copy(now.data))

    def _blob_of(self, path: str) -> Blob | None:
        return repository.blob_of(path) if (repository := self.repository_of(path)) else None


def _is_blob(data: bytes, id: str) -> bool:
    return blob_id(data, len(id)) == id or is_crlf_of(data, id)


def _is_under_git(folder: str) -> bool:
    while not os.path.lexists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return False
    return True


def _status(path: str) -> os.stat_result | None:
    """Returns the `os.lstat` result for an ordinary file or a link, and None for anything else."""
    with suppress(OSError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            return status
    return None


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode
