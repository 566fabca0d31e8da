"""This module runs a shell command that the user has typed, and keeps its output for their next prompt."""

import os
import time

from harness.kernel import Json, ToolCallEvent, ToolProgressEvent, ToolResultEvent
from harness.tools.commands import exit_words
from harness.workspace import Workspace
from harness.workspace.processes.children import shell_argv
from harness.workspace.text.terminal import Screen
from orca_daemon.common.errors import UsageError
from orca_daemon.session.events import Events
from orca_daemon.session.prompts.jobs import Jobs, WaitForTurn

_SHOWN_BYTES = 200_000
_LIVE_BYTES = 2000
_LIVE_SECONDS = 0.05
_SENT_CHARS = 8000
_MAX_UNSENT = 5


class UserCommands:
    """This class runs the shell commands that the user types. Such a command is the user's own work, so it is not
    checked by the policy, confined or listed for review.
    """

    def __init__(self, workspace: Workspace, events: Events, jobs: Jobs) -> None:
        self.unsent: list[Json] = []
        """These are the outputs of the latest commands, as attachments for the next prompt."""
        self._workspace = workspace
        self._events = events
        self._jobs = jobs

    async def run(self, line: str) -> None:
        """Runs the command `line` and shows it as a tool call. Returns when the command has ended or was stopped.
        Raises `UsageError` during a run.
        """
        if self._jobs.is_busy:
            raise UsageError("Wait for the agent, or stop it: what your command changes would count as its work.")
        call_id, screen, kept = f"own_{os.urandom(4).hex()}", Screen(), bytearray()
        root, mask, reported_at = self._workspace.root, self._workspace.secrets.mask, 0.0

        def take(data: bytes) -> None:
            nonlocal reported_at
            kept.extend(screen.add(data))
            del kept[:-_SHOWN_BYTES]
            if time.monotonic() > reported_at + _LIVE_SECONDS:
                reported_at = time.monotonic()
                self._events.emit(ToolProgressEvent(call_id, mask(data[-_LIVE_BYTES:].decode(errors="replace"))))

        async def work(wait_for_turn: WaitForTurn) -> str:
            try:
                code = await self._workspace.processes.run(
                    shell_argv(line, [root], self._workspace.environment), root, take
                )
            except OSError as error:
                return f"[It could not start: {error}]"
            return f"[{exit_words(code)}]" if code else ""

        def finish(ending: str | None) -> None:
            text = (kept + screen.finish()).decode(errors="replace").rstrip()
            output = mask(f"{text}\n{'[Stopped]' if ending is None else ending}".strip("\n")) or "(no output)"
            self._events.emit(ToolResultEvent(call_id, "shell", output, ending != "", {"kind": "own"}))
            label = mask(f"The user ran: {' '.join(line.split())}")[:300]
            self.unsent[:] = [*self.unsent, {"label": label, "text": output[-_SENT_CHARS:]}][-_MAX_UNSENT:]

        self._events.emit(ToolCallEvent(call_id, "shell", {"command": mask(line)}))
        await self._jobs.start(work, finish).outcome()
