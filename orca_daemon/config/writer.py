"""This module changes the user's config file, and leaves its comments and layout alone."""

import codecs
import os
from collections.abc import Mapping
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
    from filelock import FileLock

    values = config.checked({key: value for key, value in changes.items() if value is not None}, "{}")
    try:
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock"), timeout=10):
            config.read_table(file)
            path = os.path.realpath(file)  # often a link into a dotfiles repository
            old = disk.read(path) if os.path.exists(path) else None
            new = _edited(old or b"", {**changes, **values}, profile)
            disk.create(path, new, 0o600) if old is None else disk.replace(path, old, new)
    except (OSError, disk.ChangedMeanwhileError) as error:
        raise ConfigError(f"Cannot write {file}: {str(error) or 'it changed meanwhile'}.") from error


def _edited(content: bytes, changes: Mapping[str, object], profile: str | None) -> bytes:
    import tomlkit.items

    text = content.decode("utf-8-sig")
    document = tomlkit.parse(text.replace("\r\n", "\n") or f"version = {config.FORMAT}\n")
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
    written = (orphans + tomlkit.dumps(document)).replace("\n", "\r\n" if "\r\n" in text else "\n")
    bom = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    return bom + written.encode()
