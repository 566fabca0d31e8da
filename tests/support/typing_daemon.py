"""This module wires up the parts of the daemon that meet the user's typing, with no model and no processes."""

import asyncio
import itertools
from contextlib import asynccontextmanager

from harness.environment import Environment
from harness.workspace.changes.records import Author
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files.files import Files
from harness.workspace.recording.calls import RecordedCall
from harness.workspace.recording.observer import Observer
from harness.workspace.recording.recorder import CommandRecorder
from harness.workspace.recording.typing_guard import TypingGuard
from orca_daemon.session.extensions.save_before_commands import save_edits


class Daemon:
    def __init__(self, root, state, buffers):
        self.remarks = []
        self._files = Files(str(root), Environment.of_process(), buffers)
        self.writer = ChangeWriter(self._files, str(state / "journal"))
        self._observer = Observer(self._files, str(state / "snapshots"), str(state))
        self._recorder = CommandRecorder("session", self.writer, self._observer)
        self._guard = TypingGuard("session", self.writer, lambda path: False)
        self._recorder.took.connect(self._guard.note_call)
        self._files.merges.overlapped.connect(self.remarks.append)
        self._numbers = itertools.count()
        self._recorder.remarked.connect(lambda call, remark: "line endings" in remark or self.remarks.append(remark))

    @asynccontextmanager
    async def run(self, while_ending):
        """Lasts as long as one run. `while_ending` is called again and again until the typing is settled."""
        self._guard.begin()
        yield
        settling = asyncio.create_task(self._guard.settle())
        while not settling.done():
            while_ending()
            await asyncio.wait([settling], timeout=0.002)
        settling.result()

    @asynccontextmanager
    async def command(self, path, is_certain):
        await save_edits(self._files, True)
        call = RecordedCall(self._recorder, Author("p", f"c{next(self._numbers)}", "command"))
        call.named = frozenset([str(path)] if is_certain else [])
        await self._observer.begin(call, [str(path)])
        yield
        await self._observer.end(call)

    async def before_save(self, path):
        await self._observer.catch_up(path)
        await self._files.merges.before_save(path)

    async def close(self):
        await self._observer.close()
        await self._files.merges.close()
