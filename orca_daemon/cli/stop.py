"""`orca-daemon stop` ends the shared daemon, or the work of one of its sessions."""

import argparse

from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.joining import control


def main(options: argparse.Namespace, launch: Launch) -> int:
    if options.id:
        if (holder := control.holder_of(options.id)) is None:
            raise UsageError(f"No shared daemon has the session {options.id[:80]!r} open.")
        holder.stop(options.id)
        print("Its run and its processes have stopped.")
        return 0
    daemons = control.running()
    for daemon in daemons:
        daemon.stop()
        busy = [id for id, doing in daemon.sessions.items() if doing["isRunning"] or doing["isServing"]]
        print(f"Stopped the daemon, and the work of {', '.join(busy)}." if busy else "Stopped the daemon.")
    if not daemons:
        print("No shared daemon is running.")
    return 0
