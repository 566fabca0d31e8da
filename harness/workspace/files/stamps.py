"""This module takes a file's stamp, which is a cheap sign that the file may have changed. Only the content can confirm
a change.
"""

import os

Stamp = tuple[int, int, int, int] | None


def stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
