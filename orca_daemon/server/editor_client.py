"""This module implements the `Client` through which the host reaches an editor over LSP."""

from collections.abc import Callable
from typing import Any

from harness.workspace.signals import Signal
from orca_daemon.policy.approval import Answer, Question
from orca_daemon.server.approvals import Approvals
from orca_daemon.server.buffers import OpenBuffers
from orca_daemon.server.editor_language import EditorLanguage, PerFileDiagnostics
from orca_daemon.server.greeting import Greeting
from orca_daemon.server.liveness import Liveness
from orca_daemon.session.client import Client
from orca_daemon.wire.connection import Connection
from orca_daemon.wire.events import WireEvent


class EditorClient(Client):
    editor: OpenBuffers
    stays_open = True

    def __init__(self, connection: Connection, greeting: Greeting, liveness: Liveness | None = None) -> None:
        super().__init__()
        can_edit, can_save = greeting.offers("workspace", "applyEdit"), greeting.answers("save")
        self.editor = OpenBuffers(
            connection.request,
            self.typed.send,
            self.settled.send,
            can_edit=can_edit,
            can_save=can_save,
            reloads=greeting.answers("reloads"),
            liveness=liveness,
        )
        self.is_attended = not greeting.answers("unattended")
        self.takes_sandbox_offer = greeting.has_plugin
        self.takes_questions = greeting.answers("questions") or not greeting.has_plugin
        self.commands = greeting.commands
        self.relays_language = greeting.answers("language")
        if self.relays_language or greeting.answers("diagnostics"):
            self.language = (EditorLanguage if self.relays_language else PerFileDiagnostics)(connection, self.editor)
        self.followers: dict[str, Callable[[WireEvent], None]] = {}
        """This maps a session's id to the function that shows its events to a client which cannot draw them itself."""
        self.comments_to_show: Signal[[]] = Signal()
        """This signal says that comments have changed, for a client that cannot draw them itself."""
        self.approvals = Approvals(connection, greeting)
        self._connection = connection
        self._greeting = greeting

    def emit(self, session_id: str, event: WireEvent) -> None:
        if follower := self.followers.get(session_id):
            follower(event)
        else:
            self._connection.notify("orca/event", {"sessionId": session_id, "event": event})

    def state_changed(self, state: dict[str, Any]) -> None:
        if state["sessionId"] not in self.followers:
            self._connection.notify("orca/session/state", state)

    def review_changed(self, session_id: str) -> None:
        if session_id not in self.followers:
            self._connection.notify("orca/review/changed", {"sessionId": session_id})
        if self._greeting.offers("workspace", "codeLens", "refreshSupport"):
            self._connection.request_without_waiting("workspace/codeLens/refresh", None)

    def comments_changed(self, session_id: str) -> None:
        if self._greeting.has_plugin:
            self._connection.notify("orca/comment/changed", {"sessionId": session_id})
        else:
            self.comments_to_show.send()

    def processes_changed(self, session_id: str) -> None:
        if session_id not in self.followers:
            self._connection.notify("orca/process/changed", {"sessionId": session_id})

    def rebuilt(self, session_id: str) -> None:
        self._connection.notify("orca/session/rebuilt", {"sessionId": session_id})

    def uri(self, path: str) -> str:
        return self.editor.uri(path)

    async def approve(self, question: Question) -> Answer:
        return await self.approvals.ask(question, self.approval_params(question))

    async def confirm(self, message: str, yes: str, no: str) -> bool:
        return await self.approvals.confirm(message, yes, no)
