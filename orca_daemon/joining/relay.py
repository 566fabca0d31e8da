"""This module passes an editor's bytes to the shared daemon and back, without reading them.

A daemon that ends the connection on purpose sends a NUL, which no message has, and then the exit code as one digit.
"""

import _thread
import os

from orca_daemon.joining.hello import Joined

_CHUNK_BYTES = 1 << 16


def relay(joined: Joined) -> int:
    """Relays until either side ends, and returns the exit code."""
    _thread.start_new_thread(_pass_input, (joined,))
    try:
        with open(1, "wb", closefd=False) as output:
            while data := joined.reader.read1(_CHUNK_BYTES):
                data, end, code = data.partition(b"\0")
                output.write(data)
                output.flush()
                if end:
                    return int(code or joined.reader.read(1) or 1)
    except OSError:  # the editor has gone
        return 0
    os.write(2, b"orca-daemon: the shared daemon has ended. `orca-daemon doctor` names its log.\n")
    return 1


def _pass_input(joined: Joined) -> None:
    try:
        while data := os.read(0, _CHUNK_BYTES):
            joined.link.write(data)
    except OSError:  # the daemon has gone, which the other thread reports
        return
    os._exit(0)  # that ends the connection too
