"""This module manages a copy of a project on disk, and the record of which work has been taken from the copy. All I/O
here blocks.
"""

import json
import os
import re
import shlex
import shutil
import stat
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from harness import atomic, tool_folders
from harness.environment import Environment
from harness.kernel import RunError
from harness.platform import system
from harness.workspace.copies import cloning, notes, own_repository
from harness.workspace.copies.checkout import GitCheckout, TreeEntry, explained
from harness.workspace.copies.merging import Work, carried
from harness.workspace.files import content, disk, paths
from harness.workspace.files.checkouts import top_of
from harness.workspace.files.content import Content, is_same
from harness.workspace.snapshots.git import GitError
from harness.workspace.snapshots.repository import CACHES, Repository

FORMAT = 1

_MAKING = threading.Lock()  # making one copy already keeps all processors busy
RECORD = "copy.json"
_MADE_BY_TOOLS = re.compile(
    "|".join(
        [*map(re.escape, CACHES), r".*\.(?:pyc|egg-info|tsbuildinfo)|\.(?:coverage|tox|nox|hypothesis|nyc_output)"]
    )
)
_NO_GIT = "A copy of the project needs git, and {} is in no git repository. Run `git init` there, or work in place."


@dataclass(slots=True)
class _Record:
    original_root: str
    original_top: str
    base: str = ""
    """This is the tree that the copy began with. It is empty until all files have been copied."""
    first_commits: list[str] = field(default_factory=list)
    """These are the commits that the copy's refs pointed to at the start, and the commits that have been kept as a
    branch since.
    """
    versions: dict[str, list[TreeEntry | None]] = field(default_factory=dict)
    """This holds `Work.versions` for each file that has been applied."""
    ignored: list[str] = field(default_factory=list)
    """Changes to these files count as work even if git ignores the files."""
    kept_tree: str = ""
    is_set_up: bool = False


class Copy:
    """A copy of a project lives in `folder`. Call `lock` before changing the copy. The constructor and the methods
    raise `RunError`.

    Without `original_root`, the copy must already exist. With `original_root` it need not exist yet, and `make` then
    fills it.
    """

    def __init__(self, folder: str, environment: Environment, original_root: str | None = None) -> None:
        self.environment = environment
        self.folder = folder = os.path.realpath(folder)
        self.id = os.path.basename(folder)
        self._record = _stored(folder) or _planned(folder, original_root, environment)
        self.original_root, self.original_top = self._record.original_root, self._record.original_top
        self.top = os.path.join(folder, "tree", os.path.basename(self.original_top))
        self.root = os.path.normpath(os.path.join(self.top, os.path.relpath(self.original_root, self.original_top)))
        self.checkout = GitCheckout(self.top, os.path.join(folder, "git"), environment, [self.original_top])
        self.shared_objects = os.path.join(folder, "objects")
        """This folder has hard links to the user's git objects, which the copy's repository borrows."""
        self._descriptor: int | None = None
        self._indexing = threading.RLock()

    @property
    def is_made(self) -> bool:
        return bool(self._record.base) and os.path.isdir(self.top)

    @property
    def is_set_up(self) -> bool:
        return self._record.is_set_up

    @property
    def base(self) -> str:
        return self._record.base

    def original_path(self, name: str) -> str:
        return os.path.join(self.original_top, name.replace("/", os.sep))

    def moved(self, path: str) -> str:
        """Returns the path in the copy that corresponds to a path in the original. A path outside the original is
        returned unchanged.
        """
        return self.top + path[len(self.original_top) :] if paths.is_within(self.original_top, path) else path

    def lock(self) -> None:
        with explained("keep a copy of the project"):
            os.makedirs(self.folder, 0o700, exist_ok=True)
            descriptor = os.open(os.path.join(self.folder, "lock"), os.O_RDWR | os.O_CREAT, 0o600)
        if not system.try_lock(descriptor):
            os.close(descriptor)
            raise RunError(f"The copy {self.id} is in use in another window.", code="locked")
        self._descriptor = descriptor
        self._record = _stored(self.folder) or _Record(self.original_root, self.original_top)

    def unlock(self) -> None:
        if self._descriptor is not None:
            system.unlock(self._descriptor)
            os.close(self._descriptor)
            self._descriptor = None

    def make(self, unsaved: Mapping[str, str]) -> None:
        """Copies the project as it is now. `unsaved` maps paths to the texts of unsaved buffers."""
        with self._indexing, _MAKING, explained("copy the project"):
            seen = os.path.join(self.folder, "original")
            for folder in self.top, self.checkout.private, self.shared_objects, seen:
                disk.remove_tree(folder)
            if not (source := Repository.find(self.checkout.program, self.original_top, seen, self.environment)):
                raise RunError(self._why_no_repository(), code="config")
            base, limits = cloning.clone(self.checkout, source, unsaved, self.shared_objects)
            os.makedirs(self.root, exist_ok=True)
            disk.remove_tree(seen)
            packed = Path(self.checkout.own, "packed-refs").read_bytes().splitlines()
            tips = {source.head, *(line.split()[0].decode() for line in packed)}
            self._record = _Record(self.original_root, self.original_top, base, sorted(tips))
            notes.change(self.folder, first_head=source.head, limits=limits, set_up_with=None, given=[])
            self._save()

    def count_in(self, files: Iterable[str]) -> None:
        """Makes changes to `files` count as work, even if git ignores the files."""
        inside = {paths.label(self.top, path) for path in files if paths.is_within(self.top, path)}
        if new := {name for name in inside if ".git" not in name.split("/")} - set(self._record.ignored):
            with self._indexing, explained("keep a copy of the project"):
                self._record.ignored += sorted(new)
                self._save()

    def finish_setting_up(self, before: str) -> None:
        """Records that the copy is set up. What has changed since its files were the tree `before` counts as no work,
        unless the agent had changed that file already.
        """
        with self._indexing, explained("read the copy"):
            checkout, base = self.checkout, self._record.base
            work, changed = checkout.differences(base, before), checkout.differences(before, self.snapshot())
            if changes := {name: new for name, (_, new) in changed.items() if name not in work}:
                self._record.base = checkout.with_changes(base, changes)
            self._record.is_set_up = True
            self._save()

    def tree(self) -> str:
        """Returns the id of a tree of the copy's files as they are now."""
        with explained("read the copy"):
            return self.snapshot() if self.is_set_up else self._record.base

    def ignored(self) -> list[str]:
        """Returns the ignored files that do not count as work, but for those that tools make for themselves. A folder
        that holds only such files is one name, which ends with a slash.
        """
        with self._indexing, explained("read the copy"):
            listing = "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
            return [name for name in self.checkout.names(*listing) if not _is_tools_own(self.checkout.path(name))]

    def results(self) -> list[str]:
        """Returns the `ignored` files and folders that the agent's commands have made, and the files that they have
        written in those that the set-up left.
        """
        known, found = notes.read(self.folder), list[str]()
        for name in self.ignored() if self.is_made and known.set_up_with is not None else ():
            if name not in known.given:
                found.append(name)
            elif known.given_at_ns:
                with explained("read the copy"):
                    written = _written_since(self.checkout.path(name.rstrip("/")), known.given_at_ns)
                    found += sorted(paths.label(self.top, each) for each in written)
        return found

    def move_results(self, folder: str) -> list[str]:
        """Moves the `results` into `folder`, and returns their names."""
        with explained("keep the copy's ignored files"):
            for name in (names := self.results()):
                target = os.path.join(folder, name.rstrip("/"))
                while os.path.lexists(target):
                    target += "~"
                os.makedirs(os.path.dirname(target), 0o700, exist_ok=True)
                shutil.move(self.checkout.path(name.rstrip("/")), target)
        return names

    def head(self) -> str:
        """Returns the commit that the copy has checked out, or "" if it has none."""
        return self._ask_own("rev-parse", "-q", "--verify", "HEAD")

    def first_head(self) -> str:
        """Returns the commit that was checked out when the copy was made, or else the user's latest that its own
        builds on, or "".
        """
        if (known := notes.read(self.folder).first_head) is not None:
            return known
        ancestors = self._ask_own("rev-list", "--first-parent", "HEAD").split()
        return next((each for each in ancestors if each in self._record.first_commits), "")

    def is_on_a_branch(self) -> bool:
        """Returns whether a branch of the project has all of the copy's files as they are now."""
        with explained("read the copy"):
            return bool(self._record.kept_tree) and self.snapshot() == self._record.kept_tree

    def snapshot(self) -> str:
        """Writes a tree of the copy's files as they are now, and returns its id. Raises `GitError`."""
        with self._indexing:
            with suppress(FileNotFoundError):  # a git that was killed leaves its lock behind
                os.unlink(os.path.join(self.checkout.private, "index.lock"))
            self.checkout.start("update-index", "-q", "--refresh").output(may_fail=True)
            return self.checkout.snapshot(self._record.ignored)

    def work(self) -> list[Work]:
        """Returns every file that differs from what the copy began with, or that differed at an earlier apply."""
        if not self.is_made:
            return []
        with self._indexing, explained("read the copy"):
            known, checkout = self._record.versions, self.checkout
            changed = checkout.differences(self._record.base, tree := self.snapshot())
            chains = {name: [*known.get(name, [old]), new] for name, (old, new) in changed.items()}
            if unchanged := known.keys() - changed.keys():
                now = checkout.differences(checkout.run("mktree", given=b""), tree)
                chains |= {name: [*known[name], now.get(name, (None, None))[1]] for name in unchanged}
            contents = checkout.read(entry for chain in chains.values() for entry in chain if entry)
        found = []
        for name, chain in sorted(chains.items()):
            *versions, latest = (contents.get(entry) if entry else None for entry in chain)
            found.append(Work(name, versions, latest, all(entry in contents for entry in chain if entry)))
        return found

    def note_versions(self, versions: Mapping[str, Iterable[Content | None]]) -> None:
        """Sets the `versions` that `work` reports for the given files from now on."""
        with self._indexing, explained("keep the record of the copy"):
            chains = {name: list(chain) for name, chain in versions.items()}
            contents = list({each for chain in chains.values() for each in chain if each})
            ids = dict(zip(contents, self.checkout.store([each.data for each in contents]), strict=True))
            for name, chain in chains.items():
                self._record.versions[name] = [TreeEntry(each.mode, ids[each]) if each else None for each in chain]
            self._save()

    def note_kept(self, tree: str, commit: str) -> None:
        """Records that a branch of the project has `commit`, and also everything in `tree` unless `tree` is the empty
        string.
        """
        self._record.kept_tree = tree
        self._record.first_commits.append(commit)
        self._save()

    def present(self, work: Work, unsaved: Mapping[str, str]) -> Content | None:
        """Returns the project's current content of the file that `work` is about, using the buffer's text if `unsaved`
        has the file.
        """
        on_disk = content.read(path := self.original_path(work.name))
        if on_disk and not system.HAS_FILE_MODES and (base := work.versions[-1]) and not base.is_link:
            on_disk = on_disk._replace(mode=base.mode)
        if path not in unsaved:
            return on_disk
        mark = content.mark_of(on_disk.data) if on_disk else b""
        return Content(
            mark + unsaved[path].encode("utf-8", "replace"), on_disk.mode if on_disk else stat.S_IFREG | 0o644
        )

    def unapplied(self, unsaved: Mapping[str, str]) -> list[Work]:
        """Returns the files with work that the project does not have."""
        return [work for work in self.work() if not self._has_all(work, unsaved)]

    def own_commits(self) -> int:
        """Returns how many commits exist only in the copy, including stashes."""
        if not self.is_made:
            return 0
        known = "".join(f"^{id}\n" for id in self._record.first_commits if id).encode()
        return int(self._ask_own("rev-list", "--count", "--all", "--ignore-missing", "--stdin", given=known) or 0)

    def holds(self, unsaved: Mapping[str, str]) -> Literal["files", "commits", "nothing"]:
        """Returns what the copy has that the project lacks, and notes that for those who list copies. Work that has
        reached only an unsaved buffer of the project counts, because the buffer may still be thrown away.
        """
        has_all = all(self._has_all(work, {}) and self._has_all(work, unsaved) for work in self.work())
        found: Literal["files", "commits", "nothing"] = "files"
        if has_all or self.is_on_a_branch():
            found = "commits" if self.own_commits() else "nothing"
        notes.change(self.folder, holds=found)
        return found

    def holds_work(self, unsaved: Mapping[str, str]) -> bool:
        """Returns whether removing the copy would lose something."""
        return self.holds(unsaved) != "nothing" or bool(self.results())

    def size(self) -> int:
        """Returns the size of the copy in bytes, without the git objects that it shares with the project."""
        return disk.tree_size(self.folder)

    def remove(self) -> None:
        """Unlocks the copy and deletes it."""
        with self._indexing, explained("remove the copy"):
            Path(self.folder, RECORD).unlink(missing_ok=True)  # first, so that a sweep finishes what a kill interrupts
            self._record = _Record(self.original_root, self.original_top)
            self.unlock()
            disk.remove_tree(self.folder)

    def _ask_own(self, *arguments: str, given: bytes | None = None) -> str:
        """Returns what git says about the copy's own repository, or "" if that is lost."""
        own_repository.remove_links(self.checkout.own)
        with suppress(GitError):
            asking = f"--git-dir={self.checkout.own}", *arguments
            answer = cloning.ask_in(self.checkout.program, self.environment, self.top, *asking, given=given)
            return answer.output().decode().strip()
        return ""

    def _why_no_repository(self) -> str:
        try:
            cloning.ask_in(self.checkout.program, self.environment, self.original_top, "rev-parse").output()
        except GitError as error:
            if "safe.directory" in str(error):
                advice = f"git config --global --add safe.directory {shlex.quote(self.original_top)}"
                return f"Git refuses {self.original_top}, which belongs to another user. If you trust it: {advice}"
        return _NO_GIT.format(self.original_root)

    def _has_all(self, work: Work, unsaved: Mapping[str, str]) -> bool:
        result = carried(work, present := self.present(work, unsaved))
        return work.is_readable and is_same(result.content, present) and is_same(result.taken, work.latest)

    def _save(self) -> None:
        record = json.dumps({"version": FORMAT, **asdict(self._record)})
        atomic.write(os.path.join(self.folder, RECORD), record.encode(), durable=True)


def _written_since(path: str, time_ns: int) -> Iterator[str]:
    """Yields the files at or under `path` that have been written after `time_ns`, but for those of tools."""
    if _is_marked_as_tools(path):
        return
    if stat.S_ISDIR((status := os.lstat(path)).st_mode):
        for name in os.listdir(path):
            yield from _written_since(os.path.join(path, name), time_ns)
    elif max(status.st_mtime_ns, status.st_ctime_ns) > time_ns:
        yield path


def _is_marked_as_tools(path: str) -> bool:
    if _MADE_BY_TOOLS.fullmatch(os.path.basename(path.rstrip(os.sep))):
        return True
    return any(os.path.exists(os.path.join(path, sign)) for sign in tool_folders.MARKERS)


def _is_tools_own(path: str) -> bool:
    if _is_marked_as_tools(path) or not os.path.lexists(path):
        return True
    return os.path.isdir(path) and all(_is_tools_own(each.path) for each in os.scandir(path) if not each.is_symlink())


def _planned(folder: str, root: str | None, environment: Environment) -> _Record:
    if root is None:
        raise RunError(f"There is no copy {os.path.basename(folder)!r}.", code="config")
    if not (top := top_of(root, environment.real_home)):
        raise RunError(_NO_GIT.format(root), code="config")
    if paths.is_within(top, folder):
        raise RunError(f"A copy would be made in {folder}, which is inside the project.", code="config")
    return _Record(root, top)


def _stored(folder: str) -> _Record | None:
    path = os.path.join(folder, RECORD)
    try:
        fields = json.loads(Path(path).read_bytes())
        if (version := fields.pop("version")) != FORMAT:
            raise ValueError(f"its version is {version!r}, and this orca-daemon reads {FORMAT}")
        chains = fields.pop("versions").items()
        return _Record(
            **fields, versions={name: [each and TreeEntry(*each) for each in chain] for name, chain in chains}
        )
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise RunError(f"Cannot read {path}: {error}.", code="format") from None
