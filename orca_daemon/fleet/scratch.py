"""This module makes temporary folders that do not pile up, even if the process that owns them is killed."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.platform import system

_PREFIX = "orca-batch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yields a new temporary folder, which is locked during the block and deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        with (folder / "starting").open("wb") as starting:
            # The file is named "lock" only once it is locked, or `sweep` could delete the folder. The name is a
            # hard link, because some systems cannot rename an open file.
            system.try_lock(starting.fileno())
            os.link(folder / "starting", folder / "lock")
            yield folder


def sweep() -> None:
    """Deletes the scratch folders that were left behind by processes that have ended."""
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/lock"):
        with suppress(OSError):
            with lock.open("r+b") as file:
                is_abandoned = system.try_lock(file.fileno())
            if is_abandoned:
                shutil.rmtree(lock.parent)
