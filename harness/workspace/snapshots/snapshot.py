"""This module remembers the state of a folder's files as of the last look at them. All I/O here blocks."""

import dataclasses
import hashlib
import itertools
import json
import os
import shutil
import stat
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from harness import atomic
from harness.environment import Environment
from harness.tool_folders import ToolFolders
from harness.workspace.files import content, disk, paths
from harness.workspace.files.stamps import stamp
from harness.workspace.snapshots import limits
from harness.workspace.snapshots.git import GitError
from harness.workspace.snapshots.head import HeadMove, HeadWatch
from harness.workspace.snapshots.modes import Modes
from harness.workspace.snapshots.repository import Blob, Repository
from harness.workspace.snapshots.versions import (
    IN_GIT,
    NOT_KEPT,
    Version,
    Versions,
    blob_id,
    is_crlf_of,
    is_same_version,
)

FORMAT = 2
MAX_BYTES = 256_000_000
"""This limits the copies of the files that git does not hold."""
MAX_REPOSITORIES = 100
MAX_WALKED_FILES = 300_000

_TICK_NS = 2 * 10**9  # the coarsest clock of a file system in use
_SLOW_SECONDS = 0.05
_STALE_FILES = 100

_Listed = dict[str, Blob | None]
"""This maps each file that may have changed to its blob in git's index, or to None if the index does not have it."""


class TooLargeError(Exception):
    pass


@dataclass(slots=True)
class Look:
    """A look reports what has changed in the folder since the previous look, which began at `since_ns`."""

    since_ns: int
    changed: dict[str, tuple[Version | None, Version | None]] = field(default_factory=dict)
    moves: list[HeadMove] = field(default_factory=list)
    new_repositories: list[str] = field(default_factory=list)
    not_covered: list[str] = field(default_factory=list)
    """Something has happened to these folders or repositories, but there is no telling what."""


@dataclass(slots=True)
class _Survey:
    listed: _Listed = field(default_factory=dict)
    nested: set[str] = field(default_factory=set)
    """These are the repositories inside the surveyed ones."""
    ignored: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


class TreeSnapshot:
    """A snapshot tracks the files under `root`. It keeps its copies in `folder`, and never looks into the folder
    `left_out`.

    Its methods raise `TooLargeError`, `GitError` or `OSError`. Trouble with a nested repository raises nothing.
    """

    def __init__(
        self, root: str, folder: str, git_program: str | None, left_out: str, environment: Environment
    ) -> None:
        self.root = root
        self.repositories: list[Repository] = []
        """These are the repositories that the snapshot uses. A nested one comes after the one that contains it."""
        self._environment = environment
        self._left_out = left_out
        self._folder = folder
        self._git = git_program
        self._generation = 0
        self._versions: Versions | None = None
        self._modes = Modes()
        self._with_known_modes: set[str] = set()
        self._watches: dict[str, HeadWatch] = {}
        self._sparse_stamps: dict[str, object] = {}
        self._filtered: set[str] = set()
        self._with_crlf: set[tuple[str, str]] = set()
        self._nested: set[str] = set()
        self._ignored: set[str] = set()
        self._uncopied: dict[str, list[str]] = {"untracked": [], "ignored": [], "repositories": []}
        """These are the places whose files are not copied, by the limit or the trouble that keeps them out."""
        self._size_at_start = 0
        self._needs_new_start = True
        self._looked_at_ns = 0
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
        loaded._watches = {each.root: HeadWatch(each) for each in loaded.repositories}
        loaded._nested, loaded._uncopied = set(state["nested"]), state["uncopied"]
        loaded._modes, loaded._looked_at_ns = Modes(**state["modes"]), state["lookedAt"]
        loaded._versions = Versions(os.path.join(folder, str(state["generation"])))
        loaded._versions.load()
        return loaded

    @property
    def versions(self) -> Versions:
        assert self._versions
        return self._versions

    def save(self) -> None:
        """Stores what another process needs to `load` the snapshot, if the disk has room for that."""
        state = {"version": FORMAT, "root": self.root, "generation": self._generation, "lookedAt": self._looked_at_ns}
        state |= {"nested": sorted(self._nested), "uncopied": self._uncopied, "modes": dataclasses.asdict(self._modes)}
        state["repositories"] = [each.stored() for each in self.repositories]
        with suppress(OSError):
            self.versions.save()
            atomic.write(os.path.join(self._folder, "state.json"), json.dumps(state).encode())

    def close(self) -> None:
        if self._versions:
            self._versions.close()

    def renew(self) -> None:
        """Brings the snapshot up to the present state of the files, without reporting what has changed."""
        if not (self._needs_new_start or self._is_refreshed) and self._survey_seconds > _SLOW_SECONDS:
            self._is_refreshed = all(repository.refresh() for repository in self.repositories)
        if not self._needs_new_start:
            self.look(with_ignored=True)
        if self._needs_new_start:
            self._start_anew()

    def look(self, *, with_ignored: bool = False) -> Look:
        """Returns what has changed. New ignored files are looked for only `with_ignored`, or if a known one changed."""
        look, self._looked_at_ns = Look(self._looked_at_ns), time.time_ns()
        unknown = [os.path.join(place, "") for place in self.uncopied()]
        self._follow_heads(look)
        held = {path: new for move in look.moves for path, (_, new) in move.files.items()}
        began = time.monotonic()
        survey = self._survey(self.repositories, self._needs_walk(), with_ignored)
        self._survey_seconds = time.monotonic() - began
        look.new_repositories = sorted(survey.nested - self._nested)
        look.not_covered += survey.failed + [place for place in self.uncopied() if not os.path.lexists(place)]
        self._needs_new_start |= bool(look.new_repositories or survey.failed)
        self._nested |= survey.nested
        listed = self._within_limits(survey.listed) | self._newly_checked_out()
        look.not_covered += (place for place in self._uncopied["untracked"] if os.path.join(place, "") not in unknown)
        was_known = set(self.versions.known) if unknown else set()
        look.changed = self._update(self.versions.known.keys() | listed.keys(), listed, held)
        if with_ignored or not self._ignored.isdisjoint(look.changed):
            ignored = (
                survey.ignored if with_ignored else self._survey(self.repositories, self._needs_walk(), True).ignored
            )
            look.changed |= self._copy_ignored(ignored)
        for path in [path for path in look.changed if path.startswith(tuple(unknown))]:
            if path not in was_known and look.changed[path][0] is None:
                del look.changed[path]  # it may have been there all along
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
        """Makes later looks include `files`, even if they are ignored or past a limit."""
        for path in files:
            if path not in self.versions.known and paths.is_within(self.root, path) and not self._blob_of(path):
                self.look_at(path)

    def uncopied(self) -> list[str]:
        """Returns the files and folders that are not copied, because they are too many or their repository fails."""
        return [place for places in self._uncopied.values() for place in places]

    def unkept(self) -> list[str]:
        """Returns the single files that are not copied, because they are too large or cannot be read."""
        return sorted(path for path, each in self.versions.known.items() if each and each.offset == NOT_KEPT)

    def is_ignored(self, path: str) -> bool:
        return path in self._ignored or path in self._uncopied["ignored"]

    def is_filtered(self, path: str) -> bool:
        return path in self._filtered

    def repository_of(self, path: str) -> Repository | None:
        return next((each for each in reversed(self.repositories) if paths.is_within(each.root, path)), None)

    def _follow_heads(self, look: Look) -> None:
        for repository in self.repositories:
            try:
                if not os.path.isdir(repository.git_folder):
                    raise GitError("it is gone")
                if move := self._watches[repository.root].follow():
                    look.moves.append(move)
                    # Without a new copy of the index, files that git now holds as clean would be checked one by one.
                    self._needs_new_start |= repository.head != move.left or len(self.versions.known) > _STALE_FILES
            except GitError:
                look.not_covered.append(repository.git_folder)
                self._needs_new_start = True

    def _newly_checked_out(self) -> _Listed:
        """Returns the files that a change of a sparse checkout has brought in, which our copy of the index skips."""
        found: _Listed = {}
        for repository in self.repositories:
            if (now := stamp(repository.sparse_path)) != self._sparse_stamps.get(repository.root, now):
                found |= {path: repository.blob_of(path) for path in filter(os.path.lexists, repository.unusual()[0])}
                self._needs_new_start = True
        return found

    def _start_anew(self) -> None:
        """Takes a new copy of each repository's index, and drops the copies of files that are no longer needed."""
        for path, version in self._versions.known.items() if self._versions else ():
            if version:
                self._modes.note(path, version.mode)
        self.close()
        shutil.rmtree(os.path.join(self._folder, str(self._generation)), ignore_errors=True)
        self._generation += 1
        self._is_refreshed, self._looked_at_ns = False, time.time_ns()
        os.makedirs(folder := os.path.join(self._folder, str(self._generation)), 0o700)
        self._versions, self.repositories, self._filtered, self._nested = Versions(folder), [], set(), set()
        self._uncopied["repositories"] = []
        listed, doubtful, ignored, waiting = dict[str, Blob | None](), list[str](), list[str](), [self.root]
        while waiting:
            try:
                repository = self._open_repository(root := waiting.pop(), folder)
                survey = self._survey([repository] if repository else [], root == self.root and not repository, True)
                if repository and not survey.failed:
                    doubtful += self._doubtful(repository)
                    survey.nested.update(repository.unusual()[1])
            except GitError:
                if root == self.root:
                    raise
                self.repositories = [each for each in self.repositories if each.root != root]
                survey = _Survey(failed=[root])
            listed |= survey.listed
            ignored += survey.ignored
            self._uncopied["repositories"] += survey.failed
            waiting += (each for each in survey.nested if os.path.lexists(os.path.join(each, ".git")))
            self._nested |= survey.nested
        listed = self._within_limits(listed) | dict.fromkeys(doubtful)
        self._update(listed.keys(), listed, {})
        self._copy_ignored(ignored)
        self._size_at_start, self._needs_new_start = self.versions.stored_bytes, False

    def _open_repository(self, root: str, folder: str) -> Repository | None:
        if len(self.repositories) >= MAX_REPOSITORIES:
            raise GitError(f"there are over {MAX_REPOSITORIES} repositories")
        own_folder = os.path.join(folder, f"git-{os.urandom(4).hex()}")
        found = (
            Repository.find(self._git, root, own_folder, self._environment)
            if self._git and _is_under_git(root)
            else None
        )
        if root != self.root and (found is None or found.top != root):
            raise GitError("git does not take it for a repository")
        if found is None or (found.top != root and found.is_empty):
            return None  # the enclosing repository may well ignore this whole folder
        name = hashlib.sha256(os.fsencode(found.common_folder)).hexdigest()[:16]
        found.link_objects(os.path.join(self._folder, f"objects-{name}"))
        if root not in self._with_known_modes:
            self._with_known_modes.add(root)
            self._modes.read(found.tracked)
        self.repositories.append(found)
        self._watches[root], self._sparse_stamps[root] = HeadWatch(found), stamp(found.sparse_path)
        return found

    def _doubtful(self, repository: Repository) -> set[str]:
        """Returns the tracked files whose bytes git may not be able to give back, although it calls them unmodified."""
        filtered, resized = repository.converted()
        self._filtered |= filtered
        doubtful = {*filtered, *filter(os.path.lexists, repository.unusual()[0])}
        if not repository.linked_objects:
            doubtful.update(repository.staged())  # a reset and a garbage collection would take their blobs
        for path, blob in resized.items():
            if (path, blob.id) in self._with_crlf or ((now := content.read(path)) and is_crlf_of(now.data, blob.id)):
                self._with_crlf.add((path, blob.id))
            else:
                doubtful.add(path)
        return doubtful

    def _needs_walk(self) -> bool:
        return not self.repositories or self.repositories[0].root != self.root

    def _survey(self, repositories: list[Repository], walks: bool, with_ignored: bool) -> _Survey:
        """Lists the files that may have changed in `repositories` and, if `walks`, in the part that is in none."""
        survey = self._walk() if walks else _Survey()
        for repository in repositories:
            inside = os.path.join(repository.root, "")
            survey.listed = {path: blob for path, blob in survey.listed.items() if not path.startswith(inside)}
            try:
                listed, nested, ignored = repository.survey(with_ignored)
            except GitError:
                if repository.root == self.root:
                    raise
                survey.failed.append(repository.root)
                continue
            survey.listed |= listed
            survey.nested.update(nested)
            survey.ignored += ignored
        return survey

    def _walk(self) -> _Survey:
        from harness.workspace.files import ignoring  # the library that it uses is slow to import

        survey, tool_folders = _Survey(), ToolFolders(self.root)

        def enters(folder: str) -> bool:
            if self._git and os.path.isdir(os.path.join(folder, ".git")):
                survey.nested.add(folder)
            return folder not in survey.nested and not tool_folders.covers(folder)

        entries = ignoring.walk(self.root, enters, ignoring.GITS_FILES, survey.ignored.append)
        survey.listed = dict.fromkeys(entry.path for entry in itertools.islice(entries, MAX_WALKED_FILES + 1))
        if len(survey.listed) > MAX_WALKED_FILES:
            raise TooLargeError(f"it has over {MAX_WALKED_FILES:,} files, and git holds none of them")
        return survey

    def _within_limits(self, listed: _Listed) -> _Listed:
        tool_folders = ToolFolders(self.root)
        untracked = [path for path, blob in listed.items() if not (blob or tool_folders.covers(os.path.dirname(path)))]
        chosen, self._uncopied["untracked"] = limits.untracked_to_copy(self.root, untracked)
        return {path: blob for path, blob in listed.items() if blob} | dict.fromkeys(chosen)

    def _copy_ignored(self, places: list[str]) -> dict[str, tuple[Version | None, Version | None]]:
        places = [place for place in places if not paths.is_within(self._left_out, place)]
        files, self._uncopied["ignored"] = limits.ignored_to_copy(places, ToolFolders(self.root))
        self._ignored = set(files)
        return self._update([path for path in files if not self.versions.known.get(path)], {}, {})

    def _update(
        self, files: Collection[str], listed: _Listed, held: _Listed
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

    def _before(self, path: str, listed: _Listed) -> Version | None:
        if path in self.versions.known:
            return self.versions.known[path]
        return (blob := listed.get(path)) and Version(blob.id, self._modes.of(path, blob.mode))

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
