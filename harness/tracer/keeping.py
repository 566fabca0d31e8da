"""This module decides how each version of a file is kept: as bytes in the log, by a hard link, as a copy, or not."""

import errno
import os
import stat
from contextlib import suppress
from typing import Literal

from harness.tracer.log import KeptVersion, LogWriter, Stamp

SMALL_BYTES = 20_000_000
MAX_COPIED_BYTES = 2_000_000_000
MAX_FILES = 100_000
"""`MAX_COPIED_BYTES` and `MAX_FILES` limit what one log keeps. Past them, a write that would destroy
something fails.
"""

_QUICK_BYTES = 256_000_000  # once this much is copied, removed files are linked, and new content is read only later

Danger = Literal["overwritten", "removed", "none"]
"""A danger says what a system call may do to the bytes of a file."""


class Keeper:
    """A keeper puts versions of files into one log."""

    def __init__(self, log: LogWriter) -> None:
        self.log = log
        self._file_count = 0
        self._links: dict[int, str] = {}
        """This maps the inode of each file that is kept by a hard link to that link."""

    def old_version(self, path: str, stamp: Stamp, danger: Danger) -> KeptVersion:
        """Keeps the file as it is now. Raises `OSError` if its bytes are in danger and cannot be kept."""
        self._file_count += 1
        try:
            if self._file_count > MAX_FILES:
                raise OSError(errno.EDQUOT, f"the command has changed over {MAX_FILES:,} files")
            return KeptVersion(stamp, self._place(path, stamp, danger))
        except OSError:
            if danger == "none":
                return KeptVersion(stamp, None)
            raise

    def new_version(self, path: str, stamp: Stamp, max_bytes: int) -> KeptVersion:
        """Keeps the file as a command has left it, if it has at most `max_bytes`. Otherwise its stamp must do."""
        with suppress(OSError):
            if stamp.size <= max_bytes and self.log.copied_bytes < _QUICK_BYTES:
                return KeptVersion(stamp, self.log.keep_bytes(_read(path, stamp)))
        return KeptVersion(stamp, None)

    def protect(self, stamp: Stamp) -> None:
        """Turns our hard link to a file into a copy, since the file is about to be overwritten under another name.

        Raises `OSError`.
        """
        if link := self._links.get(stamp.inode):
            os.replace(self._copy(link, stamp), link)
            del self._links[stamp.inode]

    def _place(self, path: str, stamp: Stamp, danger: Danger) -> tuple[int, int] | str | None:
        is_quick = stamp.size <= SMALL_BYTES and self.log.copied_bytes < _QUICK_BYTES
        if is_quick or stat.S_ISLNK(stamp.mode):
            with suppress(OSError):  # a link needs neither room on the disk nor the right to read
                return self.log.keep_bytes(_read(path, stamp))
        if danger == "removed":
            with suppress(OSError):  # the state folder may be on another file system
                self._links[stamp.inode] = self._links.get(stamp.inode) or self.log.keep_link(path)
                return self._links[stamp.inode]
        return None if danger == "none" else self._copy(path, stamp)

    def _copy(self, path: str, stamp: Stamp) -> str:
        if self.log.copied_bytes + stamp.size > MAX_COPIED_BYTES:
            raise OSError(errno.EDQUOT, f"over {MAX_COPIED_BYTES // 10**9} GB would have to be copied")
        return self.log.keep_copy(path)


def _read(path: str, stamp: Stamp) -> bytes:
    if stat.S_ISLNK(stamp.mode):
        return os.fsencode(os.readlink(path))
    with open(path, "rb", buffering=0) as file:
        return file.readall()
