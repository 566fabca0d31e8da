"""This module implements the system-specific operations for Linux and macOS."""

import asyncio
import fcntl
import os
import shutil
import signal
import stat
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress

from harness.platform import posix_processes, posix_shells

assert sys.platform != "win32"

ProcessGroup = posix_processes.ProcessGroup
Shell = posix_shells.Shell
shell_for_model = posix_shells.for_model

SHELL_NAME = "bash"
"""Commands are written in the syntax of this shell."""
CHILD_VARIABLES: dict[str, str] = {}
VENV_PYTHON = "bin/python"
PYTHON_NAME = "python3"
HAS_FILE_MODES = True
REALPATH_MISSES_CASE = sys.platform == "darwin"
"""This is true where file names usually ignore letter case, while `realpath` leaves the case as it was typed."""
NO_WINDOW = 0
APPEND_FLAGS = os.O_RDWR | os.O_APPEND
READ_FLAGS = os.O_RDONLY | os.O_NONBLOCK  # opening a pipe must not wait for a writer

_ACCESS_LIST = "system.posix_acl_access"


if sys.platform == "darwin":
    NAME, SANDBOX, TEMPORARY = "macOS", "Seatbelt", "$TMPDIR"
    NAME_FOR_MODEL = "macOS, with BSD's tools and not GNU's (sed -i '', no grep -P, no timeout)"
    _OWN_PATHS = "/System", "/Library", "/Applications", "/var/db/timezone", "/var/db/dyld", "/var/select"
else:
    NAME, SANDBOX, TEMPORARY = "Linux", "bubblewrap", "/tmp"
    """`TEMPORARY` is how a confined command names the folder in which it may keep temporary files."""
    NAME_FOR_MODEL = NAME
    _OWN_PATHS = "/lib", "/lib32", "/lib64", "/sys", "/snap", "/home/linuxbrew/.linuxbrew"

SYSTEM_PATHS = (
    "/usr",
    "/bin",
    "/sbin",
    "/etc",
    "/etc/resolv.conf",
    "/opt",
    "/nix/store",
    "/run/current-system",
    *_OWN_PATHS,
)
"""A confined command can read these paths of the system."""
SYSTEM_SECRETS = "/etc/*shadow*", "/etc/ssh/ssh_host_*_key", "/etc/ssl/private", "/etc/sudoers*", "/Library/Keychains"


def shell_argv(command: str, find_program: Callable[[str], str | None]) -> list[str]:
    return [find_program("bash") or "/bin/sh", "-c", command]


def replace_file(new: str, old: str) -> bool:
    """Replaces the file `old` with `new`, keeping the owner, mode and extended attributes of `old`.

    Returns False if those cannot be carried over, or if `old` cannot be replaced.
    """
    status, made = os.stat(old), os.stat(new)
    try:
        if (made.st_uid, made.st_gid) != (status.st_uid, status.st_gid):
            os.chown(new, status.st_uid, status.st_gid)
        _copy_attributes(old, new)
        os.chmod(new, stat.S_IMODE(status.st_mode))
        os.replace(new, old)
    except OSError:  # also for a file that is a mount point, as in many containers
        return False
    return True


if sys.platform == "darwin":

    def _copy_attributes(source: str, target: str) -> None:
        import ctypes

        acl_and_xattr = 0b101
        if ctypes.CDLL(None, use_errno=True).copyfile(os.fsencode(source), os.fsencode(target), None, acl_and_xattr):
            raise OSError(ctypes.get_errno(), "copyfile failed")

    def is_open_for_writing(path: str) -> bool:
        return False  # macOS has no quick way to tell

else:
    from harness.tracer import leases

    is_open_for_writing = leases.is_open_for_writing

    def _copy_attributes(source: str, target: str) -> None:
        try:
            names = os.listxattr(source)
        except OSError:  # the file system has no extended attributes
            return
        if _ACCESS_LIST in os.listxattr(target):  # inherited from the folder, which the old file may predate
            os.removexattr(target, _ACCESS_LIST)
        for name in names:
            os.setxattr(target, name, os.getxattr(source, name))


def rename_new(source: str, target: str) -> None:
    """Moves `source` to `target`. Raises `FileExistsError` instead of replacing anything."""
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:  # the target exists, or there are no hard links between these two places
        if os.path.lexists(target):
            raise FileExistsError(target) from None
        try:
            shutil.move(source, target)
        except OSError:
            if os.path.lexists(source) and os.path.lexists(target):
                os.unlink(target)  # the target is only a copy, and may be incomplete
            raise
        return
    try:
        os.unlink(source)
    except OSError:
        os.unlink(target)
        raise


def rename_over(source: str, target: str | os.PathLike[str]) -> None:
    """Moves `source` to `target` in one step, in the place of any file that is there."""
    os.replace(source, target)


def sync(path: str) -> None:
    """Waits until a file's content, or a folder's entries, would outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


def on_stop_signal(callback: Callable[[], object]) -> None:
    """Has the running loop call `callback` when the user or the system asks this process to stop."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, callback)


def uri_path(host: str, path: str) -> str:
    return path


def plain_path(path: str) -> str:
    """Returns the usual spelling of an absolute path, where the system has several that `realpath` keeps apart."""
    return path


def set_up_streams() -> None:
    """Does nothing, since the locale says what a reader of our standard streams expects."""


def try_lock(descriptor: int) -> bool:
    """Tries to lock an open file, and returns False if the lock is held already.

    The lock lasts until the descriptor is closed or this process dies. Other processes can still read the file.
    """
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # a network file system without locks
        pass
    return True


def unlock(descriptor: int) -> None:
    """Ends the lock of a file that is about to be closed. A child that another thread is starting has a copy of the
    descriptor for a moment, and would keep the lock.
    """
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_UN)


def login_shell_argv(marker: str, variables: Mapping[str, str]) -> list[str] | None:
    """Returns a command line that prints, between two markers, the PATH that the user's shell files set.

    Returns None if this process came from a terminal and so has that PATH already, or if the user's shell is unknown.
    """
    shell = variables.get("SHELL", "")
    if variables.get("TERM", "dumb") != "dumb" or not os.path.isabs(shell):  # a terminal's shell has read the files
        return None
    return [shell, "-i", "-l", "-c", f"echo {marker}; /usr/bin/printenv PATH; echo {marker}"]


def lower_priority(pid: int) -> None:
    """Lowers the priority of a child process, so that it gives way to the user's typing and to our own event loop."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, 10)
