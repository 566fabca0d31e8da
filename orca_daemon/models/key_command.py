"""This module gets a short-lived key by running the user's `key_command`."""

import asyncio
import os
from collections.abc import Callable, Collection

from harness.environment import Environment
from harness.kernel import ModelError
from harness.workspace.processes.children import Child, shell_argv
from harness.workspace.processes.tasks import uninterrupted
from harness.workspace.text.terminal import Screen

TIMEOUT_SECONDS = 60
MAX_KEY_CHARS = 16_000


class KeyCommand:
    """This `KeySource` runs `command` once, and runs it again only when the server refuses the key."""

    def __init__(
        self, command: str, on_secret: Callable[[str], object], environment: Environment, projects: Collection[str] = ()
    ) -> None:
        self._environment = environment
        self._projects = projects
        self._command = command
        self._on_secret = on_secret
        self._key: str | None = None
        self._running = asyncio.Lock()

    async def __call__(self, refused: str | None) -> str:
        async with self._running:
            if self._key is None or self._key == refused:
                self._key = await self._run()
                self._on_secret(self._key)
            return self._key

    async def _run(self) -> str:
        """Runs the command and returns the key that it prints. Raises `ModelError`.

        The command runs in the home folder, and without the projects on its PATH, so that no file of a project can
        stand in for a program that the command names.
        """
        argv = shell_argv(self._command, self._projects, self._environment)
        path = os.pathsep.join(self._environment.search_path(self._projects))
        folder = self._environment.home if os.path.isdir(self._environment.home) else os.path.abspath(os.sep)
        output, errors = bytearray(), bytearray()
        child = Child(output.extend, errors.extend)
        try:
            await uninterrupted(child.start(argv, folder, {**self._environment.variables, "PATH": path}, False))
            code = await asyncio.wait_for(child.wait(), TIMEOUT_SECONDS)
        except BaseException as error:
            await uninterrupted(child.stop())
            if isinstance(error, TimeoutError):
                raise ModelError(f"key_command gave no key within {TIMEOUT_SECONDS} s.", code="auth") from None
            raise
        child.release()
        if code:
            screen = Screen()  # PowerShell colours its errors even in a pipe
            said = " ".join((screen.add(bytes(errors)) + screen.finish()).decode(errors="replace").split())[-300:]
            raise ModelError(f"key_command failed with exit code {code}. {said}".strip(), code="auth")
        key = output.decode("utf-8-sig", "replace").strip()
        if not (0 < len(key) <= MAX_KEY_CHARS and key.isascii() and key.isprintable()):
            raise ModelError("key_command must print the key, on one line, and nothing else.", code="auth")
        return key
