"""This module defines the events that a run reports to the outside world."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from harness.kernel.messages import Json

Status = Literal["completed", "cancelled", "max_turns"]


@dataclass(frozen=True, slots=True)
class _Event:
    type: ClassVar[str]
    parent_call_id: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True, slots=True)
class UserEvent(_Event):
    type = "user"
    prompt_id: str
    text: str
    attachments: tuple[Json, ...]
    steered: bool


@dataclass(frozen=True, slots=True)
class AssistantDelta(_Event):
    type = "assistant_delta"
    text: str


@dataclass(frozen=True, slots=True)
class ReasoningDelta(_Event):
    type = "reasoning_delta"
    text: str


@dataclass(frozen=True, slots=True)
class AssistantEvent(_Event):
    """This event carries the whole text of a turn, which replaces the deltas that were streamed for the turn."""

    type = "assistant"
    text: str


@dataclass(frozen=True, slots=True)
class RetryEvent(_Event):
    """This event says that the turn starts again, so a client should drop the deltas that it has had for the turn."""

    type = "retry"
    attempt: int
    delay_seconds: float
    message: str


@dataclass(frozen=True, slots=True)
class ToolCallEvent(_Event):
    type = "tool_call"
    call_id: str
    name: str
    arguments: Json


@dataclass(frozen=True, slots=True)
class ToolProgressEvent(_Event):
    type = "tool_progress"
    call_id: str
    text: str


@dataclass(frozen=True, slots=True)
class ToolResultEvent(_Event):
    type = "tool_result"
    call_id: str
    name: str
    output: str
    is_error: bool
    display: Json | None = None


@dataclass(frozen=True, slots=True)
class FileChangedEvent(_Event):
    type = "file_changed"
    path: str
    by: Literal["agent", "other"]


@dataclass(frozen=True, slots=True)
class NoticeEvent(_Event):
    """This event carries a message for the user. The model does not see it."""

    type = "notice"
    level: Literal["info", "warning", "error"]
    message: str
    code: Literal["cut_short", "refused"] | None = field(default=None, kw_only=True)
    """This is set if the notice says why an answer ended early."""


@dataclass(frozen=True, slots=True)
class UsageEvent(_Event):
    """This event reports the tokens and the cost of one model call."""

    type = "usage"
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost: float | None = None


@dataclass(frozen=True, slots=True)
class ContextEvent(_Event):
    type = "context"
    used_tokens: int
    window_tokens: int


@dataclass(frozen=True, slots=True)
class ResultEvent(_Event):
    type = "result"
    session_id: str
    status: Status
    text: str


@dataclass(frozen=True, slots=True)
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
