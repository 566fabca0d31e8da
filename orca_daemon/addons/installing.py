"""This module installs plugins in the state folder, and removes them."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from harness.kernel import RunError
from harness.workspace.files import paths
from orca_daemon.addons import manifest
from orca_daemon.common.errors import UnusableError, UsageError
from orca_daemon.common.launch import Launch

_PROTOCOLS = "https", "http", "ssh", "git", "file"
_GIT_URL = re.compile(rf"(?:{'|'.join(_PROTOCOLS)})://(?!-).+|\w[\w.-]*@\w[\w.-]*:(?![:-]).+")
_CLONE_SECONDS = 300
_MAX_FILES = 200_000
_MAX_BYTES = 2 * 10**9


def add(source: str, launch: Launch) -> str:
    """Installs the plugin from a folder or git URL, and returns its name.

    It replaces an installed plugin of the same name. After a failure, the installed plugin is unchanged.
    """
    folder = launch.environment.expand_home(source)
    if not os.path.isdir(folder) and not _GIT_URL.fullmatch(source):
        raise UsageError(f"{_shown(source)!r} is neither a folder nor a git URL.")
    with _scratch(launch) as scratch:
        new, old = scratch / "new", scratch / "old"
        if os.path.isdir(folder):
            _name(folder, source)  # checked before copying, since a folder that is no plugin may be huge
            _require_within_limits(folder, source)
            _copy(folder, new)
        else:
            _clone(source, new, launch)
            (new / ".git").rename(scratch / "git")  # .git holds the URL, which may contain a password
            _require_within_limits(str(new), source)
        target = launch.folders.plugins / _name(str(new), source)
        with FileLock(launch.folders.plugins / ".lock", timeout=10):
            try:
                if os.path.lexists(target):
                    target.rename(old)
                new.rename(target)
            except BaseException:
                if os.path.lexists(old) and not os.path.lexists(target):
                    old.rename(target)
                raise
    return target.name


def remove(name: str, launch: Launch) -> None:
    """Deletes the plugin and its data, even if it no longer loads."""
    if not manifest.is_name(name) or not os.path.lexists(launch.folders.plugins / name):
        raise UsageError(f"There is no plugin {name!r}. `orca-daemon plugin list` lists them.")
    with _scratch(launch) as scratch, FileLock(launch.folders.plugins / ".lock", timeout=10):
        (launch.folders.plugins / name).rename(scratch / "old")
        shutil.rmtree(launch.folders.plugin_data(name), ignore_errors=True)


@contextmanager
def _scratch(launch: Launch) -> Iterator[Path]:
    """Yields a temporary folder beside the plugins, so that one rename can add or remove a whole plugin."""
    try:
        launch.folders.state.mkdir(0o700, parents=True, exist_ok=True)
        launch.folders.plugins.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=launch.folders.plugins, ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    except OSError as error:
        raise RunError(f"Cannot change the plugins in {launch.folders.plugins}: {error}", code="storage") from error


def _name(folder: str, source: str) -> str:
    try:
        return manifest.load(folder, lambda warning: None).name
    except UnusableError as error:
        raise UsageError(f"{_shown(source)} is not an Agent Plugin: {error}.") from None


def _require_within_limits(folder: str, source: str) -> None:
    count = size = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        count += len(names)
        size += sum(os.lstat(os.path.join(parent, name)).st_size for name in names)
        if count > _MAX_FILES or size > _MAX_BYTES:
            limits = f"{_MAX_FILES:,} files and {_MAX_BYTES // 10**9} GB"
            raise UsageError(f"{_shown(source)} is too large: a plugin has at most {limits}.")


def _copy(folder: str, to: Path) -> None:
    if paths.is_within(os.path.realpath(folder), os.path.realpath(to)):
        raise UsageError(f"{folder} holds the folder that plugins are installed in.")
    # Links stay links: following one could bring in any file of the user's.
    shutil.copytree(folder, to, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    to.chmod(0o700)  # a folder that is read-only cannot be moved


def _clone(url: str, to: Path, launch: Launch) -> None:
    if not (git := launch.environment.find_program("git", [launch.environment.working_folder])):
        raise RunError("It takes git to add a plugin from a URL, and git is not installed.", code="plugin")
    command = [git, "clone", "--quiet", "--depth", "1", "--", url, str(to)]
    variables = {**launch.environment.variables, "GIT_ALLOW_PROTOCOL": ":".join(_PROTOCOLS)}
    try:
        done = subprocess.run(command, env=variables, capture_output=True, timeout=_CLONE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise RunError(f"git did not clone {_shown(url)} in {_CLONE_SECONDS} seconds.", code="plugin") from None
    if done.returncode:
        reason = done.stderr.decode("utf-8", "replace").strip()[-1000:]
        raise RunError(_shown(f"Cannot clone {url}: {reason}"), code="plugin")


def _shown(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
