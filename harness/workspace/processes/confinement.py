"""This module describes how far a command is confined, and attaches that description to a tool call."""

import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Protocol, cast

from harness.kernel import ToolContext, ToolError
from harness.kernel.frozen import frozen

Access = Literal["read", "confined", "network", "full"]
"""An access level says how much a command may do, and each level allows more than the one before.

`read` runs in the sandbox with the project read-only. `confined` makes the project writable, `network` adds the
network, and `full` runs with no sandbox.
"""

_ORDER: tuple[Access, ...] = "read", "confined", "network", "full"


class TracingLauncher(Protocol):
    """A launcher starts the processes of one call so that their writes are traced."""

    def launch(self, argv: Sequence[str], options: Mapping[str, Any]) -> "subprocess.Popen[bytes]":
        """Starts a process with the options of `Popen`. This method blocks, and raises `ToolError`."""

    def take_over(self, earlier: "TracingLauncher") -> None:
        """Makes what the processes of an earlier call do from now on count as this call's."""

    def allow_imports(self) -> None:
        """Notes that the processes can take files away from a folder outside the project."""


@frozen
class Confinement:
    """A confinement says how to start a command at one access level.

    `prefix` goes before the command line, and `variables` turns the usual environment into the command's environment.
    """

    access: Access
    prefix: tuple[str, ...] = ()
    variables: Callable[[dict[str, str]], dict[str, str]] = dict
    launcher: TracingLauncher | None = None

    @staticmethod
    def of(context: ToolContext) -> "Confinement":
        """Returns the confinement that an extension has assigned to the call, or `UNCONFINED` if none was assigned."""
        return cast(Confinement, context.run.state.get((Confinement, context.call_id), UNCONFINED))

    def assign(self, context: ToolContext) -> None:
        context.run.state[Confinement, context.call_id] = self

    def with_variables(self, more: Mapping[str, str]) -> "Confinement":
        return replace(self, variables=lambda usual: {**self.variables(usual), **more})

    def argv(self, argv: Sequence[str]) -> list[str]:
        """Returns `argv` with the sandbox's prefix in front.

        Raises `ToolError` if the command is meant to be confined but there is no prefix to confine it.
        """
        if self.access != "full" and not self.prefix:
            raise ToolError("The sandbox was not set up, so the command did not run.")
        return [*self.prefix, *argv]


UNCONFINED = Confinement("full")


def allows(granted: Access, wanted: Access) -> bool:
    return _ORDER.index(granted) >= _ORDER.index(wanted)
