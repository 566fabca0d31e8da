"""This module defines the events that a run reports to the outside world."""

from dataclasses import field
from typing import ClassVar, Literal

from harness.kernel.frozen import frozen
from harness.kernel.messages import Json

Status = Literal["completed", "cancelled", "max_turns"]


@frozen
class _Event:
    type: ClassVar[str]
    parent_call_id: str | None = field(default=None, kw_only=True)


@frozen
class UserEvent(_Event):
    type = "user"
    prompt_id: str
    text: str
    attachments: tuple[Json, ...]
    steered: bool


@frozen
class AssistantDelta(_Event):
    type = "assistant_delta"
    text: str


@frozen
class ReasoningDelta(_Event):
    type = "reasoning_delta"
    text: str


@frozen
class AssistantEvent(_Event):
    """This event carries the whole text of a turn, which replaces the deltas that were streamed for the turn."""

    type = "assistant"
    text: str


@frozen
class RetryEvent(_Event):
    """This event says that the turn starts again, so a client should drop the deltas that it has had for the turn."""

    type = "retry"
    attempt: int
    delay_seconds: float
    message: str


@frozen
class ToolCallEvent(_Event):
    type = "tool_call"
    call_id: str
    name: str
    arguments: Json


@frozen
class ToolProgressEvent(_Event):
    type = "tool_progress"
    call_id: str
    text: str


@frozen
class ToolResultEvent(_Event):
    type = "tool_result"
    call_id: str
    name: str
    output: str
    is_error: bool
    display: Json | None = None


@frozen
class FileChangedEvent(_Event):
    type = "file_changed"
    path: str
    by: Literal["agent", "other"]


@frozen
class NoticeEvent(_Event):
    """This event carries a message for the user. The model does not see it."""

    type = "notice"
    level: Literal["info", "warning", "error"]
    message: str
    code: Literal["cut_short", "refused", "host_denied", "passing"] | None = field(default=None, kw_only=True)
    """This is set if the notice says why an answer ended early, or that a command was kept from a host. A `passing`
    notice is true only until the next event.
    """
    remedy: Json | None = field(default=None, kw_only=True)
    """This describes how a client with a user interface can offer what the message asks the user to type."""


@frozen
class UsageEvent(_Event):
    """This event reports the tokens and the cost of one model call."""

    type = "usage"
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost: float | None = None


@frozen
class ContextEvent(_Event):
    type = "context"
    used_tokens: int
    window_tokens: int
    contents: Json | None = field(default=None, kw_only=True)
    """This maps each kind of content, such as "files", to the tokens that it takes, the largest first."""


@frozen
class ResultEvent(_Event):
    type = "result"
    session_id: str
    status: Status
    text: str


@frozen
class ErrorEvent(_Event):
    type = "error"
    session_id: str
    code: str
    message: str


Event = (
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
    | ErrorEvent
)
