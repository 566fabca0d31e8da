"""This module ends a child process together with everything that the child started, on Linux and macOS.

Run as a script, it kills the process sessions whose ids are its arguments.
"""

import atexit
import os
import signal
import subprocess
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

assert sys.platform != "win32"

# The reaper outlives us, however we die: its input ends, and it kills the sessions that are still listed.
_REAPER = """
trap '' HUP INT TERM
live=' '
while read -r sign group; do
  case $sign$live in
    +*) live="$live$group " ;;
    -*" $group "*) live="${live%% $group *} ${live#* $group }" ;;
  esac
done
[ "$live" = " " ] || "$@" $live
for group in $live; do kill -s KILL -- "-$group"; done
"""
# A child adds itself to the reaper's list, so there is no moment at which it runs unlisted.
_ENLIST = 'echo + $$ >&0; exec "$@" </dev/null'


class ProcessGroup:
    """A process group is a child and every process that the child starts.

    They all end when this process ends, even if this process is killed. The child leads a process session, so programs
    that make a group of their own, as `timeout` does, are included.
    """

    def __init__(self) -> None:
        self._id = 0
        self._sessions: set[int] = set()
        self._lists_itself = True

    def launch(self, argv: Sequence[str], with_input: bool = False) -> tuple[Sequence[str], dict[str, Any]]:
        """Returns the command line and the `Popen` options for a child with no terminal, and by default no input."""
        if with_input:
            self._lists_itself = False
            return argv, {"stdin": subprocess.PIPE, "start_new_session": True}
        return ["/bin/sh", "-c", _ENLIST, "sh", *argv], {"stdin": _reaper_input(), "start_new_session": True}

    def adopt(self, pid: int) -> None:
        self._id, self._sessions = pid, {pid}
        if not self._lists_itself:
            os.write(_reaper_input(), b"+ %d\n" % pid)

    def interrupt(self) -> None:
        self._signal_all(signal.SIGTERM)

    def break_in(self) -> bool:
        """Sends SIGINT to the child's group, as Ctrl+C does, and returns whether the signal was delivered."""
        return bool(self._id) and _signal([self._id], signal.SIGINT)

    def kill(self) -> None:
        self._signal_all(signal.SIGKILL)

    def is_alive(self) -> bool:
        return _signal(_groups(self._sessions), 0)

    def release(self) -> None:
        if self._id:
            with suppress(BrokenPipeError):
                os.write(_reaper_input(), b"- %d\n" % self._id)
            self._id, self._sessions = 0, set()

    def _signal_all(self, number: int) -> None:
        self._sessions = _with_descendants(self._sessions)
        _signal(_groups(self._sessions), number)


_reaper: list[tuple[subprocess.Popen[bytes], int]] = []


def _reaper_input() -> int:
    if not _reaper or _reaper[0][0].poll() is not None:
        read_end, write_end = os.pipe()
        null = subprocess.DEVNULL
        argv = ["/bin/sh", "-c", _REAPER, "sh", sys.executable, "-I", "-S", __file__]
        child = subprocess.Popen(
            argv, stdin=read_end, stdout=null, stderr=null, cwd="/", env={}, start_new_session=True
        )
        os.close(read_end)
        atexit.register(_dismiss, child, write_end)
        _reaper[:] = [(child, write_end)]
    return _reaper[0][1]


def _dismiss(reaper: subprocess.Popen[bytes], write_end: int) -> None:
    os.close(write_end)
    with suppress(subprocess.TimeoutExpired):
        reaper.wait(0.5)


def _members(sessions: Collection[int]) -> Iterator[tuple[int, int]]:
    """Yields the process id and the group id of each process in `sessions`."""
    for pid in _process_ids() if sessions else ():
        try:
            if os.getsid(pid) in sessions:
                yield pid, os.getpgid(pid)
        except OSError:
            continue


def _with_descendants(sessions: Collection[int]) -> set[int]:
    """Returns `sessions` together with the sessions that their processes have started, as `setsid` does.

    Such a session is found only for as long as its parent process lives.
    """
    found = set(sessions)
    if waiting := [pid for pid, _ in _members(sessions)]:
        children: dict[int, list[int]] = {}
        for pid, parent in _parents():
            children.setdefault(parent, []).append(pid)
        for pid in waiting:
            waiting += children.pop(pid, [])
            with suppress(OSError):
                found.add(os.getsid(pid))
    return found


def _signal(groups: Collection[int], number: int) -> bool:
    """Sends the signal `number` to each of `groups`, and returns whether any group received it."""
    has_reached = False
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
            has_reached = True
    return has_reached


def _groups(sessions: Collection[int]) -> set[int]:
    return {*sessions, *(group for _, group in _members(sessions))}


if sys.platform == "darwin":

    def _process_ids() -> list[int]:
        import ctypes

        ids = (ctypes.c_int * 100_000)()
        return [pid for pid in ids[: ctypes.CDLL(None).proc_listallpids(ids, ctypes.sizeof(ids))] if pid > 0]

    def _parents() -> list[tuple[int, int]]:
        numbers = [*map(int, subprocess.run(["/bin/ps", "-axo", "pid=,ppid="], capture_output=True).stdout.split())]
        return [*zip(numbers[::2], numbers[1::2], strict=True)]

else:

    def _process_ids() -> list[int]:
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]

    def _parents() -> list[tuple[int, int]]:
        found = []
        for pid in _process_ids():
            with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:
                found.append((pid, int(file.read().rpartition(b")")[2].split()[1])))
        return found


if __name__ == "__main__":
    _signal(_groups(_with_descendants([*map(int, sys.argv[1:])])), signal.SIGKILL)
