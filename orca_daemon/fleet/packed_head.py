"""This module packs the current repository's HEAD for workers. It never writes to the repository."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from harness.environment import Environment
from harness.kernel import RunError
from harness.kernel.frozen import frozen
from harness.workspace.snapshots.git import user_variables
from orca_daemon.common.errors import UsageError
from orca_daemon.fleet.git import git


@frozen
class PackedHead:
    commit: str
    folder: str
    """This is the current folder, relative to the top of the repository."""
    excludes: str
    """These are the user's own ignore rules, which no commit holds."""
    pack: Path
    is_dirty: bool
    top: str


def take(pack: Path, environment: Environment) -> PackedHead:
    """Writes the objects of HEAD to the file `pack`, and describes what it has packed. The call blocks.

    Raises `UsageError` if there is no repository with a HEAD here, and `RunError` if git fails.
    """
    try:
        commit = _text(environment, "rev-parse", "--verify", "HEAD^{commit}")
    except RunError as error:
        raise UsageError(f"A batch starts from the HEAD of a git repository, and there is none here. {error}") from None
    top = _text(environment, "rev-parse", "--show-toplevel")
    objects, stores = _objects(environment, top, commit, environment.variables)
    variables = {**environment.variables, "GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(stores)}
    with pack.open("wb") as file:
        git(environment, "pack-objects", "-q", "--stdout", input=objects, stdout=file, env=variables)
    folder = _text(environment, "rev-parse", "--show-prefix")
    return PackedHead(commit, folder, _excludes(environment), pack, _is_dirty(environment), os.path.realpath(top))


def _objects(environment: Environment, top: str, commit: str, variables: Mapping[str, str]) -> tuple[bytes, list[str]]:
    """Returns the ids of the objects of `commit` and of its checked-out submodules, and the submodules' object
    folders.
    """
    objects = git(
        environment, "-C", top, "rev-list", "--objects", "--no-object-names", "--no-walk", commit, "--", env=variables
    )
    stores: list[str] = []
    listing = git(environment, "-C", top, "ls-tree", "-r", "-d", "-z", commit, env=variables)
    for module_commit, name in re.findall(rb"(?:^|\0)160000 commit (\w+)\t([^\0]+)", listing):
        if os.path.exists(os.path.join(folder := os.path.join(top, os.fsdecode(name)), ".git")):
            with suppress(RunError):  # the submodule may not have fetched its commit
                own = user_variables(environment)
                inner, further = _objects(environment, folder, module_commit.decode(), own)
                store = git(environment, "-C", folder, "rev-parse", "--git-path", "objects", env=own).removesuffix(
                    b"\n"
                )
                objects, stores = objects + inner, [*stores, os.path.join(folder, os.fsdecode(store)), *further]
    return objects, stores


def _is_dirty(environment: Environment) -> bool:
    """Returns whether tracked files have uncommitted changes.

    No file system monitor or filter that the repository's config names is run.
    """
    named = _text(environment, "config", "--local", "--includes", "-z", "--list", "--name-only").split("\0")
    off = {"core.fsmonitor": "false", **{name: "" for name in named if name.startswith("filter.")}}
    variables = {**environment.variables, "GIT_CONFIG_COUNT": str(len(off))}
    for number, (name, value) in enumerate(off.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    status = "status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty"
    return bool(git(environment, "--no-optional-locks", *status, env=variables))


def _excludes(environment: Environment) -> str:
    usual = Path(environment.variables.get("XDG_CONFIG_HOME") or environment.expand_home("~/.config"), "git", "ignore")
    own = _text(environment, "config", "--type=path", f"--default={usual}", "core.excludesFile")
    texts = []
    for name in (own, _text(environment, "rev-parse", "--git-path", "info/exclude")):
        with suppress(OSError):
            texts.append(Path(environment.working_folder, name).read_text("utf-8-sig", "replace"))
    return "\n".join(texts)


def _text(environment: Environment, *arguments: str) -> str:
    return os.fsdecode(git(environment, *arguments)).removesuffix("\n")
