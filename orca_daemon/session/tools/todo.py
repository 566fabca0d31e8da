"""This module has the tool with which the model shows the user its plan, as a checklist."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

from pydantic import Field

from harness.kernel import (
    Extension,
    Json,
    Message,
    Run,
    ToolContext,
    ToolMessage,
    ToolResult,
    Transcript,
)
from harness.tools.base import Arguments, TypedTool
from harness.workspace.text.secrets import Secrets
from orca_daemon.storage.history import is_prompt

_MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}
_STATUSES = {
    "done": "completed",
    "complete": "completed",
    "todo": "pending",
    "not_started": "pending",
    "doing": "in_progress",
}


class TodoItem(Arguments):
    text: str = Field(min_length=1, max_length=500)
    status: Literal["pending", "in_progress", "completed"] = "pending"


class TodoArguments(Arguments):
    items: tuple[TodoItem, ...] = Field(max_length=50)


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


def todo_list(transcript: Transcript) -> list[Json]:
    """Returns the items of the newest todo list. A list whose items are all done is dropped at the next
    prompt.
    """
    has_moved_on = False
    for message in reversed(transcript.selected(_is_prompt_or_list)):
        has_moved_on |= is_prompt(message)
        if isinstance(message, ToolMessage) and (display := message.result.display):
            is_done = all(each["status"] == "completed" for each in display["items"])
            return [] if is_done and has_moved_on else list(display["items"])
    return []


def _is_prompt_or_list(message: Message) -> bool:
    is_list = isinstance(message, ToolMessage) and (message.result.display or {}).get("kind") == "todo"
    return is_list or is_prompt(message)


def _item(given: object) -> object:
    if not isinstance(given, dict):
        return {"text": given}
    text = next(
        (given[key] for key in ("text", "content", "step", "title", "task", "description") if key in given), None
    )
    status = str(given.get("status") or ("completed" if given.get("done") else "pending")).lower().replace("-", "_")
    return {"text": text, "status": _STATUSES.get(status, status.replace(" ", "_"))}
