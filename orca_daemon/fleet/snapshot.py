"""This module packs the current repository's HEAD for workers. It never writes to the repository."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.kernel import RunError
from harness.workspace.snapshots.git import user_variables
from orca_daemon.errors import UsageError
from orca_daemon.fleet.git import git


@dataclass(frozen=True, slots=True)
class Snapshot:
    commit: str
    folder: str
    """This is the current folder, relative to the top of the repository."""
    excludes: str
    """These are the user's own ignore rules, which no commit holds."""
    pack: Path
    is_dirty: bool


def take(pack: Path) -> Snapshot:
    """Writes the objects of HEAD to the file `pack`, and returns the snapshot. The call blocks.

    Raises `UsageError` if there is no repository with a HEAD here, and `RunError` if git fails.
    """
    try:
        commit = _text("rev-parse", "--verify", "HEAD^{commit}")
    except RunError as error:
        raise UsageError(f"A batch starts from the HEAD of a git repository, and there is none here. {error}") from None
    objects, stores = _objects(_text("rev-parse", "--show-toplevel"), commit)
    variables = {**os.environ, "GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(stores)}
    with pack.open("wb") as file:
        git("pack-objects", "-q", "--stdout", input=objects, stdout=file, env=variables)
    return Snapshot(commit, _text("rev-parse", "--show-prefix"), _excludes(), pack, _is_dirty())


def _objects(top: str, commit: str, variables: Mapping[str, str] | None = None) -> tuple[bytes, list[str]]:
    """Returns the ids of the objects of `commit` and of its checked-out submodules, and the submodules' object
    folders.
    """
    objects = git("-C", top, "rev-list", "--objects", "--no-object-names", "--no-walk", commit, "--", env=variables)
    stores: list[str] = []
    listing = git("-C", top, "ls-tree", "-r", "-d", "-z", commit, env=variables)
    for module_commit, name in re.findall(rb"(?:^|\0)160000 commit (\w+)\t([^\0]+)", listing):
        if os.path.exists(os.path.join(folder := os.path.join(top, os.fsdecode(name)), ".git")):
            with suppress(RunError):  # the submodule may not have fetched its commit
                own = user_variables()
                inner, further = _objects(folder, module_commit.decode(), own)
                store = git("-C", folder, "rev-parse", "--git-path", "objects", env=own).removesuffix(b"\n")
                objects, stores = objects + inner, [*stores, os.path.join(folder, os.fsdecode(store)), *further]
    return objects, stores


def _is_dirty() -> bool:
    """Returns whether tracked files have uncommitted changes.

    No file system monitor or filter that the repository's config names is run.
    """
    named = _text("config", "--local", "--includes", "-z", "--list", "--name-only").split("\0")
    off = {"core.fsmonitor": "false", **{name: "" for name in named if name.startswith("filter.")}}
    variables = {**os.environ, "GIT_CONFIG_COUNT": str(len(off))}
    for number, (name, value) in enumerate(off.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    status = "status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty"
    return bool(git("--no-optional-locks", *status, env=variables))


def _excludes() -> str:
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", "ignore")
    own = _text("config", "--type=path", f"--default={usual}", "core.excludesFile")
    texts = []
    for name in (own, _text("rev-parse", "--git-path", "info/exclude")):
        with suppress(OSError):
            texts.append(Path(name).read_text("utf-8-sig", "replace"))
    return "\n".join(texts)


def _text(*arguments: str) -> str:
    return os.fsdecode(git(*arguments)).removesuffix("\n")
