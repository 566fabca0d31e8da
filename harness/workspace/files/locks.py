"""This module keeps writes to the same file from overlapping, across batches, sessions and processes."""

import asyncio
import os
import time
import zlib
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from harness.kernel import ToolError
from harness.platform import link
from harness.workspace.files import paths

_STRIPES = 4096  # files share a fixed set of lock files, which therefore never need cleaning up
_PATIENCE_SECONDS = 60


@asynccontextmanager
async def locked(*files: str) -> AsyncIterator[None]:
    from filelock import FileLock, Timeout  # slow to import, and many runs write nothing

    folder = link.shared_folder()
    stripes = {zlib.crc32(key.encode("utf-8", "replace")) % _STRIPES for key in paths.keys(*files)}
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with ExitStack() as held:
        for stripe in sorted(stripes):
            lock = FileLock(os.path.join(folder, f"{stripe}.lock"), thread_local=False)
            while True:
                try:
                    lock.acquire(blocking=False)
                    break
                except Timeout:
                    if time.monotonic() > deadline:
                        raise ToolError("Another session keeps this file locked. Try again later.") from None
                    await asyncio.sleep(0.005)
            held.callback(lock.release)
        yield
