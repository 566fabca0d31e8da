"""This module gets the bytes of a repository's unmodified files from git, so that a snapshot need not copy them. Its
functions block, and raise `GitError`.

Git runs on a copy of the index, which stays the same whatever a command does to the real index.
"""

import dataclasses
import glob
import json
import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from harness.environment import Environment
from harness.workspace.files import disk
from harness.workspace.files.stamps import stamp
from harness.workspace.snapshots import git

CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules", ".venv")
"""Git is told to ignore these folders, whether or not an ignore file names them, since listing them is slow."""

_SETTINGS = "filemode|symlinks|ignorecase|precomposeunicode|trustctime|checkstat|longpaths|excludesfile|attributesfile"
_UNUSUAL = re.compile(rb"\0(?:[a-zS] \d+|. (160000)) \w+ \d\t([^\0]+)")
_ENTRY = re.compile(rb"\0. (\d+) (\w+) \d\t([^\0]+)")
_WITH_SIZE = re.compile(rb"100\d+ (\w+) \d\t([^\0]+)\0(?:.*\n){4}  size: (\d+).*\n")
_FILTERED = ":(exclude,attr:!filter !ident !working-tree-encoding)"
_FALSE = ("false", "no", "off", "0")
_MAX_NAMED = 100


class Blob(NamedTuple):
    id: str
    mode: int


@dataclass
class Repository:
    """This class answers questions about the files under `root` in one git repository. All of its state is in its
    fields, so that another process can take it over.
    """

    program: str
    root: str
    top: str
    git_folder: str
    common_folder: str
    own_folder: str
    environment: Environment
    head: str = ""
    """This is the commit that HEAD was at during the last look. It is empty before the first commit."""
    last_steps: list[str] | None = None
    """These are the newest entries of HEAD's reflog as of the last look, or None if it has not been read."""
    linked_objects: str = ""
    """This folder has hard links to git's objects, so that they outlast a command that deletes them."""
    id_length: int = 40
    settings: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def find(program: str, root: str, own_folder: str, environment: Environment) -> "Repository | None":
        """Returns the repository that `root` is in, or None, and copies its current index into `own_folder`."""
        variables = git.user_variables(environment)
        asked = "--show-toplevel", "--absolute-git-dir", "--git-common-dir", "--show-object-format"
        places = git.GitProcess([program, "rev-parse", *asked, "--verify", "-q", "HEAD"], root, variables)
        pattern = rf"^core\.({_SETTINGS}|autocrlf)$"
        config = git.GitProcess([program, "config", "-z", "--get-regexp", pattern], root, variables)
        lines, settings = (each.output(may_fail=True) for each in (places, config))
        if len(parts := os.fsdecode(lines).splitlines()) not in (4, 5):
            return None
        top, git_folder, common = (os.path.realpath(os.path.join(root, each)) for each in parts[:3])
        found = Repository(program, root, top, git_folder, common, own_folder, environment, "".join(parts[4:]))
        found.id_length = 64 if parts[3] == "sha256" else 40
        home = environment.get("XDG_CONFIG_HOME") or "~/.config"
        found.settings = {"core.excludesfile": f"{home}/git/ignore", "core.attributesfile": f"{home}/git/attributes"}
        found.settings |= git.settings_in(settings)
        found._copy_index()
        return found

    def stored(self) -> dict[str, object]:
        """Returns the fields that another process needs to take the repository up, which are all but `environment`."""
        return {each.name: getattr(self, each.name) for each in dataclasses.fields(self) if each.name != "environment"}

    @property
    def sparse_path(self) -> str:
        return os.path.join(self.git_folder, "info", "sparse-checkout")

    def link_objects(self, folder: str) -> None:
        """Gives each of git's objects a hard link in `folder`, unless that is on another file system."""
        objects = os.path.join(self.common_folder, "objects")
        with suppress(OSError):
            for name in "pack", *glob.glob("[0-9a-f][0-9a-f]", root_dir=objects):
                os.makedirs(target := os.path.join(folder, name), exist_ok=True)
                for each in set(glob.glob("*", root_dir=os.path.join(objects, name))) - set(os.listdir(target)):
                    os.link(os.path.join(objects, name, each), os.path.join(target, each))
            self.linked_objects = folder

    def start(self, *arguments: str, given: bytes | None = None, index: str = "") -> git.GitProcess:
        """Starts git on our copy of the index, or on the file `index`. It works even if the repository is gone."""
        settings = [
            word
            for name, value in self.settings.items()
            for word in ("-c", f"{name}={self.environment.expand_home(value)}")
        ]
        objects = os.path.join(self.common_folder, "objects")
        top, folder = (self.top, self.root) if os.path.isdir(self.root) else (self.own_folder, self.own_folder)
        variables = git.private_variables(self.own_folder, top, self.linked_objects or objects, self.environment)
        if self.linked_objects and os.path.isdir(objects):
            variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = json.dumps(objects, ensure_ascii=False)
        if index:
            variables["GIT_INDEX_FILE"] = index
        return git.GitProcess([self.program, *settings, *arguments], folder, variables, given)

    def survey(self, with_ignored: bool = False) -> tuple[dict[str, Blob | None], list[str], list[str]]:
        """Returns the files that may differ from the index, the untracked nested repositories and, if asked, the
        ignored files and folders. Each file is mapped to its blob in the index, or to None if it is untracked.
        """
        if not os.path.isdir(self.root):
            return (
                {
                    self.path(name): self._blob(id.decode(), mode.decode())
                    for mode, id, name in _ENTRY.findall(self._listing)
                },
                [],
                [],
            )
        listing = "ls-files", "-z", "--others", "--exclude-standard", *(f"--exclude={name}/" for name in CACHES)
        asked = [("diff-files", "--raw", "-z", "--relative", "--no-renames", "--ignore-submodules=all"), listing]
        if with_ignored:
            asked.append((*listing, "--ignored", "--directory"))
        changed, others, *ignored = git.outputs([self.start(*each) for each in asked])
        found: dict[str, Blob | None] = {path: old for path, old, _ in self.entries_of(changed)}
        names = others.split(b"\0")[:-1]
        found |= {self.path(name): None for name in names if not name.endswith(b"/")}
        nested = [self.path(name[:-1]) for name in names if name.endswith(b"/")]
        return found, nested, [self.path(name.rstrip(b"/")) for name in b"".join(ignored).split(b"\0")[:-1]]

    def staged(self) -> list[str]:
        """Returns the files whose blob in the index is not that of HEAD."""
        if not self.head:
            return list(self.tracked)
        listed = self.start("diff-index", "--cached", "--name-only", "-z", "--relative", self.head).output()
        return [*map(self.path, listed.split(b"\0")[:-1])]

    def refresh(self) -> bool:
        """Has git note which files are unmodified, so that it need not read them at each survey. Returns False, and
        does nothing, if the index is too new.

        Git does not trust the modification time of a file that is as new as the index, as thousands of files are after
        a clone.
        """
        written = (stamp(os.path.join(self.own_folder, "index")) or (0, 0, 0))[2]
        if time.time() - written / 1e9 < 2:
            return False
        self.start("update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh").output(may_fail=True)
        return True

    def entries_of(self, raw: bytes) -> Iterator[tuple[str, Blob | None, Blob | None]]:
        """Parses git's raw diff format, and yields each path with its old and its new blob."""
        fields = raw.split(b"\0")
        for about, name in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old, new, _ = about[1:].decode().split()
            yield self.path(name), self._blob(old, old_mode), self._blob(new, new_mode)

    def blob_of(self, path: str) -> Blob | None:
        """Returns the blob that the index has for `path`, or None if the index does not have the file."""
        name = os.fsencode(os.path.relpath(path, self.root).replace(os.sep, "/"))
        if (end := self._listing.find(b" 0\t%b\0" % name)) < 0:
            return None
        _, mode, id = self._listing[self._listing.rfind(b"\0", 0, end) + 1 : end].decode().split()
        return self._blob(id, mode)

    @cached_property
    def tracked(self) -> frozenset[str]:
        """Returns the paths of all files in the index."""
        names = os.fsdecode(b"\0".join(re.findall(rb"\t([^\0]+)", self._listing))).replace("/", os.sep)
        return frozenset(map(os.path.join(self.root, "").__add__, filter(None, names.split("\0"))))

    @property
    def is_empty(self) -> bool:
        return len(self._listing) <= 1

    def unusual(self) -> tuple[list[str], list[str]]:
        """Returns the tracked files that git is told not to look at (assume-unchanged or skip-worktree), and the
        submodules.
        """
        found = [(self.path(name), bool(is_module)) for is_module, name in _UNUSUAL.findall(self._listing)]
        return [path for path, is_module in found if not is_module], [path for path, is_module in found if is_module]

    def converted(self) -> tuple[set[str], dict[str, Blob]]:
        """Returns the files that pass through a git filter, and the files whose size on disk differs from the size of
        their blob.
        """
        if not self._may_convert():
            return set(), {}
        filtered = self.start("ls-files", "-z", "--", ".", _FILTERED)
        entries = _WITH_SIZE.findall(self.start("ls-files", "-z", "--stage", "--debug").output())
        sizes = self._blob_sizes(id.decode() for id, _, _ in entries)
        differing = {
            self.path(name): Blob(id.decode(), stat.S_IFREG)
            for (id, name, on_disk), size in zip(entries, sizes, strict=True)
            if size != on_disk
        }
        return set(map(self.path, filtered.output().split(b"\0")[:-1])), differing

    def read(self, ids: Collection[str], room: int) -> dict[str, bytes]:
        """Returns the bytes of the blobs with the given ids. Leaves out the blobs that git no longer has, and any that
        do not fit in a total of `room` bytes.
        """
        if len(ids) * disk.MAX_FILE_BYTES > room:
            ids = list(self._fitting(ids, room))
        output = self.start("cat-file", "--batch", "--buffer", given="".join(f"{id}\n" for id in ids).encode()).output()
        return {id: data for id, data in zip(ids, git.objects_in(output), strict=True) if data is not None}

    def sizes_on_disk(self, paths: Collection[str]) -> Callable[[], dict[str, int]]:
        """Starts asking the index what size the given files had on disk. Returns a function that waits for the
        answer.
        """
        named = [f":(literal){os.path.relpath(path, self.root)}" for path in paths] if len(paths) <= _MAX_NAMED else []
        asking = self.start("ls-files", "-z", "--stage", "--debug", "--", *named)
        return lambda: {self.path(name): int(size) for _, name, size in _WITH_SIZE.findall(asking.output())}

    def path(self, name: bytes) -> str:
        return os.path.join(self.root, os.fsdecode(name).replace("/", os.sep))

    def is_on(self, setting: str) -> bool:
        return self.settings.get(f"core.{setting}", "true").lower() not in _FALSE

    def _fitting(self, ids: Collection[str], room: int) -> Iterator[str]:
        for id, size in zip(ids, self._blob_sizes(ids), strict=True):
            if size.isdigit() and int(size) <= min(room, disk.MAX_FILE_BYTES):
                room -= int(size)
                yield id

    def _blob_sizes(self, ids: Iterable[str]) -> list[bytes]:
        given = "".join(f"{id}\n" for id in ids).encode()
        return self.start("cat-file", "--batch-check=%(objectsize)", "--buffer", given=given).output().splitlines()

    def _blob(self, id: str, mode: str) -> Blob | None:
        if mode in ("000000", "160000"):
            return None
        return Blob(id, stat.S_IFREG | 0o644 if mode == "120000" and not self.is_on("symlinks") else int(mode, 8))

    def _may_convert(self) -> bool:
        if self.settings.get("core.autocrlf", "false").lower() not in _FALSE or b".gitattributes\0" in self._listing:
            return True
        files = [
            self.environment.expand_home(self.settings["core.attributesfile"]),
            f"{self.own_folder}/info/attributes",
        ]
        folder = self.root
        while len(folder) >= len(self.top) and folder != os.path.dirname(folder):
            files.append(os.path.join(folder, ".gitattributes"))
            folder = os.path.dirname(folder)
        return any(map(os.path.exists, files))

    @cached_property
    def _listing(self) -> bytes:
        return b"\0" + self.start("ls-files", "-z", "--stage", "-v").output()

    def _copy_index(self) -> None:
        for name in "refs", "info":
            os.makedirs(os.path.join(self.own_folder, name))
        extension = ""
        if self.id_length == 64:
            extension = "[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat=sha256\n"
        for name, text in ("HEAD", "ref: refs/heads/none\n"), ("config", extension):
            with open(os.path.join(self.own_folder, name), "w", encoding="ascii") as file:
                file.write(text)
        for name in "index", *glob.glob("sharedindex.*", root_dir=self.git_folder):
            with suppress(FileNotFoundError), open(os.path.join(self.git_folder, name), "rb") as source:
                with open(copy := os.path.join(self.own_folder, name), "wb") as target:
                    shutil.copyfileobj(source, target)
                written = os.fstat(source.fileno()).st_mtime_ns
                os.utime(copy, ns=(written, written))  # git compares the content of files that are as new as its index
        for name in "info/exclude", "info/attributes":
            with suppress(FileNotFoundError):
                shutil.copyfile(os.path.join(self.common_folder, name), os.path.join(self.own_folder, name))
