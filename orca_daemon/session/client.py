"""This module defines the interface to whoever uses the sessions: an editor, a terminal or the runner of a batch."""

from collections.abc import Collection
from typing import Any

from harness.workspace.files.editor import Buffer, Editor
from harness.workspace.signals import Signal
from harness.workspace.text import diff
from harness.workspace.text.strings import Splice
from orca_daemon.common.showing import visible
from orca_daemon.language.source import LanguageSource
from orca_daemon.policy.approval import NOBODY_TO_ASK, Answer, Question
from orca_daemon.policy.sandboxing import described
from orca_daemon.wire import uris
from orca_daemon.wire.events import WireEvent


class Client:
    """A client receives the events and state of sessions, and answers their questions. This base class behaves as if
    nobody were there. The methods that are not async must not block or raise.
    """

    editor: Editor | None = None
    language: LanguageSource | None = None
    """This gives access to the client's own language servers, if it has any."""
    relays_language = False
    """This is true if the client's language servers can be asked about symbols too, and not only for problems."""
    stays_open = False
    """This is true if the client listens between runs. A daemon that serves only a client for which it is false does
    not watch files, and checks them before each turn.
    """

    is_attended = False
    """This is true if somebody answers questions, now or later."""
    takes_sandbox_offer = False
    """This says whether the user can be offered the mode `sandbox` in a question."""
    takes_questions = False
    """This is true if `approve` also takes the questions that the model itself asks."""
    commands: Collection[str] = ()
    """These are the names of the built-in slash commands that the client carries out itself."""

    def __init__(self) -> None:
        self.typed: Signal[[str, Buffer, Splice, Buffer]] = Signal()
        """This signal sends each change of a buffer that is not an edit by the daemon. Its arguments are the path, the
        buffer before, the splice and the buffer after.
        """
        self.settled: Signal[[str]] = Signal()
        """This signal sends the path of a buffer that no longer has unsaved text, because it was saved, reverted or
        closed.
        """

    def emit(self, session_id: str, event: WireEvent) -> None:
        pass

    def state_changed(self, state: dict[str, Any]) -> None:
        pass

    def review_changed(self, session_id: str) -> None:
        pass

    def comments_changed(self, session_id: str) -> None:
        pass

    def processes_changed(self, session_id: str) -> None:
        pass

    def rebuilt(self, session_id: str) -> None:
        """Takes note that another client has changed the session's past, so that any view of it is out of date."""

    def uri(self, path: str) -> str:
        return uris.to_uri(path)

    async def approve(self, question: Question) -> Answer:
        """Asks the user a question and returns the answer. The call is cancelled if the question is withdrawn."""
        return NOBODY_TO_ASK

    async def confirm(self, message: str, yes: str, no: str) -> bool:
        return False

    def approval_params(self, question: Question) -> dict[str, Any]:
        """Returns the question as the params of an `orca/approval` request."""
        changes = [
            {"uri": self.uri(c.path), "oldText": c.old, "newText": c.new, "diff": visible(diff.unified(c.old, c.new))}
            for c in question.changes
        ]
        more: dict[str, object] = {
            "changes": changes,
            "grant": question.grant and visible(question.grant),
            "command": question.command and visible(question.command),
            "cwd": question.folder and visible(question.folder),
        }
        more |= {"offersSandbox": question.offers_sandbox, **(described(question.access) if question.access else {})}
        preview = {"title": visible(question.title), **{name: value for name, value in more.items() if value}}
        preview |= {} if question.answers is None else {"choices": list(map(visible, question.answers))}
        call = {"callId": question.call.id, "name": question.call.name, "arguments": question.call.arguments}
        return {"sessionId": question.session_id, **call, "preview": preview}
