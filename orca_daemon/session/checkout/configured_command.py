"""This module runs a command that the user's config names, such as a hook."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import field

from harness.kernel import ToolError
from harness.kernel.frozen import frozen
from harness.tools.commands import exit_words
from harness.workspace import Workspace
from harness.workspace.changes.records import Author
from harness.workspace.processes.children import shell_argv
from harness.workspace.processes.confinement import UNCONFINED, Access, Confinement, TracingLauncher
from harness.workspace.sandbox.walls import SandboxError
from orca_daemon.policy.sandboxing import CONFINING, Sandboxing
from orca_daemon.session.extensions.record_commands import RecordCommands

_KEPT_BYTES = 8000

REFUSES = 2
"""A hook refuses, or objects, by ending with this exit code."""


@frozen
class CommandResult:
    code: int | None
    """This is the exit code, or None if the command did not start or did not end in time."""
    ending: str
    """This sentence says how the command failed. It is empty if the command succeeded."""
    output: str = ""
    """This is the last part of the command's output."""


@frozen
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
    own_files: tuple[str, ...] = ()
    """The command is run for these files, so what happens to them meanwhile is its work."""


@frozen
class CommandRunner:
    """This class runs configured commands in one checkout, confined as the session's mode requires."""

    sandbox_problem: Callable[[], Awaitable[SandboxError | None]]
    workspace: Workspace
    sandboxing: Sandboxing
    record_commands: RecordCommands

    async def run(self, command: ConfiguredCommand, author: Author) -> CommandResult:
        """Runs `command` in the project's folder, and records what it changes as the work of `author`."""
        root, output, code = self.workspace.root, bytearray(), None

        def keep(data: bytes) -> None:
            output[:] = (output + data)[-_KEPT_BYTES:]

        try:
            access = await self._access(command.access)
            async with self.record_commands.recording(author, access, command.own_files) as launcher:
                confinement = (await self._confinement(access, launcher)).with_variables(command.variables)
                argv = shell_argv(command.line, [root], self.workspace.environment)
                async with asyncio.timeout(command.seconds):
                    code = await self.workspace.processes.run(
                        argv, root, keep, confinement=confinement, given=command.given
                    )
            ending = f"{exit_words(code)}." if code else ""
        except TimeoutError:
            ending = f"It was stopped after {command.seconds:g} s."
        except (OSError, ToolError) as error:
            ending = f"It could not start: {error}"
        return CommandResult(code, ending, output.decode("utf-8", "replace").strip())

    async def _access(self, wanted: Access) -> Access:
        mode = self.sandboxing.mode
        if wanted == "full" or mode not in CONFINING or await self.sandbox_problem():
            return "full"
        return "read" if mode == "plan" else wanted

    async def _confinement(self, access: Access, launcher: TracingLauncher | None) -> Confinement:
        try:
            return (
                UNCONFINED
                if access == "full"
                else (await self.sandboxing.sandbox.prepare(access, launcher)).confinement
            )
        except SandboxError as error:
            raise ToolError(f"it cannot be confined: {error}.") from None
