"""This module stores what the tracer has seen, in a form that can be read back even if every process is killed.

A log is numbered, and has three kinds of file. `N.index` has one JSON entry on each line, `N.data` has the bytes of
small files, and each `N.K` is a copy of a large file or a hard link to a removed one. These are the entries:

    ["old", trace, path, version, made]            the command is about to change the file
    ["new", trace, path, version, shared, time]    it has finished; a later "new" takes the place of this one
    ["moved", trace, source, target]               the two files' changes are one move
    ["refused", trace, path, reason]               a write failed, because the old content could not be kept
    ["imported", trace]                            it has moved something in from a place that is not kept
    ["distrusted", trace, folder]                  it has put a tool's marker among files that it did not make
    ["ended", trace]                               its last process has ended

A version is null where there is no file. `made` says that a traced command made the file, and `shared` that another
process may have written it at the same time.
"""

import glob
import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

Entry = list[Any]


class Stamp(NamedTuple):
    """A stamp changes when its file does. It leaves out the time of change, which even a new hard link moves."""

    inode: int
    size: int
    modified_ns: int
    mode: int

    @staticmethod
    def at(path: str) -> "Stamp | None":
        """Returns the stamp of the file or link at `path`, or None if neither is there. Raises `OSError`."""
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            return Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode)
        return None


class KeptVersion(NamedTuple):
    stamp: Stamp
    place: tuple[int, int] | str | None
    """This is the offset and the length of the bytes in `N.data`, or the name of their own file, or None if they were
    not kept.
    """


class LogWriter:
    """This class writes one log in `folder`. Its methods that keep content raise `OSError`."""

    def __init__(self, folder: str, number: int) -> None:
        self.number = number
        self.copied_bytes = 0
        self.unwritten: list[Entry] = []
        """These are the last entries, for which the disk had no room."""
        self._prefix = os.path.join(folder, str(number))
        self._descriptors: dict[str, int] = {}
        self._data_size = 0
        self._file_count = 0

    def add(self, *entry: object) -> None:
        line = f"\n{json.dumps(entry)}".encode()
        with suppress(OSError):
            if not self.unwritten and os.write(self._descriptor("index"), line) == len(line):
                return
        self.unwritten.append(list(entry))

    def keep_bytes(self, data: bytes) -> tuple[int, int]:
        offset, rest = self._data_size, memoryview(data)
        os.lseek(descriptor := self._descriptor("data"), offset, os.SEEK_SET)  # over whatever a failed write has left
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        self._data_size += len(data)
        self.copied_bytes += len(data)
        return offset, len(data)

    def keep_link(self, path: str) -> str:
        os.link(path, kept := self._new_name(), follow_symlinks=False)
        return kept

    def keep_copy(self, path: str) -> str:
        import shutil  # few commands need it, and it takes a megabyte

        try:
            shutil.copy2(path, kept := self._new_name())
        except OSError:
            with suppress(OSError):
                os.unlink(kept)
            raise
        self.copied_bytes += os.path.getsize(kept)
        return kept

    def close(self) -> None:
        for descriptor in self._descriptors.values():
            os.close(descriptor)

    def _new_name(self) -> str:
        self._file_count += 1
        return f"{self._prefix}.{self._file_count}"

    def _descriptor(self, kind: str) -> int:
        if kind not in self._descriptors:
            self._descriptors[kind] = os.open(f"{self._prefix}.{kind}", os.O_WRONLY | os.O_CREAT, 0o600)
        return self._descriptors[kind]


class LogReader:
    """This class reads the log `number` in `folder`. `unwritten` are the entries that its writer could not store."""

    def __init__(self, folder: str, number: int, unwritten: list[Entry] | None = None) -> None:
        self._prefix = os.path.join(folder, str(number))
        self._unwritten = unwritten or []

    @staticmethod
    def all_in(folder: str) -> list["LogReader"]:
        numbers = sorted(int(name.partition(".")[0]) for name in glob.glob("*.index", root_dir=folder))
        return [LogReader(folder, number) for number in numbers]

    def entries(self) -> Iterator[Entry]:
        with suppress(FileNotFoundError), open(f"{self._prefix}.index", "rb") as file:
            for line in file:
                with suppress(ValueError):  # the line was cut short by a kill or a full disk
                    yield json.loads(line)
        yield from self._unwritten

    def read(self, offset: int, length: int) -> bytes:
        """Returns bytes from `N.data`. Raises `OSError` unless all of them are there."""
        if not length:
            return b""
        with open(f"{self._prefix}.data", "rb") as file:
            file.seek(offset)
            if len(data := file.read(length)) != length:
                raise OSError("the kept copy is cut short")
        return data

    def delete(self) -> None:
        for path in glob.glob(f"{glob.escape(self._prefix)}.*"):
            with suppress(OSError):
                os.unlink(path)


def version_from_json(stored: list[Any] | None) -> KeptVersion | None:
    if stored is None:
        return None
    stamp, place = stored
    return KeptVersion(Stamp(*stamp), (place[0], place[1]) if isinstance(place, list) else place)
