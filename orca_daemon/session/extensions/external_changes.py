"""This module tells the client and the model what the user, or another program, changed in files that the model has
read.
"""

import asyncio
import time
from collections.abc import Callable, Sequence

from harness.kernel import (
    AssistantMessage,
    Call,
    Event,
    Extension,
    FileChangedEvent,
    Message,
    Run,
    ToolError,
    ToolResult,
)
from harness.workspace import Workspace, guard
from harness.workspace.files import paths
from harness.workspace.files.documents import Document
from harness.workspace.files.editor import Buffer
from harness.workspace.files.stamps import stamp
from harness.workspace.recording.calls import RecordedCall
from harness.workspace.text.merge import merged
from harness.workspace.text.strings import Splice, digest
from orca_daemon.common.notices import notice
from orca_daemon.project.watcher import Watcher

MAX_NOTICE_CHARS = 6000
_MAX_RECALLED = 30


class ExternalChanges(Extension):
    """This extension checks the files that the model has read before each turn, and reports those that have changed.
    With a `watcher`, the client is also told of a change as soon as it happens.
    """

    def __init__(
        self, workspace: Workspace, session_id: str, watcher: Watcher | None, emit: Callable[[Event], object]
    ) -> None:
        self._workspace = workspace
        self._files = workspace.files
        self._reads = workspace.reads[session_id]
        self._watcher = watcher
        self._emit = emit
        self._looked: dict[str, tuple[object, object, float]] = {}
        self._stale: dict[str, str] = {}
        """This maps each changed file to the state that the client was last told of: the digest of its content, "typed"
        or "gone".
        """
        self._suspects: set[str] = set()
        self._checker: asyncio.Task[None] | None = None
        self._reads.noted.connect(self._noted)

    def typed(self, path: str, before: Buffer, splice: Splice, after: Buffer) -> None:
        if after.unsaved and path in self._reads.files and path not in self._stale:
            self._stale[path] = "typed"
            self._emit(FileChangedEvent(path, "other"))

    def suspect(self, path: str) -> None:
        """Schedules a check of whether the file at `path` has changed, if the model has read that file."""
        if path in self._reads.files:
            self._suspects.add(path)
            if self._checker is None or self._checker.done():
                self._checker = asyncio.create_task(self._check_suspects())

    def observed(self, call: RecordedCall, path: str, old: str | None, new: str | None) -> None:
        """Takes note that a command has changed a file. If the command was a foreground call of the model's, the call's
        result reports the change, so the change counts as seen by the model.
        """
        read = self._reads.files.get(path)
        if read is None or call.is_background:
            self.suspect(path)
        elif not call.is_models:  # the model gets the diff at its next turn, and the client has heard already
            self._stale[path] = digest(new) if new is not None else "gone"
        elif old is None or new is None:
            del self._reads.files[path]
            self._stale.pop(path, None)
        else:
            self.told(path, old, new)

    def told(self, path: str, old: str, new: str) -> None:
        """Takes note that the model has been told of the change from `old` to `new`, which is then no news."""
        if (read := self._reads.files.get(path)) is None:
            return
        heard = self._stale.get(path)
        if read.digest == digest(old):
            self._reads.note(path, new, read.encoding)
        elif read.text is not None:
            self._reads.note(path, merged(old, read.text, new).text, read.encoding)
        self._looked.pop(path, None)  # the buffer may hold typing too
        if heard:
            self._stale[path] = heard

    def recall(self, messages: Sequence[Message]) -> None:
        """Resets the record of what the model last saw of each file to what `messages` showed. This is needed after a
        restart or a rewind.
        """
        receipts = (r for m in reversed(messages) if not isinstance(m, AssistantMessage) for r in reversed(m.receipts))
        self._reads.recall(guard.last_seen(receipts, _MAX_RECALLED))
        self._looked.clear()
        self._stale.clear()

    def close(self) -> None:
        if self._checker:
            self._checker.cancel()

    async def before_turn(self, run: Run) -> None:
        if run.parent:  # the guard and its own edits tell a subagent what has changed
            return
        reports, room = [], MAX_NOTICE_CHARS
        for path in [path for path in self._reads.files if self._may_differ(path)]:
            if report := await self._report(path, room):
                reports.append(report)
                room -= len(report)
        if reports:
            text = "\n".join(["[Changed since you last saw them, by the user or a program:]", *reports])
            run.append(notice(text, self._workspace.secrets))

    def on_result(self, call: Call, result: ToolResult, run: Run) -> None:
        """Marks the files that a subagent's call wrote, so that the parent's model is told of them and the client is
        not. The client has already been told of them as changes by the agent.
        """
        for receipt in result.receipts if run.parent else ():
            if "over" in receipt and receipt["file"] in self._reads.files:
                self._stale[receipt["file"]] = receipt["digest"]

    def _noted(self, path: str) -> None:
        self._stale.pop(path, None)
        self._look(path)
        if self._watcher and not path.startswith(paths.UNTITLED):
            self._watcher.add(path)

    def _look(self, path: str) -> None:
        self._looked[path] = stamp(path), self._files.buffer(path), time.monotonic()

    def _may_differ(self, path: str) -> bool:
        if self._files.merges.is_behind(path):  # it would seem that somebody has taken the change back
            return False
        on_disk, buffer, when = self._looked.get(path, (0, None, 0))
        if stamp(path) != on_disk:
            if self._watcher and on_disk != 0:
                self._watcher.expect(path, when)
            return True
        return path in self._stale or path in self._suspects or self._files.buffer(path) is not buffer

    async def _check_suspects(self) -> None:
        while self._suspects:
            path = self._suspects.pop()
            if self._files.is_changing(path):  # the change may still turn out to be our own write
                self._suspects.add(path)
                await asyncio.sleep(0.05)
            else:
                await self._check(path)

    async def _check(self, path: str) -> tuple[bool, Document | None]:
        """Returns whether the file differs from what the model saw, and if so its document, which is None if the file
        is gone. Tells the client of a difference, once for each new content.
        """
        if (read := self._reads.files.get(path)) is None:
            return False, None
        try:
            document = await self._files.find(path, read.encoding)
        except ToolError:
            document = None
        state = digest(document.text) if document else "gone"
        if self._reads.files.get(path) is not read or path in self._files.busy:
            return False, None
        if state == read.digest:
            self._stale.pop(path, None)
            if document and read.text is None:
                self._reads.note(path, document.text, document.encoding)
            return False, None
        if self._stale.get(path) != state and not (document and document.unsaved and path in self._stale):
            self._emit(FileChangedEvent(path, "other"))
        self._stale[path] = state
        return True, document

    async def _report(self, path: str, room: int) -> str | None:
        self._look(path)
        differs, document = await self._check(path)
        if not differs:
            return None
        label = self._files.label(path)
        if document is None:
            del self._reads.files[path], self._stale[path], self._looked[path]
            return f"{label} is gone, or is no longer text."
        change = self._reads.change(path, document.text)
        self._reads.note(path, document.text, document.encoding)
        if self._workspace.conceals(path):
            return f"{label} changed."
        return f"{label}\n{change}" if change and len(change) < room else f"{label} has changed. Read it again."
