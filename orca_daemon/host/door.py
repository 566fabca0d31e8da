"""What the host needs from a front door."""

from dataclasses import dataclass
from typing import Any, Literal

from harness.kernel import Call
from harness.tools.base import Proposal
from harness.workspace import Editor, diff
from orca_daemon.host import uris
from orca_daemon.host.wire import WireEvent

Decision = Literal["once", "session", "workspace", "deny"]

UNASKED = "Denied, with nobody to ask"


@dataclass(frozen=True, slots=True)
class Question:
    session_id: str
    call: Call
    title: str
    changes: tuple[Proposal, ...] = ()
    grant: str | None = None
    """In words, what a lasting yes would cover. None if there can be none."""
    command: str | None = None
    folder: str | None = None

    def choices(self) -> dict[str, Decision]:
        """By their labels. The first allows it once."""
        lasting: dict[str, Decision] = {"Allow for this session": "session", "Allow in this workspace": "workspace"}
        return {"Allow once": "once", **(lasting if self.grant else {}), "Deny": "deny"}

    def unasked(self) -> str:
        """For the user, when nobody could be asked."""
        return f"{UNASKED}: {self.title}. Pass --mode edit (writes) or auto (all), or add an allow rule."

    def diff(self, context: int) -> str:
        return "\n".join(diff.unified(change.old, change.new, context) for change in self.changes)


@dataclass(frozen=True, slots=True)
class Answer:
    decision: Decision
    reason: str = ""
    """What the model reads after a denial."""
    is_from_user: bool = False

    @staticmethod
    def of_user(decision: Decision, message: str | None = None) -> "Answer":
        said = (message or "").strip()
        reason = f"the user said no: {said}" if said else "the user said no. Do not try it another way."
        return Answer(decision, reason, is_from_user=True)


NO_ANSWER = Answer("deny", "the user gave no answer.")


@dataclass(frozen=True, slots=True)
class Problem:
    """An error or a warning from a language server."""

    line: int
    """From 1."""
    is_error: bool
    message: str


class Door:
    """The defaults are those of a door with nobody behind it. The plain methods must not block or raise."""

    editor: Editor | None = None
    has_diagnostics = False
    stays_open = False
    """Whether somebody listens between runs. Only then are files watched; otherwise they are checked before a turn."""

    def emit(self, session_id: str, event: WireEvent) -> None:
        pass

    def review_changed(self, session_id: str) -> None:
        pass

    def processes_changed(self, session_id: str) -> None:
        pass

    def uri(self, path: str) -> str:
        return uris.to_uri(path)

    async def diagnostics(self, path: str) -> list[Problem] | None:
        """None if they are unknown. The caller bounds the wait."""
        return None

    async def approve(self, question: Question) -> Answer:
        """Is cancelled when the question is withdrawn."""
        return Answer("deny", "this needs the user's approval, and there is nobody to ask.")

    async def confirm(self, message: str, yes: str, no: str) -> bool:
        return False

    def approval_params(self, question: Question) -> dict[str, Any]:
        """The question as `orca/approval` carries it."""
        changes = [
            {"uri": self.uri(c.path), "oldText": c.old, "newText": c.new, "diff": diff.unified(c.old, c.new)}
            for c in question.changes
        ]
        more = {"changes": changes, "grant": question.grant, "command": question.command, "cwd": question.folder}
        preview = {"title": question.title, **{name: value for name, value in more.items() if value}}
        call = {"callId": question.call.id, "name": question.call.name, "arguments": question.call.arguments}
        return {"sessionId": question.session_id, **call, "preview": preview}


def visible(text: str) -> str:
    """Spells out the characters that could hide or reorder what the user is shown."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)
