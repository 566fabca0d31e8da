"""This module starts the shared daemon at the address that is its argument.

Whoever starts it reads its output to the end, which comes once a daemon listens there. Any text says why none does.
"""

import gc
import os
import sys

from harness.platform import link
from orca_daemon.common.launch import Launch

_MAX_LOG_BYTES = 1_000_000


def main(address: str) -> None:
    link.leave_parent()
    gc.disable()  # nothing that the imports make is garbage
    launch = Launch.of_process({})
    log = _opened_log(str(launch.folders.log_file))
    try:
        listener = link.Listener(address)
    except FileExistsError:
        return
    for descriptor in 1, 2:
        os.dup2(log, descriptor)
    try:
        from orca_daemon.shared.serving import serve  # the first clients can connect meanwhile

        serve(listener, launch)
    finally:
        listener.withdraw()


def _opened_log(path: str) -> int:
    """Returns a descriptor that appends to the log. A log that has grown large is first moved aside."""
    try:
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        if os.path.exists(path) and os.path.getsize(path) > _MAX_LOG_BYTES:
            os.replace(path, f"{path}.old")
        with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as log:
            return os.dup(log.fileno())
    except OSError:  # clients are told of a state folder that cannot be written, when they need it
        return os.open(os.devnull, os.O_WRONLY)


if __name__ == "__main__":
    main(sys.argv[1])
