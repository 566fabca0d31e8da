"""This launcher runs each worker in a Daytona sandbox."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from daytona import AsyncDaytona, AsyncDaytonaV2Client, DaytonaError

from orca_daemon.common.errors import UsageError
from orca_daemon.fleet.launchers import Launcher, WorkerSpec, ending
from orca_daemon.fleet.launchers.rented import rented


@asynccontextmanager
async def open_launcher(setting: str | None) -> AsyncIterator[Launcher]:
    try:
        client = AsyncDaytona()
        service = client.v2
    except DaytonaError as error:
        raise UsageError(f"Cannot use Daytona: {error}") from None
    async with client:
        yield _Daytona(service, setting)


class _Daytona:
    def __init__(self, service: AsyncDaytonaV2Client, image: str | None) -> None:
        self._service = service
        self._image = image

    async def run(self, order: WorkerSpec) -> str:
        create = self._service.create(
            self._image,
            labels={"orca": order.name},
            lifecycle_policy={"timeout_seconds": order.lifetime, "on_timeout": "delete"},
            wait_seconds=0,  # the wait comes below, where it can be cancelled and a failure still deletes
        )
        async with rented(order.name, create, lambda sandbox: sandbox.delete()) as sandbox:
            if sandbox.state != "started":
                await sandbox.wait(timeout=order.lifetime)
            done = await sandbox.process.run(argv=["orca-daemon", *order.arguments], env=order.variables)
            return ending(done.exit_code, done.output)
