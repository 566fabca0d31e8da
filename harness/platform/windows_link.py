"""This module connects one user's processes on Windows, by a named pipe. It has been run under Wine only.

An address is a file in a private folder. It has the pipe's name, which is random so that nobody else can take it first.
Windows lets only the user who made a pipe write to it, and a link on which nothing is said leads nowhere.
"""

import io
import os
import sys

assert sys.platform == "win32"

import _winapi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

STATE_VARIABLES = {"LOCALAPPDATA": "AppData\\Local"}
"""These variables move the user's config and state. Each has the folder in the home that stands for it if unset."""

_BYTES_AND_LOCAL_ONLY, _BUFFER_BYTES, _BUSY_MS = 0x8, 65536, 2000
_DETACHED_IN_A_NEW_GROUP, _OUTSIDE_THE_JOB = 0x208, 0x1000000


class Link(io.RawIOBase):
    """A link is one end of a connection. One thread may read it while another writes it, and `close` wakes both."""

    def __init__(self, handle: int) -> None:
        self._handle = handle

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        try:
            reading, _ = _winapi.ReadFile(self._handle, len(view := memoryview(buffer)), overlapped=True)
            count, _ = reading.GetOverlappedResult(True)
        except BrokenPipeError:
            return 0
        view[:count] = reading.getbuffer() or b""
        return count

    def write(self, data: "ReadableBuffer", /) -> int:
        writing, _ = _winapi.WriteFile(self._handle, bytes(data), overlapped=True)
        return writing.GetOverlappedResult(True)[0]

    def close(self) -> None:
        if not self.closed:
            _winapi.CloseHandle(self._handle)
        super().close()


def connect(address: str) -> Link | None:
    """Returns a link to the process that listens at `address`, or None if none does."""
    try:
        if _is_abandoned(address):
            return None
        with open(address, encoding="ascii") as file:
            _winapi.WaitNamedPipe(name := file.read(), _BUSY_MS)
        access, flags = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE, _winapi.FILE_FLAG_OVERLAPPED
        return Link(_winapi.CreateFile(name, access, 0, _winapi.NULL, _winapi.OPEN_EXISTING, flags, _winapi.NULL))
    except OSError:
        return None


class Listener:
    """A listener takes links at `address`. Making one raises `FileExistsError` if another process listens there, and
    otherwise replaces whatever a dead one has left. Any other failure is an `OSError`.
    """

    def __init__(self, address: str) -> None:
        self._name = rf"\\.\pipe\orca-{os.urandom(16).hex()}"
        self._waiting = self._new_pipe(_winapi.FILE_FLAG_FIRST_PIPE_INSTANCE)
        _is_abandoned(address)
        self._file = open(address, "x", encoding="ascii")  # noqa: SIM115 - that it is open shows that we listen
        self._file.write(self._name)
        self._file.flush()

    def accept(self) -> Link:
        """Waits for the next link. Raises `OSError`."""
        try:
            _winapi.ConnectNamedPipe(self._waiting, overlapped=True).GetOverlappedResult(True)
        finally:
            connected, self._waiting = Link(self._waiting), self._new_pipe(0)
        return connected

    def withdraw(self) -> None:
        """Gives the address up, so that another process can listen there."""
        self._file.close()
        _is_abandoned(self._file.name)

    def _new_pipe(self, flags: int) -> int:
        flags |= _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED
        count = _winapi.PIPE_UNLIMITED_INSTANCES
        return _winapi.CreateNamedPipe(
            self._name, flags, _BYTES_AND_LOCAL_ONLY, count, _BUFFER_BYTES, _BUFFER_BYTES, 0, _winapi.NULL
        )


def shared_folder_name(name: str = "orca") -> str:
    """Returns the path of `shared_folder`, which need not exist."""
    return os.path.join(os.environ.get("LOCALAPPDATA") or os.path.expanduser("~\\AppData\\Local"), "Temp", name)


def shared_folder(name: str = "orca") -> str:
    """Returns a temporary folder that all of this user's processes on this machine agree on, and that nobody else can
    enter. Raises `OSError`.
    """
    os.makedirs(folder := shared_folder_name(name), exist_ok=True)
    return folder


def machine() -> list[str]:
    """Returns what tells this machine from another that sees the same temporary folder."""
    return [os.environ.get("COMPUTERNAME", "")]


def own_python() -> tuple[str, dict[str, str]]:
    """Returns the program that starts this Python again with no process in between, and the variables that it needs.

    The `python.exe` of a virtual environment is a launcher, which would keep the daemon's output open as long as it
    runs.
    """
    if sys.prefix == sys.base_prefix:
        return sys.executable, {}
    return vars(sys)["_base_executable"], {"__PYVENV_LAUNCHER__": sys.executable}


def detached_options() -> list[dict[str, object]]:
    """Returns the ways to have `Popen` start a process that outlives this one, best first."""
    return [{"creationflags": _DETACHED_IN_A_NEW_GROUP | each} for each in (_OUTSIDE_THE_JOB, 0)]


def leave_parent() -> None:
    """Does nothing, since a detached process on Windows does not depend on its parent."""


def _is_abandoned(address: str) -> bool:
    """Deletes the address unless a listener holds it open, and returns whether it is gone."""
    try:
        os.unlink(address)
    except FileNotFoundError:
        pass
    except PermissionError:
        return False
    return True
