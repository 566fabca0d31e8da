"""This launcher runs each worker in an E2B sandbox."""

import os
import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from e2b import AsyncSandbox, CommandExitException

from orca_daemon.common.errors import UsageError
from orca_daemon.fleet.launchers import Launcher, WorkerSpec, ending
from orca_daemon.fleet.launchers.rented import rented


@asynccontextmanager
async def open_launcher(setting: str | None) -> AsyncIterator[Launcher]:
    if not os.environ.get("E2B_API_KEY"):
        raise UsageError("Set E2B_API_KEY.")
    yield _E2b(setting)


class _E2b:
    def __init__(self, template: str | None) -> None:
        self._template = template

    async def run(self, order: WorkerSpec) -> str:
        create = AsyncSandbox.create(self._template, timeout=order.lifetime, metadata={"orca": order.name})
        async with rented(order.name, create, lambda sandbox: sandbox.kill()) as sandbox:
            command = shlex.join(["orca-daemon", *order.arguments])
            try:
                done = await sandbox.commands.run(command, envs=dict(order.variables), timeout=order.lifetime)
            except CommandExitException as failure:
                return ending(failure.exit_code, failure.stderr)
            return ending(done.exit_code, done.stderr)
