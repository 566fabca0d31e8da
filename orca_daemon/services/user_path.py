"""This module adds the PATH from the user's shell files, which an editor lacks if started from a dock or a menu."""

import asyncio
import os
from contextlib import suppress

from harness.environment import Environment
from harness.platform import system
from harness.workspace.processes.children import Processes
from harness.workspace.text.secrets import Secrets

SECONDS = 5

_MARKER = "orca-path"
_MAX_BYTES = 100_000


class UserPath:
    """This class asks the user's login shell for its PATH, once, and adds the result to the PATH of this process. The
    shell runs in the home folder, so that it reads no file of a project.
    """

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._asking: asyncio.Task[None] | None = None

    def start(self) -> None:
        if self._asking is None and (argv := system.login_shell_argv(_MARKER, self._environment.variables)):
            self._asking = asyncio.create_task(_adopt(argv, self._environment))

    async def ready(self) -> None:
        self.start()
        if self._asking:
            await asyncio.shield(self._asking)


async def _adopt(argv: list[str], environment: Environment) -> None:
    output, processes = bytearray(), Processes((), Secrets(()), environment)

    def take(data: bytes) -> None:
        output.extend(data)
        del output[:-_MAX_BYTES]

    with suppress(OSError):  # `TimeoutError` is an `OSError` too
        await asyncio.wait_for(processes.run(argv, environment.home, take), SECONDS)
    if len(parts := os.fsdecode(bytes(output)).split(f"{_MARKER}\n")) == 3:
        theirs = [each for each in parts[1].strip().rpartition("\n")[2].split(os.pathsep) if os.path.isabs(each)]
        ours = environment.path_folders()  # folders that the shell lacks, such as a virtual environment, stay in front
        environment.variables["PATH"] = os.pathsep.join(
            dict.fromkeys([*(each for each in ours if each not in theirs), *theirs])
        )
