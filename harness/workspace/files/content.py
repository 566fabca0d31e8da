"""This module represents a file or a link as a value: its bytes and its mode. All I/O here blocks."""

import codecs
import hashlib
import os
import stat
from contextlib import suppress
from typing import NamedTuple

from harness.workspace.files import disk
from harness.workspace.text.strings import BOM


class Content(NamedTuple):
    data: bytes
    """These are the bytes of the file, or the target of the link. For a file that is not loaded, they only identify
    it, by its size and its time.
    """
    mode: int
    """This is the `st_mode` that `os.lstat` reports, including the file type."""
    file: str = ""
    """If the bytes are too many to load, this is the path of a file that has them."""

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def digest(self) -> str:
        prefix = b"link:" if self.is_link else b""
        return hashlib.sha256(prefix + self.data).hexdigest()[:32]


def read(path: str) -> Content | None:
    """Returns the content of the link or ordinary file at `path`. Returns None for anything else, and for a file that
    cannot be read or is over the size limit.
    """
    try:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            return Content(os.fsencode(os.readlink(path)), status.st_mode)
        if stat.S_ISREG(status.st_mode) and status.st_size <= disk.MAX_FILE_BYTES:
            return Content(disk.read(path), status.st_mode)
    except OSError:
        pass
    return None


def unloaded(size: int, modified_ns: int, mode: int, file: str) -> Content:
    """Returns the content of a file without reading it. The NUL in its `data` makes it count as binary."""
    return Content(b"\0%d bytes, from %d" % (size, modified_ns), mode, file)


def identify(path: str) -> Content | None:
    """Returns the content of the ordinary file at `path` as `unloaded` does, or None if there is no such file."""
    with suppress(OSError):
        if stat.S_ISREG((status := os.lstat(path)).st_mode):
            return unloaded(status.st_size, status.st_mtime_ns, status.st_mode, path)
    return None


def find(path: str) -> Content | None:
    """Returns the content of the file or link at `path`, however large, or None if there is neither."""
    return read(path) or identify(path)


def is_at(path: str, digest: str | None) -> bool:
    """Returns whether `path` has the content with this digest. None stands for no file."""
    if digest is None:
        return find(path) is None
    return any(found and found.digest == digest for found in (identify(path), read(path)))


def create(path: str, content: Content) -> None:
    """Creates the file or link at `path`, and any missing parent folders. A tree of empty folders at `path` is removed
    first. Raises `OSError` instead of replacing anything else, or of writing through a link.
    """
    if is_behind_link(path):
        raise FileExistsError(path)
    if os.path.isdir(path):
        disk.remove_empty(folder for folder, _, _ in os.walk(path, topdown=False) if not os.path.islink(path))
    if content.is_link:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.symlink(os.fsdecode(content.data), path)
    elif content.file:
        disk.create_copy(path, content.file, stat.S_IMODE(content.mode))
    else:
        disk.create(path, content.data, stat.S_IMODE(content.mode))


def is_behind_link(path: str) -> bool:
    """Returns whether a parent folder of `path` has become a link, so that the path now leads somewhere else."""
    folder = os.path.dirname(path)
    return os.path.normcase(os.path.realpath(folder)) != os.path.normcase(folder)


def kind_of(mode: int) -> tuple[bool, bool]:
    """Returns whether `mode` describes a link, and whether it describes an executable file. As in git, no other part of
    a mode counts as a change.
    """
    return stat.S_ISLNK(mode), stat.S_ISREG(mode) and bool(mode & stat.S_IXUSR)


def is_same(one: Content | None, other: Content | None) -> bool:
    """Returns whether two files have the same bytes and are of the same kind. None stands for no file."""
    if one is None or other is None:
        return one is other
    return one.data == other.data and kind_of(one.mode) == kind_of(other.mode)


def mark_of(data: bytes) -> bytes:
    """Returns the UTF-8 byte-order mark if `data` starts with it, and otherwise no bytes."""
    return codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""


def text_of(found: Content | None, encoding: str) -> str | None:
    """Returns the content as text, including any byte-order mark. Returns None unless the content is text that encodes
    back to the same bytes.
    """
    try:
        text = found.data.decode(encoding, "surrogateescape") if found and not found.is_link else "\0"
        is_exact = found and "\0" not in text and text.encode(encoding, "surrogateescape") == found.data
    except UnicodeError:
        return None
    return text if is_exact else None


def utf8_text(found: Content | None) -> str | None:
    """Returns the content as UTF-8 text without the byte-order mark, or None in the cases where `text_of` returns
    None.
    """
    return (text := text_of(found, "utf-8")) and text.removeprefix(BOM)
