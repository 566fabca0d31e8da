"""This module opens a connection to the shared daemon, and starts that daemon if need be."""

import io
import json
import os
import stat
import sys
import time

from harness.platform import link
from orca_daemon.joining import addresses

_TRIES = 3
_INHERITED = frozenset(
    [
        "HOME",
        "USER",
        "LOGNAME",
        "PATH",
        "LANG",
        "TZ",
        "TMPDIR",
        "LD_LIBRARY_PATH",
        "DBUS_SESSION_BUS_ADDRESS",
        "SYSTEMROOT",
        "COMSPEC",
        "USERPROFILE",
        "APPDATA",
        "LOCALAPPDATA",
        "TEMP",
        "TMP",
        "COMPUTERNAME",
    ]
)
"""The daemon's own process gets only these variables, and those of the locale, of Python and of the user's folders."""


class CannotShareError(Exception):
    """The daemon cannot be used. The message says why, and is empty if the user need not be told."""


class Joined:
    """This is an open connection, on which the daemon has given `answer` to the hello."""

    def __init__(self, connected: link.Link, hello: dict[str, object]) -> None:
        """Sends `hello`. Raises `OSError`, or `ValueError` if the daemon ends in place of an answer."""
        self.link = connected
        self.reader = io.BufferedReader(connected)
        connected.write(json.dumps(hello).encode() + b"\n")
        self.answer = json.loads(self.reader.readline())


def greet(address: str, hello: dict[str, object]) -> Joined | None:
    """Returns a connection to the daemon at `address`, or None if none answers there."""
    if (connected := link.connect(address)) is None:
        return None
    try:
        return Joined(connected, hello)
    except (OSError, ValueError):
        connected.close()
        return None


def join(arguments: list[str], *, may_start: bool, address: str | None = None) -> Joined:
    """Has the daemon take over the command line `arguments`, with this process's variables and folder. Raises
    `CannotShareError`.
    """
    try:
        address = address or addresses.own()
        hello: dict[str, object] = {"kind": "command", "arguments": arguments, "variables": dict(os.environ)}
        hello |= {"folder": os.path.realpath(os.getcwd()), "umask": umask()}
        hello |= {"isAttended": os.isatty(0) and os.isatty(2), "hasInput": has_piped_input()}
        joined = greet(address, hello)
        for tried in range(_TRIES if may_start else 0):
            if joined is None:
                time.sleep(0.05 * tried)  # a daemon that is ending may have taken the last connection
                _start(address)
                joined = greet(address, hello)
    except OSError as error:
        raise CannotShareError(f"{error}." if may_start else "") from None
    if joined is None:
        raise CannotShareError("It did not start. `orca-daemon doctor` names its log." if may_start else "")
    if (problem := joined.answer["problem"]) is not None:
        joined.link.close()
        raise CannotShareError(problem)
    return joined


def has_piped_input() -> bool:
    return sys.stdin is not None and stat.S_IFMT(os.fstat(0).st_mode) in (stat.S_IFIFO, stat.S_IFREG)


def umask() -> int:
    os.umask(found := os.umask(0o077))
    return found


def _start(address: str) -> None:
    """Starts a daemon, and returns once it or another one listens at `address`. Raises `OSError`."""
    import subprocess  # only the first window needs it

    prefixes = "LC_", "XDG_", "PYTHON_KEYRING_", *(() if sys.flags.ignore_environment else ("PYTHON",))
    variables = {name: each for name, each in os.environ.items() if name in _INHERITED or name.startswith(prefixes)}
    if moved := addresses.moved_state():
        variables["ORCA_DAEMON_HOME"] = moved
    python, needed = link.own_python()
    variables |= needed
    argv = [python, "-P", "-m", "orca_daemon.shared", address]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "env": variables}
    failure = OSError()
    for detaching in link.detached_options():
        try:
            started = subprocess.Popen(argv, cwd=os.path.abspath(os.sep), **options, **detaching)  # type: ignore[call-overload]
        except PermissionError as error:
            failure = error
            continue
        with started.stdout:
            said = started.stdout.read().decode(errors="replace").strip()
        started.poll()
        if said:
            raise OSError(said.rpartition("\n")[2].rstrip("."))
        return
    raise failure
