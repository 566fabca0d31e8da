"""This module represents a file or a link as a value: its bytes and its mode. All I/O here blocks."""

import hashlib
import os
import stat
from typing import NamedTuple

from harness.workspace.files import disk


class Content(NamedTuple):
    data: bytes
    """These are the bytes of the file, or the target of the link."""
    mode: int
    """This is the `st_mode` that `os.lstat` reports, including the file type."""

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
