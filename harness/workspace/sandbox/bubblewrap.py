"""This module confines commands on Linux, using bubblewrap."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress

from harness.environment import Environment
from harness.tracer.client import MOUNT_FILTER
from harness.workspace.files import paths
from harness.workspace.processes.children import shell_argv
from harness.workspace.sandbox.walls import Right, SandboxError, Walls

HIDDEN_TEXT = "# The sandbox hides this file."
"""A command that reads a hidden file gets this text. The text is a comment, so a program that loads `.env` goes on."""

_NAMESPACES = "--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--as-pid-1"
_LISTENING = "0A"
_MAKE_SOCKETS = """
import _socket, _struct, sys
made = [_socket.socket(int(sys.argv[1])) for _ in range(int(sys.argv[2]))]
numbers = b"".join(_struct.pack("i", each.fileno()) for each in made)
_socket.socket(fileno=0).sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)])
"""
_APPARMOR = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
_PROFILE = "/etc/apparmor.d/bwrap-userns-restrict"
_LOAD_PROFILE = (
    "sudo sh -c 'apt-get install -y apparmor-profiles && install -m 644 "
    f"/usr/share/apparmor/extra-profiles/bwrap-userns-restrict {_PROFILE} && apparmor_parser -r {_PROFILE}'"
)


class Bubblewrap:
    """This class confines the commands of one session with bubblewrap.

    It keeps its files in `folder`, and takes no program from the folders listed in `outside`.

    One idle process holds a network and a process table for the session, and each command joins them. So a server that
    one command starts can be reached and stopped by the next command. All commands end with the idle process, which
    ends when this process closes the idle process's input or dies.
    """

    temporary = "/tmp"
    shows_stand_ins = True

    def __init__(self, folder: str, outside: Collection[str], environment: Environment) -> None:
        self._environment = environment
        self._bwrap = _program("bwrap", "bubblewrap", outside, environment)
        self._nsenter = _program("nsenter", "util-linux", outside, environment)
        self._shell = shell_argv("echo; read _", outside, environment)
        self._listener: socket.socket | None = None
        self._holder: tuple[subprocess.Popen[bytes], int] | None = None
        self._temporary, self._blank = os.path.join(folder, "tmp"), os.path.join(folder, "hidden")
        os.makedirs(self._temporary, exist_ok=True)
        with open(self._blank, "w", encoding="ascii") as file:
            print(HIDDEN_TEXT, file=file)

    def prefix(self, walls: Walls, folder: str) -> list[str]:
        joining = [*self._joining(), "--mount", "--pid", "--ipc"]
        if not walls.has_network:
            joining.append("--net")
        # In a user namespace of its own, a command cannot look through /proc at the files that another process sees.
        own = [self._bwrap, "--unshare-user", "--cap-drop", "ALL", "--chdir", folder]
        if walls.is_traced:
            own += "--seccomp", MOUNT_FILTER
        return [*joining, *own, *self._mounts(walls), "--"]

    def proxy_listener(self) -> socket.socket:
        self._holder_id()
        if self._listener is None:
            (listener,) = self.new_sockets(socket.AF_INET, 1)
            listener.bind(("127.0.0.1", 0))
            listener.listen(128)
            self._listener = listener
        return self._listener

    def new_sockets(self, family: socket.AddressFamily, count: int) -> list[socket.socket]:
        """Has a short-lived process make the sockets, since one with several threads cannot join a namespace."""
        if sys.platform != "linux":
            raise SandboxError("Only Linux has namespaces.")
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                program = [sys.executable, "-I", "-S", "-c", _MAKE_SOCKETS, str(int(family)), str(count)]
                made = subprocess.run(
                    [*self._joining(), "--net", *program], stdin=theirs.fileno(), capture_output=True, cwd="/"
                )
            if made.returncode:
                raise refusal(made.stderr.decode(errors="replace"))
            found = [socket.socket(fileno=each) for each in socket.recv_fds(ours, 1, count)[1]]
        for each in found:
            each.set_inheritable(False)
        return found

    def servers(self) -> dict[int, str]:
        found = dict[int, str]()
        for table, loopback in ("tcp6", "::1"), ("tcp", "127.0.0.1"):
            with suppress(OSError), open(f"/proc/{self._holder_id()}/net/{table}", encoding="ascii") as file:
                rows = (line.split() for line in file)
                found |= {int(row[1][-4:], 16): loopback for row in rows if row[3] == _LISTENING}
        if self._listener:
            found.pop(self._listener.getsockname()[1], None)
        return found

    def close(self) -> None:
        if self._holder:
            self._holder[0].communicate()
            self._holder = self._listener = None

    def _joining(self) -> list[str]:
        return [self._nsenter, f"--target={self._holder_id()}", "--user", "--preserve-credentials"]

    def _mounts(self, walls: Walls) -> Iterator[str]:
        places: dict[str, Right] = dict(walls.boundaries())
        places |= dict.fromkeys(walls.pinned(), "write")
        links = {link: target for link, target in walls.links.items() if walls.right_at(link) == "none"}
        # The way to a project under /tmp must not lead through folders that a command can swap.
        firsts = {
            "/".join(path.split("/")[:3])
            for path in (*places, *links, *walls.stand_ins)
            if paths.is_within("/tmp", path)
        }
        places |= dict.fromkeys(firsts - places.keys() - links.keys(), "none")
        emptied = [] if "/" in places else ["/"]
        for path in sorted({*places, "/tmp"}, key=lambda each: each.split("/")):
            if (right := places.get(path)) is None:
                yield from ("--bind", self._temporary, path)
            elif right != "none":
                yield from ("--bind-try" if right == "write" else "--ro-bind-try", path, path)
            elif os.path.isdir(path):
                emptied.append(path)
                yield from ("--tmpfs", path)
            elif os.path.lexists(path):  # it may have gone since it was listed
                yield from ("--ro-bind", self._blank, path)
        for link, target in links.items():
            yield from ("--symlink", target, link)
        for path, stand_in in walls.stand_ins.items():
            yield from ("--ro-bind", stand_in, path)
        if walls.right_at(home := self._environment.real_home) == "none":
            yield from ("--dir", home)
        yield from ("--dev", "/dev", "--proc", "/proc")
        for path in emptied:
            yield from ("--remount-ro", path)

    def _holder_id(self) -> int:
        if self._holder is None or self._holder[0].poll() is not None:
            self.close()
            self._holder = self._start_holder()
        return self._holder[1]

    def _start_holder(self) -> tuple[subprocess.Popen[bytes], int]:
        read_end, write_end = os.pipe()
        argv = [self._bwrap, *_NAMESPACES, "--dev-bind", "/", "/", "--proc", "/proc", "--info-fd", str(write_end)]
        with open(read_end, "rb") as info:
            with open(write_end, "wb"):
                holder = subprocess.Popen(
                    [*argv, *self._shell],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[write_end],
                    cwd="/",
                    env={},
                    start_new_session=True,
                )
            assert holder.stdout
            if (said := holder.stdout.readline()) != b"\n":
                raise refusal((said + holder.communicate()[0]).decode(errors="replace"))
            return holder, json.load(info)["child-pid"]


def refusal(said: str) -> SandboxError:
    """Returns the error for a failure of bubblewrap or nsenter, with a likely fix. `said` is what the program
    printed.
    """
    if os.path.exists("/.dockerenv") or os.path.exists("/run/.containerenv"):
        fix = "This is a container. Start it so that it may make user namespaces and mount /proc."
    elif _is_limited_by_apparmor() and not os.path.exists(_PROFILE):
        fix = f"Ubuntu limits user namespaces. To allow them for bubblewrap alone, run: {_LOAD_PROFILE}"
    elif _is_limited_by_apparmor():
        fix = (
            f"Ubuntu limits user namespaces, and {_PROFILE} has not lifted that for bubblewrap. To lift it for every "
            "program, run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
        )
    else:
        fix = "Allow user namespaces: sysctl user.max_user_namespaces must be above 0."
    return SandboxError(f"bubblewrap does not work here ({' '.join(said.split())[:300]})", fix)


def _is_limited_by_apparmor() -> bool:
    with suppress(OSError), open(_APPARMOR, encoding="ascii") as file:
        return file.read().strip() == "1"
    return False


def _program(name: str, package: str, outside: Collection[str], environment: Environment) -> str:
    if path := environment.find_program(name, outside):
        return path
    raise SandboxError(f"{name} is not installed", f"Install the package {package}.")
