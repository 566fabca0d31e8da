"""This module tells clients the state of a session whenever that changes."""

import asyncio
from contextlib import suppress
from typing import Any

from harness.kernel import RunError
from harness.workspace.text.strings import with_lf
from orca_daemon.common.errors import contained
from orca_daemon.common.showing import visible
from orca_daemon.session.sender import Sender
from orca_daemon.session.session import Session
from orca_daemon.session.tools.todo import todo_list
from orca_daemon.wire.events import ready_todo_items

_SHOWN_CHARS = 2000


class StatePublisher:
    """This class sends a session's state to its subscribers and onlookers, once for each burst of changes.

    With `outlives_clients`, the session goes on when they leave.
    """

    def __init__(self, session: Session, *, outlives_clients: bool) -> None:
        self._session = session
        self._outlives_clients = outlives_clients
        self._published: dict[Sender, dict[str, Any]] = {}
        self._publishing: asyncio.Handle | None = None
        self._disconnect = session.changed.connect(self._publish_soon)

    def state(self, sender: Sender) -> dict[str, Any]:
        """Returns the state in the form that `orca/session/state` carries. Between runs, it has the mode, the model
        and the effort that a prompt of `sender` would run with.
        """
        session = self._session
        settings, model = session.settings.current, session.settings.model_name
        if sender is not session.sender.now and session.activity == "idle" and sender in session.subscribers:
            with suppress(RunError):
                settings = session.settings.peek(sender)
                model = settings.model or model
        queue = [
            {
                "promptId": each.id,
                "text": visible(with_lf(session.workspace.secrets.mask(each.prompt.text)[:_SHOWN_CHARS])),
                "attachmentCount": len(each.prompt.attachments),
                "status": each.status,
            }
            for each in session.queue
        ]
        waiting = session.subagents.with_parents(session.checkout.policy.calls_in_line)
        subagents = [
            {"callId": call_id, "name": name, "status": "waiting" if call_id in waiting else "working"}
            for call_id, name in session.subagents.names.items()
        ]
        return {
            "sessionId": session.id,
            "activity": session.activity,
            "mode": settings.mode,
            "chosenMode": session.settings.own.get("mode"),
            "model": model,
            "effort": settings.reasoning_effort,
            "queue": queue,
            "subagents": subagents,
            "waitingCallIds": waiting,
            "changeCount": session.changes.count(),
            "promptCount": session.prompt_count,
            "isolated": session.copy_work is not None,
            "unappliedCount": session.copy_work.isolation.unapplied_count if session.copy_work else 0,
            "planMode": session.plan_mode(),
            "todo": ready_todo_items(todo_list(session.transcript)),
            "leavingNote": self._leaving_note(),
        }

    def close(self) -> None:
        self._disconnect()
        if self._publishing:
            self._publishing.cancel()

    def _leaving_note(self) -> str | None:
        session = self._session
        if not (self._outlives_clients and (session.is_running or session.process_count)):
            return None
        what = "The run goes on" if session.is_running else "Its background processes go on"
        ways = f"To come back: orca-daemon attach {session.id}\nTo stop: orca-daemon stop {session.id}"
        return f"{what} without this window.\n{ways}"

    def _publish_soon(self) -> None:
        self._publishing = self._publishing or asyncio.get_running_loop().call_soon(self._publish)

    def _publish(self) -> None:
        self._publishing, before = None, self._published
        listening = (each for each in self._session.subscribers.with_onlookers() if each.client.stays_open)
        self._published = {each: self.state(each) for each in listening}
        for sender, state in self._published.items():
            if state != before.get(sender):
                contained(sender.client.state_changed)(state)
