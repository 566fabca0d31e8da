"""This module makes sure that a user who is not looking finds out that a session needs them, or has ended."""

from collections.abc import Callable

from harness.kernel import NoticeEvent
from harness.workspace.processes.background import BackgroundProcess
from orca_daemon.common.showing import visible
from orca_daemon.session.events import Events
from orca_daemon.session.subscribers import Subscribers
from orca_daemon.storage.marks import Mark, Marks
from orca_daemon.wire.events import WireEvent


class Attention:
    """This class keeps a session's stored mark current, and calls `notify` with a message for the user's hook."""

    def __init__(
        self, session_id: str, marks: Marks, subscribers: Subscribers, events: Events, notify: Callable[[str], object]
    ) -> None:
        self._session_id = session_id
        self._marks = marks
        self._subscribers = subscribers
        self._events = events
        self._notify = notify
        self._is_running = False

    def note_event(self, event: WireEvent) -> None:
        if event["type"] not in ("user", "result", "error") or event.get("parentCallId") or event.get("steered"):
            return
        self._is_running = event["type"] == "user"
        if self._is_running:
            self._marks.put(self._session_id, "working")
        elif event.get("status") == "cancelled":
            self._marks.put(self._session_id, None)
        elif event["type"] == "error":
            self._end("failed", "Orca has met an error.")
        else:
            self._end("finished" if event["status"] == "completed" else "failed", "Orca is done.")

    def note_asking(self, is_asking: bool) -> None:
        if self._is_running:
            self._marks.put(self._session_id, "waiting" if is_asking else "working")
        if is_asking:
            self._notify("Orca needs your answer.")

    def note_ended(self, process: BackgroundProcess) -> None:
        """Shows the exit code and the last lines of a background process that nobody has stopped."""
        if process.stopped_by:
            return
        message = visible(f"{process.ending()}\n{process.last_lines()}".strip())
        self._events.emit(NoticeEvent("warning" if process.code else "info", message))
        if process.code and not self._is_running:
            self._end("failed", "A background process of Orca's has failed.")

    def note_seen(self) -> None:
        if not self._is_running:
            self._marks.put(self._session_id, None)

    def _end(self, mark: Mark, message: str) -> None:
        self._marks.put(self._session_id, None if self._subscribers.watchers else mark)
        self._notify(message)
