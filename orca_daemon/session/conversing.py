"""This module holds the tools with which the model shows the user its plan and asks the user questions."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from harness.kernel import (
    Concurrency,
    Extension,
    Json,
    Message,
    Run,
    Serial,
    ToolContext,
    ToolError,
    ToolMessage,
    ToolResult,
)
from harness.tools import habits
from harness.tools.base import Arguments, TypedTool
from harness.workspace import Secrets
from orca_daemon.policy.approval import Answer, Question
from orca_daemon.storage.history import is_prompt

_MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}
_STATUSES = {
    "done": "completed",
    "complete": "completed",
    "todo": "pending",
    "not_started": "pending",
    "doing": "in_progress",
}


class Item(Arguments):
    text: str = Field(min_length=1, max_length=500)
    status: Literal["pending", "in_progress", "completed"] = "pending"


class TodoArguments(Arguments):
    items: tuple[Item, ...] = Field(max_length=50)


class Todo(TypedTool[TodoArguments]):
    name = "todo"
    verb = "Plan"
    kind = "think"
    description = "Show the user your plan for a longer task, as a checklist. Send the whole list each time it changes."
    arguments = TodoArguments
    read_only = True
    deferred = True
    other_names: ClassVar = {"items": "todos plan steps tasks todo_list list", "": "merge"}

    def __init__(self, secrets: Secrets) -> None:
        super().__init__()
        self._secrets = secrets

    def meant(self, arguments: dict[str, Any]) -> dict[str, Any]:
        items = arguments.get("items")
        return arguments | {"items": list(map(_item, items))} if isinstance(items, list) else arguments

    async def execute(self, arguments: TodoArguments, context: ToolContext) -> ToolResult:
        items = [
            {"text": self._secrets.mask(" ".join(each.text.split())), "status": each.status} for each in arguments.items
        ]
        listing = "\n".join(["[Your todo list:]", *(f"{_MARKS[each['status']]} {each['text']}" for each in items)])
        done = sum(each["status"] == "completed" for each in items)
        return ToolResult(
            f"{done} of {len(items)} done.",
            display={"kind": "todo", "items": items},
            receipts=({"lasting": self.name, "text": listing if done < len(items) else ""},),
        )


class TodoChanges(Extension):
    """This extension calls `changed` whenever a todo list has been added to the transcript."""

    reaches_subagents = False

    def __init__(self, changed: Callable[[], object]) -> None:
        self._changed = changed

    def on_message(self, message: Message, run: Run) -> None:
        if isinstance(message, ToolMessage) and message.name == Todo.name:
            self._changed()


def todo_list(messages: Sequence[Message]) -> list[Json]:
    """Returns the items of the newest todo list in `messages`. A list whose items are all done is dropped at the next
    prompt.
    """
    has_moved_on = False
    for message in reversed(messages):
        has_moved_on |= is_prompt(message)
        if isinstance(message, ToolMessage) and (display := message.result.display) and display.get("kind") == "todo":
            is_done = all(each["status"] == "completed" for each in display["items"])
            return [] if is_done and has_moved_on else list(display["items"])
    return []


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
        return ToolResult(f"The user answered: {answer.said}" if answer.said else "The user gave no answer.")


def _item(given: object) -> object:
    if not isinstance(given, dict):
        return {"text": given}
    text = next(
        (given[key] for key in ("text", "content", "step", "title", "task", "description") if key in given), None
    )
    status = str(given.get("status") or ("completed" if given.get("done") else "pending")).lower().replace("-", "_")
    return {"text": text, "status": _STATUSES.get(status, status.replace(" ", "_"))}


def _choice(given: Json) -> str:
    return ": ".join(str(given[key]) for key in ("label", "text", "value", "description") if given.get(key))[:300]
