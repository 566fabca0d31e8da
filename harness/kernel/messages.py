"""This module defines the messages of a conversation, their parts, and the transcript that holds them."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field
from typing import Any, Literal

from harness.kernel.frozen import frozen

Json = Mapping[str, Any]

Receipt = Json
"""A receipt is a tool's proof of what a message showed the model. Whatever shortens a message drops its receipts.

The exception is the newest `{"lasting": name, "text": ...}` receipt of each name: its text is sent again after a
compaction. A result with `{"fromUser": True}` holds the user's words, and one with `{"report": True}` the outcome of
much work, so a recap keeps their text.
"""


@frozen
class Text:
    text: str
    extra: Json | None = None
    """These are a provider's own fields, which are sent back to it unchanged. The same holds for every `extra`."""


@frozen
class Image:
    mime_type: str
    data: str
    """This is the content of the image, in Base64."""
    extra: Json | None = None


@frozen
class Reasoning:
    text: str
    extra: Json | None = None


@frozen
class Call:
    id: str
    name: str
    arguments: Json
    problem: str | None = None
    """This says why the call cannot run, such as broken JSON. The model gets this text as the call's result."""
    extra: Json | None = None


Part = Text | Image | Reasoning | Call


@frozen
class ToolResult:
    text: str
    """This is the text that the model reads."""
    is_error: bool = False
    display: Json | None = None
    """A client may draw this, a diff for example, in place of the text. The model never sees it."""
    receipts: tuple[Receipt, ...] = ()
    images: tuple[Image, ...] = ()

    @staticmethod
    def denied(reason: "str | Denial") -> "ToolResult":
        """Returns the result of a call that was not allowed to run. A plain `reason` serves the model and the user."""
        if isinstance(reason, str):
            return ToolResult(f"Denied: {reason}", True, {"kind": "denied"})
        receipts = ({"fromUser": True},) if reason.quotes_user else ()
        return ToolResult(f"Denied: {reason.for_model}", True, {"kind": "denied", "text": reason.for_user}, receipts)

    @staticmethod
    def unfinished(output_so_far: str | None) -> "ToolResult":
        """Returns the result for a call that was stopped. `output_so_far` is None if the call never began."""
        if output_so_far is None:
            return ToolResult("Not started: this call was stopped before it began.", True)
        text = "Interrupted: this call was stopped before it finished, and may have done part of its work."
        return ToolResult(f"{text} Output so far:\n{output_so_far}" if output_so_far else text, True)


@frozen
class Denial:
    """A denial says why a call may not run: to the model with advice on what to do next, and to the user without."""

    for_model: str
    for_user: str
    quotes_user: bool = False


@frozen
class Usage:
    input_tokens: int = 0
    """This count includes the cached tokens."""
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            sum(costs) if costs else None,
        )


@frozen
class _Memoised:
    memo: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    """This caches values derived from the message, such as its wire form, so that a turn computes only new ones."""


@frozen
class UserMessage(_Memoised):
    """A user message is input for the model.

    Its first text part is what the user typed, and later parts carry what came with that text.
    """

    parts: tuple[Text | Image, ...]
    kind: Literal["prompt", "steer", "notice", "compaction"] = "prompt"
    """This says where the message comes from.

    A notice comes from the harness, not from the user. A compaction is a record for `ContextBudget`, and is never sent
    to the model.
    """
    prompt_id: str = ""
    attachments: tuple[Json, ...] = ()
    """These describe the attachments for a client to display."""
    receipts: tuple[Receipt, ...] = ()
    extra: Json | None = None
    """This holds data for the extension that appended the message."""

    @property
    def text(self) -> str:
        return next((part.text for part in self.parts if isinstance(part, Text)), "")


@frozen
class AssistantMessage(_Memoised):
    parts: tuple[Part, ...]
    usage: Usage | None = None
    origin: str = ""
    """This names the provider and model that wrote the message. No other model is sent its `extra` fields."""
    extra: Json | None = None

    @property
    def text(self) -> str:
        return "".join([part.text for part in self.parts if isinstance(part, Text)])

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]


@frozen
class ToolMessage(_Memoised):
    call_id: str
    name: str
    result: ToolResult

    @property
    def receipts(self) -> tuple[Receipt, ...]:
        return self.result.receipts


Message = UserMessage | AssistantMessage | ToolMessage


class Transcript:
    """A transcript is the record of one session. Pass the same transcript to several runs to continue a
    conversation.
    """

    __slots__ = ("_found", "call_ids", "messages", "session_id")

    def __init__(self, messages: Iterable[Message] = (), *, session_id: str = "") -> None:
        self.messages = list(messages)
        self.session_id = session_id or os.urandom(8).hex()
        self.call_ids = {call.id for m in self.messages if isinstance(m, AssistantMessage) for call in m.calls}
        """These are all the call ids that the session has used, including those in messages that have been removed."""
        self._found: dict[object, tuple[int, Message | None, list[int]]] = {}

    def places(self, is_wanted: Callable[[Message], object]) -> Sequence[int]:
        """Returns the indexes of the messages for which `is_wanted` is true.

        A later call with the same function looks only at the messages that are new, so pass no lambda.
        """
        messages = self.messages
        count, last, found = self._found.get(is_wanted, (0, None, []))
        if count and (count > len(messages) or messages[count - 1] is not last):  # there has been a rewind
            count, found = 0, []
        found += (index for index in range(count, len(messages)) if is_wanted(messages[index]))
        self._found[is_wanted] = len(messages), messages[-1] if messages else None, found
        return found

    def selected(self, is_wanted: Callable[[Message], object]) -> list[Message]:
        """Returns the messages at the `places` of `is_wanted`."""
        return [self.messages[index] for index in self.places(is_wanted)]
