"""This module describes the events as they are on the wire. The daemon builds events as plain dicts, and these models
only say what the dicts hold.
"""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from orca_daemon.protocol.base import Wire
from orca_daemon.protocol.lsp import Range
from orca_daemon.protocol.orca import TodoItem


class Usage(Wire):
    input_tokens: int
    """This count includes the cached tokens."""
    cached_tokens: int
    output_tokens: int
    cost: float | None = None
    """This is the cost in US dollars, if the provider reports it."""


class Attached(Wire):
    """This describes an attachment of a prompt. The data of an image is left out."""

    uri: str | None = None
    range: Range | None = None
    lines: str | None = None
    mime_type: str | None = None
    label: str | None = None
    text: str | None = None


class Display(Wire):
    """A client may draw this in place of a tool result's output. It should ignore a `kind` that it does not know."""

    kind: str
    path: str | None = None
    items: list[TodoItem] | None = None
    """These are the items of the checklist, if `kind` is `todo`."""
    text: str | None = None
    """If `kind` is `answer`, this sentence says what the user answered to the call, or that they stopped it."""
    diff: str | None = None
    """This is a unified diff without a file header."""
    access: Literal["read", "confined", "network", "full"] | None = None
    """This is the access that the command ran with, if `kind` is `command`."""
    access_label: str | None = None
    """This describes `access` in a few words."""


class _Event(Wire):
    seq: int
    parent_call_id: str | None = None
    """If a subagent produced the event, this is the id of the `subagent` call that started the subagent."""


class UserEvent(_Event):
    type: Literal["user"]
    prompt_id: str
    text: str
    attachments: list[Attached]
    steered: bool
    is_stock: bool | None = None
    """This is true if a command such as `/retry` has sent the text, so that it does not belong in the
    input's history.
    """


class AssistantDelta(_Event):
    type: Literal["assistant_delta"]
    text: str


class ReasoningDelta(_Event):
    type: Literal["reasoning_delta"]
    text: str


class AssistantEvent(_Event):
    """This event carries the whole text of a turn, which replaces the turn's deltas."""

    type: Literal["assistant"]
    text: str


class RetryEvent(_Event):
    """This event says that the model call will be tried again. The client should drop the deltas of the current
    turn.
    """

    type: Literal["retry"]
    attempt: int
    delay_seconds: float
    message: str


class ToolCallEvent(_Event):
    type: Literal["tool_call"]
    call_id: str
    name: str
    arguments: dict[str, JsonValue]
    verb: str
    """This is the word to show for the call, such as "Read". It is the tool's name if the tool declares no verb."""
    kind: Literal["read", "edit", "move", "delete", "search", "execute", "fetch", "think", "other"]
    summary: str
    """This sums up the arguments in one short line."""
    input_text: str | None = None
    """This is the command, the code or the arguments in full, to show when the call is opened. It is cut if long."""
    access: Literal["read", "confined", "network", "full"] | None = None
    """In the modes `sandbox` and `plan`, this is the access that a command is expected to run with. The `display` of
    the call's result says which access the command really had.
    """
    access_label: str | None = None
    """This describes `access` in a few words."""


class ToolProgressEvent(_Event):
    type: Literal["tool_progress"]
    call_id: str
    text: str


class ToolResultEvent(_Event):
    type: Literal["tool_result"]
    call_id: str
    name: str
    output: str
    is_error: bool
    display: Display | None = None
    denial: str | None = None
    """If the call was denied, this gives the reason in words meant for the user."""


class FileChangedEvent(_Event):
    type: Literal["file_changed"]
    path: str
    by: Literal["agent", "other"]


class Remedy(Wire):
    """A remedy lets a client offer a button or a command where a notice's `message` names a command for a shell."""

    text: str
    """This is the message without that advice."""
    label: str
    command: str
    """This is the slash command to send."""
    warning: str | None = None
    """If the command destroys something, this says what, for the user to confirm."""


class NoticeEvent(_Event):
    type: Literal["notice"]
    level: Literal["info", "warning", "error"]
    message: str
    code: Literal["cut_short", "refused", "host_denied", "passing"] | None = None
    """If the notice is about an answer that ended early, this code gives the reason. A `passing` notice is out of date
    as soon as the run goes on.
    """
    remedy: Remedy | None = None


class UsageEvent(_Event, Usage):
    """This event reports the usage of one model call."""

    type: Literal["usage"]


class ContextEvent(_Event):
    type: Literal["context"]
    used_tokens: int
    window_tokens: int
    contents: dict[str, int] | None = None
    contents_text: str | None = None


class _End(_Event):
    session_id: str
    usage: Usage | None = None
    session_usage: Usage | None = None


class ResultEvent(_End):
    type: Literal["result"]
    denied: int | None = None
    """This counts the calls of the run that were denied, and the hosts that were refused with nobody to ask."""
    status: Literal["completed", "cancelled", "max_turns"]
    text: str
    shown_text: str | None = None
    """This is `text` with hidden characters written out and with LF line endings. It is absent if it equals `text`."""


class ErrorEvent(_End):
    type: Literal["error"]
    code: str
    message: str
    needs_setup: bool | None = None
    """This is true if setting up a model may fix the error."""
    can_retry: bool | None = None
    """This is false if the prompt never reached the model, so that only sending it again can help."""


EndEvent = Annotated[ResultEvent | ErrorEvent, Field(discriminator="type")]
Event = Annotated[
    UserEvent
    | AssistantDelta
    | ReasoningDelta
    | AssistantEvent
    | RetryEvent
    | ToolCallEvent
    | ToolProgressEvent
    | ToolResultEvent
    | FileChangedEvent
    | NoticeEvent
    | UsageEvent
    | ContextEvent
    | ResultEvent
    | ErrorEvent,
    Field(discriminator="type"),
]
