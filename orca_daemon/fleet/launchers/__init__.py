"""This package has the ways to start a worker. Each launcher's module has an async context manager, `open_launcher`."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from harness.kernel.frozen import frozen


@frozen
class WorkerSpec:
    name: str
    """This is the worker's name, which is unique and made of letters, digits and `-_.`."""
    url: str
    flags: Sequence[str]
    variables: Mapping[str, str]
    lifetime: int
    """This is the number of seconds after which the worker is of no use and may be deleted, even if the runner has
    died.
    """

    @property
    def arguments(self) -> list[str]:
        return ["worker", "--connect", self.url, *self.flags]


class Launcher(Protocol):
    async def run(self, order: WorkerSpec) -> str:
        """Runs a worker until it ends, and returns a description of how it ended.

        Cancelling stops the worker and frees its process or sandbox.
        """


def ending(code: int | None, output: str) -> str:
    return f"it exited with {code}. {output.strip()[-1000:]}".strip()
