"""This module runs child processes, and makes sure that they end."""

import asyncio
import subprocess
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import lru_cache

from harness.environment import Environment
from harness.platform import system
from harness.workspace.processes.confinement import UNCONFINED, Confinement, TracingLauncher
from harness.workspace.processes.launched import LaunchedTransport
from harness.workspace.processes.tasks import uninterrupted
from harness.workspace.signals import Signal
from harness.workspace.text.secrets import Secrets

Adjust = Callable[[dict[str, str]], dict[str, str]]

_GRACE_SECONDS = 0.5
_MAX_UNREAD_INPUT = 1_000_000
_NON_INTERACTIVE = {
    "DEBIAN_FRONTEND": "noninteractive",
    "EDITOR": "true",
    "GCM_INTERACTIVE": "never",
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "PYTHONUNBUFFERED": "1",
    "SSH_ASKPASS_REQUIRE": "never",
    "TERM": "dumb",
    "VISUAL": "true",
}


class Processes:
    """This class starts child processes that have no terminal and inherit none of the `hidden_variables`.

    `secrets` are masked in each child's output, and the keys among them are kept out of its environment. `adjust` can
    change the environment further.
    """

    def __init__(
        self, hidden_variables: Collection[str], secrets: Secrets, environment: Environment, adjust: Adjust = dict
    ) -> None:
        self.environment = environment
        self._adjust = adjust
        self._secrets = secrets
        self._hidden_variables = hidden_variables
        self._children: set[Child] = set()
        self._untraced_leftovers: set[Child] = set()
        self.leftovers_changed: Signal[[]] = Signal()

    @property
    def has_untraced_leftovers(self) -> bool:
        """Returns whether a process has outlived its call, and may change files without being traced."""
        return bool(self._untraced_leftovers)

    def note_leftover(self, child: "Child", confinement: Confinement) -> None:
        """Notes that the child, or a process that it has started, goes on after its call."""
        if child in self._children and confinement.access != "read" and not confinement.launcher:
            self._untraced_leftovers.add(child)

    async def run(
        self,
        argv: Sequence[str],
        folder: str,
        on_output: Callable[[bytes], object],
        *,
        confinement: Confinement = UNCONFINED,
        given: bytes | None = None,
    ) -> int:
        """Runs a child, and returns its exit code when the child itself ends.

        Processes that the child left running go on until `close`. `on_output` receives standard output and standard
        error, merged. If `on_output` raises or the call is cancelled, the child's whole process group is ended. `given`
        is the child's standard input.
        """
        child = await self.start(argv, folder, on_output, with_input=given is not None, confinement=confinement)
        try:
            if given is not None:
                child.send(given, is_last=True)
            code = await child.wait()
        except BaseException:
            self._children.discard(child)
            await uninterrupted(child.stop())
            raise
        self._release_when_gone(child)
        self.note_leftover(child, confinement)
        child.stop_listening()
        return code

    async def start(
        self,
        argv: Sequence[str],
        folder: str,
        on_output: Callable[[bytes], object],
        *,
        with_input: bool = True,
        confinement: Confinement = UNCONFINED,
    ) -> "Child":
        """Starts a child that runs until it ends by itself or `close` is called. The caller must `follow` the child."""
        argv, variables = confinement.argv(argv), confinement.variables(self._variables())
        child = Child(self._secrets.masking(on_output))
        self._children.add(child)
        try:
            await uninterrupted(child.start(argv, folder, variables, with_input, confinement.launcher))
        except BaseException:
            await uninterrupted(child.stop())
            self._children.discard(child)
            raise
        return child

    async def follow(self, child: "Child") -> int:
        """Waits for the child's exit code, and returns it once no process that the child started can still write
        output.
        """
        code = await child.wait()
        self._release_when_gone(child)
        await child.output_ended.wait()
        child.stop_listening()
        return code

    def close(self) -> None:
        for child in self._children:
            child.group.kill()
            child.release()
        self._children.clear()

    def _release_when_gone(self, child: "Child") -> None:
        """Releases the child once its process group is empty, checking every second.

        The system may reuse an empty group's id for an unrelated process, so the id must not stay on any list of groups
        to kill.
        """
        if child.group.is_alive():
            asyncio.get_running_loop().call_later(1, self._release_when_gone, child)
        else:
            child.release()
            self._children.discard(child)
            if child in self._untraced_leftovers:
                self._untraced_leftovers.remove(child)
                self.leftovers_changed.send()

    def _variables(self) -> dict[str, str]:
        shown = {
            name: value for name, value in self.environment.variables.items() if name not in self._hidden_variables
        }
        if self._secrets.has_key("\0".join(shown.values())):
            shown = {name: value for name, value in shown.items() if not self._secrets.has_key(value)}
        return system.CHILD_VARIABLES | self._adjust(shown) | _NON_INTERACTIVE


def shell_argv(command: str, excluded: Collection[str], environment: Environment) -> list[str]:
    """Returns the command line that runs a `command` of the user's own. No shell in an `excluded` folder is used."""
    return system.shell_argv(
        command, lambda name: _find_shell(environment, environment.get("PATH"), name, tuple(excluded))
    )


def model_shell(excluded: Collection[str], environment: Environment) -> system.Shell:
    """Returns the shell that runs the model's commands. No shell in an `excluded` folder is used."""
    return _model_shell(environment, environment.get("PATH"), environment.get("ORCA_DAEMON_SHELL"), tuple(excluded))


@lru_cache(maxsize=16)
def _model_shell(environment: Environment, path: str, wanted: str, excluded: tuple[str, ...]) -> system.Shell:
    return system.shell_for_model(lambda name: _find_shell(environment, path, name, excluded), wanted)


@lru_cache(maxsize=16)
def _find_shell(environment: Environment, path: str, name: str, excluded: tuple[str, ...]) -> str | None:
    """Returns where the shell `name` is. The variable `path` is only there so that the cache notices when it
    changes.
    """
    return environment.find_program(name, excluded)


class Child(asyncio.SubprocessProtocol):
    """A child is one subprocess together with its process group.

    `on_output` receives each piece of the output, and then `b""` at the end. Standard error is part of the output,
    unless `on_errors` is given to receive it.
    """

    def __init__(
        self, on_output: Callable[[bytes], object], on_errors: Callable[[bytes], object] | None = None
    ) -> None:
        self.group = system.ProcessGroup()
        self._on_errors = on_errors
        self._open_outputs = {1, 2} if on_errors else {1}
        self._on_output: Callable[[bytes], object] | None = on_output
        self._transport: asyncio.SubprocessTransport | None = None
        self._exited = asyncio.Event()
        self._done = asyncio.Event()
        self.output_ended = asyncio.Event()
        self._error: Exception | None = None

    async def start(
        self,
        argv: Sequence[str],
        folder: str,
        variables: dict[str, str],
        with_input: bool,
        launcher: TracingLauncher | None = None,
    ) -> None:
        argv, options = self.group.launch(argv, with_input)
        errors = subprocess.PIPE if self._on_errors else subprocess.STDOUT
        options |= {"stdout": subprocess.PIPE, "stderr": errors, "cwd": folder, "env": variables}
        if launcher:
            transport = self._transport = LaunchedTransport(
                await asyncio.to_thread(launcher.launch, argv, options), self
            )
            await transport.connect()
        else:
            self._transport, _ = await asyncio.get_running_loop().subprocess_exec(lambda: self, *argv, **options)
        self.group.adopt(self._transport.get_pid())

    async def wait(self) -> int:
        await self._done.wait()
        if self._error:
            raise self._error
        assert self._transport
        return self._transport.get_returncode() or 0

    def send(self, data: bytes, *, is_last: bool = False) -> bool:
        """Writes `data` to the child's standard input, and closes that input afterwards if `is_last` is set.

        Returns False, without writing, if the input is already closed or the child is not reading it.
        """
        pipe = self._transport and self._transport.get_pipe_transport(0)
        if not isinstance(pipe, asyncio.WriteTransport) or pipe.is_closing():
            return False
        if pipe.get_write_buffer_size() > _MAX_UNREAD_INPUT:
            return False
        pipe.write(data)
        if is_last:
            pipe.write_eof()
        return True

    def stop_listening(self) -> None:
        on_output, self._on_output = self._on_output, None
        if on_output:
            on_output(b"")

    async def stop(self, grace: float = _GRACE_SECONDS) -> None:
        if self._transport:
            self.group.interrupt()  # first give the child a chance to remove lock files and the like
            with suppress(TimeoutError):
                async with asyncio.timeout(grace):
                    await self._exited.wait()
                    await self.output_ended.wait()  # a shell dies at once, while its children still tidy up
            self.group.kill()
            await self._exited.wait()
            self._on_output = None
            self.release()

    def release(self) -> None:
        self.group.release()
        if self._transport:
            with suppress(RuntimeError):  # the loop has closed already
                self._transport.close()

    def pipe_data_received(self, fd: int, data: bytes | bytearray) -> None:
        try:
            if receive := self._on_errors if fd == 2 else self._on_output:
                receive(bytes(data))
        except Exception as error:
            self._error, self._on_output = error, None
            self._done.set()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._open_outputs.discard(fd)
        if self._open_outputs:
            return
        self.output_ended.set()
        if self._exited.is_set():
            self._done.set()

    def process_exited(self) -> None:
        self._exited.set()
        if self.output_ended.is_set():
            self._done.set()
        else:  # pending output arrives at once, but the pipe may never close, since a grandchild can hold it open
            asyncio.get_running_loop().call_later(0.05, self._done.set)
