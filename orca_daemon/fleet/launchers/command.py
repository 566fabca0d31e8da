"""This launcher starts each worker with a command that the user gives, such as docker, ssh or kubectl."""

import os
import re
import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from harness.environment import Environment
from orca_daemon.common.errors import UsageError
from orca_daemon.fleet.launchers import Launcher, WorkerSpec
from orca_daemon.fleet.launchers.local import run_to_end
from orca_daemon.fleet.link import TOKEN_VARIABLE

_PLACEHOLDER = re.compile(r"\{(url|name)\}")


@asynccontextmanager
async def open_launcher(setting: str | None) -> AsyncIterator[Launcher]:
    try:
        words = shlex.split(setting or "")
    except ValueError as error:
        raise UsageError(f"--command: {error}.") from None
    if not any("{url}" in word for word in words):
        raise UsageError("Pass --command with {url} in it, as in 'ssh HOST orca-daemon worker --connect {url}'.")
    if not (Environment.of_process().find_program(words[0]) or os.path.isfile(words[0])):
        raise UsageError(f"--command: {words[0]} is not on the PATH.")
    yield _Command(words)


class _Command:
    def __init__(self, words: list[str]) -> None:
        self._words = words

    async def run(self, order: WorkerSpec) -> str:
        """Runs the user's command, with the token on standard input too, since ssh and kubectl pass on no variables."""
        name = re.sub(r"[^a-z0-9]+", "-", f"orca-{order.name.lower()[-58:]}")  # as Kubernetes wants it
        values = {"url": order.url, "name": name}
        argv = [_PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in self._words]
        return await run_to_end(argv, os.getcwd(), order.variables, f"{order.variables[TOKEN_VARIABLE]}\n".encode())
