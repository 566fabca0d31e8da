"""This module manages a working tree whose state we can always determine, whatever is done to its own `.git`. All I/O
here blocks.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from harness.environment import Environment
from harness.kernel import RunError
from harness.platform import system
from harness.workspace.files import disk
from harness.workspace.files.content import Content
from harness.workspace.snapshots import git

SUBMODULE = 0o160000
SECONDS = 1800

_PLACEHOLDER = ".orca-placeholder"


class TreeEntry(NamedTuple):
    """An entry is the mode and the blob id of one file in a git tree."""

    mode: int
    id: str


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Turns a failure of git or of the disk into a `RunError`, which says that `action` cannot be done."""
    try:
        yield
    except (git.GitError, OSError) as error:
        raise RunError(f"Cannot {action}: {error}", code="storage") from None


class GitCheckout:
    """A checkout is the files in `top`, tracked by a second repository in `private` that reads none of the user's
    config and so runs no program.

    The private repository knows no submodules and no nested repositories: it treats their files like any others. Names
    are relative to `top`, and use `/`. The git program is never taken from the folders in `outside`. The methods raise
    `GitError`.
    """

    def __init__(self, top: str, private: str, environment: Environment, outside: Collection[str] = ()) -> None:
        self.environment = environment
        self.top = top
        self.private = private
        self.own = os.path.join(top, ".git")
        self.outside = [top, *outside]

    @property
    def program(self) -> str:
        if not (found := self.environment.find_program("git", self.outside)):
            raise git.GitError("git is not on the PATH.")
        return found

    def path(self, name: str) -> str:
        return os.path.join(self.top, name.replace("/", os.sep))

    def start(self, *arguments: str, given: bytes | None = None, index: str = "") -> git.GitProcess:
        usual = git.private_variables(self.private, self.top, os.path.join(self.private, "objects"), self.environment)
        return git.GitProcess(
            [self.program, *arguments], self.top, usual | ({"GIT_INDEX_FILE": index} if index else {}), given, SECONDS
        )

    def run(self, *arguments: str, given: bytes | None = None, index: str = "") -> str:
        return os.fsdecode(self.start(*arguments, given=given, index=index).output()).removesuffix("\n")

    def names(self, *arguments: str, index: str = "") -> list[str]:
        return self.run(*arguments, index=index).split("\0")[:-1]

    def initialise(self, id_length: int, excludes: bytes, settings: Mapping[str, str]) -> None:
        """Creates the private repository and the checkout's own `.git`, both empty. `settings` go into the `core`
        section of their config.
        """
        core = {"repositoryformatversion": "1", "filemode": str(system.HAS_FILE_MODES), **settings}
        lines = ["[core]", *(f"{name} = {value}" for name, value in core.items())]
        if id_length == 64:
            lines += ["[extensions]", "objectformat = sha256"]
        for folder in Path(self.private), Path(self.own):
            for name in "refs", "info", "objects/info", "objects/pack":
                (folder / name).mkdir(parents=True, exist_ok=True)
            (folder / "HEAD").write_bytes(b"ref: refs/heads/main\n")
            (folder / "config").write_bytes("".join(f"{line}\n" for line in lines).encode())
            (folder / "info/exclude").write_bytes(excludes)

    def unpack(self, pack: str, commit: str, excludes: str) -> str:
        """Checks out `commit` from a pack file, along with the submodules that the pack has. Returns the id of a tree
        that holds all of those files.
        """
        self.initialise(len(commit), excludes.encode(), {})
        os.replace(pack, stored := os.path.join(self.private, "objects", "pack", "pack-sent.pack"))
        self.run("index-pack", stored)
        link_objects(os.path.join(self.private, "objects"), os.path.join(self.own, "objects"))
        for folder in self.private, self.own:
            for name in "shallow", "HEAD":
                Path(folder, name).write_bytes(f"{commit}\n".encode())
        self.run("read-tree", "--reset", "-u", commit)
        shutil.copy2(os.path.join(self.private, "index"), self.own)
        if not self._submodules():
            return commit
        while modules := self._submodules():
            self.forget(modules)
            for name, module_commit in modules.items():
                with suppress(git.GitError):  # the user has not checked this submodule out
                    self.run("read-tree", "-u", f"--prefix={name}/", module_commit)
        return self.run("write-tree")

    def snapshot(self, also: Iterable[str] = ()) -> str:
        """Writes a tree of the files as they are now, and returns its id. An ignored file is included only if it is
        tracked or named in `also`.
        """
        fields = self.names("diff-files", "-z", "--name-status", "--no-renames")
        changed = dict(zip(fields[1::2], fields[::2], strict=True))
        self.forget(gone := {name for name, status in changed.items() if status == "D" or not self._is_file(name)})
        wanted = [*(changed.keys() - gone), *filter(self._is_file, {*also, *self._added_by_force()})]
        placeholders: list[str] = []
        others = self._untracked()
        while nested := [name for name in others if name.endswith("/")]:
            # Git looks into a nested repository only if its own index has a file in there.
            placeholders += (name + _PLACEHOLDER for name in nested)
            blob = self.run("hash-object", "--stdin", given=b"")
            self.run("update-index", "-z", "--index-info", given=joined(f"100644 {blob}\t{n}" for n in placeholders))
            others = self._untracked()
        self.add([*wanted, *others])
        self.forget(placeholders)
        return self.run("write-tree")

    def write_patch(self, base: str, file: str) -> None:
        """Writes everything that has changed since the tree `base` to `file`, as a patch for `git apply`."""
        self.run("diff", "--binary", f"--output={file}", base, self.snapshot(), "--")

    def add(self, names: Collection[str]) -> None:
        if names:
            self.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=joined(names))

    def forget(self, names: Collection[str]) -> None:
        if names:
            self.run("update-index", "--force-remove", "-z", "--stdin", given=joined(names))

    def with_changes(self, tree: str, changes: Mapping[str, TreeEntry | None]) -> str:
        """Returns the id of a tree that is `tree` with these entries, and without the names that have None."""
        index, gone = os.path.join(self.private, "scratch-index"), TreeEntry(0, "0" * len(tree))
        in_order = sorted(((entry or gone, name) for name, entry in changes.items()), key=lambda each: each[0].mode)
        rows = (f"{entry.mode:o} {entry.id}\t{name}" for entry, name in in_order)
        self.run("read-tree", tree, index=index)
        self.run("update-index", "--replace", "-z", "--index-info", given=joined(rows), index=index)
        return self.run("write-tree", index=index)

    def differences(self, old: str, new: str) -> dict[str, tuple[TreeEntry | None, TreeEntry | None]]:
        fields, found = self.names("diff-tree", "-r", "-z", "--no-renames", old, new), {}
        for about, name in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, _ = about[1:].split()
            found[name] = _entry(old_mode, old_id), _entry(new_mode, new_id)
        return found

    def read(self, entries: Iterable[TreeEntry]) -> dict[TreeEntry, Content]:
        """Returns the content of each entry. Leaves out the entries that are too large to hold, and any that git has
        lost.
        """
        wanted = list(set(entries))
        sizes = self.run("cat-file", "--batch-check=%(objectsize)", given=_ids(wanted)).splitlines()
        fitting = [
            e for e, size in zip(wanted, sizes, strict=True) if size.isdigit() and int(size) <= disk.MAX_FILE_BYTES
        ]
        blobs = git.objects_in(self.start("cat-file", "--batch", given=_ids(fitting)).output())
        return {
            entry: Content(data, entry.mode) for entry, data in zip(fitting, blobs, strict=True) if data is not None
        }

    def store(self, blobs: Sequence[bytes]) -> list[str]:
        """Stores the blobs in the private repository, and returns their ids in the same order."""
        stream = (b"blob\nmark :1\ndata %d\n%b\nget-mark :1\n" % (len(data), data) for data in blobs)
        return self.run("fast-import", "--quiet", given=b"".join(stream)).split()

    def _untracked(self) -> list[str]:
        return self.names("ls-files", "-z", "--others", "--exclude-standard")

    def _added_by_force(self) -> list[str]:
        with suppress(git.GitError):
            listing = "ls-files", "-z", "--cached", "--ignored", "--exclude-standard"
            return self.names(*listing, index=os.path.join(self.own, "index"))
        return []

    def _submodules(self) -> dict[str, str]:
        rows = (row.partition("\t") for row in self.names("ls-files", "-z", "--stage") if row.startswith("160000"))
        return {name: about.split()[1] for about, _, name in rows}

    def _is_file(self, name: str) -> bool:
        path = self.path(name)
        is_there = os.path.islink(path) or os.path.isfile(path)
        return is_there and os.path.realpath(folder := os.path.dirname(path)) == folder


def link_objects(source: str, target: str) -> None:
    """Gives the object store `target` all objects of the store `source`, so that they outlast `source`. On one file
    system they are hard links, and take no room.
    """
    for folder, _, names in os.walk(source):
        if (inner := os.path.relpath(folder, source)).startswith(("info", "tmp_")):
            continue
        os.makedirs(place := os.path.join(target, inner), exist_ok=True)
        for name in names:
            try:
                os.link(os.path.join(folder, name), os.path.join(place, name))
            except (FileNotFoundError, FileExistsError):  # git has just packed it, or it came from another store too
                continue
            except OSError:
                shutil.copyfile(os.path.join(folder, name), os.path.join(place, name))


def joined(names: Iterable[str]) -> bytes:
    """Returns the names as the NUL-terminated list that git reads when given `-z`."""
    return b"".join(os.fsencode(name) + b"\0" for name in names)


def _ids(entries: Iterable[TreeEntry]) -> bytes:
    return "".join(f"{each.id}\n" for each in entries).encode()


def _entry(mode: str, id: str) -> TreeEntry | None:
    return TreeEntry(int(mode, 8), id) if int(mode, 8) else None
