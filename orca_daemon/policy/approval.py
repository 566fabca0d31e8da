"""This module defines a question to the user about a tool call, and the user's answer."""

from typing import Literal

from harness.kernel import Call
from harness.kernel.frozen import frozen
from harness.kernel.messages import Denial
from harness.tools.base import ProposedChange
from harness.workspace.processes.confinement import Access
from harness.workspace.text import diff
from orca_client import answers

Decision = Literal["once", "session", "workspace", "sandbox", "deny"]
"""A decision allows a call once, for the session or for the workspace, or denies the call.

`sandbox` switches the session to sandbox mode. It counts as a denial unless the question offered that switch.
"""

UNASKED = "Denied, with nobody to ask"


@frozen
class Question:
    session_id: str
    call: Call
    title: str
    changes: tuple[ProposedChange, ...] = ()
    grant: str | None = None
    """This says in words what a yes for the session or the workspace would cover. None means that no yes can last."""
    command: str | None = None
    folder: str | None = None
    access: Access | None = None
    """This is the access that the call would run with, or None if the call runs no command or code."""
    offers_sandbox: bool = False
    answers: tuple[str, ...] | None = None
    """These are the choices that the model offers, when the model itself asks. Any other text is a valid answer too."""

    def choices(self) -> dict[str, Decision]:
        """Returns the decisions that the user can choose from, by label. The first allows the call once."""
        lasting: dict[str, Decision] = {"Allow for this session": "session", "Allow in this workspace": "workspace"}
        offer: dict[str, Decision] = {"Use the sandbox": "sandbox"} if self.offers_sandbox else {}
        return {"Allow once": "once", **(lasting if self.grant else {}), **offer, "Deny": "deny"}

    def buttons(self) -> dict[str, "Answer"]:
        """Returns the possible answers by label, for a client that can only let the user pick a label."""
        if self.answers is None:
            return {label: Answer.of_user(decision) for label, decision in self.choices().items()}
        return {**{each: Answer.of_user("once", each) for each in self.answers}, "Skip": Answer.of_user("deny")}

    def typed_answer(self, text: str) -> "Answer | None":
        """Returns the answer that the typed `text` gives to this question, or None if the text is not an answer."""
        if self.answers is not None:
            return Answer.of_user("once", answers.choice_in(text, self.answers))
        if (reason := answers.refusal_in(text)) is not None:
            return Answer.of_user("deny", reason)
        return Answer.of_user("once") if answers.is_yes(text) else None

    def diff(self, context: int) -> str:
        return "\n".join(diff.unified(change.old, change.new, context) for change in self.changes)


@frozen
class Answer:
    decision: Decision
    denial: Denial
    """This is what the model and the user are told if the decision is a no."""
    is_from_user: bool = False
    said: str = ""
    """These are the user's own words, if any came with the answer."""

    @staticmethod
    def of_user(decision: Decision, message: str | None = None) -> "Answer":
        said = (message or "").strip()
        if said:
            return Answer(
                decision, Denial(f"the user said no: {said}", f"You said no: {said}", quotes_user=True), True, said
            )
        return Answer(decision, Denial("the user said no. Do not try it another way.", "You said no."), True)


NO_ANSWER = Answer("deny", Denial("the user gave no answer.", "You gave no answer."))
NOBODY_TO_ASK = Answer(
    "deny",
    Denial(
        "this needs the user's approval, and there is nobody to ask.",
        "This needs your approval, and there is nobody to ask.",
    ),
)
