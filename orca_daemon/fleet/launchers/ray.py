"""This launcher runs each worker as a Ray task with one CPU. Ray places and queues the tasks."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, chdir
from dataclasses import replace

import ray

from orca_daemon.common.errors import UsageError
from orca_daemon.fleet import address
from orca_daemon.fleet.launchers import Launcher, WorkerSpec
from orca_daemon.fleet.launchers.local import Local
from orca_daemon.fleet.scratch import scratch_folder


@asynccontextmanager
async def open_launcher(setting: str | None) -> AsyncIterator[Launcher]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Ray puts the current folder on its workers' path, where a project's own `harness` would hide ours.
    with scratch_folder() as scratch:
        (empty := scratch / "empty").mkdir()
        try:
            with chdir(empty):
                ray.init(include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise UsageError(f"Cannot join Ray: {error}") from None
        try:
            yield _Ray()
        finally:
            ray.shutdown()


class _Ray:
    def __init__(self) -> None:
        # The runner tries a task again by itself, with a new token.
        self._remote = ray.remote(num_cpus=1, max_retries=0)(_on_node)
        self._has_other_nodes = len({node["NodeManagerAddress"] for node in ray.nodes() if node["Alive"]}) > 1

    async def run(self, order: WorkerSpec) -> str:
        if self._has_other_nodes and address.is_loopback(address.checked(order.url, True).host):
            return "other nodes cannot dial loopback. Pass --listen with an address of this machine."
        task = self._remote.remote(order)
        try:
            return str(await task)
        except asyncio.CancelledError:
            ray.cancel(task, force=True)
            raise


def _on_node(order: WorkerSpec) -> str:
    hidden = {"RAY_AUTH_TOKEN": ""}  # with it, a command could run code on any node
    return asyncio.run(Local().run(replace(order, variables={**order.variables, **hidden})))
