"""This module shows runs to a client without our plugin, as standard progress, messages and documents."""

import asyncio
import itertools
import os
import textwrap
from contextlib import suppress
from pathlib import Path

from orca_client.rpc import RpcError
from orca_daemon.common.errors import UsageError
from orca_daemon.protocol import lsp
from orca_daemon.server.editor_client import EditorClient
from orca_daemon.server.greeting import Greeting
from orca_daemon.session.session import Session
from orca_daemon.wire.connection import Connection
from orca_daemon.wire.events import WireEvent

_LEVELS = {"error": 1, "warning": 2, "info": 3}
_MAX_MESSAGE_CHARS = 200  # many editors show a message on one line


class PlainLspDisplay:
    def __init__(self, connection: Connection, greeting: Greeting, client: EditorClient) -> None:
        self._connection = connection
        self._greeting = greeting
        self._client = client
        self.answer: Path | None = None
        """This is the file that holds the last answer, if the answer was too long for a message."""
        self._numbers = itertools.count(1)
        self._bars: dict[Session, _Bar] = {}

    def follow(self, session: Session) -> None:
        if not self._greeting.has_plugin:
            self._client.followers[session.id] = lambda event: self._take(session, event)

    def show(self, level: str, text: str) -> None:
        self._connection.notify("window/showMessage", {"type": _LEVELS[level], "message": f"Orca: {text}"})

    def open_answer(self) -> None:
        """Opens the file with the last answer, or tells the user its path if the client cannot show documents. Raises
        `UsageError` if there is no such file.
        """
        if not self.answer:
            raise UsageError("There is no answer to open.")
        if self._greeting.shows_documents:
            self._connection.request_without_waiting(
                "window/showDocument", {"uri": self.answer.as_uri(), "takeFocus": True}
            )
        else:
            self.show("info", f"The answer is in {self.answer}")

    def cancel(self, params: lsp.ProgressCancelParams) -> None:
        for session, bar in self._bars.items():
            if bar.token == params.token:
                session.cancel()

    def _take(self, session: Session, event: WireEvent) -> None:
        kind = event["type"]
        if kind == "user" and session not in self._bars:
            if self._greeting.offers("window", "workDoneProgress"):
                self._bars[session] = _Bar(self._connection, f"orca-progress-{next(self._numbers)}")
            else:
                self.show("info", "working…")
        elif kind in ("tool_call", "retry") and session in self._bars:
            self._bars[session].report(event.get("message") or f"{event['name']} {event['summary'][:80]}".strip())
        elif kind == "notice":
            self.show(event["level"], event["message"])
        elif kind in ("result", "error"):
            if bar := self._bars.pop(session, None):
                bar.end()
            self._finish(session, event)

    def _finish(self, session: Session, end: WireEvent) -> None:
        if end["type"] == "error":
            return self.show("error", end["message"])
        if end["status"] != "completed":
            return self.show("warning", "cancelled." if end["status"] == "cancelled" else "stopped at the turn limit.")
        text, self.answer = end["text"].strip() or "done.", None
        if len(text) <= _MAX_MESSAGE_CHARS and "\n" not in text:
            return self.show("info", text)
        path = Path(session.sender.services.store.files_folder(session.id), f"answer-{end['seq']}.md")
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.write_text(text + os.linesep, "utf-8", "replace", newline="")
        except OSError:
            return self.show("info", text)
        self.answer = path  # some editors move the focus to a document, whatever `takeFocus` says
        if self._greeting.shows_documents:
            return self.show(
                "info", f"a code action opens the answer: {textwrap.shorten(text[:400], 100, placeholder='…')}"
            )
        return self.show("info", f"{text}\n(also in {path})")


class _Bar:
    """A bar shows the progress of one run. Its reports are held back until the client has accepted the token."""

    def __init__(self, connection: Connection, token: str) -> None:
        self.token = token
        self._connection = connection
        self._waiting: list[object] = [{"kind": "begin", "title": "Orca", "message": "thinking", "cancellable": True}]
        self._is_taken = False
        self._task = asyncio.create_task(self._create())

    def report(self, message: str) -> None:
        self._send({"kind": "report", "message": message, "cancellable": True})

    def end(self) -> None:
        """Ends the progress, and drops the reports that are still held back. They must not be sent later, because Helix
        clears its status line, and with it the run's last message, when progress ends.
        """
        self._send({"kind": "end"})
        self._waiting.clear()

    async def _create(self) -> None:
        with suppress(RpcError):
            await self._connection.request("window/workDoneProgress/create", {"token": self.token})
            self._is_taken = True
            for value in self._waiting:
                self._send(value)

    def _send(self, value: object) -> None:
        if self._is_taken:
            self._connection.notify("$/progress", {"token": self.token, "value": value})
        else:
            self._waiting.append(value)
