"""This module works out what a held system call would do, and to which paths.

A command sees the project at the same path as we do. It sees other things at other paths, such as its own `/tmp`, so
links are followed in its view of the files, through `/proc`.
"""

import ctypes
import errno
import os
import re
import struct
import sys
from typing import Literal, NamedTuple

assert sys.platform == "linux"

from harness.tracer import seccomp
from harness.tracer.seccomp import HeldCall, libc

Effect = Literal["open", "truncate", "chmod", "remove", "create", "link", "move", "swap"]

_CURRENT_FOLDER = -100
_NO_FOLLOW, _FOLLOW = 0x100, 0x400
_NO_REPLACE, _EXCHANGE = 1, 2
_HOW, _IN_ROOT = struct.Struct("3Q"), 0x10
_OWN_PROCESS = re.compile(r"/proc/(?:thread-)?self(?=/|$)")
_MAX_LINKS = 40
_MAX_PATH_BYTES = 4096

_NAMES = {number: name for name, number in seccomp.numbers().items()} if seccomp.IS_SUPPORTED else {}
_buffer = ctypes.create_string_buffer(_MAX_PATH_BYTES)
_OUR_MEMORY = struct.pack("PN", ctypes.addressof(_buffer), _MAX_PATH_BYTES)


class Operation(NamedTuple):
    effect: Effect
    path: str
    source: str = ""
    """For a link, a move or a swap, this is the existing path."""


def operation_of(call: HeldCall) -> Operation | None:
    """Returns what the call would do, or None if it would fail or change nothing.

    Raises `OSError` if that cannot be told, in which case the call must not go on.
    """
    try:
        if (name := _NAMES[call.number]) == "openat2":  # bubblewrap makes about a hundred of these for each command
            return _opening_by_structure(call.thread, call.arguments)
        return _decoded(call.thread, *_in_newest_form(name, call.arguments))
    except (FileNotFoundError, NotADirectoryError, ProcessLookupError):
        return None


def has_returned(thread: int, number: int) -> bool:
    """Returns whether the thread is known to have left the system call `number`. Of a running thread it is not."""
    try:
        with open(f"/proc/{thread}/syscall", "rb", buffering=0) as file:
            return file.read(20).partition(b" ")[0].strip() not in (b"running", b"%d" % number)
    except PermissionError:
        return False
    except OSError:
        return True


def _in_newest_form(name: str, arguments: list[int]) -> tuple[str, list[int]]:
    """Returns the newest system call that does the same as the call `name`, with its arguments."""
    first, second, third, fourth, *_ = arguments
    here = _CURRENT_FOLDER
    match name:
        case "open":
            return "openat", [here, first, second]
        case "creat":
            return "openat", [here, first, os.O_WRONLY | os.O_CREAT | os.O_TRUNC]
        case "unlink":
            return "unlinkat", [here, first]
        case "rename":
            return "renameat2", [here, first, here, second, 0]
        case "renameat":
            return "renameat2", [first, second, third, fourth, 0]
        case "link":
            return "linkat", [here, first, here, second, 0]
        case "symlink":
            return "symlinkat", [first, here, second]
        case "mknod":
            return "mknodat", [here, first]
        case "chmod":
            return "fchmodat2", [here, first, second, 0]
        case "fchmodat":
            return "fchmodat2", [first, second, third, 0]
    return name, arguments


def _decoded(thread: int, name: str, arguments: list[int]) -> Operation | None:
    def path(index: int, *, follows: bool = False) -> str:
        return _resolved(thread, arguments[index], _text(thread, arguments[index + 1]), follows)

    match name:
        case "openat":
            return _opening(thread, arguments[0], _text(thread, arguments[1]), arguments[2])
        case "unlinkat":
            return Operation("remove", path(0))
        case "renameat2":
            source, target = path(0), path(2)
            if source == target or (arguments[4] & _NO_REPLACE and _exists(thread, target)):
                return None
            return Operation("swap" if arguments[4] & _EXCHANGE else "move", target, source)
        case "linkat":
            return Operation("link", path(2), path(0, follows=bool(arguments[4] & _FOLLOW)))
        case "symlinkat":
            return Operation("create", path(1))
        case "mknodat":
            return Operation("create", path(0))
        case "truncate":
            return Operation("truncate", _resolved(thread, _CURRENT_FOLDER, _text(thread, arguments[0]), True))
        case "fchmod":
            return Operation("chmod", _resolved(thread, arguments[0], "", False))
        case _:
            return Operation("chmod", path(0, follows=not arguments[3] & _NO_FOLLOW))


def _opening_by_structure(thread: int, arguments: list[int]) -> Operation | None:
    """Decodes `openat2`, whose flags are in memory, where no filter can read them."""
    flags, _, resolving = _HOW.unpack(_memory(thread, arguments[2], _HOW.size))
    if not flags & seccomp.WRITING:
        return None
    given = _text(thread, arguments[1])
    if resolving & _IN_ROOT:
        top = _resolved(thread, arguments[0], "", False)
        given = _followed(thread, given, not flags & (os.O_NOFOLLOW | os.O_EXCL), top.rstrip("/"))
    return _opening(thread, arguments[0], given, flags)


def _opening(thread: int, folder: int, given: str, flags: int) -> Operation | None:
    is_only_new = flags & os.O_CREAT and flags & os.O_EXCL
    if flags & os.O_PATH:
        return None
    path = _resolved(thread, folder, given, not (is_only_new or flags & os.O_NOFOLLOW))
    if is_only_new:
        return Operation("open", path) if not _exists(thread, path) else None
    return Operation("open", path) if flags & os.O_CREAT or _exists(thread, path) else None


def _exists(thread: int, path: str) -> bool:
    return os.access(f"/proc/{thread}/root{path}", os.F_OK, follow_symlinks=False)


def _text(thread: int, address: int) -> str:
    found, end, _ = _memory(thread, address, _MAX_PATH_BYTES).partition(b"\0")
    if not end:
        raise OSError(errno.ENAMETOOLONG, "the path has no end")
    return os.fsdecode(found)


def _memory(thread: int, address: int, size: int) -> bytes:
    """Returns `size` bytes of the thread's memory, with zeros for any that lie past the end of that memory."""
    if (count := libc.process_vm_readv(thread, _OUR_MEMORY, 1, struct.pack("PN", address, size), 1, 0)) < 0:
        raise OSError(ctypes.get_errno(), "cannot read the call's arguments")
    return _buffer.raw[:count].ljust(size, b"\0")


def _resolved(thread: int, descriptor: int, given: str, follows: bool) -> str:
    """Returns the path without links that `given` leads to, starting at the thread's folder `descriptor`.

    A link at the very end is followed only with `follows`.
    """
    if given.startswith("/"):
        anchor, start = f"/proc/{thread}/root", ""
    else:
        number = ctypes.c_int(descriptor).value
        anchor = f"/proc/{thread}/cwd" if number == _CURRENT_FOLDER else f"/proc/{thread}/fd/{number}"
        start = os.readlink(anchor)
    if not given:
        return start
    folder, _, name = given.rpartition("/")
    parent = os.path.normpath(f"{start.rstrip('/')}/{folder.lstrip('/')}")
    is_plain = name not in ("", ".", "..") and ((start and not folder) or _real_folder(f"{anchor}/{folder}") == parent)
    if is_plain and not (follows and _link_target(f"{anchor}/{given}")):
        return f"{parent.rstrip('/')}/{name}"
    return _followed(thread, f"{start}/{given}", follows)


def _real_folder(path: str) -> str:
    try:
        descriptor = os.open(path, os.O_PATH | os.O_DIRECTORY)
    except OSError:
        return ""
    try:
        return os.readlink(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


def _followed(thread: int, path: str, follows: bool, top: str = "") -> str:
    """Resolves `path` one name at a time, taking the folder `top` for the root.

    The kernel would take an absolute link from our root, and not from the thread's.
    """
    if os.readlink(root := f"/proc/{thread}/root") != "/":
        raise PermissionError(errno.EPERM, "the process has changed its root")
    done, waiting, links = top, path.rstrip("/").split("/")[::-1], 0
    while waiting:
        if (name := waiting.pop()) in ("", "."):
            continue
        place = max(top, done.rpartition("/")[0], key=len) if name == ".." else f"{done}/{name}"
        own = _OWN_PROCESS.match(place)
        ours = f"/proc/{thread}{place[own.end() :]}" if own else root + place
        target = _link_target(ours) if name != ".." and (waiting or follows) else ""
        if not target:
            done = place
        elif (links := links + 1) > _MAX_LINKS:
            raise OSError(errno.ELOOP, "too many links")
        else:
            done = top if target.startswith("/") else done
            waiting += target.split("/")[::-1]
    return done or "/"


def _link_target(path: str) -> str:
    """Returns where the link at `path` points, or "" if there is no link."""
    try:
        return os.readlink(path)
    except OSError as error:
        if error.errno in (errno.EINVAL, errno.ENOENT, errno.ENOTDIR):
            return ""
        raise
