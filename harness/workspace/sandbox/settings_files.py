"""This module shows confined commands the settings of git and of package managers, without the passwords in them.
Everything here blocks.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from harness import atomic
from harness.environment import Environment
from harness.workspace.files.checkouts import linked_folder
from harness.workspace.files.stamps import Stamp, stamp
from harness.workspace.sandbox.walls import Walls
from harness.workspace.snapshots import git
from harness.workspace.text.passwords import without_passwords

_IN_HOME = ".gitconfig .config/git/config .npmrc .cargo/config.toml .config/go/env .m2/settings.xml"
_OF_PIP_AND_UV = ".config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml"
_OF_THE_SYSTEM = "/etc/gitconfig", "/etc/pip.conf"
_NAMING_A_FILE = "PIP_CONFIG_FILE", "UV_CONFIG_FILE", "NPM_CONFIG_USERCONFIG", "GIT_CONFIG_GLOBAL"
_VARIABLE_FOR = {
    "GIT_CONFIG_GLOBAL": ".gitconfig .config/git/config",
    "NPM_CONFIG_USERCONFIG": ".npmrc",
    "PIP_CONFIG_FILE": ".config/pip/pip.conf .pip/pip.conf",
    "UV_CONFIG_FILE": ".config/uv/uv.toml",
}
_MAX_BYTES = 1_000_000


def of_user(root: str, environment: Environment) -> list[str]:
    """Returns the user's settings files, with those that their git config includes or names."""
    found = [os.path.join(environment.real_home, each) for each in f"{_IN_HOME} {_OF_PIP_AND_UV}".split()]
    found += [*_OF_THE_SYSTEM, *filter(os.path.isabs, map(environment.get, _NAMING_A_FILE))]
    with suppress(git.GitError):
        found += _named_by_git(root, environment)
    return list(dict.fromkeys(found))


def of_checkout(top: str) -> list[str]:
    """Returns the checkout's git config, unless its `.git` leads to a place that commands are not shown."""
    file = os.path.join(linked_folder(top) or os.path.join(top, ".git"), "config")
    return [file] if os.path.realpath(file) == file else []


def redirect(walls: Walls, environment: Environment) -> tuple[dict[str, str], dict[str, str]]:
    """Does without the stand-ins of `walls`: hides each real file, and opens its copy where that lies.

    Returns the variables and the settings of git that lead tools to the copies. A file for which there is none, such as
    Maven's, is only hidden.
    """
    copies, walls.stand_ins = walls.stand_ins, {}
    variables, for_git = dict[str, str](), dict[str, str]()
    for path, copy in copies.items():
        walls.limit(path, "none")
        walls.open(copy, "read")
        if os.path.isfile(os.path.join(folder := os.path.dirname(path), "HEAD")):
            pattern = re.sub(r"[*?[\\]", r"\\\g<0>", folder)
            for_git |= {f"includeIf.gitdir:{pattern}{below}.path": copy for below in ("", "/worktrees/*")}
    for name, usual in _VARIABLE_FOR.items():
        files = [environment.get(name), *(os.path.join(environment.real_home, each) for each in usual.split())]
        if found := copies.get(os.path.realpath(next(filter(os.path.isfile, files), ""))):
            variables[name] = found
    return variables, for_git


class SettingsFiles:
    """This class keeps the copies without passwords in `folder`, and renews each when its file changes."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._known: dict[str, tuple[Stamp, str | None]] = {}

    def show(self, walls: Walls, files: Iterable[str]) -> None:
        """Lets a command within `walls` read `files`. If it has been given the network, it gets the passwords for
        Python's registries too.
        """
        for path in filter(os.path.isfile, files):
            is_whole = walls.has_network and path.endswith(tuple(_OF_PIP_AND_UV.split()))
            with suppress(OSError):
                if walls.right_at(real := os.path.realpath(path)) == "write":
                    continue
                if not is_whole and (copy := self._copy_of(real)):
                    walls.replace(path, copy)
                else:
                    walls.open(path, "read")

    def _copy_of(self, path: str) -> str | None:
        """Returns the path of the file's copy, or None if the file has no password."""
        now = stamp(path)
        if path not in self._known or self._known[path][0] != now:
            with open(path, encoding="utf-8", errors="surrogateescape", newline="") as file:
                cleaned = without_passwords(text := file.read(_MAX_BYTES))
            copy = None
            if cleaned != text or len(text) == _MAX_BYTES:
                os.makedirs(self._folder, exist_ok=True)
                copy = os.path.join(self._folder, os.urandom(8).hex())
                atomic.write(copy, cleaned.encode("utf-8", "surrogateescape"))
            self._known[path] = now, copy
        return self._known[path][1]


def _named_by_git(root: str, environment: Environment) -> Iterator[str]:
    """Yields the files that the user's own git settings come from or name. A repository's settings open nothing."""
    if not (program := environment.find_program("git", [root])):
        return
    listing = [program, "config", "--list", "--show-scope", "--show-origin", "-z"]
    fields = os.fsdecode(git.GitProcess(listing, root, git.user_variables(environment)).output()).split("\0")
    for scope, origin, setting in zip(fields[::3], fields[1::3], fields[2::3], strict=False):
        name, _, value = setting.partition("\n")
        if scope in ("system", "global"):
            named = [environment.expand_home(value)] if name in ("core.excludesfile", "core.attributesfile") else []
            yield from filter(os.path.isabs, [origin.removeprefix("file:"), *named])
