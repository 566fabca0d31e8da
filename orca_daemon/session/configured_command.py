"""This module runs a command that the user's config names, such as a hook."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from harness.kernel import ToolError
from harness.tools.commands import exit_words
from harness.workspace.changes.records import Author
from harness.workspace.processes.children import shell_argv
from harness.workspace.processes.confinement import UNCONFINED, Access, Confinement
from orca_daemon.policy.sandboxing import CONFINING

if TYPE_CHECKING:
    from orca_daemon.session.workplace import Workplace

_KEPT_BYTES = 8000


@dataclass(frozen=True, slots=True)
class Done:
    code: int | None
    """This is the exit code, or None if the command did not start or did not end in time."""
    ending: str
    """This sentence says how the command failed. It is empty if the command succeeded."""
    output: str = ""
    """This is the last part of the command's output."""


@dataclass(frozen=True, slots=True)
class ConfiguredCommand:
    line: str
    seconds: float
    access: Access
    """This is the access that the command gets in a mode that confines commands. It is limited there because the
    command may run files that a confined command wrote.
    """
    given: bytes | None = None
    """These bytes are the command's standard input."""
    variables: Mapping[str, str] = field(default_factory=dict)

    async def run(self, place: "Workplace", author: Author) -> Done:
        """Runs the command in `place`, and records its changes to files as made by `author`."""
        return await place.commands.recorded(author, lambda: self._run(place))

    async def _run(self, place: "Workplace") -> Done:
        root, output, code = place.workspace.root, bytearray(), None

        def keep(data: bytes) -> None:
            output[:] = (output + data)[-_KEPT_BYTES:]

        try:
            walls = await self._confinement(place)
            confinement = replace(walls, variables=lambda usual: {**walls.variables(usual), **self.variables})
            async with asyncio.timeout(self.seconds):
                argv = shell_argv(self.line, [root])
                code = await place.workspace.processes.run(argv, root, keep, confinement=confinement, given=self.given)
            ending = f"{exit_words(code)}." if code else ""
        except TimeoutError:
            ending = f"It was stopped after {self.seconds:g} s."
        except (OSError, ToolError) as error:
            ending = f"It could not start: {error}"
        return Done(code, ending, output.decode("utf-8", "replace").strip())

    async def _confinement(self, place: "Workplace") -> Confinement:
        sandboxing = place.sandboxing
        if self.access == "full" or sandboxing.mode not in CONFINING or await place.project.sandbox_problem():
            return UNCONFINED
        from harness.workspace.sandbox.walls import SandboxError

        try:
            return (await sandboxing.sandbox.prepare("read" if sandboxing.mode == "plan" else self.access)).confinement
        except SandboxError as error:
            raise ToolError(f"it cannot be confined: {error}.") from None
