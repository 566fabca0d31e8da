"""This module passes the host's events, state changes and questions on to an ACP client."""

import os
from contextvars import ContextVar
from typing import Any

from acp import Client as AcpConnection
from acp import RequestError
from acp.schema import AllowedOutcome, ClientCapabilities, PermissionOption, ToolCallUpdate

from orca_daemon.acp import updates
from orca_daemon.acp.files import ClientFiles
from orca_daemon.acp.pickers import Pickers
from orca_daemon.acp.transport import LineTransport
from orca_daemon.acp.updates import Update, Updates
from orca_daemon.common.showing import visible
from orca_daemon.policy.approval import NO_ANSWER, Answer, Question
from orca_daemon.session.client import Client
from orca_daemon.wire.events import WireEvent

_KINDS = {"once": "allow_once", "session": "allow_always", "workspace": "allow_always", "deny": "reject_once"}


class AcpClient(Client):
    stays_open = is_attended = True
    takes_questions = True

    def __init__(self, client: AcpConnection, transport: LineTransport, offered: ClientCapabilities) -> None:
        super().__init__()
        self.modes: dict[str, str] = {}
        """This is the mode that the client shows for each session, by session id."""
        self.views: dict[str, Updates] = {}
        """This holds the event converter of each open session, by session id."""
        self.pickers: dict[str, Pickers] = {}
        self.working_for: ContextVar[str] = ContextVar("session")
        """This is the id of the session whose prompt the current task is serving.

        In the daemon, files belong to no session, but ACP requires a session id in every request for a file.
        """
        self.has_notices = bool(offered.session and offered.session.notices is not None)
        self._client = client
        self._transport = transport
        if offered.fs and offered.fs.read_text_file:
            self.editor = ClientFiles(self._read, self._write if offered.fs.write_text_file else None)

    def send(self, session_id: str, update: Update) -> None:
        self._transport.notify("session/update", {"sessionId": session_id, "update": update})

    def emit(self, session_id: str, event: WireEvent) -> None:
        for update in self.views[session_id].of(event) if session_id in self.views else ():
            self.send(session_id, update)

    def state_changed(self, state: dict[str, Any]) -> None:
        session_id, mode = state["sessionId"], state["mode"]
        if self.modes.get(session_id, mode) != mode:
            self.modes[session_id] = mode
            self.send(session_id, {"sessionUpdate": "current_mode_update", "currentModeId": mode})
        if (own := self.pickers.get(session_id)) and own.shown != own.of(state):
            self.send(session_id, {"sessionUpdate": "config_option_update", "configOptions": own.shown})

    async def approve(self, question: Question) -> Answer:
        content = [
            {"type": "diff", "path": c.path, "oldText": c.old or None, "newText": c.new} for c in question.changes
        ]
        if question.grant:
            content.append(updates.fenced(visible(f"A lasting yes covers {question.grant}.")))
        call = {"toolCallId": question.call.id, "title": visible(question.title), "content": content}
        choices = question.buttons()
        chosen = await self._choose(
            question.session_id, call, {label: _KINDS[each.decision] for label, each in choices.items()}
        )
        if chosen not in choices:
            return NO_ANSWER
        self.send(question.session_id, updates.progress(question.call.id))
        return choices[chosen]

    async def confirm(self, message: str, yes: str, no: str) -> bool:
        session_id, call = self._session_id(), {"toolCallId": f"confirm_{os.urandom(4).hex()}"}
        shown = {**call, "title": message.partition("\n")[0], "content": [updates.fenced(message)]}
        self.send(session_id, {"sessionUpdate": "tool_call", **shown})
        try:
            return await self._choose(session_id, shown, {no: "reject_once", yes: "allow_once"}) == yes
        finally:
            self.send(session_id, updates.progress(call["toolCallId"]) | {"status": "completed"})

    async def _choose(self, session_id: str, call: Update, kinds: dict[str, str]) -> str:
        options = [PermissionOption.model_validate({"optionId": n, "name": n, "kind": k}) for n, k in kinds.items()]
        try:
            said = await self._client.request_permission(session_id, ToolCallUpdate.model_validate(call), options)
        except (RequestError, ValueError, ConnectionError):
            return ""
        return said.outcome.option_id if isinstance(said.outcome, AllowedOutcome) else ""

    async def _read(self, path: str) -> str:
        return (await self._client.read_text_file(session_id=self._session_id(), path=path)).content

    async def _write(self, path: str, text: str) -> None:
        await self._client.write_text_file(session_id=self._session_id(), path=path, content=text)

    def _session_id(self) -> str:
        known = self.working_for.get("")
        return known if known in self.views else next(reversed(self.views), "")
