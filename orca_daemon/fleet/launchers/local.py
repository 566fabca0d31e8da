"""This launcher runs each worker as a child of this process."""

import os
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

from harness.workspace.processes.children import Child
from harness.workspace.processes.tasks import uninterrupted
from orca_daemon.fleet.launchers import Launcher, WorkerSpec, ending
from orca_daemon.fleet.scratch import scratch_folder
from orca_daemon.fleet.tail import Tail

_GRACE_SECONDS = 5


@asynccontextmanager
async def open_launcher(setting: str | None) -> AsyncIterator[Launcher]:
    yield Local()


class Local:
    async def run(self, order: WorkerSpec) -> str:
        """Runs a worker as a child process, in a temporary folder that is deleted even if the worker is killed."""
        with scratch_folder() as scratch:
            folder = str(scratch)
            variables = {**order.variables, **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), folder)}
            argv = [sys.executable, "-E", "-P", "-m", "orca_daemon", *order.arguments]
            return await run_to_end(argv, folder, variables)


async def run_to_end(argv: Sequence[str], folder: str, variables: Mapping[str, str], given: bytes = b"") -> str:
    """Runs `argv` with `given` as its input, and returns how it ended. The child never outlives this process."""
    tail = Tail()
    child = Child(tail.add)
    try:
        await uninterrupted(child.start(argv, folder, {**os.environ, **variables}, with_input=bool(given)))
        if given:
            child.send(given, is_last=True)
        return ending(await child.wait(), tail.text())
    finally:
        await uninterrupted(child.stop(_GRACE_SECONDS))
