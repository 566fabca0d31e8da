"""This module implements the system-specific operations for Windows. It has been run under Wine only."""

import asyncio
import ctypes
import io
import msvcrt
import os
import re
import signal
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from ctypes import wintypes
from functools import cache
from typing import Any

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
_SET_QUOTA_TERMINATE_AND_RESUME, _SYNCHRONIZE = 0x0901, 0x100000
_SUSPENDED = 0x4
_WAIT_TIMEOUT = 0x102
_PAUSES = 0.001, 0.01, 0.05, 0.1, 0.2, 0.4
_LONG_FORM = re.compile(r"\\\\[?.]\\(?:(?=[a-z]:\\)|(UNC\\))", re.IGNORECASE)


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
        """Returns the arguments and options that start the child. It is suspended until `adopt`, since a process that
        it started sooner would be outside the job. If this process is killed in between, the child stays suspended.
        """
        if argv[0].lower().endswith((".bat", ".cmd")):
            argv = [argv[0], *_escaped_for_cmd(argv[1:])]
        stdin = subprocess.PIPE if with_input else subprocess.DEVNULL
        return argv, {"stdin": stdin, "creationflags": subprocess.CREATE_NO_WINDOW | _SUSPENDED}

    def adopt(self, pid: int) -> None:
        kernel32 = _kernel32()
        self._job = wintypes.HANDLE(kernel32.CreateJobObjectW(None, None))
        limits = ctypes.create_string_buffer(
            144 if sys.maxsize > 2**32 else 112
        )  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
        struct.pack_into("I", limits, 16, _KILL_ON_JOB_CLOSE)
        kernel32.SetInformationJobObject(self._job, _EXTENDED_LIMITS, limits, len(limits))
        process = wintypes.HANDLE(kernel32.OpenProcess(_SET_QUOTA_TERMINATE_AND_RESUME, False, pid))
        kernel32.AssignProcessToJobObject(self._job, process)
        ctypes.WinDLL("ntdll").NtResumeProcess(process)  # `Popen` has closed the handle that `ResumeThread` would need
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


def _escaped_for_cmd(arguments: Sequence[str]) -> list[str]:
    """Returns arguments that a batch file passes on whole with `%*`, as the shims of npm do.

    cmd reads them twice, and each time it takes `&` and the like for its own unless they are quoted or escaped. `Popen`
    quotes only an argument that has a blank. A `%NAME%` that names a variable is still replaced.
    """
    escaped, is_quoted = [], False
    for argument in arguments:
        has_blank = " " in argument or "\t" in argument
        text = ""
        for character in argument:
            is_quoted ^= character == '"'
            text += f"^^^{character}" if character in "&|<>^()" and is_quoted == has_blank else character
        escaped.append(text)
    return escaped


def replace_file(new: str, old: str) -> bool:
    """Replaces the file `old` with `new`, keeping the access lists and streams of `old`. Returns False if it cannot.

    Windows does this in several steps. Unless it is given a name for a backup, a failure between them loses `old`.
    """
    backup = ".old".join(os.path.splitext(new))
    is_replaced = bool(_kernel32().ReplaceFileW(old, new, backup, 0, None, None))
    if not is_replaced and os.path.exists(backup) and not os.path.exists(old):
        os.rename(backup, old)
    with suppress(OSError):
        os.unlink(backup)
    return is_replaced


def is_open_for_writing(path: str) -> bool:
    return False  # Windows itself refuses to replace such a file


def rename_new(source: str, target: str) -> None:
    copy_allowed = 2
    if not _kernel32().MoveFileExW(source, target, copy_allowed):
        raise ctypes.WinError(ctypes.get_last_error())


def rename_over(source: str, target: str | os.PathLike[str]) -> None:
    """Moves `source` over `target`. Windows refuses while anybody reads either, as a virus scanner does with a new
    file, so this tries for most of a second.
    """
    for pause in _PAUSES:
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(pause)
    return os.replace(source, target)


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


def plain_path(path: str) -> str:
    """Returns `path` without the prefix by which Windows marks a long path."""
    if not (prefix := _LONG_FORM.match(path)):
        return path
    return ("\\\\" if prefix[1] else "") + path[prefix.end() :]


def set_up_streams() -> None:
    """Has the standard streams use UTF-8. A redirected one would use a code page, which lacks most characters."""
    is_chosen = "PYTHONIOENCODING" in os.environ  # noqa: TID251 - the streams are this process's own
    for stream in () if is_chosen else (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def try_lock(descriptor: int) -> bool:
    os.lseek(descriptor, 2**31 - 2, os.SEEK_SET)  # a byte past the end, because a locked one cannot be read
    try:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    except OSError:
        return False
    return True


def unlock(descriptor: int) -> None:
    """Does nothing, since no child gets a copy of the descriptor, and closing it ends the lock."""


def login_shell_argv(marker: str, variables: Mapping[str, str]) -> list[str] | None:
    """Returns None, since every program on Windows gets the user's PATH without a login shell."""
    return None


def lower_priority(pid: int) -> None:
    """Does nothing, since Windows already favours a thread that wakes for input."""
