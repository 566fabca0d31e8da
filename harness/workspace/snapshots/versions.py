"""This module stores a snapshot's versions of the files that git's index cannot supply, and copies of their bytes. All
I/O here blocks.
"""

import hashlib
import json
import os
from contextlib import suppress
from typing import NamedTuple

IN_GIT, NOT_KEPT = -1, -2
_FIRST_IN_MEMORY = 1 << 60


class Version(NamedTuple):
    id: str
    """This is the id that git would give these bytes as a blob. It is empty if the bytes are not kept."""
    mode: int
    offset: int = IN_GIT
    """This is the position of the bytes in the file of copies, or else `IN_GIT` or `NOT_KEPT`."""
    size: int = -1
    """This is the file's size on disk, which tells whether git's blob was checked out with CRLF. It is negative if only
    git's index knows the size.
    """
    stamp: tuple[int, ...] = ()
    """As long as the file has this stamp, it has this version's bytes. The stamp is empty if the file was read too soon
    after it changed.
    """


class Versions:
    """This class holds the last known version of each file, where None means that the file does not exist. All copies
    go into one file, because making thousands of small files would be slow.
    """

    def __init__(self, folder: str) -> None:
        self.known: dict[str, Version | None] = {}
        self._list_path = os.path.join(folder, "versions.jsonl")
        self._copies = open(os.path.join(folder, "copies"), "a+b", buffering=0)  # noqa: SIM115
        self._in_memory: dict[int, bytes] = {}
        """These are the copies for which the disk had no room, by an offset that no copy on disk can have."""
        self._unsaved: set[str] = set()

    @property
    def stored_bytes(self) -> int:
        return self._copies.seek(0, os.SEEK_END) + sum(map(len, self._in_memory.values()))

    def put(self, path: str, version: Version | None) -> None:
        if path not in self.known or self.known[path] != version:
            self.known[path] = version
            self._unsaved.add(path)

    def copy(self, data: bytes) -> int:
        """Appends `data` to the file of copies, and returns its offset there."""
        offset = self._copies.seek(0, os.SEEK_END)
        with suppress(OSError):
            if self._copies.write(data) == len(data):
                return offset
        self._in_memory[offset := _FIRST_IN_MEMORY + len(self._in_memory)] = data
        return offset

    def read(self, version: Version) -> bytes | None:
        """Returns the copy of `version`, or None if the copy is damaged."""
        if version.offset >= _FIRST_IN_MEMORY:
            return self._in_memory.get(version.offset)
        self._copies.seek(version.offset)
        data = self._copies.read(version.size)
        return data if blob_id(data, len(version.id)) == version.id else None

    def save(self) -> None:
        """Writes the unsaved versions to disk, so that `load` finds everything that is known now."""
        if self._unsaved:
            with open(self._list_path, "a", encoding="ascii") as file:
                # The line break comes first, so that it ends a line that a full disk has cut short.
                file.write("\n" + json.dumps({path: self.known[path] for path in self._unsaved}))
            self._unsaved.clear()

    def load(self) -> None:
        """Reads what `save` has written. A line that was cut short is skipped, since the next save repeats it."""
        if os.path.exists(self._list_path):
            with open(self._list_path, encoding="ascii") as file:
                for line in file:
                    with suppress(ValueError):
                        for path, each in json.loads(line).items():
                            self.known[path] = each and Version(*each)._replace(stamp=tuple(each[4]))

    def close(self) -> None:
        self._copies.close()


def blob_id(data: bytes, length: int = 40) -> str:
    digest = hashlib.new("sha256" if length == 64 else "sha1", b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


def is_crlf_of(data: bytes, id: str) -> bool:
    """Returns whether `data` is the blob `id` with every line ending converted to CRLF."""
    return 0 < data.count(b"\r\n") == data.count(b"\n") and blob_id(data.replace(b"\r\n", b"\n"), len(id)) == id


def is_same_version(one: Version | None, other: Version | None) -> bool:
    if one is None or other is None:
        return one is other
    if one.offset == NOT_KEPT or other.offset == NOT_KEPT:
        return one.stamp == other.stamp
    return (one.id, one.size, one.mode) == (other.id, other.size, other.mode)
