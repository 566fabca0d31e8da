"""This module caches the front matter of a folder's Markdown files, so that startup need not parse YAML."""

import json
import os
import zlib
from contextlib import suppress
from typing import Any

from harness import atomic
from harness.workspace.files.stamps import stamp
from harness.workspace.text.secrets import Secrets
from orca_daemon.addons import front_matter, reading
from orca_daemon.addons.front_matter import Fields
from orca_daemon.common.errors import UnusableError
from orca_daemon.common.launch import Folders

_VERSION = 2  # goes up when the same file would parse to something else
_HEAD_CHARS = 32_000


class FieldCache:
    """This cache keeps one folder's parsed front matter on disk. If the cache file is missing, broken or unwritable,
    only time is lost.
    """

    def __init__(self, folder: str, secrets: Secrets, folders: Folders) -> None:
        self._path = folders.state / "cache" / f"fields-{zlib.crc32(os.fsencode(folder)):08x}.json"
        self._secrets = secrets
        self._stored = self._load()
        self._used: dict[str, Any] = {}

    def fields(self, path: str) -> Fields:
        """Returns the front matter of the file at `path`, from the cache if the file has not changed.

        Raises `UnusableError` if the file cannot be read or parsed.
        """
        now = str(stamp(path))
        match self._stored.get(path):
            case [str(then), dict(fields), str(problem)] if then == now:
                pass
            case _:
                fields, problem = self._parse(path)
        self._used[path] = [now, fields, problem]
        if problem:
            raise UnusableError(problem)
        return fields

    def save(self) -> None:
        """Writes the entries that were looked up since the last `save` to disk, and drops the rest."""
        has_changed = self._used != self._stored
        self._stored, self._used = self._used, {}
        if has_changed:
            with suppress(OSError):
                self._path.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
                self._path.parent.mkdir(0o700, exist_ok=True)
                atomic.write(self._path, json.dumps({"version": _VERSION, "files": self._stored}).encode())

    def _parse(self, path: str) -> tuple[dict[str, Any], str]:
        # A failure to read may be temporary, so it is raised here and never cached.
        text = self._secrets.mask(reading.read(path, _HEAD_CHARS)[0])
        try:
            return dict(front_matter.parse(text)), ""
        except UnusableError as error:
            return {}, str(error)

    def _load(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, RecursionError):
            match json.loads(self._path.read_bytes()):
                case {"version": version, "files": dict(files)} if version == _VERSION:
                    return files
        return {}
