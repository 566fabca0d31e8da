"""The `process` tool runs commands in the background, reads their output and writes to their input."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar, Literal

from pydantic import Field
from pydantic_core import SchemaError, SchemaValidator, core_schema

from harness.kernel import Concurrency, Json, Parallel, Serial, ToolContext, ToolError, ToolResult
from harness.tools.base import Arguments, WorkspaceTool
from harness.tools.commands import MAX_COMMAND_BYTES, MAX_SECONDS, Capture, exit_words, in_seconds, require_runnable
from harness.workspace.processes.background import BackgroundProcess
from harness.workspace.processes.confinement import Confinement
from harness.workspace.processes.tasks import uninterrupted

_DEFAULT_SECONDS = 30
_GLANCE_SECONDS = 0.5
_MAX_LINE_BYTES = 4000  # how far back in a line that is still growing a match can begin
_ACTIONS = {"run": "start", "kill": "stop", "output": "read", "logs": "read", "poll": "read", "send": "write"}
_LOOKING = ("list", "read", "wait")


class ProcessArguments(Arguments):
    action: Literal["start", "list", "read", "write", "wait", "stop"]
    command: str = Field("", description="For start")
    id: int = Field(0, description="From start or list")
    input: str = Field("", max_length=MAX_COMMAND_BYTES, description="For write; a newline is added")
    close_input: bool = False
    pattern: str = Field(
        "", max_length=1000, description="For start, write and wait: a regex to wait for in the output"
    )
    timeout: float = Field(_DEFAULT_SECONDS, gt=0, description=f"Seconds to wait, default {_DEFAULT_SECONDS}")
    parallel: bool = Field(False, description="Overlap with this turn's other calls")
    access: Literal["network", "full"] | None = None


class Process(WorkspaceTool[ProcessArguments]):
    name = "process"
    verb = "Process"
    kind = "execute"
    description = (
        "Run a long-running command, such as a dev server or a watcher, in the background. "
        "Every action but list returns its new output. Without a pattern, wait waits for its exit."
    )
    arguments = ProcessArguments
    other_names: ClassVar = {
        "id": "process_id pid shell_id bash_id session_id",
        "command": "cmd",
        "input": "chars stdin text",
    }
    deferred = True
    runs_code = True

    def meant(self, arguments: dict[str, Any]) -> dict[str, Any]:
        action = arguments.get("action", "start" if "command" in arguments else None)
        action = _ACTIONS.get(action, action) if isinstance(action, str) else action
        return in_seconds(arguments) | ({"action": action} if action else {})

    def classify(self, arguments: Json) -> Concurrency:
        if self.parse(arguments).parallel:
            return Parallel(after_keyed=True)
        return super().classify(arguments) if self.only_reads(arguments) else Serial()

    def only_reads(self, arguments: Json) -> bool:
        return arguments.get("action") in _LOOKING

    def find(self, process_id: int, context: ToolContext) -> BackgroundProcess:
        if process := self.workspace.background.of(context.session_id).get(process_id):
            return process
        raise ToolError(f"There is no process with the id {process_id}.\n{self._listing(context)}")

    async def execute(self, arguments: ProcessArguments, context: ToolContext) -> ToolResult:
        if arguments.action == "list":
            return ToolResult(self._listing(context))
        matches = _matcher(arguments.pattern)
        if arguments.action == "start":
            return await self._start(arguments, matches, context)
        process = self.find(arguments.id, context)
        if arguments.action == "write":
            _write(process, arguments)
        elif arguments.action == "stop":
            await uninterrupted(process.stop("you"))
        result = await self._watch(process, arguments, matches, context)
        process.searched = process.shown
        return result

    async def _start(
        self, arguments: ProcessArguments, matches: Callable[[str], bool] | None, context: ToolContext
    ) -> ToolResult:
        if not arguments.command.strip():
            raise ToolError("start needs a command.")
        require_runnable(arguments.command)
        process = await self.workspace.background.start(
            context.session_id, arguments.command, self.workspace.root, Confinement.of(context)
        )
        try:
            result = await self._watch(process, arguments, matches, context)
        except asyncio.CancelledError:
            await uninterrupted(process.stop("the user"))
            raise
        if matches:  # otherwise a later wait must still be able to match the output that was just shown
            process.searched = process.shown
        return result

    async def _watch(
        self,
        process: BackgroundProcess,
        arguments: ProcessArguments,
        matches: Callable[[str], bool] | None,
        context: ToolContext,
    ) -> ToolResult:
        is_waiting = arguments.action == "wait" or matches is not None
        if is_waiting:
            seconds = min(arguments.timeout, MAX_SECONDS)
        else:
            seconds = 0.0 if arguments.action == "read" else _GLANCE_SECONDS
        output, is_found = Capture(self.workspace, context), False
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    is_found = await _follow(process, matches, output)
        finally:
            _show_new(process, output)
            output.finish()
        missed = f" {arguments.pattern!r} did not appear." if matches and not is_found else ""
        waited = f" Waited {seconds:g} s." if is_waiting and process.is_running and not is_found else ""
        has_failed = bool(missed or (process.code and not process.stopped_by))
        return ToolResult(output.text(f"[Process {process.id}: {_state(process)}.{waited}{missed}]"), has_failed)

    def _listing(self, context: ToolContext) -> str:
        listed = self.workspace.background.of(context.session_id).values()
        return (
            "\n".join(f"{p.id} ({_state(p)}): {' '.join(p.command[:200].split())}" for p in listed) or "No processes."
        )


async def _follow(process: BackgroundProcess, matches: Callable[[str], bool] | None, output: Capture) -> bool:
    """Copies the process's output to `output` until `matches` accepts some of it or the process ends.

    Returns whether a match was found.
    """
    position = process.searched
    while True:
        _show_new(process, output)
        if matches and (data := process.output_from(position)):
            if matches(data.decode("utf-8", "replace")):
                return True
            position = process.size - min(len(data) - data.rfind(b"\n") - 1, _MAX_LINE_BYTES)
        if not process.is_running:
            return False
        await process.news()


def _show_new(process: BackgroundProcess, output: Capture) -> None:
    data = process.output_from(process.shown)
    if dropped := process.size - process.shown - len(data):
        output.add(f"[{dropped:,} earlier bytes were not kept.]\n".encode())
    if data:
        output.add(data)
    process.shown, process.is_end_shown = process.size, not process.is_running


def _write(process: BackgroundProcess, arguments: ProcessArguments) -> None:
    text = arguments.input
    if not text.endswith("\n") and (text or not arguments.close_input):
        text += "\n"
    process.searched = process.size
    if not (process.is_running and process.child.send(text.encode(), is_last=arguments.close_input)):
        raise ToolError(f"Process {process.id} ({_state(process)}) is not reading its input.")


def _matcher(pattern: str) -> Callable[[str], bool] | None:
    """Returns a function that searches a text for `pattern`, or None if the pattern is empty.

    It uses pydantic's regex engine, which takes linear time. With `re`, one pattern could freeze every session.
    """
    if not pattern:
        return None
    try:
        return SchemaValidator(core_schema.str_schema(pattern=f"(?mR){pattern}")).isinstance_python
    except SchemaError as error:
        raise ToolError(f"Bad pattern: {str(error).rpartition('error: ')[2].strip()}.") from None


def _state(process: BackgroundProcess) -> str:
    if process.code is None:
        return "running"
    return f"stopped by {process.stopped_by}" if process.stopped_by else exit_words(process.code).lower()
