"""This module implements the system-specific operations for Windows. It is type-checked, but has not been run there."""

import asyncio
import ctypes
import msvcrt
import os
import signal
import struct
import subprocess
import sys
from collections.abc import Callable, Sequence
from ctypes import wintypes
from functools import cache
from typing import Any

from harness.environment import Environment
from harness.platform import powershell

assert sys.platform == "win32"

Shell = powershell.Shell
shell_argv = powershell.shell_argv
shell_for_model = powershell.for_model

SHELL_NAME = "PowerShell"
CHILD_VARIABLES = {
    "PYTHONIOENCODING": "utf-8"
}  # Python would print to a pipe in a code page that lacks most characters
VENV_PYTHON = "Scripts\\python.exe"
PYTHON_NAME = "py"  # `python` may only open the Store
HAS_FILE_MODES = False
REALPATH_MISSES_CASE = False
NO_WINDOW = subprocess.CREATE_NO_WINDOW
APPEND_FLAGS = os.O_RDWR | os.O_APPEND | os.O_BINARY
READ_FLAGS = os.O_RDONLY | os.O_BINARY
NAME, SANDBOX, TEMPORARY = "Windows", "", "$env:TEMP"
NAME_FOR_MODEL = NAME
SYSTEM_PATHS: tuple[str, ...] = ()
SYSTEM_SECRETS: tuple[str, ...] = ()

_KILL_ON_JOB_CLOSE = 0x2000
_BASIC_ACCOUNTING, _EXTENDED_LIMITS = 1, 9
_SET_QUOTA_AND_TERMINATE, _SYNCHRONIZE = 0x0101, 0x100000
_WAIT_TIMEOUT = 0x102


@cache
def _kernel32() -> Any:
    library = ctypes.WinDLL("kernel32", use_last_error=True)
    library.CreateJobObjectW.restype = library.OpenProcess.restype = wintypes.HANDLE
    return library


class ProcessGroup:
    """A process group is a Windows job object that holds a child and every process that the child starts.

    The job's handle closes when this process dies, which ends every process in the job.
    """

    def __init__(self) -> None:
        self._job: wintypes.HANDLE | None = None

    def launch(self, argv: Sequence[str], with_input: bool = False) -> tuple[Sequence[str], dict[str, Any]]:
        stdin = subprocess.PIPE if with_input else subprocess.DEVNULL
        return argv, {"stdin": stdin, "creationflags": subprocess.CREATE_NO_WINDOW}

    def adopt(self, pid: int) -> None:
        kernel32 = _kernel32()
        self._job = wintypes.HANDLE(kernel32.CreateJobObjectW(None, None))
        limits = ctypes.create_string_buffer(
            144 if sys.maxsize > 2**32 else 112
        )  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
        struct.pack_into("I", limits, 16, _KILL_ON_JOB_CLOSE)
        kernel32.SetInformationJobObject(self._job, _EXTENDED_LIMITS, limits, len(limits))
        process = wintypes.HANDLE(kernel32.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        kernel32.AssignProcessToJobObject(self._job, process)
        kernel32.CloseHandle(process)

    def interrupt(self) -> None:
        self.kill()  # a process without a console cannot be asked nicely

    def break_in(self) -> bool:
        return False

    def kill(self) -> None:
        if self._job:
            _kernel32().TerminateJobObject(self._job, 1)

    def is_alive(self) -> bool:
        accounting = ctypes.create_string_buffer(48)  # JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
        if self._job:
            _kernel32().QueryInformationJobObject(self._job, _BASIC_ACCOUNTING, accounting, len(accounting), None)
        return bool(struct.unpack_from("I", accounting, 40)[0])

    def release(self) -> None:
        if self._job:
            _kernel32().CloseHandle(self._job)
            self._job = None


def replace_file(new: str, old: str) -> bool:
    return bool(_kernel32().ReplaceFileW(old, new, None, 0, None, None))  # keeps access lists and streams


def is_open_for_writing(path: str) -> bool:
    return False  # Windows itself refuses to replace such a file


def rename_new(source: str, target: str) -> None:
    copy_allowed = 2
    if not _kernel32().MoveFileExW(source, target, copy_allowed):
        raise ctypes.WinError(ctypes.get_last_error())


def sync(path: str) -> None:
    """Waits until a file's content would outlast a power cut.

    A folder is skipped: Windows cannot open a folder this way, and NTFS journals its entries anyway.
    """
    if not os.path.isdir(path):
        with open(path, "r+b") as file:
            os.fsync(file.fileno())


def memory_bytes() -> int:
    kilobytes = ctypes.c_ulonglong()
    _kernel32().GetPhysicallyInstalledSystemMemory(ctypes.byref(kilobytes))
    return kilobytes.value * 1024


def is_running(pid: int) -> bool:
    process = wintypes.HANDLE(_kernel32().OpenProcess(_SYNCHRONIZE, False, pid))
    if not process:
        return False
    running: bool = _kernel32().WaitForSingleObject(process, 0) == _WAIT_TIMEOUT
    _kernel32().CloseHandle(process)
    return running


def on_stop_signal(callback: Callable[[], object]) -> None:
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(callback))


def uri_path(host: str, path: str) -> str:
    if host and host != "localhost":
        return f"//{host}{path}"
    return path[1:] if path[2:3] == ":" else path


def try_lock(descriptor: int) -> bool:
    os.lseek(descriptor, 2**31 - 2, os.SEEK_SET)  # a byte past the end, because a locked one cannot be read
    try:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    except OSError:
        return False
    return True


def login_shell_argv(marker: str, environment: Environment) -> list[str] | None:
    """Returns None, since every program on Windows gets the user's PATH without a login shell."""
    return None


def lower_priority(pid: int) -> None:
    """Does nothing, since Windows already favours a thread that wakes for input."""
