"""This module tells whether git would run a program that a repository names. It reads git's files, and starts
nothing.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from harness.environment import Environment
from harness.workspace.text.strings import BOM

_MAX_BYTES = 1_000_000
_SETTING = re.compile(r"(?im)(?:^|\])[ \t\r]*+(?=([a-z][\w-]*+)[ \t\r]*+=[ \t\r]*+(.{0,500}))")
_WHEN_LOOKING = {"clean", "command", "external", "fsmonitor", "path", "process", "program", "smudge", "textconv"}
_WHEN_CONNECTING = {"askpass", "gitproxy", "helper", "receivepack", "sshcommand", "uploadpack", "vcs"}
_WHEN_CHANGING = {
    "cmd",
    "defaultkeycommand",
    "driver",
    "editor",
    "hookspath",
    "packobjectshook",
    "alternaterefscommand",
}
_HARMLESS = re.compile(r"(?i)true|false|git-lfs (?:clean|smudge|filter-process)(?: --skip)?(?: -- %f)?|")


def runs_when_looking(top: str) -> bool:
    """Returns whether a read-only command such as `git status` may run a program that the repository names.

    `top` is the folder that holds the checkout's `.git`.
    """
    if (settings := _settings(top)) is None:
        return True
    is_partial = any(name in ("promisor", "partialclone") for name, _ in settings)  # then a read may fetch
    if _names_one(settings, _WHEN_LOOKING | (_WHEN_CONNECTING if is_partial else set())):
        return True
    folders = [Path(top, value) for name, value in settings if name == "hookspath"]
    if not all(re.fullmatch(r"[\w./ -]*", value) for name, value in settings if name == "hookspath"):
        return True
    return any(os.path.lexists(each / "post-index-change") for each in (*folders, _folders(top)[1] / "hooks"))


def runs_when_changing(top: str, environment: Environment) -> bool:
    """Returns whether a command such as `git commit` may run a hook, or a program that the repository names.

    A hook counts wherever it is stored, since most hooks run the project's tools.
    """
    settings, wanted = _settings(top), _WHEN_LOOKING | _WHEN_CONNECTING | _WHEN_CHANGING
    if settings is None or _names_one(settings, wanted) or any(value[:1] in ("!", '"') for _, value in settings):
        return True
    if any(_names_one(_read(file) or [], {"hookspath"}) for file in users_config_files(environment)):
        return True
    with suppress(OSError):
        return any(not name.endswith(".sample") for name in os.listdir(_folders(top)[1] / "hooks"))
    return False


def users_config_files(environment: Environment) -> list[Path]:
    """Returns the files that may hold the user's own git settings, whether or not they exist."""
    files = [Path(environment.home, ".gitconfig"), Path(environment.home, ".config/git/config")]
    if folder := environment.get("XDG_CONFIG_HOME"):
        files.append(Path(folder, "git/config"))
    if file := environment.get("GIT_CONFIG_GLOBAL"):
        files.append(Path(file))
    return [each for each in files if each.is_absolute()]


def _names_one(settings: list[tuple[str, str]], wanted: set[str]) -> bool:
    return any(name in wanted and not _HARMLESS.fullmatch(value) for name, value in settings)


def _settings(top: str) -> list[tuple[str, str]] | None:
    """Returns the checkout's git settings as pairs of a name, without its section, and a value.

    Returns None if the settings cannot be known.
    """
    own, common = _folders(top)
    if _text(own / "commondir") == ".\n":  # it is a copy's, where a confined command can add a submodule with settings
        return None
    first, second = _read(common / "config"), _read(own / "config.worktree")
    return None if first is None or second is None else first + second


def _read(file: Path) -> list[tuple[str, str]] | None:
    if not os.path.lexists(file):
        return []
    text = _text(file)
    return None if text is None else [(name.lower(), value.strip()) for name, value in _SETTING.findall(text)]


def _folders(top: str) -> tuple[Path, Path]:
    """Returns the checkout's own git folder, and the git folder that the checkout shares with other worktrees."""
    own = Path(top, ".git")
    if (pointer := _text(own)) is not None:
        own = Path(top, pointer.removeprefix("gitdir: ").rstrip("\r\n"))
    return own, own / (_text(own / "commondir") or "").rstrip("\r\n")


def _text(file: Path) -> str | None:
    with suppress(OSError, ValueError):
        if file.is_file() and file.stat().st_size <= _MAX_BYTES:
            return os.fsdecode(file.read_bytes()).removeprefix(BOM)
    return None
