"""This module asks the kernel whether anybody is writing a file."""

import fcntl
import os
import signal
import sys

assert sys.platform == "linux"


def is_open_for_writing(path: str) -> bool:
    """Returns whether any process is known to have the file open for writing, or mapped for that.

    The kernel refuses a read lease on such a file.
    """
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError:
        return False
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # the usual signal of a broken lease would kill us
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:  # any other error means that the file is not ours, or that its file system has no leases
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False
