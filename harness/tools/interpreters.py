"""The `python` and `bun` tools run Python, or JavaScript and TypeScript, with state that lasts from call to call."""

import asyncio
import os
import sys
from typing import Any, ClassVar

from pydantic import Field

from harness.kernel import Concurrency, Json, Run, Serial, ToolContext, ToolError, ToolMessage, ToolResult
from harness.platform import system
from harness.tools.base import Arguments, WorkspaceTool
from harness.tools.commands import DEFAULT_SECONDS, MAX_SECONDS, Capture, exit_words, in_seconds
from harness.workspace.files.virtual_environment import environments_in
from harness.workspace.processes.confinement import Confinement
from harness.workspace.processes.interpreter import Interpreter
from harness.workspace.processes.tasks import uninterrupted

MAX_CODE_CHARS = 1_000_000

DRIVERS = os.path.join(os.path.dirname(__file__), "drivers")
_START_SECONDS = 60
_GONE = "Its state is gone, and the next call starts afresh."


class CodeArguments(Arguments):
    code: str = Field(max_length=MAX_CODE_CHARS)
    timeout: float = Field(DEFAULT_SECONDS, gt=0, description=f"Seconds, default {DEFAULT_SECONDS}")
    restart: bool = Field(False, description="First drop all state, such as modules that have since been edited")


class CodeTool(WorkspaceTool[CodeArguments]):
    """A code tool runs code in an interpreter that lasts from call to call.

    A session has one interpreter for each language and level of sandbox access. Each subagent has its own interpreters.
    """

    language: ClassVar[str]
    arguments = CodeArguments
    other_names: ClassVar = {"code": "script source input"}
    deferred = True
    runs_code = True

    def argv(self) -> list[str]:
        raise NotImplementedError

    def meant(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return in_seconds(arguments)

    def classify(self, arguments: Json) -> Concurrency:
        return Serial()

    async def execute(self, arguments: CodeArguments, context: ToolContext) -> ToolResult:
        seconds, output = min(arguments.timeout, MAX_SECONDS), Capture(self.workspace, context)
        interpreter, is_new = await self._interpreter(context.run, arguments.restart, Confinement.of(context))
        if is_new and not arguments.restart and self._was_used(context.run):
            output.add(b"[This is a new process: the state of earlier calls is gone.]\n")
        has_succeeded, notes = False, []
        try:
            async with asyncio.timeout(seconds):
                has_succeeded = await interpreter.run(arguments.code, output.add)
        except TimeoutError:
            notes.append(f"Interrupted after {seconds:g} s.")
        finally:
            try:
                await uninterrupted(interpreter.interrupt())
            finally:
                output.finish()
        if interpreter.exit_code is not None:
            notes.append(
                _GONE if notes else f"{self.language} ended: {exit_words(interpreter.exit_code).lower()}. {_GONE}"
            )
        elif notes:
            notes.append("Its state is kept.")
        return ToolResult(output.text(f"[{' '.join(notes)}]" if notes else ""), is_error=not has_succeeded)

    async def _interpreter(self, run: Run, restart: bool, confinement: Confinement) -> tuple[Interpreter, bool]:
        kept = run.state if run.parent else self.workspace.interpreters
        key = self.name, run.transcript.session_id, confinement.access, confinement.launcher is None
        if isinstance(old := kept.get(key), Interpreter):
            if old.exit_code is None and not restart and old.variables == self.workspace.environment.variables:
                if confinement.launcher and old.launcher:
                    confinement.launcher.take_over(old.launcher)
                return old, False
            old.kill()
            del kept[key]
        new, argv = Interpreter(self.workspace.processes), self.argv()
        try:
            async with asyncio.timeout(_START_SECONDS):
                await new.start(argv, self.workspace.root, confinement)
        except BaseException as error:
            new.kill()
            if isinstance(error, OSError):
                raise ToolError(f"Cannot start {argv[0]}: {error.strerror or 'it does not answer'}.") from None
            raise
        kept[key] = new
        if run.parent:
            run.at_end(new.kill)
        return new, True

    def _was_used(self, run: Run) -> bool:
        results = (m.result for m in run.transcript.messages if isinstance(m, ToolMessage) and m.name == self.name)
        return any(not result.is_error for result in results)


class Python(CodeTool):
    name = "python"
    verb = "Python"
    kind = "execute"
    language = "Python"
    description = (
        "Run Python code in the project's environment. Variables and imports persist between calls. "
        "Returns the output and the value of the last expression."
    )

    def argv(self) -> list[str]:
        folders = environments_in(self.workspace.root)
        folders += filter(os.path.isabs, [self.workspace.environment.get("VIRTUAL_ENV")])
        own = (os.path.join(folder, system.VENV_PYTHON) for folder in folders)
        program = (
            next(filter(os.path.isfile, own), None)
            or self.workspace.environment.find_program(system.PYTHON_NAME)
            or sys.executable
        )
        return [program, "-X", "utf8", os.path.join(DRIVERS, "python_driver.py")]


class Bun(CodeTool):
    name = "bun"
    verb = "Bun"
    kind = "execute"
    language = "Bun"
    description = (
        "Run JavaScript or TypeScript code in Bun, with await and import. Variables persist between calls. "
        "Returns the output and the value of the last expression."
    )

    def argv(self) -> list[str]:
        # By default Bun would read .env, fetch missing packages, and run what the folder's bunfig.toml names.
        flags = "--no-env-file", "--no-install", f"--config={os.path.join(DRIVERS, 'bunfig.toml')}"
        return [
            self.workspace.environment.find_program("bun") or "bun",
            *flags,
            os.path.join(DRIVERS, "bun_driver.mjs"),
        ]
