"""Runs a command."""

import asyncio
import codecs

from pydantic import Field

from harness.kernel import ToolContext, ToolError, ToolResult
from harness.tools.base import Arguments, WorkspaceTool
from harness.workspace.platform import system

DEFAULT_SECONDS = 120
MAX_SECONDS = 3600
MAX_COMMAND_BYTES = 120_000  # Linux takes 128 KiB in one argument

_PROGRESS_SECONDS = 0.1
_PROGRESS_BYTES = 4000


class ShellArguments(Arguments):
    command: str = Field(min_length=1)
    timeout: float = Field(DEFAULT_SECONDS, gt=0, description=f"Seconds, default {DEFAULT_SECONDS}")


class Shell(WorkspaceTool[ShellArguments]):
    name = "shell"
    description = f"Run a {system.SHELL_NAME} command in the folder, with no input."
    arguments = ShellArguments

    async def execute(self, arguments: ShellArguments, context: ToolContext) -> ToolResult:
        if "\0" in arguments.command or len(arguments.command.encode()) > MAX_COMMAND_BYTES:
            raise ToolError(f"A command takes at most {MAX_COMMAND_BYTES:,} bytes, and no NUL. Put it in a file.")
        seconds = min(arguments.timeout, MAX_SECONDS)
        spool, progress = self.workspace.outputs.spool(context.session_id, context.call_id), _Progress(context)

        def take(data: bytes) -> None:
            spool.write(data)
            progress.add(data)

        try:
            async with asyncio.timeout(seconds):
                code = await self.workspace.processes.run(
                    system.shell_argv(arguments.command), self.workspace.root, take
                )
            ending = "" if code == 0 else f"[Exit code {code}]" if code > 0 else f"[Ended by signal {-code}]"
        except TimeoutError:
            ending = f"[Stopped after {seconds:g} s. Raise timeout (at most {MAX_SECONDS}), or run it with &.]"
        finally:
            progress.stop()
            context.output_so_far = spool.finish()
        text = "\n".join(filter(None, (context.output_so_far.rstrip("\n"), ending)))
        return ToolResult(text or "(no output)", is_error=bool(ending))


class _Progress:
    """Shows the user the newest output, at a bounded rate."""

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._waiting = b""
        self._skipped = False
        self._timer: asyncio.TimerHandle | None = None

    def add(self, data: bytes) -> None:
        self._skipped |= len(self._waiting) + len(data) > _PROGRESS_BYTES
        self._waiting = (self._waiting + data[-_PROGRESS_BYTES:])[-_PROGRESS_BYTES:]
        self._timer = self._timer or asyncio.get_running_loop().call_later(_PROGRESS_SECONDS, self._flush)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _flush(self) -> None:
        text = "[...]\n" * self._skipped + self._decoder.decode(self._waiting)
        self._waiting, self._skipped, self._timer = b"", False, None
        self._context.progress(text)
