"""This module defines what a model is sent, and what it streams back."""

from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import field
from typing import Literal, Protocol, runtime_checkable

from harness.kernel.events import AssistantDelta, NoticeEvent, ReasoningDelta
from harness.kernel.frozen import frozen
from harness.kernel.messages import AssistantMessage, Json, Message

ToolKind = Literal["read", "edit", "move", "delete", "search", "execute", "fetch", "think", "other"]


@frozen
class ToolSpec:
    name: str
    description: str
    parameters: Json
    """This is the JSON Schema of the tool's arguments."""
    deferred: bool = False
    """A deferred tool is left out of the request's tool list, but can still be called."""
    read_only: bool = False
    idempotent: bool = False
    """If this is true, running a call twice does no more than running it once, so a failed call may be retried."""
    verb: str = ""
    """This is the label that a client shows for the tool, such as "Read". If it is empty, the name is shown."""
    kind: ToolKind = "other"
    """The kind lets a client pick an icon. The model sees neither the kind nor the verb."""


@frozen
class Request:
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    session_id: str = ""
    """A provider can use this id to route a conversation to the server that has its prefix cached."""
    on_call: Callable[[str], object] | None = field(default=None, compare=False)
    """A provider may call this with a tool's name, any number of times, while the model is still writing that call."""


Delta = AssistantDelta | ReasoningDelta
StreamItem = Delta | NoticeEvent | AssistantMessage


@runtime_checkable
class Model(Protocol):
    def stream(self, request: Request) -> AsyncGenerator[StreamItem, None]:
        """Yields deltas and notices, and then the whole message. Raises `ModelError`."""
