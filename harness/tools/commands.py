"""This module holds the limits and the output handling that the tools for commands and code share."""

import asyncio
import codecs
from typing import Any

from harness.kernel import ToolContext, ToolError
from harness.workspace import Workspace
from harness.workspace.text.terminal import Screen

DEFAULT_SECONDS = 120
MAX_SECONDS = 3600
MAX_COMMAND_BYTES = 120_000  # Linux takes 128 KiB in one argument

_PROGRESS_SECONDS = 0.1
_PROGRESS_BYTES = 4000


class Capture:
    """A capture collects a call's output as it arrives.

    It caps the output for the model, and shows the user the newest output at a bounded rate.
    """

    def __init__(self, workspace: Workspace, context: ToolContext) -> None:
        self._context = context
        self._spool = workspace.outputs.spool(context.session_id, context.call_id)
        self._screen = Screen()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._waiting = b""
        self._skipped = False
        self._timer: asyncio.TimerHandle | None = None

    def add(self, data: bytes) -> None:
        self._spool.write(self._screen.add(data))
        self._skipped |= len(self._waiting) + len(data) > _PROGRESS_BYTES
        self._waiting = (self._waiting + data[-_PROGRESS_BYTES:])[-_PROGRESS_BYTES:]
        self._timer = self._timer or asyncio.get_running_loop().call_later(_PROGRESS_SECONDS, self._flush)

    def finish(self) -> None:
        """Ends the capture, and stores the capped output in the context's `output_so_far`.

        This method must be called however the call ends, since an interrupted call keeps its output too.
        """
        if self._timer:
            self._timer.cancel()
        self._spool.write(self._screen.finish())
        self._context.output_so_far = self._spool.finish()

    def text(self, ending: str) -> str:
        return "\n".join(filter(None, (self._context.output_so_far.rstrip("\n"), ending))) or "(no output)"

    def _flush(self) -> None:
        text = self._decoder.decode(self._waiting)
        if self._skipped:
            text = f"[...]\n{text}"
        self._waiting, self._skipped, self._timer = b"", False, None
        self._context.progress(text)


def in_seconds(arguments: dict[str, Any]) -> dict[str, Any]:
    """Returns the arguments with `timeout` in seconds, converting a timeout that was given in milliseconds.

    A `timeout` that is over the limit and is a multiple of 1,000 is taken to be in milliseconds.
    """
    rest = {name: value for name, value in arguments.items() if name not in ("timeout_ms", "timeoutMs")}
    ms = arguments.get("timeout_ms") or arguments.get("timeoutMs")
    if isinstance(timeout := rest.get("timeout"), int | float) and timeout > MAX_SECONDS and timeout % 1000 == 0:
        ms = timeout if timeout < 1000 * MAX_SECONDS else None
    elif timeout == 0:
        del rest["timeout"]
    return rest | ({"timeout": min(float(ms), 1000 * MAX_SECONDS) / 1000} if str(ms).isdecimal() and ms else {})


def require_runnable(command: str) -> None:
    if "\0" in command or len(command.encode()) > MAX_COMMAND_BYTES:
        raise ToolError(f"A command takes at most {MAX_COMMAND_BYTES:,} bytes, and no NUL. Put it in a file.")


def exit_words(code: int) -> str:
    return f"Exit code {code}" if code >= 0 else f"Ended by signal {-code}"
