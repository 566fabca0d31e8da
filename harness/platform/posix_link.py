"""This module connects one user's processes on Linux and macOS, by a socket in a folder that only that user
can enter.
"""

import fcntl
import io
import os
import socket
import stat
import sys

assert sys.platform != "win32"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

STATE_VARIABLES = {"XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share"}
"""These variables move the user's config and state. Each has the folder in the home that stands for it if unset."""


class Link(io.RawIOBase):
    """A link is one end of a connection. One thread may read it while another writes it, and `close` wakes both."""

    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        try:
            return self._socket.recv_into(buffer)
        except ConnectionError:
            return 0

    def write(self, data: "ReadableBuffer", /) -> int:
        self._socket.sendall(data)
        return memoryview(data).nbytes

    def close(self) -> None:
        try:
            self._socket.shutdown(socket.SHUT_RDWR)
        except OSError:  # the other end has gone, or this one is closed already
            pass
        self._socket.close()
        super().close()


def connect(address: str) -> Link | None:
    """Returns a link to the process that listens at `address`, or None if none does."""
    connecting = socket.socket(socket.AF_UNIX)
    try:
        connecting.connect(address)
    except OSError:
        connecting.close()
        return None
    return Link(connecting)


class Listener:
    """A listener takes links at `address`. Making one raises `FileExistsError` if another process listens there, and
    otherwise replaces whatever a dead one has left. Any other failure is an `OSError`.
    """

    def __init__(self, address: str) -> None:
        self._address = address
        folder = os.open(os.path.dirname(address), os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)  # of two that start at once, the second must find the first listening
            if found := connect(address):
                found.close()
                raise FileExistsError(address)
            if os.path.lexists(address):
                os.unlink(address)
            self._socket = socket.create_server(address, family=socket.AF_UNIX, backlog=128)
            self._identity = os.stat(address)
        finally:
            os.close(folder)

    def accept(self) -> Link:
        """Waits for the next link. Raises `OSError`."""
        return Link(self._socket.accept()[0])

    def withdraw(self) -> None:
        """Gives the address up, so that another process can listen there."""
        try:
            if os.path.samestat(os.stat(self._address), self._identity):
                os.unlink(self._address)
        except FileNotFoundError:  # a cleaner of temporary files has been there
            pass


def shared_folder_name(name: str = "orca") -> str:
    """Returns the path of `shared_folder`, which need not exist."""
    parent = "/tmp" if os.access("/tmp", os.W_OK) else os.environ.get("TMPDIR", "/tmp")  # windows may differ on TMPDIR
    return os.path.join(parent, f"{name}-{os.getuid()}")


def shared_folder(name: str = "orca") -> str:
    """Returns a temporary folder that all of this user's processes on this machine agree on, and that nobody else can
    enter. Raises `OSError`.
    """
    os.makedirs(folder := shared_folder_name(name), 0o700, exist_ok=True)
    status = os.lstat(folder)
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode):
        raise PermissionError(f"{folder} belongs to another user")
    if status.st_mode & 0o077:
        os.chmod(folder, 0o700)
    return folder


def machine() -> list[str]:
    """Returns what tells this machine from another that sees the same temporary folder, as a container may."""
    places = (f"/proc/self/ns/{kind}" for kind in ("mnt", "net", "pid", "user"))
    return [os.readlink(each) for each in places if os.path.islink(each)]


def own_python() -> tuple[str, dict[str, str]]:
    """Returns the program that starts this Python again with no process in between, and the variables that it needs."""
    return sys.executable, {}


def detached_options() -> list[dict[str, object]]:
    """Returns the ways to have `Popen` start a process that outlives this one, best first."""
    return [{"start_new_session": True}]


def leave_parent() -> None:
    """Goes on in a process that is nobody's child, so that an editor which kills its children's tree misses it."""
    if os.fork():
        os._exit(0)
