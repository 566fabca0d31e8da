"""This module changes the user's config file, and leaves its comments and layout alone."""

import codecs
import os
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from harness.workspace.files import disk
from orca_daemon import config
from orca_daemon.config import ConfigError

_HARD_TO_TYPE_AGAIN = "key_variable", "key_command", "headers"
"""When one of these settings is removed, it stays in the file as a comment."""


def save(file: Path, changes: Mapping[str, object], profile: str | None = None) -> None:
    """Sets keys in the user's config file, at the top level or in `profile`. A value of None removes its key.

    Blocks. If it raises `ConfigError`, nothing has changed.
    """
    values = config.checked({key: value for key, value in changes.items() if value is not None}, "{}")
    _change(file, file.with_suffix(".lock"), lambda text: _edited(text, {**changes, **values}, profile))


def text_of(file: Path) -> str:
    """Returns a config file's text with LF line endings, or the start of a new one. Raises `ConfigError`."""
    config.read_table(file)
    return (file.read_text("utf-8-sig") if file.is_file() else "") or f"version = {config.FORMAT}\n"


def rewrite(file: Path, old: str, new: str, lock: Path) -> None:
    """Gives a config file the text `new` if it still has the text `old`. If it raises `ConfigError`, nothing has
    changed.
    """

    def replaced(text: str) -> str:
        if text != old:
            raise disk.ChangedMeanwhileError
        table = {config.plain_key(key): value for key, value in tomllib.loads(new).items() if key != "version"}
        config.checked(table, f"{file}: {{}}")
        return new

    _change(file, lock, replaced)


def _change(file: Path, lock: Path, edit: Callable[[str], str]) -> None:
    """Replaces the file's text by what `edit` makes of it, and keeps its line endings and its byte-order mark."""
    from filelock import FileLock

    try:
        for each in file, lock:
            each.parent.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(lock, timeout=10):
            path = os.path.realpath(file)  # often a link into a dotfiles repository
            old = disk.read(path) if os.path.exists(path) else None
            text = edit(text_of(file)).replace("\n", "\r\n" if b"\r\n" in (old or b"") else "\n")
            new = text.encode("utf-8-sig" if (old or b"").startswith(codecs.BOM_UTF8) else "utf-8")
            disk.create(path, new, 0o600) if old is None else disk.replace(path, old, new)
    except (OSError, disk.ChangedMeanwhileError) as error:
        raise ConfigError(f"Cannot write {file}: {str(error) or 'it changed meanwhile'}.") from error


def _edited(text: str, changes: Mapping[str, object], profile: str | None) -> str:
    import tomlkit.items

    document = tomlkit.parse(text)
    table: Any = document
    if profile:
        table = table[next(key for key in document if config.plain_key(key) == "profiles")][profile]
    spellings = {config.plain_key(key): key for key in table}
    orphans = ""  # a comment outlasts the setting that it stood beside
    for key, value in changes.items():
        if value is not None:
            table[spellings.get(key, key)] = value
        elif key in spellings:
            item = table.item(name := spellings[key])
            if isinstance(item, tomlkit.items.Item) and (item.trivia.comment or key in _HARD_TO_TYPE_AGAIN):
                orphans += "".join(f"# {line}\n" for line in tomlkit.dumps({name: item}).strip().split("\n"))
            del table[spellings[key]]
    return orphans + tomlkit.dumps(document)
