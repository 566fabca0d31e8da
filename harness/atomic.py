"""This module replaces our own files atomically: a reader finds the old content or the new, even after a crash."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from harness.platform import system


@contextmanager
def replacing(path: str | os.PathLike[str], mode: int = 0o600, *, durable: bool = False) -> Iterator[BinaryIO]:
    """Yields a new file, which takes the place of `path` if the block ends without an error.

    With `durable`, the new content is flushed to the disk before the replacement, so that it also survives a power cut.
    """
    folder, name = os.path.split(path)
    new = os.path.join(folder, f".{name[:100]}.{os.urandom(4).hex()}.new")
    try:
        with open(new, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        system.rename_over(new, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(new)
        raise


def write(path: str | os.PathLike[str], data: bytes, mode: int = 0o600, *, durable: bool = False) -> None:
    with replacing(path, mode, durable=durable) as file:
        file.write(data)
