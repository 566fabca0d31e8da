"""This module writes each step of a run to the session's file, before the step takes effect."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.kernel import (
    AssistantMessage,
    Call,
    Event,
    Extension,
    Message,
    Run,
    ToolContext,
    ToolMessage,
    ToolProgressEvent,
    ToolResult,
    UserMessage,
)
from orca_daemon.storage.log import Log
from orca_daemon.storage.records import to_record
from orca_daemon.storage.store import SessionStore

_MAX_PROGRESS_CHARS = 16_000


class TranscriptRecorder(Extension):
    """This extension writes a run's messages and results to the log.

    Put the recorder before all other extensions, and put its `starts` extension after every extension that can hold a
    call back.
    """

    reaches_subagents = False  # the session's `Events` stores what they do

    def __init__(self, store: SessionStore, log: Log, root: str, is_isolated: bool = False) -> None:
        self._is_isolated = is_isolated
        self.starts = _Starts(log)
        self._log = log
        self._store = store
        self._root = root
        self._early_settings: list[dict[str, Any]] = []
        """These records wait for the file. All are kept, since a plan goes on in the mode that was chosen before it."""
        self._progress: dict[str, int] = {}

    def record(self, message: UserMessage | AssistantMessage) -> None:
        """Writes `message` to the session's file, and creates the file if necessary. Raises `RunError`."""
        self.begin(message.text)
        self._log.write(to_record(message))

    def begin(self, title: str) -> None:
        """Creates the session's file with its header and settings, if there is no file yet. Raises `RunError`."""
        if not self._log.has_records:
            header = self._store.header(self._log.path.stem, self._root, title, self._is_isolated)
            self._log.write(header, *self._early_settings)

    def record_settings(self, settings: Mapping[str, object]) -> None:
        record = {"type": "settings", "settings": settings}
        if self._log.has_records:
            self._log.note(record)
        else:
            self._early_settings.append(record)

    def on_message(self, message: Message, run: Run) -> None:
        if not isinstance(message, ToolMessage):  # a result is recorded when it comes, not when its batch ends
            self.record(message)

    async def before_turn(self, run: Run) -> None:
        self._log.write()  # fails the run before a paid model call if earlier records still cannot be written

    def on_batch(self, calls: Sequence[Call], run: Run) -> None:
        answer = run.transcript.messages[-1]
        for asked, call in zip(answer.calls if isinstance(answer, AssistantMessage) else (), calls, strict=False):
            if call is not asked:
                self._log.note({"type": "resolved", "callId": call.id, "name": call.name, "arguments": call.arguments})

    def on_event(self, event: Event, run: Run) -> None:
        if isinstance(event, ToolProgressEvent):
            self._progress[event.call_id] = size = self._progress.get(event.call_id, 0) + len(event.text)
            if size <= _MAX_PROGRESS_CHARS:
                self._log.note({"type": "progress", "callId": event.call_id, "text": event.text})

    def on_result(self, call: Call, result: ToolResult, run: Run) -> None:
        self._progress.pop(call.id, None)
        self._log.note(to_record(ToolMessage(call.id, call.name, result)))


class _Starts(Extension):
    """This extension records that each call has started, so that after a crash an interrupted call can be told from a
    call that never began.
    """

    reaches_subagents = False

    def __init__(self, log: Log) -> None:
        self._log = log

    async def before_tool(self, call: Call, context: ToolContext) -> None:
        self._log.write({"type": "progress", "callId": call.id})
