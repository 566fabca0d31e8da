"""This module has the tool with which the model asks the user a question."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, ClassVar

from pydantic import Field

from harness.kernel import (
    Concurrency,
    Json,
    Serial,
    ToolContext,
    ToolError,
    ToolResult,
)
from harness.tools import habits
from harness.tools.base import Arguments, TypedTool
from harness.workspace.text.secrets import Secrets
from orca_daemon.policy.approval import Answer, Question


class AskArguments(Arguments):
    question: str = Field(min_length=1, max_length=2000)
    choices: tuple[Annotated[str, Field(min_length=1, max_length=300)], ...] = Field((), max_length=9)


class AskUser(TypedTool[AskArguments]):
    """This tool lets the model ask the user a question. `ask` must return None if there is nobody to ask."""

    name = "ask_user"
    verb = "Ask"
    kind = "think"
    description = "Ask the user a question that only they can decide, and wait. They pick a choice, or answer freely."
    arguments = AskArguments
    read_only = True
    deferred = True
    other_names: ClassVar = {"question": "prompt text message", "choices": "options answers", "": "header multi_select"}

    def __init__(self, ask: Callable[[Question], Awaitable[Answer | None]], secrets: Secrets) -> None:
        super().__init__()
        self._ask = ask
        self._secrets = secrets

    def meant(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if isinstance(several := arguments.pop("questions", None), list):
            if len(several) != 1 or not isinstance(several[0], dict):
                raise ToolError("Bad arguments. Call it as ask_user(question, choices?), once for each question.")
            arguments |= habits.renamed({k: v for k, v in several[0].items() if k != "id"}, self._spellings)
        if isinstance(choices := arguments.get("choices"), list):
            arguments["choices"] = [_choice(each) if isinstance(each, dict) else str(each) for each in choices]
        return arguments

    def classify(self, arguments: Json) -> Concurrency:
        return Serial()

    async def execute(self, arguments: AskArguments, context: ToolContext) -> ToolResult:
        mask = self._secrets.mask
        offered = tuple(dict.fromkeys(mask(" ".join(each.split())) for each in arguments.choices))
        answer = await self._ask(Question(context.session_id, context.call, mask(arguments.question), answers=offered))
        if answer is None:
            return ToolResult("There is nobody to ask. Choose what is most sensible, and say so in your answer.")
        if not answer.said:
            return ToolResult("The user gave no answer.", display={"kind": "answer", "text": "You gave no answer."})
        shown = {"kind": "answer", "text": f"You answered: {mask(answer.said)}"}
        return ToolResult(f"The user answered: {answer.said}", display=shown, receipts=({"fromUser": True},))


def _choice(given: Json) -> str:
    return ": ".join(str(given[key]) for key in ("label", "text", "value", "description") if given.get(key))[:300]
