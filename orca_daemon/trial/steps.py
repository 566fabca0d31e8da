"""This module puts real daemons through the main jobs, in a folder and with a state of their own."""

import asyncio
import subprocess
import sys
from collections import deque
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import IO

from harness.environment import Environment
from harness.platform import system
from harness.workspace.sandbox.self_test import needs_self_test
from orca_client import Client, Session
from orca_daemon.trial.scripted_server import ScriptedCall

_DAEMON = sys.executable, "-E", "-P", "-m", "orca_daemon"
_TEXT = "première ✓\r\nold\r\n".encode()
_SECRET = "not-a-real-key-0123456789"


class StepError(Exception):
    """A step has not had the result that it must have."""


class Trial:
    """A trial has a project and a state folder under `folder`, and a model at `url` that makes the `calls`.

    Each step returns a sentence about what it has seen, or raises. The daemons write their logs to `log`.
    """

    def __init__(
        self, folder: Path, url: str, calls: deque[ScriptedCall], environment: Environment, log: IO[bytes]
    ) -> None:
        self._project, self._calls, self._environment, self._log = folder / "a project ü", calls, environment, log
        self._file = self._project / "notes.txt"
        self._project.mkdir()
        (state := folder / "state").mkdir()
        settings = f'provider = "openai"\nmodel = "scripted"\nbase_url = "{url}"\nsend_key = false\n'
        (state / "config.toml").write_text(settings, "utf-8")
        own = {name: value for name, value in environment.variables.items() if not name.startswith("ORCA_DAEMON_")}
        chosen = {"ORCA_DAEMON_HOME": str(state), "ORCA_DAEMON_SHELL": environment.get("ORCA_DAEMON_SHELL")}
        self._variables = own | chosen

    def steps(self) -> dict[str, Callable[[], Awaitable[str]]]:
        return {
            "read": self._read,
            "edit": self._edit,
            "command": self._command,
            "undo": self._undo,
            "sandbox": self._sandbox,
            "daemon": self._shared_daemon,
        }

    async def _read(self) -> str:
        async with self._client() as client:
            session = await self._session(client)
            read = await self._call(session, "read_file", path="notes.txt")
            _require("première ✓" in read, f"A read gave {read!r}.")
            found = await self._call(session, "grep", pattern="premi.re")
            _require("notes.txt" in found, f"A search gave {found!r}.")
        return "a file was read and searched"

    async def _edit(self) -> str:
        async with self._client() as client:
            await self._edit_in(await self._session(client))
        return "an edit kept the file's line endings and accents"

    async def _command(self) -> str:
        async with self._client() as client:
            session = await self._session(client)
            printed = await self._call(session, "shell", command=_python("print(chr(0x2713))"))
            _require("✓" in printed, f"A command that prints a check mark gave {printed!r}.")
            ended = await self._call(session, "shell", may_fail=True, command=_python("raise SystemExit(3)"))
            _require("Exit code 3" in ended, f"A command that fails with 3 gave {ended!r}.")
        return "a command's output and exit code arrived"

    async def _undo(self) -> str:
        async with self._client() as client:
            session, made = await self._session(client), self._project / "made.txt"
            await self._edit_in(session)
            await self._call(session, "shell", command="echo made > made.txt")
            _require(made.exists(), "A command made no file.")
            await client.request("orca/review/undo", sessionId=session.id, includeUncertain=True)
            _require(self._file.read_bytes() == _TEXT and not made.exists(), "An undo has left changes.")
        return "an edit and a command's new file were undone"

    async def _sandbox(self) -> str:
        if not system.SANDBOX:
            return f"{system.NAME} has none, so commands ask first"
        (self._project / ".env").write_text(f"API_KEY={_SECRET}\n", "utf-8")
        async with self._client() as client:
            problem = (await client.status())["sandboxProblem"]
            _require(not problem, f"Commands cannot be confined: {problem}")
            await asyncio.to_thread(needs_self_test, [str(self._project)], self._environment)
            session = await self._session(client, "sandbox")
            tries = "echo > inside; echo > ../outside; grep -c real-key .env"
            said = await self._call(session, "shell", may_fail=True, command=tries)
            _require((self._project / "inside").exists(), f"A confined command could not write: {said!r}")
            _require(not (self._project.parent / "outside").exists(), "A confined command wrote outside the project.")
            _require("1" not in said.splitlines(), "A confined command read a secret file.")
        return f"{system.SANDBOX} let everyday tools work, and kept a command from a secret and from other folders"

    async def _shared_daemon(self) -> str:
        try:
            async with self._client("--shared") as first, self._client("--shared") as second:
                session = await self._session(first)
                await self._edit_in(session)
                await second.request("orca/review/undo", sessionId=session.id)
                _require(self._file.read_bytes() == _TEXT, "A second window could not undo the edit of the first.")
        finally:
            stop = [*_DAEMON, "stop"]
            said = await asyncio.to_thread(subprocess.check_output, stop, env=self._variables, stderr=self._log)
        _require(b"Stopped" in said, "The windows did not share a daemon.")
        return "two windows shared one daemon and a session, and it stopped when asked"

    def _client(self, *flags: str) -> Client:
        return Client(self._project, command=[*_DAEMON, "serve", *flags], env=self._variables, stderr=self._log)

    async def _session(self, client: Client, mode: str = "auto") -> Session:
        self._file.write_bytes(_TEXT)
        return await client.new_session(mode=mode)

    async def _edit_in(self, session: Session) -> None:
        await self._call(session, "read_file", path="notes.txt")
        await self._call(session, "edit_file", path="notes.txt", old_text="old", new_text="new")
        now = self._file.read_bytes()
        _require(now == _TEXT.replace(b"old", b"new"), f"An edit has left {now!r}.")

    async def _call(self, session: Session, name: str, *, may_fail: bool = False, **arguments: object) -> str:
        """Has the model call one tool, and returns the text of the result."""
        self._calls.clear()
        self._calls.append((name, arguments))
        events = [event async for event in session.stream(f"Call {name}.")]
        result = next((each for each in events if each["type"] == "tool_result"), None)
        if result is None:
            raise StepError(f"The run ended before its call: {events[-1].get('message')}")
        _require(may_fail or not result["isError"], f"{name} failed: {result['output']}")
        return str(result["output"])


def _python(code: str) -> str:
    """Returns a command, for this system's shell, that runs `code`, which has no quotes."""
    program = sys.executable.replace("'", "'\\''" if system.SHELL_NAME == "bash" else "''")
    return f"{'' if system.SHELL_NAME == 'bash' else '& '}'{program}' -c '{code}'"


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise StepError(otherwise)
