"""This module decides how each call of a session runs: in the sandbox, with the network, or unconfined."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from harness.kernel import Json, Tool
from harness.tools.interpreters import CodeTool
from harness.tools.process import Process
from harness.tools.shell import Shell
from harness.workspace import Workspace
from harness.workspace.copies.copy import Copy
from harness.workspace.files import paths
from harness.workspace.processes.confinement import Access
from harness.workspace.recording.observer import Observer
from harness.workspace.sandbox.sandbox import Limits, ProjectSandbox
from harness.workspace.sandbox.session_sandbox import SessionSandbox
from harness.workspace.sandbox.walls import SandboxError
from orca_daemon.config.schema import Mode
from orca_daemon.policy.hosts import HostGate
from orca_daemon.policy.permissions import Permissions
from orca_daemon.policy.sandbox_limits import for_copy, limits
from orca_daemon.policy.shell import looking, naming

CONFINING: tuple[Mode, ...] = "plan", "sandbox"
LABELS: dict[Access, str] = {
    "read": "sandbox, read-only",
    "confined": "sandbox",
    "network": "sandbox, with network",
    "full": "no sandbox",
}


class Sandboxing:
    """This class decides how each call of a session runs, and starts nothing until a call needs the sandbox.

    `of_project` returns the sandbox that all sessions of the project share. `copy` is given if that project is one.
    """

    def __init__(
        self,
        of_project: Callable[[], "ProjectSandbox"],
        observer: Observer,
        permissions: Permissions,
        workspace: Workspace,
        warn: Callable[[str], object],
        hosts: HostGate,
        copy: Copy | None = None,
    ) -> None:
        self.hosts = hosts
        self._copy = copy
        self.problem = ""
        """This says why commands could not be confined at the last check. It is empty if that check found no
        problem.
        """
        self._cannot_trace = False
        self._of_project = of_project
        self._observer = observer
        self._permissions = permissions
        self._workspace = workspace
        self._warn = warn

    @cached_property
    def sandbox(self) -> SessionSandbox:
        return SessionSandbox(self._of_project(), self._observer, self.limits, self.hosts)

    @property
    def mode(self) -> Mode:
        return self._permissions.config().settings.mode

    def begin_run(self) -> None:
        """Forgets a failure of the sandbox, so that the self-test runs again. The user may have fixed the cause. The
        run's toolchains are those of the client that it is for.
        """
        self.hosts.reset()
        if "sandbox" in vars(self):
            self.sandbox.use(self._of_project())
            self.sandbox.forget_failure()

    def start_check(self) -> None:
        """Starts the self-tests before a command needs their results, if the mode confines commands."""
        if self.mode in CONFINING:
            self.sandbox.start_check(expects_commands=self.mode == "sandbox")
        if self.expects_tracing:
            self.sandbox.start_tracing_check()

    @property
    def expects_tracing(self) -> bool:
        """Returns whether the next command that writes is likely to be traced, without waiting for a self-test."""
        settings = self._permissions.config().settings
        return settings.mode == "sandbox" and settings.trace_commands and not (self.problem or self._cannot_trace)

    async def traces(self) -> bool:
        """Returns whether confined commands are traced. If they are not, their changes are found by comparing."""
        if not self._permissions.config().settings.trace_commands:
            return False
        self._cannot_trace = bool(await asyncio.shield(self.sandbox.start_tracing_check()))
        return not self._cannot_trace

    async def beyond_undo(self, command: str) -> str:
        """Returns a warning about what could not be brought back if the unconfined `command` changed it, or ""."""
        root, environment = self._workspace.root, self._workspace.environment
        named = await asyncio.to_thread(naming.written_places, command, root, environment)
        if looking.changes_nothing(command) or (places := await self._observer.beyond_undo(named)) == []:
            return ""
        return f"no undo covers {paths.named(root, places, 3)}" if places else "no undo covers this folder"

    async def works(self, *, for_writing: bool) -> bool:
        if for_writing:
            self.start_check()  # the two self-tests run side by side
        error = await self.sandbox.problem()
        if for_writing and not (error or await self.traces() or await self._observer.can_compare()):
            error = SandboxError(f"what commands change could not be undone ({self._observer.problem})")
        self.problem = error.with_fix() if error else ""
        if error and self.mode == "sandbox":
            self._warn(f"Commands ask first, since they cannot be confined: {self.problem}")
        return error is None

    async def access(self, tool: Tool, arguments: Json) -> Access | None:
        """Returns the access for a call that starts a command or code, in a mode that confines.

        Returns None for other calls and modes, and if the sandbox does not work.
        """
        wanted = wanted_access(self.mode, tool, arguments)
        return wanted if wanted and await self.works(for_writing=wanted in ("confined", "network")) else None

    def expected(self, tool: Tool | None, arguments: Json) -> Access | None:
        """Returns the access that the call is likely to run with, without waiting for a check of the sandbox.

        Returns None outside the modes that confine, and if the call starts nothing.
        """
        wanted = wanted_access(self.mode, tool, arguments)
        return wanted and ("full" if self.problem else wanted)

    def marked(self) -> list[str] | None:
        """Returns the project's secret, denied and protected paths, or None if the project is too large to tell.

        This method blocks.
        """
        with suppress(SandboxError):
            return list(self._of_project().marked(self.limits()))
        return None

    def open_servers(self) -> dict[int, int]:
        """Makes the servers of confined commands reachable, and returns the port outside for each port inside."""
        return self.sandbox.open_servers() if "sandbox" in vars(self) else {}

    async def close(self) -> None:
        self.hosts.reset()
        if "sandbox" in vars(self):
            await self.sandbox.close()

    def limits(self) -> Limits:
        found = limits(
            self._permissions.config().settings,
            self._workspace.roots(),
            self._permissions.conceals,
            self._permissions.launch,
        )
        return for_copy(found, self._copy) if self._copy else found


def wanted_access(mode: Mode, tool: Tool | None, arguments: Json) -> Access | None:
    """Returns the access that a call should run with in `mode`, provided that the sandbox works.

    Returns None outside the modes that confine, and for a call that starts nothing.
    """
    starts = isinstance(tool, Shell | CodeTool) or (isinstance(tool, Process) and arguments.get("action") == "start")
    if mode not in CONFINING or not starts:
        return None
    if mode == "plan":
        return "read"
    if (asked := arguments.get("access")) in ("network", "full"):
        return "network" if asked == "network" else "full"
    return "read" if isinstance(tool, Shell) and looking.changes_nothing(str(arguments.get("command"))) else "confined"


def described(access: Access) -> dict[str, str]:
    """Returns `access` and its label as the fields that events carry."""
    return {"access": access, "accessLabel": LABELS[access]}
