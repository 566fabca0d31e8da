"""These tests run the kernel's filters in a small interpreter, so they cover arm64 on any processor."""

import errno
import os
import struct

import pytest

if os.name != "posix" or os.uname().sysname != "Linux":
    pytest.skip("needs Linux", allow_module_level=True)

from harness.tracer import seccomp

X86, ARM, X86_32 = 0xC000003E, 0xC00000B7, 0x40000003
ALLOW, HOLD, ABSENT = 0x7FFF0000, 0x7FC00000, 0x50000 | errno.ENOSYS


def verdict(program, architecture, number, *arguments):
    call = struct.pack("iIQ6Q", number, architecture, 0, *arguments, *[0] * (6 - len(arguments)))
    steps, index, loaded = list(struct.iter_unpack("HBBI", program)), 0, 0
    while (step := steps[index])[0] != 0x06:
        code, if_true, if_false, value = step
        if code == 0x20:
            (loaded,) = struct.unpack_from("I", call, value)
        else:
            index += if_true if (loaded == value if code == 0x15 else loaded & value) else if_false
        index += 1
    return step[3]


@pytest.mark.parametrize(
    ("machine", "architecture", "openat", "unlinkat", "renameat", "read"),
    [("x86_64", X86, 257, 263, 264, 0), ("aarch64", ARM, 56, 35, 38, 63)],
)
def test_a_filter_holds_the_calls_that_write_and_no_others(machine, architecture, openat, unlinkat, renameat, read):
    program = seccomp.holding_filter(machine)
    held = (openat, 0, 0, os.O_WRONLY), (openat, 0, 0, os.O_TRUNC), (unlinkat,), (renameat,)
    assert {verdict(program, architecture, *call) for call in held} == {HOLD}
    assert {verdict(program, architecture, *call) for call in ((openat, 0, 0, os.O_RDONLY), (read,))} == {ALLOW}
    assert verdict(program, architecture, 425) == verdict(program, X86_32, read) == ABSENT
