"""This module builds the kernel's filters, and answers the calls that they hold. See seccomp_unotify(2)."""

import ctypes
import errno
import fcntl
import os
import struct
import sys
from contextlib import suppress
from typing import NamedTuple

assert sys.platform == "linux"

libc = ctypes.CDLL(None, use_errno=True)

_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# Each system call has its number on x86_64 and then on aarch64, which lacks the older calls.
_NUMBERS = {
    "open": (2, None),
    "openat": (257, 56),
    "creat": (85, None),
    "truncate": (76, 45),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "link": (86, None),
    "linkat": (265, 37),
    "symlink": (88, None),
    "symlinkat": (266, 36),
    "mknod": (133, None),
    "mknodat": (259, 33),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "openat2": (437, 437),
    "io_uring_setup": (425, 425),
    "open_by_handle_at": (304, 265),
    "mount": (165, 40),
    "pivot_root": (155, 41),
    "open_tree": (428, 428),
    "open_tree_attr": (467, 467),
    "move_mount": (429, 429),
    "fsopen": (430, 430),
    "seccomp": (317, 277),
}
_ABSENT = "io_uring_setup", "open_by_handle_at"
"""These calls could write unseen. They fail as on an older kernel, so programs fall back to the calls that are held."""
_MOUNTING = "mount", "pivot_root", "open_tree", "open_tree_attr", "move_mount", "fsopen"

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_AT_REMOVEDIR = 0x200
_X32_BIT = 0x40000000

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _HOLD, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16

_SET_NO_NEW_PRIVILEGES, _SET_MODE_FILTER = 38, 1
_NEW_LISTENER, _UNINTERRUPTED_ONCE_RECEIVED = 8, 32
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")

_MACHINE = os.uname().machine
IS_SUPPORTED = _MACHINE in _ARCHITECTURES and sys.maxsize > 2**32


class HeldCall(NamedTuple):
    id: int
    thread: int
    number: int
    arguments: list[int]


def numbers(machine: str = _MACHINE) -> dict[str, int]:
    """Returns the number of each system call that `machine` has, by name."""
    column = list(_ARCHITECTURES).index(machine)
    return {name: number for name, each in _NUMBERS.items() if (number := each[column]) is not None}


def holding_filter(machine: str = _MACHINE) -> bytes:
    """Returns the filter that holds each call which could change a file.

    Writing through a descriptor or a memory map is not held, since the file was kept when it was opened for that.
    """
    rules = []
    for name, number in numbers(machine).items():
        if name in ("open", "openat"):
            rules.append(_by_flags(number, 1 if name == "open" else 2, WRITING, _HOLD, _ALLOW))
        elif name == "unlinkat":
            rules.append(_by_flags(number, 2, _AT_REMOVEDIR, _ALLOW, _HOLD))
        elif name in _ABSENT:
            rules.append(_always(number, _FAIL | errno.ENOSYS))
        elif name not in (*_MOUNTING, "seccomp"):
            rules.append(_always(number, _HOLD))
    return _program(machine, rules)


def mount_filter(machine: str = _MACHINE) -> bytes:
    """Returns the filter that forbids mounting, by which a command could reach the project under another name."""
    return _program(machine, [_always(numbers(machine)[name], _FAIL | errno.EPERM) for name in _MOUNTING])


def install() -> int:
    """Puts the calling thread, and every process that it starts, under the holding filter for good.

    Returns the listener, which is the descriptor that receives the held calls. Raises `OSError`.
    """
    code = holding_filter()
    held = ctypes.create_string_buffer(code, len(code))
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(held))
    libc.prctl(_SET_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    for flags in _NEW_LISTENER | _UNINTERRUPTED_ONCE_RECEIVED, _NEW_LISTENER:  # the first needs Linux 5.19
        if (listener := int(libc.syscall(numbers()["seccomp"], _SET_MODE_FILTER, flags, program))) >= 0:
            with suppress(OSError):
                fcntl.ioctl(listener, _SET_FLAGS, 1)  # from Linux 6.6, the two sides take turns on one core
            return listener
    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def receive(listener: int) -> HeldCall | None:
    """Returns the next held call, or None if its thread has been killed or interrupted meanwhile."""
    try:
        fcntl.ioctl(listener, _RECEIVE, notification := bytearray(_NOTIFICATION.size))
    except OSError:
        return None
    id, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
    return HeldCall(id, thread, number, arguments)


def answer(listener: int, call: HeldCall, error: int = 0) -> bool:
    """Lets the call go on, or makes it fail with the error number `error`. Returns False if nobody waits any more."""
    try:
        fcntl.ioctl(listener, _SEND, _RESPONSE.pack(call.id, 0, -error, 0 if error else 1))
    except OSError:
        return False
    return True


def _program(machine: str, rules: list[bytes]) -> bytes:
    """Returns a whole filter. The calls of any other architecture fail, since their numbers mean something else."""
    foreign = _step(_RETURN, _FAIL | errno.ENOSYS)
    checks = _step(_LOAD, _ARCHITECTURE_AT), _step(_IF_EQUAL, _ARCHITECTURES[machine], 1, 0), foreign
    number = _step(_LOAD, _NUMBER_AT), _step(_IF_ANY_BIT, _X32_BIT, 0, 1), foreign
    return b"".join([*checks, *number, *rules, _step(_RETURN, _ALLOW)])


def _always(number: int, verdict: int) -> bytes:
    return _step(_IF_EQUAL, number, 0, 1) + _step(_RETURN, verdict)


def _by_flags(number: int, argument: int, flags: int, if_any: int, otherwise: int) -> bytes:
    test = _step(_LOAD, _ARGUMENTS_AT + 8 * argument) + _step(_IF_ANY_BIT, flags, 0, 1)
    return _step(_IF_EQUAL, number, 0, 4) + test + _step(_RETURN, if_any) + _step(_RETURN, otherwise)


def _step(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)
