"""This module runs commands that keep going between tool calls, such as a dev server."""

import asyncio
from collections import defaultdict
from collections.abc import Callable

from harness.kernel import ToolError
from harness.workspace.processes.children import Child, Processes, model_shell
from harness.workspace.processes.confinement import UNCONFINED, Confinement
from harness.workspace.signals import Signal
from harness.workspace.text.terminal import Screen

MAX_RUNNING = 16
MAX_KEPT_BYTES = 1_000_000

_MAX_ENDED = 16
_ENDING_BYTES = 1000
_GRACE_SECONDS = 2


class Background:
    """This class keeps the background processes of each session. It sends `changed` when a process starts or ends."""

    def __init__(self, processes: Processes) -> None:
        self.changed: Signal[[]] = Signal()
        self.ended: Signal[[BackgroundProcess]] = Signal()
        self._processes = processes
        self._sessions: defaultdict[str, dict[int, BackgroundProcess]] = defaultdict(dict)

    def of(self, session_id: str) -> dict[int, "BackgroundProcess"]:
        """Returns the session's background processes by id, oldest first."""
        return self._sessions[session_id]

    async def start(
        self, session_id: str, command: str, folder: str, confinement: Confinement = UNCONFINED
    ) -> "BackgroundProcess":
        listed = self.of(session_id)
        ended = [each.id for each in listed.values() if not each.is_running]
        if len(listed) - len(ended) >= MAX_RUNNING:
            raise ToolError(f"{MAX_RUNNING} processes are running already. Stop one first.")
        process = BackgroundProcess(command, confinement)
        await process.start(self._processes, folder, lambda: self._note_end(process))
        process.id = max(listed, default=0) + 1
        listed[process.id] = process
        for old in ended[:-_MAX_ENDED]:
            listed.pop(old, None)
        self.changed.send()
        return process

    def _note_end(self, process: "BackgroundProcess") -> None:
        self.ended.send(process)
        self.changed.send()


class BackgroundProcess:
    """A background process runs one command and keeps the newest part of the output.

    Positions in the output count bytes from its very start, including the bytes that are no longer kept.
    """

    id: int
    child: Child

    def __init__(self, command: str, confinement: Confinement = UNCONFINED) -> None:
        self.command = command
        self.confinement = confinement
        self.started_at = 0.0
        self.code: int | None = None
        self.stopped_by = ""
        self.size = 0
        self.shown = 0
        """The model has been shown the output up to this position."""
        self.is_end_shown = False
        self.searched = 0
        """The next wait for a pattern searches the output from this position."""
        self._kept = bytearray()
        self._news = asyncio.Event()

    @property
    def is_running(self) -> bool:
        return self.code is None

    async def start(self, processes: Processes, folder: str, on_end: Callable[[], object]) -> None:
        async def follow() -> None:
            self.code = await processes.follow(self.child)
            self._wake()
            on_end()

        self.started_at = processes.environment.clock.now()
        argv, variables = model_shell([folder], processes.environment).launch(self.command)
        confinement = self.confinement.with_variables(variables)
        self.child = await processes.start(argv, folder, self._take, confinement=confinement)
        processes.note_leftover(self.child, self.confinement)
        self._following = asyncio.create_task(follow())

    def output_from(self, position: int) -> bytes:
        """Returns the output from `position` onwards, or as much of that output as is still kept."""
        return bytes(self._kept[max(len(self._kept) - (self.size - position), 0) :])

    def take_ending(self) -> str:
        """Returns a notice for the model that the process has ended, and marks the end as shown.

        The notice includes the last part of the output that the model has not seen.
        """
        self.is_end_shown, last = True, self.last_lines(self.shown)
        return f"[{self.ending()}]" + (f" Its last output:\n{last}" if last else "")

    def ending(self) -> str:
        """Returns a sentence that says how the process has ended."""
        how = f"was stopped by {self.stopped_by}" if self.stopped_by else f"has ended with the code {self.code}"
        return f"Process {self.id} (`{' '.join(self.command[:100].split())}`) {how}."

    def last_lines(self, position: int = 0) -> str:
        """Returns the end of the output after `position`, as a terminal would show it."""
        return self.text_from(max(position, self.size - _ENDING_BYTES)).strip()

    def text_from(self, position: int) -> str:
        """Returns what `output_from` does, as text without a terminal's control sequences."""
        screen = Screen()
        return (screen.add(self.output_from(position)) + screen.finish()).decode("utf-8", "replace")

    async def news(self) -> None:
        """Waits until the process prints more output or ends."""
        await self._news.wait()

    async def stop(self, by: str) -> None:
        if self.is_running:
            self.stopped_by = by
        await self.child.stop(_GRACE_SECONDS)
        await asyncio.wait([self._following])

    def _take(self, data: bytes) -> None:
        self._kept += data
        self.size += len(data)
        del self._kept[:-MAX_KEPT_BYTES]
        self._wake()

    def _wake(self) -> None:
        self._news.set()
        self._news.clear()
