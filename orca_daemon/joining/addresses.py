"""This module works out where the shared daemon listens. Each user, state folder, machine and build has its own."""

import os
import sys
import zlib

import orca_daemon
from harness.platform import link


def own() -> str:
    """Returns the address of the daemon that runs the same code as this process. Raises `OSError`."""
    code = orca_daemon.__file__
    return _prefix() + _digest([orca_daemon.__version__, code, os.stat(code).st_mtime_ns, sys.prefix])


def of_all_builds() -> list[str]:
    """Returns the addresses that daemons of any version have for the same state. Some may be dead. Raises `OSError`."""
    folder, start = os.path.split(_prefix())
    return [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if name.startswith(start)]


def moved_state() -> str:
    """Returns the folder that ORCA_DAEMON_HOME names, as an absolute path, or "" if that is not set."""
    moved = os.environ.get("ORCA_DAEMON_HOME")
    return os.path.realpath(os.path.expanduser(moved)) if moved else ""


def _prefix() -> str:
    home = os.path.expanduser("~")
    usual = (os.environ.get(name) or os.path.join(home, folder) for name, folder in link.STATE_VARIABLES.items())
    state = [*map(os.path.realpath, (home, *usual)), moved_state()]
    return os.path.join(link.shared_folder(), f"daemon-{_digest([*state, *link.machine()])}-")


def _digest(parts: list[object]) -> str:
    data = ascii(parts).encode()
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"  # `hashlib` is slow to import
