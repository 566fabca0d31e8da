"""This module installs plugins in the state folder, and removes them."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from harness import atomic
from harness.kernel import RunError
from harness.workspace.files import paths
from orca_daemon.addons import claude_plugins, manifest, reading
from orca_daemon.common.errors import UnusableError, UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.common.showing import visible

_PROTOCOLS = "https", "http", "ssh", "git", "file"
_GIT_URL = re.compile(rf"(?:{'|'.join(_PROTOCOLS)})://(?!-).+|\w[\w.-]*@\w[\w.-]*:(?![:-]).+")
_CLONE_SECONDS = 300
_MAX_FILES = 200_000
_MAX_BYTES = 2 * 10**9


def add(source: str, names: Sequence[str], launch: Launch) -> Iterator[str]:
    """Installs the plugin from a folder or git URL, or else the plugins with `names` from the marketplace there, and
    yields the name of each.

    Each replaces an installed plugin of the same name. After a failure, that plugin is unchanged.
    """
    folder = launch.environment.expand_home(source)
    if not os.path.isdir(folder) and not _GIT_URL.fullmatch(source):
        raise UsageError(f"{_shown(source)!r} is neither a folder nor a git URL.")
    with _scratch(launch) as scratch:
        if not os.path.isdir(folder):
            _clone(source, Path(folder := str(scratch / "clone")), launch)
        is_plugin = any(os.path.lexists(Path(folder, each)) for each in ("plugin.json", claude_plugins.MANIFEST))
        if not names and (is_plugin or not Path(folder, claude_plugins.MARKETPLACE).exists()):
            _name(folder, source)  # checked before copying, since a folder that is no plugin may be huge
            yield _install(folder, source, {}, launch)
            return
        try:
            for name, entry in _chosen(os.path.realpath(folder), names, source).items():
                yield _install(_fetched(entry, os.path.realpath(folder), scratch, launch), name, entry, launch)
        except UnusableError as error:
            raise UsageError(f"Cannot install from {_shown(source)}: {error}.") from None


def _chosen(marketplace: str, names: Sequence[str], source: str) -> dict[str, dict[str, Any]]:
    entries = claude_plugins.catalogue(marketplace)
    wanted = [each.lower().partition("@")[0] for each in names]
    if not wanted or not entries.keys() >= set(wanted):
        rows = [
            f"  {name}: {' '.join(str(each.get('description', '')).split()):.100}" for name, each in entries.items()
        ]
        heading = f"{_shown(source)} is a marketplace. After it, name one or more of its plugins:"
        raise UsageError(visible("\n".join([heading, *rows])))
    return {name: entries[name] for name in wanted}


def _fetched(entry: Mapping[str, Any], marketplace: str, scratch: Path, launch: Launch) -> str:
    """Returns the folder of a marketplace's plugin, and first clones it if it lies elsewhere.
    Raises `UnusableError`.
    """
    match entry.get("source"):
        case str(path):
            return reading.inside(marketplace, os.path.join(marketplace, path))
        case {"source": "github" | "url" | "git-subdir", **place}:
            url = str(place.get("url") or place.get("repo"))
            if re.fullmatch(r"\w[\w.-]*/[\w.-]+", url):
                url = f"https://github.com/{url}"
            if not _GIT_URL.fullmatch(url):
                raise UnusableError(f"{_shown(url)!r:.200} is no git URL")
            clone = Path(tempfile.mkdtemp(dir=scratch), "clone").resolve()
            _clone(url, clone, launch, str(place.get("sha") or place.get("ref") or ""))
            return reading.inside(str(clone), os.path.join(clone, str(place.get("path", "."))))
    raise UnusableError(f"{entry.get('name')!r:.80} comes neither from a folder nor from git")


def _install(folder: str, source: str, entry: Mapping[str, Any], launch: Launch) -> str:
    """Copies a plugin into its place, and returns its name. Its `entry` in a marketplace may stand in for
    its manifest.
    """
    if not os.path.isdir(folder):
        raise UsageError(f"The folder of {_shown(source)} is missing.")
    _require_within_limits(folder, source)
    with _scratch(launch) as scratch:
        new, old = scratch / "new", scratch / "old"
        _copy(folder, new)
        if entry and not (new / "plugin.json").exists():
            _complete_manifest(os.path.realpath(new), entry)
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


def _complete_manifest(root: str, entry: Mapping[str, Any]) -> None:
    path = Path(reading.inside(root, os.path.join(root, claude_plugins.MANIFEST)))
    own = claude_plugins.document(root, claude_plugins.MANIFEST) if path.exists() else {}
    path.parent.mkdir(exist_ok=True)
    atomic.write(path, json.dumps({key: value for key, value in entry.items() if key != "source"} | own).encode())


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
        raise UsageError(f"{_shown(source)} is not a plugin: {error}.") from None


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
    # .git may hold a password. Links stay links: following one could bring in any file of the user's.
    shutil.copytree(folder, to, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    to.chmod(0o700)  # a folder that is read-only cannot be moved


def _clone(url: str, to: Path, launch: Launch, revision: str = "") -> None:
    """Fetches `revision` of a repository, or else its default branch, without its history."""
    if revision.startswith("-"):
        raise UnusableError(f"{revision!r:.80} is no revision")
    _git(url, launch, "clone", "--quiet", "--depth", "1", "--", url, str(to))
    if revision:
        _git(url, launch, "-C", str(to), "fetch", "--quiet", "--depth", "1", "origin", revision)
        _git(url, launch, "-C", str(to), "checkout", "--quiet", "FETCH_HEAD")


def _git(url: str, launch: Launch, *arguments: str) -> None:
    if not (git := launch.environment.find_program("git", [launch.environment.working_folder])):
        raise RunError("It takes git to add a plugin from a URL, and git is not installed.", code="plugin")
    command = [git, *arguments]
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
